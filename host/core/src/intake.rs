//! The gate that live readings pass: only the first valid reading of each identity gets through.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::series::Series;
use crate::{QuantityId, Reading, SensorId, Span, Time};

/// The most identities remembered. Past it, a series forgets its oldest for each new one.
const MAX_REMEMBERED: usize = 2_000_000;

/// The most readings waiting for the clock to reach them.
const MAX_EARLY: usize = 200_000;

/// Readings turned away, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Refusals {
    /// NaN or infinite.
    pub(crate) not_finite: u64,
    /// The same sensor, quantity and time as an earlier one.
    pub(crate) repeated: u64,
    /// Timed too far ahead of the clock.
    pub(crate) future: u64,
}

/// Whose sensor a reading is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Own,
    Neighbour,
}

/// Drops invalid and repeated readings, and holds back those from a clock that runs a little fast.
#[derive(Debug, Default)]
pub(crate) struct Intake {
    memory: Span,
    skew: Span,
    seen: HashMap<(SensorId, QuantityId), Series<()>>,
    remembered: usize,
    early: BTreeMap<(Time, SensorId, QuantityId), (f64, Origin)>,
    refusals: Refusals,
}

impl Intake {
    /// Has it know a repeat for at least `memory`, and accept times up to `skew` ahead of the clock.
    pub(crate) fn configure(&mut self, memory: Span, skew: Span) {
        (self.memory, self.skew) = (memory, skew);
    }

    /// Whether `reading` goes on now. One that is a little early comes out of [`Self::due`].
    pub(crate) fn admit(&mut self, reading: Reading, origin: Origin, now: Time) -> bool {
        let early = reading.time > now;
        if !reading.value.is_finite() {
            self.refusals.not_finite += 1;
        } else if reading.time > now + self.skew || (early && self.early.len() >= MAX_EARLY) {
            self.refusals.future += 1;
        } else if !self.remember(reading, now) {
            self.refusals.repeated += 1;
        } else if early {
            self.early
                .insert((reading.time, reading.sensor, reading.quantity), (reading.value, origin));
        } else {
            return true;
        }
        false
    }

    /// Notes a reading's identity, and says whether it is new.
    pub(crate) fn remember(&mut self, reading: Reading, now: Time) -> bool {
        let times = self.seen.entry((reading.sensor, reading.quantity)).or_default();
        if !times.insert(reading.time, ()) {
            return false;
        }
        self.remembered += 1;
        // The latest stays whatever its age: a stuck device sends it again and again.
        while let dropped @ 1.. =
            times.drop_oldest(|time| time < now - self.memory || self.remembered > MAX_REMEMBERED)
        {
            self.remembered -= dropped;
        }
        true
    }

    /// Forgets the old identities of sensors that are gone, even their latest.
    pub(crate) fn release(&mut self, is_gone: impl Fn(SensorId) -> bool, now: Time) {
        self.seen.retain(|&(sensor, _), times| {
            if is_gone(sensor) {
                self.remembered -= times.len();
                times.keep(&(now - self.memory..=Time::MAX));
                self.remembered += times.len();
            }
            times.len() > 0
        });
        self.seen.shrink_to(2 * self.seen.len());
    }

    /// The next early reading that the clock has reached.
    pub(crate) fn due(&mut self, now: Time) -> Option<(Reading, Origin)> {
        let first = self.early.first_entry().filter(|first| first.key().0 <= now)?;
        let ((time, sensor, quantity), (value, origin)) = first.remove_entry();
        Some((Reading { sensor, quantity, time, value }, origin))
    }

    /// When [`Self::due`] will next give a reading.
    pub(crate) fn deadline(&self) -> Option<Time> {
        self.early.first_key_value().map(|(&(time, ..), _)| time)
    }

    /// Forgets everything, because the clock has stepped back.
    pub(crate) fn step_back(&mut self) {
        let future = self.refusals.future + self.early.len() as u64;
        let refusals = Refusals { future, ..self.refusals };
        *self = Self { memory: self.memory, skew: self.skew, refusals, ..Self::default() };
    }

    /// What has been turned away.
    pub(crate) fn refusals(&self) -> Refusals {
        self.refusals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(second: i64, value: f64) -> Reading {
        Reading {
            sensor: SensorId(0),
            quantity: QuantityId(0),
            time: Time::from_secs(second),
            value,
        }
    }

    fn intake() -> Intake {
        Intake { memory: Span::from_secs(60), skew: Span::from_secs(5), ..Intake::default() }
    }

    #[test]
    fn the_first_valid_reading_stays() {
        let (mut intake, now) = (intake(), Time::from_secs(100));
        let offers = [(90, f64::NAN), (90, 1.0), (95, 1.0), (80, 1.0), (90, 2.0), (80, 2.0)];
        let admitted =
            offers.map(|(second, value)| intake.admit(reading(second, value), Origin::Own, now));
        assert_eq!(admitted, [false, true, true, true, false, false]);
        assert_eq!(intake.refusals(), Refusals { not_finite: 1, repeated: 2, future: 0 });
    }

    #[test]
    fn a_reading_within_the_skew_waits_and_one_past_it_is_refused() {
        let (mut intake, now) = (intake(), Time::from_secs(100));
        assert!(
            !intake.admit(reading(105, 1.0), Origin::Own, now)
                && !intake.admit(reading(106, 1.0), Origin::Own, now)
        );
        assert_eq!((intake.due(now), intake.deadline()), (None, Some(Time::from_secs(105))));
        assert_eq!(intake.due(Time::from_secs(200)), Some((reading(105, 1.0), Origin::Own)));
        assert_eq!((intake.deadline(), intake.refusals().future), (None, 1));
    }

    #[test]
    fn memory_follows_the_history_and_not_the_stream() {
        let mut intake = intake();
        for second in 0..1000 {
            assert!(intake.admit(reading(second, 1.0), Origin::Own, Time::from_secs(second)));
        }
        assert!((61..70).contains(&intake.remembered));
        assert!(!intake.admit(reading(939, 1.0), Origin::Own, Time::from_secs(999)));
    }
}
