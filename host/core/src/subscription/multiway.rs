//! The multi-way join, which never lists combinations.
//!
//! A match exists at each instant at which every term has a live reading, and a reading takes part
//! in one exactly when it is live at such an instant. So it is enough to keep when each term is
//! live, and the readings that have not taken part yet.

use std::collections::BTreeMap;
use std::ops::Range;

use super::liveness::Liveness;
use crate::{Losses, QuantityId, Reading, SensorId, Span, Time};

/// Some of a subscription's terms, one bit each.
pub(crate) type TermSet = u16;

/// Finds the readings that take part in a match, in whatever order they come.
#[derive(Clone, Debug)]
pub(crate) struct MultiwayJoin {
    window: Span,
    terms: Vec<Liveness>,
    waiting: BTreeMap<(Time, SensorId, QuantityId), f64>,
    pub(super) capacity: usize,
    /// What had expired by this time is forgotten.
    horizon: Time,
    losses: Losses,
}

impl MultiwayJoin {
    /// A join that keeps at most `capacity` readings, and as many intervals for each term.
    pub(crate) fn new(terms: usize, window: Span, capacity: usize) -> Self {
        Self {
            window,
            terms: vec![Liveness::default(); terms],
            waiting: BTreeMap::new(),
            capacity,
            horizon: Time::MIN,
            losses: Losses::default(),
        }
    }

    /// Adds a reading that passes the terms `passed`, and gives `matched` each reading that
    /// thereby takes part in its first match.
    pub(crate) fn add(
        &mut self,
        reading: Reading,
        passed: TermSet,
        mut matched: impl FnMut(Reading),
    ) {
        if self.terms.len() == 1 {
            return matched(reading);
        }
        let live = reading.time..reading.time + self.window;
        if live.end <= self.horizon {
            self.losses.late += 1;
            return;
        }
        for (index, term) in self.terms.iter_mut().enumerate() {
            if passed & (1 << index) != 0 {
                term.add(live.clone());
                self.losses.overflow += u64::from(term.shed(self.capacity));
            }
        }
        let Some(first) = self.first_match(live.clone()) else {
            return self.hold(reading);
        };
        let mut end = first.end;
        while let Some(next) = self.first_match(end..live.end) {
            end = next.end;
        }
        // These instants lie within one window, so no reading's life fits in a gap between them.
        self.release(first.start - self.window + Span::TICK..end, &mut matched);
        matched(reading);
    }

    /// The first run of instants `within` at which every term is live.
    fn first_match(&self, within: Range<Time>) -> Option<Range<Time>> {
        let mut from = within.start;
        while from < within.end {
            let mut common = from..within.end;
            for term in &self.terms {
                let interval = term.at_or_after(from)?;
                common = common.start.max(interval.start)..common.end.min(interval.end);
            }
            if !common.is_empty() {
                return Some(common);
            }
            from = common.start;
        }
        None
    }

    fn hold(&mut self, reading: Reading) {
        self.waiting.insert((reading.time, reading.sensor, reading.quantity), reading.value);
        if self.waiting.len() > self.capacity {
            self.waiting.pop_first();
            self.losses.overflow += 1;
        }
    }

    fn release(&mut self, times: Range<Time>, matched: &mut impl FnMut(Reading)) {
        let first_at = |time| (time, SensorId(0), QuantityId(0));
        let keys = first_at(times.start)..first_at(times.end);
        for ((time, sensor, quantity), value) in self.waiting.extract_if(keys, |_, _| true) {
            matched(Reading { sensor, quantity, time, value });
        }
    }

    /// Forgets what had expired by `horizon`. A reading as old as that is then dropped on arrival.
    pub(crate) fn forget(&mut self, horizon: Time) {
        if horizon <= self.horizon {
            return;
        }
        self.horizon = horizon;
        for term in &mut self.terms {
            term.forget(horizon);
        }
        while let Some(oldest) = self.waiting.first_entry()
            && oldest.key().0 + self.window <= horizon
        {
            oldest.remove();
        }
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// How many readings came too late, or were pushed out to make room.
    pub(crate) fn losses(&self) -> Losses {
        self.losses
    }
}
