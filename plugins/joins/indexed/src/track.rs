//! One sensor's readings in order of expiry, where a search can stop once it has its quota.

use isotherm_sdk::join::{Arrival, ReadingId};
use isotherm_sdk::similarity::Key;
use isotherm_sdk::{SensorId, Time};

use crate::sieve::{STRIDE, Sieve};

/// A search passes over this many readings at once, if none of them can match.
const RUN: usize = 32;

#[derive(Clone, Copy)]
struct Entry {
    key: f64,
    expiry: Time,
    id: ReadingId,
}

/// The least and the greatest of some keys.
#[derive(Clone, Copy)]
struct Bounds(f64, f64);

impl Bounds {
    const EMPTY: Self = Self(f64::INFINITY, f64::NEG_INFINITY);

    fn of(entries: &[Entry]) -> Self {
        entries.iter().fold(Self::EMPTY, |bounds, entry| bounds.with(entry.key))
    }

    fn with(self, key: f64) -> Self {
        Self(if key < self.0 { key } else { self.0 }, if key > self.1 { key } else { self.1 })
    }

    fn meet(self, range: Key) -> bool {
        (self.0 <= range.high) & (range.low <= self.1)
    }
}

/// Goes back through a track until it has its quota, or the entries have expired.
struct Search<'a> {
    range: Key,
    now: Time,
    quota: usize,
    sieve: &'a mut Sieve,
    partners: &'a mut Vec<ReadingId>,
}

impl Search<'_> {
    #[inline(always)]
    fn ends_in(&mut self, entries: &[Entry]) -> bool {
        let (oldest, strides) = entries.as_rchunks::<STRIDE>();
        for stride in strides.iter().rev() {
            if self.ends_in_few(stride) {
                return true;
            }
        }
        self.ends_in_few(oldest)
    }

    #[inline(always)]
    fn ends_in_few(&mut self, few: &[Entry]) -> bool {
        let Self { range, now, quota, sieve, partners } = self;
        sieve.open(few.len(), partners, |opening| {
            for entry in few.iter().rev() {
                let is_alike = (range.low <= entry.key) & (entry.key <= range.high);
                let is_wanted = is_alike & (entry.expiry > *now) & (*quota > 0);
                *quota -= usize::from(is_wanted);
                opening.offer(entry.id, is_wanted);
            }
        });
        (*quota == 0) | few.first().is_some_and(|oldest| oldest.expiry <= *now)
    }
}

pub(crate) struct Track {
    pub(crate) sensor: SensorId,
    /// Of all its entries, some of which may have expired.
    bounds: Bounds,
    entries: Vec<Entry>,
    /// For each whole run of entries.
    runs: Vec<Bounds>,
}

impl Track {
    pub(crate) fn new(sensor: SensorId) -> Self {
        Self { sensor, bounds: Bounds::EMPTY, entries: Vec::new(), runs: Vec::new() }
    }

    #[inline(always)]
    pub(crate) fn may_match(&self, arrival: &Arrival) -> bool {
        self.bounds.meet(arrival.key) & (self.sensor != arrival.sensor)
    }

    /// Sifts out the `quota` partners of `arrival` that expire last.
    #[inline(always)]
    pub(crate) fn gather(
        &self,
        (arrival, quota): (&Arrival, usize),
        sieve: &mut Sieve,
        partners: &mut Vec<ReadingId>,
    ) {
        let mut search = Search { range: arrival.key, now: arrival.now, quota, sieve, partners };
        let (runs, latest) = self.entries.as_chunks::<RUN>();
        if search.ends_in(latest) {
            return;
        }
        for (run, bounds) in runs.iter().zip(&self.runs).rev() {
            if bounds.meet(arrival.key) && search.ends_in(run) {
                return;
            }
        }
    }

    pub(crate) fn insert(&mut self, &Arrival { id, now, expiry, key, .. }: &Arrival) {
        let is_full = self.entries.len() == self.entries.capacity();
        // With a quarter of it expired, making room costs little for each reading.
        if is_full && self.entries.get(self.entries.len() / 4).is_some_and(|it| it.expiry <= now) {
            self.tidy(now);
        }
        let place = self.entries.iter().rposition(|it| it.expiry <= expiry).map_or(0, |at| at + 1);
        self.entries.insert(place, Entry { key: key.key, expiry, id });
        self.bounds = self.bounds.with(key.key);
        self.measure_from(place);
    }

    /// Drops what has expired, and says whether anything is left.
    pub(crate) fn tidy(&mut self, now: Time) -> bool {
        self.entries.drain(..self.entries.partition_point(|entry| entry.expiry <= now));
        self.bounds = Bounds::of(&self.entries);
        self.measure_from(0);
        !self.entries.is_empty()
    }

    fn measure_from(&mut self, place: usize) {
        self.runs.truncate(place / RUN);
        let (runs, _) = self.entries[self.runs.len() * RUN..].as_chunks::<RUN>();
        self.runs.extend(runs.iter().map(|run| Bounds::of(run)));
    }
}
