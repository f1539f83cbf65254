//! The engine's clock: the wall's, except that it only ever goes forwards, or else says so.

use std::sync::Arc;

use crate::{Span, Time};

/// The present, on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Now {
    /// The time of day, which on a Pi may jump either way.
    pub time: Time,
    /// The time since any fixed moment. It never jumps, so silence is measured on it.
    pub uptime: Span,
}

/// For a recording or a simulation, whose one clock never jumps.
impl From<Time> for Now {
    fn from(time: Time) -> Self {
        Self { time, uptime: time - Time::default() }
    }
}

/// Gives the time since any fixed moment. The engine reads it to learn what its work costs.
pub type Stopwatch = Arc<dyn Fn() -> Span + Send + Sync>;

pub(super) struct Clock {
    /// The present instant.
    pub(super) time: Time,
    /// The latest that the engine was told.
    pub(super) told: Now,
    pub(super) stopwatch: Stopwatch,
}

impl Clock {
    /// Begins a new instant. A step back within `skew` is waited out; after a longer one the
    /// clock follows the wall, and this gives `false`.
    #[must_use]
    pub(super) fn advance(&mut self, skew: Span) -> bool {
        let wall = self.told.time;
        // A burst of stamps may run a little ahead even of a sound clock.
        let forwards = wall + skew.max(Span::from_secs(1)) >= self.time;
        self.time = if forwards { wall.max(self.time + Span::TICK) } else { wall };
        forwards
    }

    pub(super) fn now(&self) -> Now {
        Now { time: self.time, ..self.told }
    }

    /// A time for a reading that came without one, later than its sensor's `last`.
    pub(super) fn stamp(&mut self, last: &mut Time) -> Time {
        self.time = self.time.max(*last + Span::TICK);
        *last = self.time;
        self.time
    }

    /// Does `work`, and adds what it took to `busy`.
    pub(super) fn timed<T>(&self, busy: &mut Span, work: impl FnOnce() -> T) -> T {
        let began = (self.stopwatch)();
        let outcome = work();
        *busy = *busy + ((self.stopwatch)() - began);
        outcome
    }
}
