//! A gateway in miniature: an overlay, queries that finish the joins, and a disk.

use std::collections::{BTreeMap, BTreeSet};

use crate::overlay::{Config, DirectMessage, Overlay, Transmit};
use crate::query::{Query, parse};
use crate::row::Row;
use crate::subscription::Matcher;
use crate::{Arrival, Directory, Position, Reading, Span, Time};

/// A reading by name, which means the same at every gateway.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fact {
    pub(super) time: Time,
    pub(super) sensor: String,
    pub(super) quantity: String,
    pub(super) value: i32,
}

impl Fact {
    fn new(reading: Reading, directory: &Directory) -> Self {
        Self {
            time: reading.time,
            sensor: directory.name(reading.sensor).to_owned(),
            quantity: directory.quantity(reading.quantity).to_owned(),
            value: reading.value as i32,
        }
    }

    pub(super) fn reading(&self, directory: &mut Directory) -> Reading {
        let sensor = directory.add_sensor(&self.sensor).unwrap();
        let quantity = directory.add_quantity(&self.quantity).unwrap();
        Reading { sensor, quantity, time: self.time, value: self.value.into() }
    }

    /// Also describes the sensor, whose name says where it is: `s3` is at x = 3 and tagged odd.
    pub(super) fn described(&self, directory: &mut Directory) -> Reading {
        let reading = self.reading(directory);
        let x: u32 = self.sensor.trim_start_matches('s').parse().unwrap();
        let tags = BTreeMap::from([("odd".to_owned(), (x % 2 == 1).to_string())]);
        directory.describe(
            reading.sensor,
            Some(Position::Plane { x: x.into(), y: 0.0, z: 0.0 }),
            tags,
        );
        reading
    }
}

/// What survives a crash.
#[derive(Default)]
pub(super) struct Disk {
    pub(super) records: BTreeMap<String, Vec<u8>>,
    /// How many have been set or deleted.
    pub(super) writes: usize,
    pub(super) own: BTreeSet<Fact>,
    remote: BTreeSet<Fact>,
}

/// What a crash loses.
pub(super) struct Process {
    pub(super) overlay: Overlay,
    pub(super) directory: Directory,
    own: BTreeSet<Fact>,
    remote: BTreeSet<Fact>,
    matchers: BTreeMap<String, Matcher>,
}

pub(super) struct Station {
    pub(super) config: Config,
    pub(super) uplink: Option<String>,
    pub(super) sensors: BTreeSet<String>,
    pub(super) queries: BTreeMap<String, (Query, Time)>,
    /// How far ahead its clock is.
    pub(super) lead: Span,
    pub(super) disk: Disk,
    pub(super) process: Option<Process>,
    pub(super) results: BTreeMap<String, BTreeSet<Fact>>,
    pub(super) messages: Vec<DirectMessage>,
    pub(super) repeats: usize,
}

impl Station {
    pub(super) fn new(config: Config, uplink: Option<&str>) -> Self {
        Self {
            config,
            uplink: uplink.map(str::to_owned),
            sensors: BTreeSet::new(),
            queries: BTreeMap::new(),
            lead: Span::ZERO,
            disk: Disk::default(),
            process: None,
            results: BTreeMap::new(),
            messages: Vec::new(),
            repeats: 0,
        }
    }

    pub(super) fn start(&mut self, now: Time) {
        let (now, mut directory) = (now + self.lead, Directory::default());
        let mut overlay =
            Overlay::restore(self.config.clone(), self.disk.records.clone(), &mut directory, now);
        overlay.set_uplink(self.uplink.as_deref());
        self.disk.own.iter().for_each(|fact| _ = fact.described(&mut directory));
        for sensor in overlay.advertised().collect::<Vec<_>>() {
            if !self.sensors.contains(directory.name(sensor)) {
                overlay.withdraw(sensor, now);
            }
        }
        for fact in &self.disk.remote {
            fact.described(&mut directory);
        }
        let (own, remote) = (self.disk.own.clone(), self.disk.remote.clone());
        self.process = Some(Process { overlay, directory, own, remote, matchers: BTreeMap::new() });
        for name in self.queries.keys().cloned().collect::<Vec<_>>() {
            self.run_query(&name, now);
        }
    }

    pub(super) fn subscribe(&mut self, name: &str, source: &str, start: Time, now: Time) {
        self.queries.insert(name.to_owned(), (parse(source).unwrap(), start));
        self.run_query(name, now);
    }

