//! The way in: from a sample, or a neighbour's reading, to an arrival that queries see.

mod operators;

use std::collections::BTreeSet;
use std::iter;

use self::operators::Pipeline;
use super::clock::Clock;
use super::config::{Config, Timing};
use super::input::Sample;
use super::output::Role;
use super::sensors::Sensors;
use super::stored::Waiting;
use crate::feedback::{Demands, Gate};
use crate::intake::{Intake, Origin};
use crate::service::{Configured, Fault, Operator};
use crate::{Arrival, Reading, Span, Time};

/// Readings that never reached the queries, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputLosses {
    /// NaN or infinite.
    pub not_finite: u64,
    /// The same sensor, quantity and time as an earlier one.
    pub repeated: u64,
    /// Timed too far ahead of the clock.
    pub future: u64,
    /// A full directory had no room for their names.
    pub unnamed: u64,
    /// Operators lost them by failing.
    pub unprocessed: u64,
    /// No query wanted their sensors so often.
    pub thinned: u64,
}

#[derive(Default)]
pub(super) struct Inputs {
    /// By entry.
    pipelines: Vec<Pipeline>,
    /// The entries whose operators have work, and when.
    due: BTreeSet<(Time, usize)>,
    /// Keeps repeats from operators, whose state they would spoil.
    before_operators: Intake,
    intake: Intake,
    gate: Gate,
    skew: Span,
    /// What has arrived since the last poll.
    pub(super) batch: Vec<Arrival>,
    /// Those of them that are this gateway's own. Only they are news to the overlay.
    pub(super) own: Vec<Reading>,
    /// Beyond what the gate and the intakes count.
    pub(super) losses: InputLosses,
}

impl Inputs {
    /// `moves` has the new index of each old entry. One that stays keeps its operators.
    pub(super) fn configure(&mut self, config: &Config, moves: &[Option<usize>]) {
        let fresh = config.entries.iter().map(|entry| Pipeline::new(&entry.operators));
        let old = std::mem::replace(&mut self.pipelines, fresh.collect());
        for (mut old, &entry) in old.into_iter().zip(moves) {
            match entry.map(|entry| &mut self.pipelines[entry]) {
                Some(new) if new.names == old.names => *new = old,
                Some(new) => self.losses.unprocessed += new.take_over(old),
                None => self.losses.unprocessed += old.drain().count() as u64,
            }
        }
        self.due = (0..self.pipelines.len()).map(|entry| (Time::MIN, entry)).collect();
        self.skew = config.overlay.max_skew;
        self.before_operators.configure(config.overlay.history, self.skew);
    }

    /// Has a repeat known as one for this long.
    pub(super) fn remember_for(&mut self, memory: Span) {
        self.intake.configure(memory, self.skew);
    }

