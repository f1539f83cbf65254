//! What is remembered of recent readings: their values, over which fragments are run again, or
//! only that they were seen.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::series::{Series, Value};
use crate::{QuantityId, Reading, SensorId, Span, Time};

/// A sensor, and one quantity that it measures.
pub(super) type Source = (SensorId, QuantityId);

#[derive(Debug, Default)]
pub(super) struct Retained<V> {
    series: HashMap<Source, Series<V>>,
    count: usize,
}

impl<V: Value> Retained<V> {
    pub(super) fn len(&self) -> usize {
        self.count
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = Source> {
        self.series.keys().copied()
    }

    /// All that it has, series by series, each with the value that `value` makes of its own.
    pub(super) fn all(&self, value: fn(V) -> f64) -> impl Iterator<Item = Reading> {
        self.series.iter().flat_map(move |(&(sensor, quantity), series)| {
            let all = series.within(Time::MIN..=Time::MAX);
            all.map(move |(time, it)| Reading { sensor, quantity, time, value: value(it) })
        })
    }

    /// Keeps `value` for `reading`, and says whether that is new.
    #[inline]
    pub(super) fn insert(&mut self, reading: &Reading, value: V) -> bool {
        let series = self.series.entry((reading.sensor, reading.quantity)).or_default();
        let is_new = series.insert(reading.time, value);
        self.count += usize::from(is_new);
        is_new
    }

    /// Drops the readings that are not timed within `times`, and returns how many they were.
    pub(super) fn keep(&mut self, times: RangeInclusive<Time>) -> usize {
        let before = std::mem::take(&mut self.count);
        self.series.retain(|_, series| {
            series.keep(&times);
            let left = series.len();
            self.count += left;
            left > 0
        });
        before - self.count
    }

    /// A time before which about the oldest eighth of the readings lie, and at least one.
    pub(super) fn oldest_eighth(&self) -> Time {
        const SAMPLES: usize = 1024;
        let all = self.series.values().flat_map(|series| series.within(Time::MIN..=Time::MAX));
        let mut times = Vec::from_iter(all.step_by(1 + self.count / SAMPLES).map(|(time, _)| time));
        times.sort_unstable();
        times.get(times.len() / 8).map_or(Time::MIN, |&time| time + Span::TICK)
    }
}

impl Retained<f64> {
    pub(super) fn readings(
        &self,
        (sensor, quantity): Source,
        times: RangeInclusive<Time>,
    ) -> impl Iterator<Item = Reading> {
        let values = self.series.get(&(sensor, quantity)).map(|series| series.within(times));
        values.into_iter().flatten().map(move |(time, value)| Reading {
            sensor,
            quantity,
            time,
            value,
        })
    }
}
