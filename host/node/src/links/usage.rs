//! What each link has carried this month, for those who pay by the byte.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use isotherm_core::engine::Engine;
use isotherm_core::overlay::LinkStatus;
use serde::{Deserialize, Serialize};

use crate::api::LinkUsage;
use crate::store::{Changes, Store, StoreError};

const USAGE: &str = "usage";
/// A crash loses no more of the count than this.
const SAVE_EVERY: Duration = Duration::from_secs(3600);
/// What MQTT adds to a frame, beside its topic.
const HEADER_BYTES: usize = 5;
const MONTH_SECONDS: f64 = 30.0 * 86_400.0;
/// Over less than this, a start or one bundle's upload would pass for the link's usual rate.
const MIN_RATE_SECONDS: f64 = 3600.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Count {
    /// Months since the year 0, in the gateway's zone.
    month: i32,
    bytes: u64,
    /// For how long of that month the gateway has had the link.
    seconds: f64,
    /// The link's own total when it was last looked at.
    #[serde(skip)]
    total: u64,
}

impl Count {
    /// A clock that is behind, as a Pi's is at boot, ends no month.
    fn add(&mut self, month: i32, total: u64, elapsed: Duration) {
        if month > self.month {
            *self = Self { month, total: self.total, ..Self::default() };
        }
        self.bytes += total.checked_sub(self.total).unwrap_or(total);
        (self.total, self.seconds) = (total, self.seconds + elapsed.as_secs_f64());
    }

    fn bytes_a_month(&self) -> Option<u64> {
        let rate = self.bytes as f64 / self.seconds;
        (self.seconds >= MIN_RATE_SECONDS).then_some((rate * MONTH_SECONDS) as u64)
    }
}

/// By neighbour.
pub(crate) struct Usage {
    counts: BTreeMap<String, Count>,
    counted_at: Instant,
    saved_at: Instant,
}

impl Usage {
    pub(super) fn open(store: &Store) -> Result<Self, StoreError> {
        let (counts, now) = (store.document(USAGE)?.unwrap_or_default(), Instant::now());
        Ok(Self { counts, counted_at: now, saved_at: now })
    }

    /// Adds what has crossed since it last did, and gives what to store, if anything is due.
    pub(crate) fn count(&mut self, engine: &Engine, now: Instant, is_last: bool) -> Changes {
        let elapsed = now - std::mem::replace(&mut self.counted_at, now);
        let date = engine.now().in_zone(engine.zone());
        let month = date.map_or(0, |it| 12 * i32::from(it.year()) + i32::from(it.month()));
        let links = engine.overlay.links();
        self.counts.retain(|name, _| links.iter().any(|link| link.neighbour == *name));
        for LinkStatus { neighbour, sent, received, .. } in links {
            let header =
                super::topic(&neighbour, &engine.overlay.config().node).len() + HEADER_BYTES;
            let total =
                sent.bytes + received.bytes + (sent.frames + received.frames) * header as u64;
            self.counts.entry(neighbour).or_default().add(month, total, elapsed);
        }
        let mut changes = Changes::default();
        if !self.counts.is_empty() && (is_last || now >= self.saved_at + SAVE_EVERY) {
            self.saved_at = now;
            changes.put(USAGE, &self.counts);
        }
        changes
    }

    pub(crate) fn views(&self) -> Vec<LinkUsage> {
        let view = |(neighbour, count): (&String, &Count)| LinkUsage {
            neighbour: neighbour.clone(),
            bytes_this_month: count.bytes,
            bytes_a_month: count.bytes_a_month(),
        };
        self.counts.iter().map(view).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_outlasts_its_link_and_an_early_clock_but_not_its_month() {
        let mut count = Count::default();
        let steps = [(5, 100), (5, 150), (5, 20), (1, 30), (6, 37)];
        let bytes = steps.map(|(month, total)| {
            count.add(month, total, Duration::from_secs(1));
            count.bytes
        });
        assert_eq!((bytes, count.seconds), ([100, 150, 170, 180, 7], 1.0));
    }

    #[test]
    fn a_month_is_not_foretold_from_less_than_an_hour() {
        let rate = |seconds| Count { bytes: 3600, seconds, ..Count::default() }.bytes_a_month();
        assert_eq!([42.0, 3600.0].map(rate), [None, Some(2_592_000)]);
    }
}
