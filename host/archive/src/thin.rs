//! Thins series to a few points each, keeping the extremes that a chart must show.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use isotherm_core::{QuantityId, Reading, SensorId, Span, Time};

/// The readings of one series within one stretch of time.
#[derive(Clone, Copy, Debug, PartialEq)]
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

/// One sensor's readings of one quantity, thinned.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// Who measured them.
    pub sensor: SensorId,
    /// What was measured.
    pub quantity: QuantityId,
    /// In order of time. A stretch without readings has none.
    pub buckets: Vec<Bucket>,
}

/// Sums up the batches of a scan.
pub struct Thinning {
    start: Time,
    width: Span,
    series: BTreeMap<(SensorId, QuantityId), Vec<Bucket>>,
}

impl Thinning {
    /// Cuts `period` into at most `points` stretches of one width.
    pub fn new(period: RangeInclusive<Time>, points: u32) -> Self {
        let length = (*period.end() - *period.start()).micros().max(0);
        let width = Span::from_micros(length / i64::from(points.max(1))) + Span::TICK;
        Self { start: *period.start(), width, series: BTreeMap::new() }
    }

    /// How long each stretch is.
    pub fn width(&self) -> Span {
        self.width
    }

    /// How many series it holds.
    pub fn series_count(&self) -> usize {
        self.series.len()
    }

    /// Takes readings of the period, in order of time.
    pub fn add(&mut self, readings: &[Reading]) {
        let width = self.width.micros();
        for run in readings.chunk_by(|a, b| (a.sensor, a.quantity) == (b.sensor, b.quantity)) {
            let buckets = self.series.entry((run[0].sensor, run[0].quantity)).or_default();
            for &Reading { time, value, .. } in run {
                match buckets.last_mut().filter(|bucket| time - bucket.time < self.width) {
                    Some(bucket) => bucket.add(value),
                    None => buckets.push(Bucket {
                        time: time - Span::from_micros((time - self.start).micros() % width),
                        low: value,
                        high: value,
                        mean: value,
                        count: 1,
                    }),
                }
            }
        }
    }

    /// The series, in order of sensor and quantity.
    pub fn finish(self) -> impl Iterator<Item = Series> {
        let series = |((sensor, quantity), buckets)| Series { sensor, quantity, buckets };
        self.series.into_iter().map(series)
    }
}

impl Bucket {
    fn add(&mut self, value: f64) {
        (self.low, self.high) = (self.low.min(value), self.high.max(value));
        self.count += 1;
        // In two steps, since a sum or a difference of finite values can overflow.
        let share = 1.0 / self.count as f64;
        self.mean += value * share - self.mean * share;
    }
}
