//! This gateway's own sensors: from a message or a driver's sample to a reading that queries see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use isotherm_core::feedback::{Demands, Gate};
use isotherm_core::service::Fault;
use isotherm_core::{Arrival, Directory, Intake, Position, Reading, SensorId, Time};
use isotherm_hardware::Declared;

use super::clock::Clock;
use super::pipeline::{Pipeline, Stage};
use super::roster::Roster;
use crate::control::setup::Role;
use crate::inputs::mqtt::Sample;
use crate::manifest::{Manifest, Source};

/// What readings go through on their way in.
pub(super) struct Inputs {
    pub(super) manifest: Arc<Manifest>,
    pub(super) directory: Directory,
    pub(super) clock: Clock,
    /// The monotonic clock, as of this turn.
    pub(super) instant: Instant,
    pub(super) roster: Roster,
    /// The index of each entry, by its id.
    entries: BTreeMap<String, usize>,
    /// By entry.
    pub(super) pipelines: Vec<Pipeline>,
    /// The entries whose operators have work, and when.
    due: BTreeSet<(Time, usize)>,
    /// Keeps repeats from operators, whose state they would spoil.
    pub(super) before_operators: Intake,
    pub(super) intake: Intake,
    pub(super) demands: Demands,
    pub(super) gate: Gate,
    /// What has arrived in this turn.
    pub(super) batch: Vec<Arrival>,
    /// Readings that a full directory had no name for.
    pub(super) unnamed: u64,
    /// Readings that operators lost by failing.
    pub(super) unprocessed: u64,
}

impl Inputs {
    pub(super) fn new(manifest: Arc<Manifest>, clock: Clock) -> Self {
        let intake = || Intake::new(manifest.history.age, manifest.skew);
        Self {
            directory: Directory::default(),
            clock,
            instant: Instant::now(),
            roster: Roster::default(),
            entries: BTreeMap::new(),
            pipelines: Vec::new(),
            due: BTreeSet::new(),
            before_operators: intake(),
            intake: intake(),
            demands: Demands::default(),
            gate: Gate::default(),
            batch: Vec::new(),
            unnamed: 0,
            unprocessed: 0,
            manifest,
        }
    }

    /// Follows a new manifest. An entry that stays keeps its sensors and its operators.
    pub(super) fn configure(&mut self, manifest: Arc<Manifest>) {
        let old = std::mem::replace(&mut self.manifest, manifest.clone());
        let ids = manifest.sensors.iter().map(|entry| entry.id.clone());
        let was = std::mem::replace(&mut self.entries, ids.zip(0..).collect());
        let mut pipelines = std::mem::take(&mut self.pipelines);
        for entry in &manifest.sensors {
            let mut pipeline = Pipeline::default();
            let mut unseen = Vec::new();
            if let Some(&index) = was.get(&entry.id) {
                pipeline = std::mem::take(&mut pipelines[index]);
                let (before, after) = (old.sensors[index].operators.iter(), entry.operators.iter());
                if !before.map(|it| &it.name).eq(after.map(|it| &it.name)) {
                    // Only what no operator has touched can start over among different ones.
                    for (stage, reading) in pipeline.drain() {
                        unseen.extend((stage == 0).then_some(reading));
                        self.unprocessed += u64::from(stage > 0);
                    }
                }
            }
            pipeline.stages.resize_with(entry.operators.len(), Stage::default);
            self.pipelines.push(pipeline);
            unseen.into_iter().for_each(|it| self.send_to(self.pipelines.len() - 1, 0, it));
        }
        self.unprocessed += pipelines.iter_mut().flat_map(Pipeline::drain).count() as u64;
        self.due = (0..self.pipelines.len()).map(|entry| (Time::MIN, entry)).collect();

        let owned: Vec<_> = self.roster.own().map(|(sensor, entry, _)| (sensor, entry)).collect();
        for (sensor, was) in owned {
            let before = &old.sensors[was];
            let Some(entry) = self.entry(&before.id) else {
                self.roster.dismiss(sensor);
                continue;
            };
            match (&before.source, &manifest.sensors[entry].source) {
                // The driver says where its sensors are, and which it has.
                (Source::Driver(_), Source::Driver(_)) => {
                    let position = self.directory.positions().of(sensor);
                    self.enrol(sensor, entry, Some(position));
                }
                (Source::Mqtt { feeds: old, .. }, Source::Mqtt { feeds, .. }) if old == feeds => {
                    self.enrol(sensor, entry, None);
                }
                _ => self.roster.dismiss(sensor),
            }
        }
        self.before_operators.configure(manifest.history.age, manifest.skew);
    }

    pub(super) fn entry(&self, id: &str) -> Option<usize> {
        self.entries.get(id).copied()
    }

    /// Makes `sensor` one of `entry`'s. A driver may have `placed` it, unless the user has.
    pub(super) fn enrol(
        &mut self,
        sensor: SensorId,
        entry: usize,
        placed: Option<Option<Position>>,
    ) {
        let (name, listed) = (self.directory.name(sensor), &self.manifest.sensors[entry]);
        let by_user = name == listed.id || self.manifest.positions.contains_key(name);
        let described = self.manifest.describe(listed, name);
        let position = placed.filter(|_| !by_user).unwrap_or(described.at);
        self.directory.describe(sensor, position, described.tags);
        self.roster.member(sensor).entry = Some(entry);
    }

    /// Expects readings of `quantity` from the sensor called `name`.
    pub(super) fn expect(&mut self, entry: usize, name: Option<&str>, quantity: &str) {
        let Ok(quantity) = self.directory.add_quantity(quantity) else { return };
        if let Some(sensor) = name.and_then(|name| self.sensor(entry, name)) {
            self.roster.expect(sensor, quantity, self.instant);
        }
    }

