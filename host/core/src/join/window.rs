//! A query's readings and their keys, in order of arrival. The host owns these, not the bundles.

use std::collections::VecDeque;
use std::ops::Index;

use super::sparse::Sparse;
use crate::{Arrival, SensorId, Span, Time};

/// Counts a query's readings. It holds across swaps, so two windows agree on it.
pub(super) type Id = u64;

/// A key and its range, as the similarity gave them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Key {
    pub(super) key: f64,
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Key {
    /// Stands in until a similarity has seen the reading.
    pub(super) const UNKNOWN: Self = Self { key: f64::NAN, low: f64::NAN, high: f64::NAN };
    /// Similar to nothing, and in nobody's range.
    pub(super) const EMPTY: Self = Self { key: f64::NAN, low: 1.0, high: -1.0 };

    pub(super) fn is_unknown(self) -> bool {
        self.low.is_nan()
    }

    pub(super) fn reaches(self, other: Self) -> bool {
        (self.low <= other.key) & (other.key <= self.high)
    }
}

/// One cache line, since partners are looked up in no order.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Entry {
    pub(super) sensor: SensorId,
    /// How many ids back the same sensor's previous entry is; 0 if it has none.
    back: u32,
    pub(super) at: Time,
    pub(super) time: Time,
    pub(super) value: f64,
    pub(super) key: Key,
    /// The last arrival that named this as its partner, to catch a join that names it twice.
    pub(super) named_by: Id,
}

impl Entry {
    /// A reading with no key joins nothing.
    pub(super) fn joins(&self) -> bool {
        !self.key.key.is_nan()
    }
}

impl From<&Arrival> for Entry {
    fn from(&Arrival { at, reading }: &Arrival) -> Self {
        let (sensor, time, value) = (reading.sensor, reading.time, reading.value);
        Self { sensor, back: 0, at, time, value, key: Key::UNKNOWN, named_by: 0 }
    }
}

/// Entries are *staged* a batch at a time, so that bundles can work on them, and then *entered* one
/// at a time as the clock reaches them.
#[derive(Debug)]
pub(super) struct Window {
    pub(super) span: Span,
    entries: Vec<Entry>,
    /// The id of `entries[0]`.
    base: Id,
    /// Everything before this has expired. So may some late entries after it.
    first: Id,
    /// The first entry that is only staged.
    entered: Id,
    /// Each sensor's latest entry.
    latest: Sparse<Option<Id>>,
}

impl Window {
    /// An empty window, whose next entry will be `first`.
    pub(super) fn new(span: Span, first: Id) -> Self {
        Self {
            span,
            entries: Vec::new(),
            base: first,
            first,
            entered: first,
            latest: Sparse::default(),
        }
    }

    pub(super) fn first(&self) -> Id {
        self.first
    }

    pub(super) fn entered(&self) -> Id {
        self.entered
    }

    pub(super) fn len(&self) -> usize {
        (self.entered - self.first) as usize
    }

    pub(super) fn expiry(&self, id: Id) -> Time {
        self[id].time + self.span
    }

    /// The entered entries from `id` on.
    pub(super) fn since(&self, id: Id) -> &[Entry] {
        &self.entries[self.offset(id)..self.offset(self.entered)]
    }

    pub(super) fn stage(&mut self, entries: impl Iterator<Item = Entry>) {
        self.entries.extend(entries.map(|entry| Entry { named_by: 0, ..entry }));
    }

    pub(super) fn staged(&mut self) -> &mut [Entry] {
        let offset = self.offset(self.entered);
        &mut self.entries[offset..]
    }

    pub(super) fn unstage(&mut self) {
        self.entries.truncate(self.offset(self.entered));
    }

    /// The entry `id`, with the id of the first of those before it and all of them.
    pub(super) fn split_at(&mut self, id: Id) -> Option<(Entry, Id, &mut [Entry])> {
        let offset = self.offset(id);
        Some((*self.entries.get(offset)?, self.base, &mut self.entries[..offset]))
    }

    /// Enters the first staged entry.
    pub(super) fn enter(&mut self) {
        let (id, offset) = (self.entered, self.offset(self.entered));
        let entry = &mut self.entries[offset];
        let previous = self.latest[entry.sensor].replace(id);
        entry.back = previous.and_then(|previous| (id - previous).try_into().ok()).unwrap_or(0);
        self.entered += 1;
    }

    /// Lets go of what has expired by `now`.
    pub(super) fn trim(&mut self, now: Time) {
        while self.first < self.entered && self.expiry(self.first) <= now {
            self.first += 1;
        }
        let expired = self.offset(self.first);
        if expired > self.entries.len() / 3 {
            self.entries.drain(..expired);
            self.base = self.first;
        }
    }

    /// Forgets every entry, and goes on from `id`.
    pub(super) fn skip_to(&mut self, id: Id) {
        *self = Self::new(self.span, id);
    }

    /// These sensors' entries that are live at `now`.
    ///
    /// The sensors take turns, since each step back along one sensor's entries waits for memory.
    pub(super) fn live(&self, sensors: &[SensorId], now: Time) -> impl Iterator<Item = &Entry> {
        let is_held = |id: &Id| *id >= self.first;
        let latest = sensors.iter().filter_map(|&sensor| *self.latest.get(sensor)?);
        let mut turns = VecDeque::from_iter(latest.filter(is_held));
        let entries = std::iter::from_fn(move || {
            let id = turns.pop_front()?;
            let previous = id - Id::from(self[id].back);
            if previous < id && is_held(&previous) {
                turns.push_back(previous);
            }
            Some(&self[id])
        });
        entries.filter(move |entry| entry.time + self.span > now)
    }

    fn offset(&self, id: Id) -> usize {
        (id - self.base) as usize
    }
}

impl Index<Id> for Window {
    type Output = Entry;
    fn index(&self, id: Id) -> &Entry {
        &self.entries[self.offset(id)]
    }
}
