//! Monotonic time, which tests replace with a time of their own.

use std::time::Instant;

use isotherm_core::{Span, Time};

/// Its times count from when it was made, so a step of the wall clock moves no timer.
pub(crate) trait Clock: Send + Sync {
    fn now(&self) -> Time;

    /// How a simulated bus blocks.
    fn sleep(&self, span: Span);
}

impl Clock for Instant {
    fn now(&self) -> Time {
        Time::default() + self.elapsed().into()
    }

    fn sleep(&self, span: Span) {
        std::thread::sleep(span.into());
    }
}

/// Moves only when something sleeps.
#[cfg(test)]
impl Clock for std::sync::Mutex<Time> {
    fn now(&self) -> Time {
        *crate::lock(self)
    }

    fn sleep(&self, span: Span) {
        let mut now = crate::lock(self);
        *now = *now + span.max(Span::ZERO);
    }
}
