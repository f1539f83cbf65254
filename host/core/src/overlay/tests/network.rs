//! Stations, and a transport between them that loses, repeats and delays frames.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::station::{Fact, Process, Station};
use crate::overlay::{Config, LinkStatus, MAX_FRAME, Outage, Overlay, Placement, Transmit};
use crate::{Span, Time};

const COMMIT_EVERY: Span = Span::from_secs(5);

/// The chances of what may befall a frame.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Weather {
    pub(super) loss: f64,
    pub(super) repeat: f64,
    /// Of being held up for as much as half a minute.
    pub(super) delay: f64,
}

/// Links that carry only so many bytes a second, each way.
#[derive(Default)]
pub(crate) struct Wires {
    /// None for no limit.
    pub(crate) rate: Option<usize>,
    /// All that they have been given.
    pub(crate) bytes: usize,
    busy_until: BTreeMap<(String, String), Time>,
}

impl Wires {
    /// When the last byte of a frame has left.
    pub(crate) fn carry(&mut self, from: &str, frame: &Transmit, now: Time) -> Time {
        self.bytes += frame.bytes.len();
        let Some(rate) = self.rate else { return now };
        let busy_until = self.busy_until.entry((from.to_owned(), frame.to.clone())).or_insert(now);
        let length = Span::from_micros((1_000_000 * frame.bytes.len() / rate) as i64);
        *busy_until = now.max(*busy_until) + length;
        *busy_until
    }
}

pub(super) struct Network {
    pub(super) now: Time,
    /// By a label, which is the gateway's name unless a test gives two the same.
    pub(super) stations: BTreeMap<String, Station>,
    pub(super) weather: Weather,
    pub(super) wires: Wires,
    /// The gateways whose frames, to and fro, are all lost.
    pub(super) cut_off: BTreeSet<String>,
    pub(super) rng: Rng,
    /// Frames and their senders, by when they arrive and then in the order sent.
    pub(super) in_flight: BTreeMap<(Time, u64), (String, Transmit)>,
    sent: u64,
    next_commit: Time,
}

impl Network {
    pub(super) fn new(seed: u64) -> Self {
        let now = Time::from_secs(1_700_000_000);
        Self {
            now,
            stations: BTreeMap::new(),
            weather: Weather::default(),
            wires: Wires::default(),
            cut_off: BTreeSet::new(),
            rng: Rng::with_seed(seed),
            in_flight: BTreeMap::new(),
            sent: 0,
            next_commit: now + COMMIT_EVERY,
        }
    }

    /// Connected gateways, written as `a b>a c>b` where the uplink of `b` is `a`.
    pub(super) fn of(tree: &str) -> Self {
        Self::configured(tree, |_| {})
    }

    pub(super) fn configured(tree: &str, configure: impl Fn(&mut Config)) -> Self {
        let mut network = Self::new(1);
        for node in tree.split(' ') {
            let (name, uplink) =
                node.split_once('>').map_or((node, None), |(name, uplink)| (name, Some(uplink)));
            let mut config = Config::new(name);
            configure(&mut config);
            network.add(name, Station::new(config, uplink));
        }
        network.run(1);
        network
    }

    pub(super) fn add(&mut self, label: &str, station: Station) {
        self.stations.insert(label.to_owned(), station);
        self.restart(label);
    }

    pub(super) fn station(&mut self, label: &str) -> &mut Station {
        self.stations.get_mut(label).unwrap()
    }

    pub(super) fn process(&mut self, label: &str) -> &mut Process {
        self.station(label).process.as_mut().unwrap()
    }

    pub(super) fn overlay(&mut self, label: &str) -> &mut Overlay {
        &mut self.process(label).overlay
    }

    pub(super) fn kill(&mut self, label: &str) {
        self.station(label).process = None;
    }

    /// Stops a station cleanly, if it is running.
    pub(super) fn stop(&mut self, label: &str) {
        let now = self.now;
        let station = self.station(label);
        station.poll(now);
        station.process.iter_mut().for_each(|process| process.overlay.end());
        station.commit();
        station.process = None;
    }

    pub(super) fn restart(&mut self, label: &str) {
        let now = self.tick();
        self.station(label).start(now);
    }

    fn tick(&mut self) -> Time {
        self.now = self.now + Span::TICK;
        self.now
    }