    pub(super) fn take(
        &mut self,
        (entry, sample): (usize, Sample<'_>),
        sensors: &mut Sensors,
        demands: &Demands,
        clock: &mut Clock,
    ) {
        let (Some(sensor), Ok(quantity)) =
            (sensors.claim(entry, sample.sensor), sensors.directory.add_quantity(sample.quantity))
        else {
            self.losses.unnamed += 1;
            return;
        };
        let time = sample.time.unwrap_or_else(|| clock.stamp(&mut sensors.get_mut(sensor).stamped));
        let reading = Reading { sensor, quantity, time, value: sample.value };
        if time > clock.time + self.skew {
            self.losses.future += 1;
            sensors.note_future(&reading, clock.told.uptime);
        } else if self.is_thinned(entry, &reading, sensors, demands) {
            sensors.hear(&reading, clock.told.uptime);
        } else if self.pipelines[entry].stages.is_empty() {
            self.offer(reading, Origin::Own, sensors, clock);
        } else if self.before_operators.admit(reading, Origin::Own, clock.time) {
            self.process((entry, 0), reading, sensors, clock);
        }
    }

    /// Takes readings that are valid, in order and processed, each at its own time.
    pub(super) fn play(&mut self, arrivals: &[Arrival], sensors: &mut Sensors, demands: &Demands) {
        for arrival in arrivals {
            let uptime = arrival.at - Time::default();
            if self.is_thinned(0, &arrival.reading, sensors, demands) {
                sensors.hear(&arrival.reading, uptime);
            } else {
                sensors.record(arrival, uptime);
                self.batch.push(*arrival);
            }
        }
    }

    fn is_thinned(
        &mut self,
        entry: usize,
        reading: &Reading,
        sensors: &Sensors,
        demands: &Demands,
    ) -> bool {
        let Timing::Pushed { slowest } = sensors.entries[entry].config.timing else { return false };
        !self.gate.admits(reading, demands.pace(reading.sensor), slowest)
    }

    /// Queues a reading for one of an entry's operators or, past the last, offers it.
    fn process(
        &mut self,
        (entry, stage): (usize, usize),
        reading: Reading,
        sensors: &mut Sensors,
        clock: &Clock,
    ) {
        sensors.hear(&reading, clock.told.uptime);
        match self.pipelines[entry].stages.get_mut(stage) {
            Some(stage) => {
                stage.push(reading);
                self.due.insert((Time::MIN, entry));
            }
            None => self.offer(reading, Origin::Own, sensors, clock),
        }
    }

    /// Takes a reading that is ready for queries.
    pub(super) fn offer(
        &mut self,
        reading: Reading,
        origin: Origin,
        sensors: &mut Sensors,
        clock: &Clock,
    ) {
        if self.intake.admit(reading, origin, clock.time) {
            self.arrive(reading, origin, sensors, clock);
        }
    }

    fn arrive(&mut self, reading: Reading, origin: Origin, sensors: &mut Sensors, clock: &Clock) {
        let arrival = Arrival { at: clock.time, reading };
        sensors.record(&arrival, clock.told.uptime);
        self.batch.push(arrival);
        self.own.extend((origin == Origin::Own).then_some(reading));
    }

    /// Notes the identity of a stored reading of `entry`, or of another gateway.
    pub(super) fn remember(&mut self, &Arrival { at, reading }: &Arrival, entry: Option<usize>) {
        self.intake.remember(reading, at);
        if entry.is_some_and(|entry| !self.pipelines[entry].stages.is_empty()) {
            self.before_operators.remember(reading, at);
        }
    }

    /// Runs the operators that have work, and lets in the readings whose time has come.
    pub(super) fn run(
        &mut self,
        sensors: &mut Sensors,
        clock: &Clock,
        faults: &mut Vec<(Role, Fault)>,
    ) {
        while let Some((reading, origin)) = self.before_operators.due(clock.time) {
            match sensors.entry_of(reading.sensor) {
                Some(entry) => self.process((entry, 0), reading, sensors, clock),
                None => self.offer(reading, origin, sensors, clock),
            }
        }
        while let Some(&(_, entry)) = self.due.first().filter(|(due, _)| *due <= clock.time) {
            self.due.pop_first();
            let (pipeline, state) = (&mut self.pipelines[entry], &mut sensors.entries[entry]);
            if let Some(planned) = pipeline.wake() {
                self.due.remove(&(planned, entry));
            }
            let blame =
                |index, fault| faults.push((Role::Operator(state.config.id.clone(), index), fault));
            let readings =
                pipeline.run(clock, &mut sensors.directory, &mut self.losses.unprocessed, blame);
            let is_down = pipeline.is_down();
            sensors.changed |= std::mem::replace(&mut state.has_operator_down, is_down) != is_down;
            self.due.extend(pipeline.wake().map(|wake| (wake, entry)));
            readings.into_iter().for_each(|it| self.offer(it, Origin::Own, sensors, clock));
        }
        while let Some((reading, origin)) = self.intake.due(clock.time) {
            self.arrive(reading, origin, sensors, clock);
        }
    }

    /// When [`Self::run`] next has something to do.
    pub(super) fn deadline(&self) -> Option<Time> {
        let operators = self.due.first().map(|&(due, _)| due);
        [operators, self.before_operators.deadline(), self.intake.deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    /// Puts an operator in charge of a stage or, without one, has its readings wait.
    pub(super) fn install(
        &mut self,
        (entry, index): (usize, usize),
        operator: Option<(Configured, Box<dyn Operator>)>,
    ) -> Result<(), Fault> {
        self.due.insert((Time::MIN, entry));
        self.pipelines[entry].stages.get_mut(index).map_or(Ok(()), |stage| stage.replace(operator))
    }

    pub(super) fn operator(
        &mut self,
        entry: usize,
        index: usize,
    ) -> Option<&mut (Configured, Box<dyn Operator>)> {
        self.pipelines[entry].stages.get_mut(index)?.instance()
    }

    /// The time that an operator has taken.
    pub(super) fn busy(&self, entry: usize, index: usize) -> Option<Span> {
        Some(self.pipelines[entry].stages.get(index)?.busy)
    }

    pub(super) fn losses(&self) -> InputLosses {
        let (early, late) = (self.before_operators.refusals(), self.intake.refusals());
        InputLosses {
            not_finite: early.not_finite + late.not_finite,
            repeated: early.repeated + late.repeated,
            future: early.future + late.future + self.losses.future,
            thinned: self.gate.thinned(),
            ..self.losses
        }
    }

    /// Frees what it remembers of the sensors that have been let go.
    pub(super) fn release(&mut self, sensors: &Sensors, now: Time) {
        let is_gone = |sensor| sensors.get(sensor).is_none();
        self.before_operators.release(is_gone, now);
        self.intake.release(is_gone, now);
        self.gate.release(is_gone);
    }

    /// Forgets every identity and all that is early, since the clock has stepped back.
    pub(super) fn step_back(&mut self) {
        self.before_operators.step_back();
        self.intake.step_back();
    }

    /// Takes out all that waits.
    pub(super) fn suspend(&mut self, sensors: &Sensors) -> Vec<Waiting> {
        let held = self.pipelines.iter_mut().flat_map(Pipeline::drain);
        let early = iter::from_fn(|| self.before_operators.due(Time::MAX)).map(|(it, _)| (0, it));
        let unprocessed = held.chain(early).map(|(stage, reading)| (Some(stage), reading));
        let processed = iter::from_fn(|| self.intake.due(Time::MAX)).map(|(it, _)| (None, it));
        let waiting = |(operator, reading): (_, Reading)| Waiting {
            sensor: sensors.directory.name(reading.sensor).to_owned(),
            quantity: sensors.directory.quantity(reading.quantity).to_owned(),
            time: reading.time,
            value: reading.value,
            entry: sensors.entry_of(reading.sensor).map(|it| sensors.entries[it].config.id.clone()),
            operator,
        };
        unprocessed.chain(processed).map(waiting).collect()
    }

    /// Puts a reading back where it waited, unless its entry is gone.
    pub(super) fn resume(&mut self, waiting: &Waiting, sensors: &mut Sensors, clock: &Clock) {
        let entry = waiting.entry.as_ref().and_then(|id| sensors.entries.find(id));
        let sensor = match entry {
            Some(entry) => sensors.claim(entry, &waiting.sensor),
            None => {
                sensors.directory.find_sensor(&waiting.sensor).filter(|_| waiting.entry.is_none())
            }
        };
        let (Some(sensor), Ok(quantity)) =
            (sensor, sensors.directory.add_quantity(&waiting.quantity))
        else {
            self.losses.unnamed += 1;
            return;
        };
        let reading = Reading { sensor, quantity, time: waiting.time, value: waiting.value };
        match (entry, waiting.operator) {
            (Some(entry), Some(stage)) => self.process((entry, stage), reading, sensors, clock),
            (Some(_), None) => self.offer(reading, Origin::Own, sensors, clock),
            (None, _) => self.offer(reading, Origin::Neighbour, sensors, clock),
        }
    }
}
