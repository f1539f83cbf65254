//! The sensors of one gateway, as a logger that keeps each reading until it is committed.

use fastrand::Rng;
use isotherm_core::{Span, Time};
use serde_json::{Value, json};

pub(super) const QUANTITIES: [&str; 3] = ["temperature", "humidity", "wind"];
const SENSORS: u8 = 20;
/// The time between two readings at one gateway.
const PERIOD: Span = Span::from_millis(40);

#[derive(Clone, Debug)]
pub(super) struct Reading {
    pub(super) gateway: &'static str,
    pub(super) sensor: String,
    pub(super) quantity: &'static str,
    pub(super) time: Time,
    pub(super) value: f64,
}

/// The true time, which no jump affects.
pub(super) fn now() -> Time {
    jiff::Timestamp::now().into()
}

pub(super) struct Logger {
    gateway: &'static str,
    rng: Rng,
    /// All that was ever measured, oldest first.
    pub(super) readings: Vec<Reading>,
    /// How many have been sent, and how many of those the gateway has committed.
    sent: usize,
    committed: usize,
}

impl Logger {
    pub(super) fn new(gateway: &'static str, rng: Rng) -> Self {
        Self { gateway, rng, readings: Vec::new(), sent: 0, committed: 0 }
    }

    /// One message with all that is unsent. It has at least one reading that is new, so a gateway
    /// that shows the latest reading has had this very message.
    pub(super) fn message(&mut self) -> String {
        let mut time = self.readings.last().map_or_else(now, |last| last.time + PERIOD);
        std::thread::sleep((time - now()).into());
        loop {
            self.measure(time);
            time = time + PERIOD;
            if time > now() {
                break;
            }
        }
        let unsent = std::mem::replace(&mut self.sent, self.readings.len())..;
        let record = |it: &Reading| json!({"id": it.sensor, "ts": it.time, it.quantity: it.value});
        Value::from_iter(self.readings[unsent].iter().map(record)).to_string()
    }

    fn measure(&mut self, time: Time) {
        self.readings.push(Reading {
            gateway: self.gateway,
            sensor: format!("{}-{}", self.gateway, self.rng.u8(..SENSORS)),
            quantity: self.rng.choice(QUANTITIES).unwrap(),
            time,
            value: f64::from(self.rng.u16(..10_000)) / 100.0,
        });
    }

    /// All that has been sent is the gateway's to keep, and will never be sent again.
    pub(super) fn note_commit(&mut self) {
        self.committed = self.sent;
    }

    /// What is not committed may be lost, so the next message has it again.
    pub(super) fn rewind(&mut self) {
        self.sent = self.committed;
    }
}
