//! Works out an expression for some sensors together, at one tick.

use super::line::Key;
use super::state::{Sample, State, finish, interpolate, measured, percentile};
use super::table::Table;
use super::ticks::Zone;
use crate::query::summary::{Aggregate, Measure, Op, Over, Rows, Statistic, Value, Variable, run};
use crate::{Directory, Time};

/// A row's sensors or, inside an aggregate over sensors, one of them.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) table: &'a Table,
    pub(super) directory: &'a Directory,
    pub(super) zone: &'a Zone,
    pub(super) tick: Time,
    pub(super) key: &'a Key,
    pub(super) members: &'a [usize],
    /// For each aggregate, what other gateways' sensors add to it.
    pub(super) foreign: &'a [Option<State>],
    /// The results of the aggregates over neighbours, each with its place among the aggregates.
    pub(super) neighbours: &'a [(usize, Value<'a>)],
}

impl<'a> Scope<'a> {
    pub(super) fn value(&self, program: &'a [Op]) -> Value<'a> {
        run(program, |variable| self.load(variable))
    }

    fn load(&self, variable: &Variable) -> Value<'a> {
        let Table { plan, members, pins, .. } = self.table;
        // A plan asks several sensors together only for what they share.
        let first = self.members.first().map(|&member| &members[member]);
        match *variable {
            Variable::Quantity(input) => Value::number(first.and_then(|it| it.latest(input))),
            Variable::Pin(pin) => {
                let input = plan.slots.pins[pin].input;
                Value::number(pins[pin].and_then(|member| members[member].latest(input)))
            }
            Variable::Aggregate(at) => self.aggregate(at),
            Variable::Tag(ref name) if first.is_none() => {
                let Rows::ByTags(tags) = &plan.rows else { return Value::NoTag };
                let key = tags.iter().zip(self.key.iter()).find(|(tag, _)| ***tag == **name);
                key.and_then(|(_, value)| value.as_deref()).map_or(Value::NoTag, Value::Text)
            }
            _ => self
                .zone
                .value(variable, self.tick)
                .or_else(|| Some(Value::of_sensor(variable, self.directory.sensor(first?.sensor))))
                .unwrap_or(Value::Null),
        }
    }

    fn aggregate(&self, at: usize) -> Value<'a> {
        let Aggregate { statistic, over } = &self.table.plan.slots.aggregates[at];
        let sorted =
            |member: &usize, measure: usize| self.table.members[*member].tracks[measure].sorted();
        match (over, *statistic, self.members) {
            (Over::Neighbours(..), ..) => {
                let found = self.neighbours.iter().find(|(aggregate, _)| *aggregate == at);
                found.map_or(Value::Null, |&(_, value)| value)
            }
            (&Over::Readings(measure), Statistic::Percentile(percent), [only]) => {
                let sorted = sorted(only, measure);
                interpolate(sorted.len(), percent, |rank| sorted[rank])
            }
            (&Over::Readings(measure), Statistic::Percentile(percent), members) => percentile(
                members.iter().flat_map(|it| sorted(it, measure)).copied().collect(),
                percent,
            ),
            (Over::Sensors(measure), Statistic::Percentile(percent), members) => {
                let samples = members.iter().filter_map(|member| self.sample(measure, member));
                percentile(samples.map(|sample| sample.value).collect(), percent)
            }
            _ => finish(*statistic, self.state(at), self.directory),
        }
    }

    /// All that an aggregate works on, merged.
    pub(super) fn state(&self, aggregate: usize) -> Option<State> {
        let own = |member: &'a usize| match &self.table.plan.slots.aggregates[aggregate].over {
            &Over::Readings(measure) => {
                self.table.members[*member].tracks[measure].state(self.directory)
            }
            Over::Sensors(measure) | Over::Neighbours(measure, _) => {
                self.sample(measure, member).map(|sample| State::of(measure.fold, sample))
            }
        };
        let foreign = self.foreign.get(aggregate).copied().flatten();
        match (self.members, foreign) {
            ([only], None) => own(only),
            (all, _) => State::merged(all.iter().filter_map(own).chain(foreign), self.directory),
        }
    }

    /// What one sensor gives to an aggregate over sensors or neighbours.
    pub(super) fn sample(&self, measure: &'a Measure, member: &'a usize) -> Option<Sample> {
        let own = &self.table.members[*member];
        if own.live & self.table.plan.slots.named == 0 {
            return None;
        }
        let scope = Self { members: std::slice::from_ref(member), foreign: &[], ..*self };
        let value = measured(measure, |variable| scope.load(variable))?;
        Some(Sample { value, sensor: own.sensor, time: self.tick, stamp: self.tick })
    }
}
