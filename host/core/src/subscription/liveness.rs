//! The instants at which a term has a live reading.

use std::collections::VecDeque;
use std::ops::Range;

use crate::Time;

/// A set of instants, as ascending intervals with gaps between them.
#[derive(Clone, Debug, Default)]
pub(super) struct Liveness(VecDeque<Range<Time>>);

impl Liveness {
    pub(super) fn add(&mut self, live: Range<Time>) {
        if let Some(last) = self.0.back_mut()
            && (last.start..=last.end).contains(&live.start)
        {
            last.end = last.end.max(live.end);
            return;
        }
        let first = self.0.partition_point(|interval| interval.end < live.start);
        let after = self.0.partition_point(|interval| interval.start <= live.end);
        let merged = (self.0.drain(first..after))
            .fold(live, |merged, other| merged.start.min(other.start)..merged.end.max(other.end));
        self.0.insert(first, merged);
    }

    /// The first interval that ends after `time`.
    pub(super) fn at_or_after(&self, time: Time) -> Option<&Range<Time>> {
        match self.0.back() {
            Some(last) if last.start <= time => (time < last.end).then_some(last),
            _ => self.0.get(self.0.partition_point(|interval| interval.end <= time)),
        }
    }

    /// Drops the intervals that have ended by `horizon`.
    pub(super) fn forget(&mut self, horizon: Time) {
        while self.0.pop_front_if(|interval| interval.end <= horizon).is_some() {}
    }

    /// Drops the oldest interval if there are more than `most`, and says whether it did.
    pub(super) fn shed(&mut self, most: usize) -> bool {
        self.0.len() > most && self.0.pop_front().is_some()
    }
}
