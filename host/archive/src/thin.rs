//! Thins series to a few points each, keeping the extremes that a chart must show.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use isotherm_core::{QuantityId, Reading, SensorId, Span, Time};
use serde::{Deserialize, Serialize};

/// The readings of one series within one stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    /// When the stretch begins.
    pub time: Time,
    /// The lowest value.
    pub low: f64,
    /// The highest value.
    pub high: f64,
    /// The mean value.
    pub mean: f64,
    /// How many readings there are; at least one.
    pub count: u64,
}

/// Series, each cut into the same stretches of time. `K` is what names a series.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thinning<K: Ord> {
    start: Time,
    width: Span,
    points: u32,
    series: BTreeMap<K, BTreeMap<Time, Bucket>>,
}

/// The most points in all the series of one thinning.
pub const MAX_POINTS: u32 = 250_000;

impl<K: Ord> Thinning<K> {
    /// Cuts `period` into at most `points` stretches of one width.
    pub fn new(period: RangeInclusive<Time>, points: u32) -> Self {
        let length = (*period.end() - *period.start()).micros().max(0);
        let width = Span::from_micros(length / i64::from(points.max(1))) + Span::TICK;
        Self { start: *period.start(), width, points, series: BTreeMap::new() }
    }

    /// One with the same stretches, and no series.
    pub fn emptied<L: Ord>(&self) -> Thinning<L> {
        let Self { start, width, points, .. } = *self;
        Thinning { start, width, points, series: BTreeMap::new() }
    }

    /// Whether its series could have more than [`MAX_POINTS`].
    pub fn is_overfull(&self) -> bool {
        self.series.len() as u64 * u64::from(self.points) > u64::from(MAX_POINTS)
    }

    /// Takes in one with the same stretches, whose series get their names from `rename`.
    pub fn merge<L: Ord>(&mut self, other: Thinning<L>, rename: impl Fn(L) -> K) {
        for (key, buckets) in other.series {
            let own = self.series.entry(rename(key)).or_default();
            buckets.into_values().for_each(|bucket| bucket.add_to(own));
        }
    }

    /// In order of series, and then of time. A stretch without readings has none.
    pub fn buckets(&self) -> impl Iterator<Item = (&K, &Bucket)> {
        self.series.iter().flat_map(|(key, buckets)| buckets.values().map(move |it| (key, it)))
    }
}

impl Thinning<(SensorId, QuantityId)> {
    /// Takes readings of the period, with each series in order of time.
    pub(crate) fn add(&mut self, readings: &[Reading]) {
        for mut run in readings.chunk_by(|a, b| (a.sensor, a.quantity) == (b.sensor, b.quantity)) {
            let buckets = self.series.entry((run[0].sensor, run[0].quantity)).or_default();
            while let [first, ..] = run {
                let into = (first.time - self.start).micros() % self.width.micros();
                let time = first.time - Span::from_micros(into);
                let within;
                (within, run) = run.split_at(run.partition_point(|it| it.time - time < self.width));
                Bucket::of(time, within).add_to(buckets);
            }
        }
    }
}

impl Bucket {
    fn of(time: Time, readings: &[Reading]) -> Self {
        let (count, first) = (readings.len() as u64, readings[0].value);
        let mut bucket = Self { time, low: first, high: first, mean: 0.0, count };
        // By shares, since a sum of finite values can overflow.
        let share = 1.0 / count as f64;
        for &Reading { value, .. } in readings {
            bucket.low = if value < bucket.low { value } else { bucket.low };
            bucket.high = if value > bucket.high { value } else { bucket.high };
            bucket.mean += value * share;
        }
        bucket.settled()
    }

    fn add_to(self, buckets: &mut BTreeMap<Time, Self>) {
        let merge = |old: &mut Self| {
            let count = old.count.saturating_add(self.count);
            let share = self.count as f64 / count as f64;
            let mean = old.mean * (1.0 - share) + self.mean * share;
            let (low, high) = (old.low.min(self.low), old.high.max(self.high));
            *old = Self { low, high, mean, count, ..self }.settled();
        };
        buckets.entry(self.time).and_modify(merge).or_insert(self);
    }

    /// Rounding can take a mean just beyond the values.
    fn settled(self) -> Self {
        Self { mean: self.mean.max(self.low).min(self.high), ..self }
    }
}