    /// Makes a reading of `sensor`, timed now.
    pub(super) fn publish(
        &mut self,
        label: &str,
        sensor: &str,
        quantity: &str,
        value: i32,
    ) -> Fact {
        let time = self.tick() + self.stations[label].lead;
        let fact = Fact { time, sensor: sensor.to_owned(), quantity: quantity.to_owned(), value };
        self.station(label).publish(fact.clone(), time);
        fact
    }

    pub(super) fn subscribe(&mut self, label: &str, name: &str, source: &str) {
        let now = self.tick();
        self.station(label).subscribe(name, source, now, now);
    }

    /// The values of a query's results, in order of time.
    pub(super) fn values(&self, label: &str, query: &str) -> Vec<i32> {
        self.stations[label]
            .results
            .get(query)
            .into_iter()
            .flatten()
            .map(|fact| fact.value)
            .collect()
    }

    pub(super) fn link(&mut self, from: &str, to: &str) -> LinkStatus {
        self.overlay(from).links().into_iter().find(|link| link.neighbour == to).unwrap()
    }

    pub(super) fn placement(&mut self, label: &str, query: &str) -> Placement {
        let process = self.process(label);
        process.overlay.placement(query, &process.directory).unwrap()
    }

    pub(super) fn outages(&mut self, label: &str, query: &str) -> Vec<Outage> {
        let process = self.process(label);
        process.overlay.outages(query, &process.directory)
    }

    pub(super) fn problems(&mut self, label: &str) -> Vec<String> {
        self.overlay(label).problems().iter().map(ToString::to_string).collect()
    }

    pub(super) fn run(&mut self, seconds: i64) {
        self.run_for(Span::from_secs(seconds));
    }

    /// Polls a station only when it has had a frame, is due to commit, or has asked for it.
    pub(super) fn run_for(&mut self, span: Span) {
        let end = self.now + span;
        let mut woken: BTreeSet<_> = self.stations.keys().cloned().collect();
        loop {
            self.step(&woken);
            let arrival = self.in_flight.keys().next().map_or(Time::MAX, |&(time, _)| time);
            let next =
                self.stations.values().map(deadline).fold(arrival.min(self.next_commit), Time::min);
            self.now = next.clamp(self.now, end);
            if next > end {
                return;
            }
            woken = self.deliver();
        }
    }

    fn step(&mut self, woken: &BTreeSet<String>) {
        let commit = self.next_commit <= self.now;
        if commit {
            self.next_commit = self.now + COMMIT_EVERY;
        }
        let mut frames = Vec::new();
        for (label, station) in &mut self.stations {
            if commit || woken.contains(label) || deadline(station) <= self.now {
                frames.extend(
                    station
                        .poll(self.now)
                        .into_iter()
                        .map(|frame| (station.config.node.clone(), frame)),
                );
            }
            // Gateways do not all commit at the same moment.
            if commit && (self.weather.loss == 0.0 || self.rng.bool()) {
                station.commit();
            }
        }
        frames.into_iter().for_each(|(from, frame)| self.post(from, frame));
    }

    fn post(&mut self, from: String, frame: Transmit) {
        assert!(frame.bytes.len() <= MAX_FRAME);
        if self.cut_off.contains(&from) || self.cut_off.contains(&frame.to) {
            return;
        }
        let left = self.wires.carry(&from, &frame, self.now);
        let Weather { loss, repeat, delay } = self.weather;
        let copies = u8::from(self.rng.f64() >= loss) + u8::from(self.rng.f64() < repeat);
        for _ in 0..copies {
            let millis =
                if self.rng.f64() < delay { self.rng.i64(..).rem_euclid(30_000) } else { 10 };
            self.sent += 1;
            self.in_flight.insert(
                (left + Span::from_millis(millis), self.sent),
                (from.clone(), frame.clone()),
            );
        }
    }

    fn deliver(&mut self) -> BTreeSet<String> {
        let mut woken = BTreeSet::new();
        for (_, (from, frame)) in self.in_flight.extract_if(..=(self.now, u64::MAX), |_, _| true) {
            for (label, station) in
                self.stations.iter_mut().filter(|(_, station)| station.config.node == frame.to)
            {
                station.receive(&from, &frame.bytes, self.now);
                woken.insert(label.clone());
            }
        }
        woken
    }
}

fn deadline(station: &Station) -> Time {
    station.process.as_ref().map_or(Time::MAX, |process| process.overlay.deadline() - station.lead)
}