    /// Takes a driver's word for which sensors its entry has.
    pub(super) fn declare(&mut self, entry: usize, sensors: &[Declared]) {
        let stays = |sensor| sensors.iter().any(|it| *it.id == *self.directory.name(sensor));
        let of_entry =
            self.roster.own().filter(|&(sensor, owner, _)| owner == entry && !stays(sensor));
        for sensor in of_entry.map(|(sensor, ..)| sensor).collect::<Vec<_>>() {
            self.roster.dismiss(sensor);
        }
        for declared in sensors {
            let Ok(sensor) = self.directory.add_sensor(&declared.id) else { continue };
            self.enrol(sensor, entry, Some(declared.position));
            let is_declared = |quantity| {
                declared.quantities.iter().any(|it| **it == *self.directory.quantity(quantity))
            };
            self.roster.member(sensor).series.retain(|series| is_declared(series.quantity));
            declared.quantities.iter().for_each(|it| self.expect(entry, Some(&declared.id), it));
        }
    }

    pub(super) fn sensor(&mut self, entry: usize, name: &str) -> Option<SensorId> {
        let sensor = self.directory.add_sensor(name).ok()?;
        if self.roster.entry_of(sensor).is_none() {
            self.enrol(sensor, entry, None);
        }
        Some(sensor)
    }

    pub(super) fn take(&mut self, Sample { entry, sensor, quantity, time, value }: Sample<'_>) {
        let (Some(sensor), Ok(quantity)) =
            (self.sensor(entry, sensor), self.directory.add_quantity(quantity))
        else {
            self.unnamed += 1;
            return;
        };
        let member = self.roster.member(sensor);
        let time = time.unwrap_or_else(|| self.clock.stamp(&mut member.stamped));
        let (reading, now) = (Reading { sensor, quantity, time, value }, self.clock.now());
        member.is_ahead = time > now + self.manifest.skew;
        let listed = &self.manifest.sensors[entry];
        let is_mqtt = matches!(listed.source, Source::Mqtt { .. });
        if is_mqtt && !self.gate.admits(&reading, self.demands.pace(sensor), listed.slowest) {
            self.roster.hear(&reading, self.instant);
        } else if self.pipelines[entry].stages.is_empty() {
            self.offer(reading);
        } else if self.before_operators.admit(reading, now) {
            self.process(entry, reading);
        }
    }

    fn process(&mut self, entry: usize, reading: Reading) {
        self.roster.hear(&reading, self.instant);
        self.send_to(entry, 0, reading);
    }

    /// Queues a reading for one of an entry's operators or, past the last, offers it.
    pub(super) fn send_to(&mut self, entry: usize, stage: usize, reading: Reading) {
        match self.pipelines[entry].stages.get_mut(stage) {
            Some(stage) => {
                stage.push(reading);
                self.wake(entry);
            }
            None => self.offer(reading),
        }
    }

    /// Has an entry's operators run in this turn.
    pub(super) fn wake(&mut self, entry: usize) {
        self.due.insert((Time::MIN, entry));
    }

    /// Takes a reading that is ready for queries, of this gateway or another.
    pub(super) fn offer(&mut self, reading: Reading) {
        if self.intake.admit(reading, self.clock.now()) {
            self.arrive(reading);
        }
    }

    fn arrive(&mut self, reading: Reading) {
        let arrival = Arrival { at: self.clock.now(), reading };
        self.roster.record(&arrival, self.instant);
        self.batch.push(arrival);
    }

    /// Remembers a reading from the history, and if `as_heard` counts it as a sign of life then.
    pub(super) fn recall(&mut self, &Arrival { at, reading }: &Arrival, now: Time, as_heard: bool) {
        self.intake.remember(reading, at);
        let entry = self.roster.entry_of(reading.sensor);
        if entry.is_some_and(|entry| !self.pipelines[entry].stages.is_empty()) {
            self.before_operators.remember(reading, at);
        }
        if let Some(then) = self.instant.checked_sub((now - at).into()).filter(|_| as_heard) {
            self.roster.record(&Arrival { at, reading }, then);
        }
    }

    /// Runs the operators that have work, and lets in the readings whose time has come.
    pub(super) fn run(&mut self, mut on_fault: impl FnMut(Role, Fault)) {
        let now = self.clock.now();
        while let Some(reading) = self.before_operators.due(now) {
            match self.roster.entry_of(reading.sensor) {
                Some(entry) => self.process(entry, reading),
                None => self.offer(reading),
            }
        }
        while let Some(&(_, entry)) = self.due.first().filter(|(due, _)| *due <= now) {
            self.due.pop_first();
            let (pipeline, id) = (&mut self.pipelines[entry], &self.manifest.sensors[entry].id);
            if let Some(planned) = pipeline.wake() {
                self.due.remove(&(planned, entry));
            }
            let blame = |index, fault| on_fault(Role::Operator(id.clone(), index), fault);
            let readings = pipeline.run(now, &mut self.directory, &mut self.unprocessed, blame);
            self.due.extend(pipeline.wake().map(|wake| (wake, entry)));
            readings.into_iter().for_each(|reading| self.offer(reading));
        }
        while let Some(reading) = self.intake.due(now) {
            self.arrive(reading);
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

    /// Forgets the future, with the `dropped` readings that lay there.
    pub(super) fn step_back(&mut self, dropped: u64) {
        self.roster.step_back(self.clock.now());
        self.before_operators.step_back(0);
        self.intake.step_back(dropped);
    }
}