    fn run_query(&mut self, name: &str, now: Time) {
        let (Some(process), (query, start)) = (&mut self.process, &self.queries[name]) else {
            return;
        };
        process.overlay.subscribe(name, query, *start);
        let Query::Subscription(subscription) = query else { return };
        let mut matcher = Matcher::new(subscription, *start, self.config.history);
        for fact in process.own.iter().chain(&process.remote) {
            let arrival = Arrival { at: now, reading: fact.reading(&mut process.directory) };
            feed(
                &mut matcher,
                arrival,
                &process.directory,
                self.results.entry(name.to_owned()).or_default(),
            );
        }
        process.matchers.insert(name.to_owned(), matcher);
    }

    pub(super) fn unsubscribe(&mut self, name: &str) {
        self.queries.remove(name);
        if let Some(process) = &mut self.process {
            process.overlay.unsubscribe(name);
            process.matchers.remove(name);
        }
    }

    pub(super) fn set_uplink(&mut self, uplink: Option<&str>) {
        self.uplink = uplink.map(str::to_owned);
        if let Some(process) = &mut self.process {
            process.overlay.set_uplink(uplink);
        }
    }

    pub(super) fn publish(&mut self, fact: Fact, now: Time) {
        let Some(process) = &mut self.process else { return };
        let reading = fact.described(&mut process.directory);
        self.sensors.insert(fact.sensor.clone());
        process.own.insert(fact);
        process.overlay.publish(&[reading]);
        self.answer(reading, now);
    }

    pub(super) fn withdraw(&mut self, sensor: &str, now: Time) {
        if let (true, Some(process)) = (self.sensors.remove(sensor), &mut self.process) {
            process.overlay.withdraw(process.directory.add_sensor(sensor).unwrap(), now);
        }
    }

    fn answer(&mut self, reading: Reading, now: Time) {
        let Some(process) = &mut self.process else { return };
        for (name, matcher) in &mut process.matchers {
            let results = self.results.entry(name.clone()).or_default();
            feed(
                matcher,
                Arrival { at: now.max(reading.time), reading },
                &process.directory,
                results,
            );
        }
    }

    pub(super) fn receive(&mut self, from: &str, bytes: &[u8], now: Time) {
        if let Some(process) = &mut self.process {
            process.overlay.receive(from, bytes, &mut process.directory, now + self.lead);
        }
    }

    pub(super) fn poll(&mut self, now: Time) -> Vec<Transmit> {
        let (Some(process), now) = (&mut self.process, now + self.lead) else { return Vec::new() };
        let mut output = process.overlay.poll(&mut process.directory, now);
        while output.past.take().is_some() {
            let own = process.own.iter().map(|fact| fact.reading(&mut process.directory));
            process.overlay.take_past(&Vec::from_iter(own));
            process.overlay.end_past();
            let next = process.overlay.poll(&mut process.directory, now);
            output.frames.extend(next.frames);
            output.past = next.past;
        }
        output.readings.retain(|&reading| {
            let fact = Fact::new(reading, &process.directory);
            let repeat = process.own.contains(&fact) || !process.remote.insert(fact);
            assert!(
                !repeat || reading.time >= now - process.overlay.retention(),
                "a repeat is too old to tell"
            );
            self.repeats += usize::from(repeat);
            !repeat
        });
        output.readings.into_iter().for_each(|reading| self.answer(reading, now));
        self.messages.extend(output.messages);
        output.frames
    }

    /// Call it straight after a poll.
    pub(super) fn commit(&mut self) {
        let Some(process) = &mut self.process else { return };
        for record in process.overlay.save(&process.directory) {
            self.disk.writes += 1;
            match record.value {
                Some(value) => self.disk.records.insert(record.key, value),
                None => self.disk.records.remove(&record.key),
            };
        }
        for (stored, held) in
            [(&mut self.disk.own, &process.own), (&mut self.disk.remote, &process.remote)]
        {
            if stored.len() != held.len() {
                stored.clone_from(held);
            }
        }
        process.overlay.committed();
    }
}

fn feed(
    matcher: &mut Matcher,
    arrival: Arrival,
    directory: &Directory,
    results: &mut BTreeSet<Fact>,
) {
    matcher.feed(&[arrival], directory, &mut |row| {
        if let Row::Reading { reading, .. } = row {
            results.insert(Fact::new(reading, directory));
        }
    });
}
