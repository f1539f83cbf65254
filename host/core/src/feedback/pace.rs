//! How often a sensor is read: by a period for a driver, and by a gate for one that sends unasked.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::stagger;
use crate::{QuantityId, Reading, SensorId, Span};

/// How often a sensor is wanted. Of several demands, the greatest wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    /// As seldom as its owner allows.
    Slowest,
    /// As if there were no adaptive query.
    #[default]
    Ordinary,
    /// As often as its owner allows.
    Fastest,
}

/// The sampling periods that a sensor's owner allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Periods {
    /// The shortest.
    pub fastest: Span,
    /// The ordinary one.
    pub every: Span,
    /// The longest.
    pub slowest: Span,
}

impl Periods {
    /// The period for `pace`.
    pub fn at(self, pace: Pace) -> Span {
        match pace {
            Pace::Slowest => self.slowest,
            Pace::Ordinary => self.every,
            Pace::Fastest => self.fastest,
        }
    }
}

/// Thins the readings of sensors whose period cannot be set.
#[derive(Debug, Default)]
pub struct Gate {
    /// The number of the period in which a reading last passed.
    passed: HashMap<(SensorId, QuantityId), i64>,
    thinned: u64,
}

impl Gate {
    /// Whether `reading` goes on. At [`Pace::Slowest`] only the first of its quantity in each
    /// period of `slowest` does; at any other pace all do.
    pub fn admits(&mut self, reading: &Reading, pace: Pace, slowest: Span) -> bool {
        if pace > Pace::Slowest {
            return true;
        }
        let shifted = reading.time + slowest.scaled(stagger(reading.sensor));
        let period = shifted.micros().div_euclid(slowest.micros().max(1));
        let first = self.passed.insert((reading.sensor, reading.quantity), period) != Some(period);
        self.thinned += u64::from(!first);
        first
    }

    pub(crate) fn release(&mut self, is_gone: impl Fn(SensorId) -> bool) {
        self.passed.retain(|&(sensor, _), _| !is_gone(sensor));
    }

    /// How many readings it has held back.
    pub fn thinned(&self) -> u64 {
        self.thinned
    }
}
