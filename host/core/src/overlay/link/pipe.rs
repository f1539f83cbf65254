//! What a link has learned of its transport: how much to have under way, and when to give it up.
//!
//! The window follows delay, not loss. It keeps about a second of bytes queued on a slow link,
//! which is all that an urgent message then waits behind.

use crate::Span;

pub(super) const MAX_SEGMENT: usize = 4096;
/// The most segments of one stream that are sent and not yet received.
pub(super) const MAX_FLIGHT: usize = 32;
pub(super) const SHORTEST_TIMEOUT: Span = Span::from_secs(1);
const LONGEST_TIMEOUT: Span = Span::from_secs(60);
const MAX_BACKOFF: f64 = 8.0;
/// How much longer than the shortest a round trip may take before the window shrinks. It grows
/// only under a quarter of this, since its effect shows a round trip later.
const QUEUE: Span = Span::from_secs(1);
/// Bytes under way may take this long each, as at 16 kbit/s, until a round trip has shown more.
const BYTE_MICROS: usize = 500;
const MAX_UNMEASURED: usize = 4 * MAX_SEGMENT;

#[derive(Debug)]
pub(super) struct Pipe {
    /// The bytes that a stream may have under way.
    pub(super) window: usize,
    /// The bytes that all streams have under way.
    pub(super) load: usize,
    shortest: Option<Span>,
    /// The round trip and its variation, smoothed as TCP does.
    usual: Span,
    variation: Span,
    backoff: f64,
}

impl Pipe {
    pub(super) fn new(load: usize) -> Self {
        let (usual, variation) = (Span::ZERO, Span::ZERO);
        Self { window: 2 * MAX_SEGMENT, load, shortest: None, usual, variation, backoff: 1.0 }
    }

    /// Notes that `bytes` have arrived at the first try. `is_full` if more waited for the window.
    pub(super) fn measure(&mut self, round_trip: Span, bytes: usize, is_full: bool) {
        if self.shortest.is_none() {
            (self.usual, self.variation) = (round_trip, round_trip.scaled(0.5));
        }
        let error = round_trip.max(self.usual) - round_trip.min(self.usual);
        self.variation = self.variation.scaled(0.75) + error.scaled(0.25);
        self.usual = self.usual.scaled(0.875) + round_trip.scaled(0.125);
        let shortest = self.shortest.map_or(round_trip, |it| it.min(round_trip));
        (self.shortest, self.backoff) = (Some(shortest), 1.0);
        if round_trip > shortest + QUEUE {
            self.window = self.window.saturating_sub(bytes).max(MAX_SEGMENT);
        } else if is_full && round_trip < shortest + QUEUE.scaled(0.25) {
            self.window = (self.window + bytes).min(MAX_FLIGHT * MAX_SEGMENT);
        }
    }

    /// Notes that a segment has not arrived in time.
    pub(super) fn back_off(&mut self) {
        (self.window, self.backoff) = (MAX_SEGMENT, (2.0 * self.backoff).min(MAX_BACKOFF));
    }

    pub(super) fn timeout(&self) -> Span {
        let queued = Span::from_micros((self.load.min(MAX_UNMEASURED) * BYTE_MICROS) as i64);
        let measured = SHORTEST_TIMEOUT.max(self.usual + self.variation.scaled(4.0));
        measured.max((SHORTEST_TIMEOUT + queued).scaled(self.backoff)).min(LONGEST_TIMEOUT)
    }
}
