//! Gateways, and links between them that lose, repeat and delay frames.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};

use fastrand::Rng;

use super::gateway::Gateway;
use crate::engine::{Engine, Faulty, Input, Sample, Trouble};
use crate::overlay::Transmit;
use crate::overlay::tests::network::Wires;
use crate::{Span, Time};

const COMMIT_EVERY: Span = Span::from_secs(5);

pub(super) struct Site {
    /// The true time.
    pub(super) now: Time,
    pub(super) gateways: BTreeMap<String, Gateway>,
    /// The chance that a frame is lost, and as much that it is repeated, or held up for seconds.
    pub(super) mishap: f64,
    /// The gateways whose frames, to and fro, are all lost.
    pub(super) cut_off: BTreeSet<String>,
    pub(super) wires: Wires,
    pub(super) rng: Rng,
    /// Frames and their senders, by when they arrive and then in the order sent.
    in_flight: BTreeMap<(Time, u64), (String, Transmit)>,
    sent: u64,
    next_commit: Time,
}

impl Site {
    /// Running gateways, written as `a b>a c>b` where the uplink of `b` is `a`.
    pub(super) fn of(tree: &str, mut configure: impl FnMut(&str, &mut Gateway)) -> Self {
        let now = Time::from_secs(1_700_000_000);
        let gateways = tree.split(' ').map(|node| {
            let (name, uplink) =
                node.split_once('>').map_or((node, None), |(name, it)| (name, Some(it)));
            let mut gateway = Gateway::new(name, uplink);
            configure(name, &mut gateway);
            gateway.start(now);
            (name.to_owned(), gateway)
        });
        let (gateways, rng) = (gateways.collect(), Rng::with_seed(0));
        let (mishap, cut_off, wires, in_flight, sent) = Default::default();
        let mut site =
            Self { now, gateways, mishap, cut_off, wires, rng, in_flight, sent, next_commit: now };
        site.run(1);
        site
    }

    pub(super) fn plain(tree: &str) -> Self {
        Self::of(tree, |_, _| {})
    }

    /// Gives a gateway a turn, in which `act` tells its engine something.
    pub(super) fn turn(&mut self, name: &str, act: impl FnOnce(&mut Engine)) {
        let now = self.now;
        for frame in self[name].turn(now, act) {
            if self.cut_off.contains(name) || self.cut_off.contains(&frame.to) {
                continue;
            }
            let left = self.wires.carry(name, &frame, now);
            let mut befalls = || self.rng.f64() < self.mishap;
            let (copies, is_slow) = (u8::from(!befalls()) + u8::from(befalls()), befalls());
            for _ in 0..copies {
                let delay = Span::from_millis(if is_slow { self.rng.i64(0..4000) } else { 10 });
                self.sent += 1;
                self.in_flight.insert((left + delay, self.sent), (name.to_owned(), frame.clone()));
            }
        }
    }

    pub(super) fn tell(&mut self, name: &str, input: Input<'_>) {
        self.turn(name, |engine| engine.take(0, input));
    }

    /// A reading of `sensor.quantity`, stamped on arrival.
    pub(super) fn sense(&mut self, name: &str, series: &str, value: i32) {
        let (sensor, quantity) = series.split_once('.').unwrap();
        self.tell(
            name,
            Input::Sample(Sample { sensor, quantity, time: None, value: value.into() }),
        );
    }

    /// Gives each of these readings once a second, for so many seconds. Each is written
    /// `gateway sensor.quantity value`.
    pub(super) fn report(&mut self, seconds: i64, readings: &[&str]) {
        for _ in 0..seconds {
            for reading in readings {
                let [name, series, value] = Vec::from_iter(reading.split(' '))[..] else {
                    panic!("{reading}")
                };
                self.sense(name, series, value.parse().unwrap());
            }
            self.run(1);
        }
    }

    /// A fault in place of `sensor.quantity`.
    pub(super) fn fail(&mut self, name: &str, series: &str) {
        let (sensor, quantity) = series.split_once('.').unwrap();
        self.tell(name, Input::Expected(Some(sensor), quantity));
        self.tell(name, Input::Fault(Faulty::Sensor(sensor, vec![quantity]), trouble()));
    }

    pub(super) fn add_query(&mut self, name: &str, query: &str, sql: &str) {
        self.turn(name, |_| {});
        self[name].add_query(query, sql);
        self.turn(name, |_| {});
    }

    /// Starts a gateway. One that is running is stopped cleanly first.
    pub(super) fn restart(&mut self, name: &str) {
        let now = self.now;
        self[name].stop();
        self[name].start(now);
    }

    pub(super) fn run(&mut self, seconds: i64) {
        self.run_for(Span::from_secs(seconds));
    }

    /// Gives a gateway a turn only when it has a frame, or has asked for one.
    pub(super) fn run_for(&mut self, span: Span) {
        let end = self.now + span;
        loop {
            let arrival = self.in_flight.keys().next().map_or(Time::MAX, |&(time, _)| time);
            let (deadline, name) =
                self.gateways.iter().map(|(name, it)| (it.deadline(), name)).min().unwrap();
            let next = arrival.min(deadline).min(self.next_commit);
            self.now = next.clamp(self.now, end);
            if next > end {
                return;
            } else if next == deadline {
                self.turn(&name.clone(), |_| {});
            } else if next == arrival {
                let (_, (from, frame)) = self.in_flight.pop_first().unwrap();
                self.turn(&frame.to, |engine| engine.receive(&from, &frame.bytes));
            } else {
                self.next_commit = self.now + COMMIT_EVERY;
                // Gateways do not all commit at the same moment.
                let due =
                    self.gateways.values_mut().filter(|_| self.mishap == 0.0 || self.rng.bool());
                due.for_each(|gateway| gateway.commit(false));
            }
        }
    }
}

pub(super) fn trouble() -> Trouble {
    Trouble { cause: "not_a_number".to_owned(), reason: "it is nan".to_owned(), hint: None }
}

impl Index<&str> for Site {
    type Output = Gateway;

    fn index(&self, name: &str) -> &Gateway {
        &self.gateways[name]
    }
}

impl IndexMut<&str> for Site {
    fn index_mut(&mut self, name: &str) -> &mut Gateway {
        self.gateways.get_mut(name).unwrap()
    }
}
