//! Gives a query the readings from before it began, each once, wherever they come from.

use std::ops::RangeInclusive;

use foldhash::HashSet;

use crate::query::Term;
use crate::{QuantityId, Reading, SensorId, Span, Time};

/// What was retained may still be delivered again for this long after a subscription.
const REPEATS_FOR: Span = Span::from_secs(10);

/// Asks the caller for archived readings. They go to [`Engine::warm`](crate::engine::Engine::warm).
#[derive(Clone, Debug)]
pub struct WarmUp {
    /// Names the request.
    pub id: u64,
    /// The readings' own times.
    pub times: RangeInclusive<Time>,
    /// Only readings of these terms' quantities are wanted.
    pub terms: Vec<Term>,
}

/// Memory, stored arrivals, links and the archive may each have the same reading.
pub(super) struct Warming {
    /// The times of the readings that may come twice.
    pub(super) times: RangeInclusive<Time>,
    /// The request that the archive has yet to answer in full.
    pub(super) awaited: Option<u64>,
    /// None once no more repeats can come.
    seen: Option<HashSet<(SensorId, QuantityId, Time)>>,
}

impl Warming {
    pub(super) fn new(times: RangeInclusive<Time>) -> Self {
        Self { times, awaited: None, seen: Some(HashSet::default()) }
    }

    /// Expects repeats again, up to `now`.
    pub(super) fn renew(&mut self, now: Time) {
        self.times = *self.times.start()..=now;
        self.seen.get_or_insert_default();
    }

    /// Whether a reading from anywhere but the archive is new to the query.
    #[inline]
    pub(super) fn admits(&mut self, reading: &Reading) -> bool {
        match &mut self.seen {
            Some(seen) if reading.time <= *self.times.end() => seen.insert(identity(reading)),
            _ => true,
        }
    }

    /// Whether a reading from the archive, which has no repeats of its own, is new to the query.
    pub(super) fn lacks(&self, reading: &Reading) -> bool {
        self.times.contains(&reading.time)
            && self.seen.as_ref().is_some_and(|seen| !seen.contains(&identity(reading)))
    }

    /// Frees its memory once that is safe.
    pub(super) fn tidy(&mut self, now: Time) {
        self.seen.take_if(|_| self.awaited.is_none() && *self.times.end() + REPEATS_FOR < now);
    }
}

fn identity(reading: &Reading) -> (SensorId, QuantityId, Time) {
    (reading.sensor, reading.quantity, reading.time)
}
