//! An aggregate over neighbours: who is near whom, and what each sensor gives.

use std::collections::BTreeMap;

use super::scope::Scope;
use super::state::{Sample, fold_at_once};
use super::table::Table;
use crate::query::summary::Value;
use crate::query::summary::{Measure, Neighbourhood, Over, Statistic, Summary};
use crate::{Directory, Position};

/// More than rounding can add to a straight line, in metres.
const SLACK: f64 = 1e-3;

/// One `OVER (...)` of a query, which then has a row for each sensor.
pub(super) struct Neighbours {
    /// Its place among the plan's aggregates.
    pub(super) aggregate: usize,
    statistic: Statistic,
    measure: Measure,
    neighbourhood: Neighbourhood,
    /// The layout of the table for which the rest was worked out.
    layout: u64,
    /// For each member, its place in `groups` or `located`, if it has one.
    places: Vec<Option<usize>>,
    /// The members of each partition, in order of id.
    groups: Vec<Vec<usize>>,
    /// The members that have a position, along the axis on which they spread the most.
    located: Vec<Located>,
    samples: Vec<Option<Sample>>,
}

struct Located {
    member: usize,
    position: Position,
    /// [`Position::point`], turned so that the sorted axis is first.
    point: [f64; 3],
}

impl Neighbours {
    /// One for each aggregate over neighbours in `plan`.
    pub(super) fn of(plan: &Summary) -> Vec<Self> {
        let aggregates = plan.slots.aggregates.iter().enumerate();
        let each = aggregates.filter_map(|(aggregate, it)| {
            let Over::Neighbours(measure, neighbourhood) = it.over.clone() else { return None };
            let (places, groups, located, samples) = Default::default();
            let (statistic, layout) = (it.statistic, 0);
            Some(Self {
                aggregate,
                statistic,
                measure,
                neighbourhood,
                layout,
                places,
                groups,
                located,
                samples,
            })
        });
        each.collect()
    }

    /// Works out who is near whom, if that may have changed, and says whether it did.
    pub(super) fn arrange(&mut self, table: &Table, directory: &Directory) -> bool {
        if std::mem::replace(&mut self.layout, table.layout) == table.layout {
            return false;
        }
        let sensor = |member: usize| directory.sensor(table.members[member].sensor);
        let mut members: Vec<_> =
            (0..table.members.len()).filter(|&it| table.members[it].row.is_some()).collect();
        members.sort_by_key(|&member| sensor(member).name);
        self.places = vec![None; table.members.len()];
        self.samples = vec![None; table.members.len()];
        if let Neighbourhood::Partition(tags) = &self.neighbourhood {
            let mut groups = BTreeMap::<Vec<_>, Vec<usize>>::new();
            for member in members {
                let key = tags.iter().map(|tag| sensor(member).tags.get(tag)).collect();
                groups.entry(key).or_default().push(member);
            }
            self.groups = groups.into_values().collect();
            for (place, group) in self.groups.iter().enumerate() {
                group.iter().for_each(|&member| self.places[member] = Some(place));
            }
        } else {
            self.located = along_widest_axis(members.into_iter().filter_map(|member| {
                let position = sensor(member).position?;
                Some(Located { member, position, point: position.point() })
            }));
            for (place, located) in self.located.iter().enumerate() {
                self.places[located.member] = Some(place);
            }
        }
        true
    }

    /// The number of `member`'s neighbourhood. Members with one number have the same neighbours.
    pub(super) fn place(&self, member: usize) -> Option<usize> {
        self.places[member]
    }

    /// The members of a neighbourhood. Being near is mutual.
    pub(super) fn around(&self, place: usize) -> Vec<usize> {
        let Neighbourhood::Radius(radius) = self.neighbourhood else {
            return self.groups[place].clone();
        };
        let (centre, reach) = (&self.located[place], radius + SLACK);
        let first = self.located.partition_point(|it| it.point[0] < centre.point[0] - reach);
        let strip = self.located[first..].iter();
        strip
            .take_while(|it| it.point[0] <= centre.point[0] + reach)
            .filter(|it| (1..3).all(|axis| (it.point[axis] - centre.point[axis]).abs() <= reach))
            .filter(|it| centre.position.distance(it.position).is_some_and(|d| d <= radius))
            .map(|it| it.member)
            .collect()
    }

    /// Works out anew what `member` gives, and says whether that has changed.
    pub(super) fn resample(&mut self, member: usize, scope: &Scope<'_>) -> bool {
        let sample = scope.sample(&self.measure, &member);
        // Ties go by id, so no sample may seem earlier than another.
        let sample = sample.map(|sample| Sample { time: Default::default(), ..sample });
        let before = std::mem::replace(&mut self.samples[member], sample);
        before.map(|it| it.value) != sample.map(|it| it.value)
    }

    /// The aggregate over a neighbourhood, or over no sensor at all.
    pub(super) fn result<'a>(&self, place: Option<usize>, directory: &'a Directory) -> Value<'a> {
        let members = place.map(|place| self.around(place)).unwrap_or_default();
        let samples = members.into_iter().filter_map(|member| self.samples[member]);
        fold_at_once(self.measure.fold, self.statistic, samples, directory)
    }
}

fn along_widest_axis(located: impl Iterator<Item = Located>) -> Vec<Located> {
    let mut located: Vec<_> = located.collect();
    let width = |axis: usize| {
        let along = || located.iter().map(|it| it.point[axis]);
        along().fold(f64::MIN, f64::max) - along().fold(f64::MAX, f64::min)
    };
    let widest = (0..3).max_by(|&a, &b| width(a).total_cmp(&width(b))).unwrap_or(0);
    located.iter_mut().for_each(|it| it.point.swap(0, widest));
    located.sort_by(|a, b| a.point[0].total_cmp(&b.point[0]));
    located
}
