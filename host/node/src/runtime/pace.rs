//! Sizes the engine's turns: long enough to be cheap in a rush, short enough to stay responsive.

use std::time::Duration;

/// Waking costs more than a message does, so those that come closer together than this are left to
/// gather for as long. It is the most that they are delayed by.
const NAP: Duration = Duration::from_micros(200);
/// A wait shorter than this, or than a twentieth of the turn before, means that there was work
/// already: reading it takes time too.
const IDLE_AFTER: Duration = Duration::from_micros(20);
/// Turns take fewer events while they last longer than this, so that requests still get theirs.
const LONG_TURN: Duration = Duration::from_millis(100);
const MAX_EVENTS: usize = 4096;

#[derive(Clone, Copy, Default)]
pub(super) struct Turn {
    /// How long the engine waited for the event that began it, if one did.
    pub(super) gap: Option<Duration>,
    pub(super) length: Duration,
    /// It took as many events as it might.
    pub(super) was_full: bool,
}

pub(super) struct Pace {
    last: Turn,
    events: usize,
}

impl Default for Pace {
    fn default() -> Self {
        Self { last: Turn::default(), events: 64 }
    }
}

impl Pace {
    pub(super) fn note(&mut self, turn: Turn) {
        self.last = turn;
        if turn.length > LONG_TURN {
            self.events = self.events.div_ceil(2);
        } else if turn.was_full {
            self.events = (self.events * 2).min(MAX_EVENTS);
        }
    }

    /// The most events that the next turn may take.
    pub(super) fn events(&self) -> usize {
        self.events
    }

    /// How long to let messages gather first. A turn that was long has let them already.
    pub(super) fn nap(&self) -> Option<Duration> {
        let Turn { gap, length, was_full } = self.last;
        (gap? < NAP && length < NAP && !was_full).then_some(NAP)
    }

    pub(super) fn was_idle(&self, waited: Duration) -> bool {
        waited >= IDLE_AFTER.max(self.last.length / 20)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turn(gap_us: u64, length_us: u64, was_full: bool) -> Turn {
        let [gap, length] = [gap_us, length_us].map(Duration::from_micros);
        Turn { gap: Some(gap), length, was_full }
    }

    #[test]
    fn it_naps_only_in_a_rush_that_it_keeps_up_with() {
        let mut pace = Pace::default();
        let turns =
            [turn(5000, 10, false), turn(50, 10, false), turn(50, 900, false), turn(50, 10, true)];
        let naps = turns.map(|turn| {
            pace.note(turn);
            pace.nap()
        });
        assert_eq!(naps, [None, Some(NAP), None, None]);
    }

    #[test]
    fn slow_turns_shrink_to_one_event_and_quick_ones_grow_back() {
        let mut pace = Pace::default();
        (0..20).for_each(|_| pace.note(turn(0, 200_000, true)));
        assert_eq!(pace.events(), 1);
        (0..20).for_each(|_| pace.note(turn(0, 1000, true)));
        assert_eq!(pace.events(), MAX_EVENTS);
    }
}
