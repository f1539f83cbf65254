//! The gateway's clock: the wall's, except that it only ever goes forwards, or else says so.

use std::sync::Arc;

use isotherm_core::{Span, Time};

/// Tells the time of day, which on a Pi may jump either way.
pub(crate) type Wall = Arc<dyn Fn() -> Time + Send + Sync>;

pub(super) struct Clock {
    wall: Wall,
    now: Time,
}

impl Clock {
    pub(super) fn new(wall: Wall, now: Time) -> Self {
        Self { wall, now }
    }

    /// The present instant.
    pub(super) fn now(&self) -> Time {
        self.now
    }

    pub(super) fn wall(&self) -> Time {
        (self.wall)()
    }

    pub(super) fn set(&mut self, now: Time) {
        self.now = now;
    }

    /// Begins a new instant. A step back within `skew` is waited out; after a longer one the
    /// clock follows the wall, and this gives `false`.
    #[must_use]
    pub(super) fn advance(&mut self, skew: Span) -> bool {
        let wall = self.wall();
        // A burst of stamps may run a little ahead even of a sound clock.
        let forwards = wall + skew.max(Span::from_secs(1)) >= self.now;
        self.now = if forwards { wall.max(self.now + Span::TICK) } else { wall };
        forwards
    }

    /// A time for a reading that came without one, later than its sensor's `last`.
    pub(super) fn stamp(&mut self, last: &mut Time) -> Time {
        self.now = self.now.max(*last + Span::TICK);
        *last = self.now;
        self.now
    }
}
