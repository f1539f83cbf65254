//! The recent readings that this gateway has made or relayed, over which fragments are run again.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::{QuantityId, Reading, SensorId, Span, Time};

/// A sensor, and one quantity that it measures.
pub(super) type Source = (SensorId, QuantityId);

#[derive(Debug, Default)]
pub(super) struct Retained {
    /// Times and values, ascending by time.
    series: HashMap<Source, VecDeque<(Time, f64)>>,
    count: usize,
}

impl Retained {
    pub(super) fn len(&self) -> usize {
        self.count
    }

    /// Keeps `reading`, and says whether it is new.
    #[inline]
    pub(super) fn insert(&mut self, reading: &Reading) -> bool {
        let series = self.series.entry((reading.sensor, reading.quantity)).or_default();
        if series.back().is_none_or(|&(last, _)| last < reading.time) {
            series.push_back((reading.time, reading.value));
        } else {
            match series.binary_search_by_key(&reading.time, |&(time, _)| time) {
                Ok(_) => return false,
                Err(index) => series.insert(index, (reading.time, reading.value)),
            }
        }
        self.count += 1;
        true
    }

    pub(super) fn readings(
        &self,
        source: Source,
        times: RangeInclusive<Time>,
    ) -> impl Iterator<Item = Reading> {
        let (first, last) = times.into_inner();
        let series = self.series.get(&source).into_iter();
        series
            .flat_map(move |series| {
                series.range(series.partition_point(|&(time, _)| time < first)..)
            })
            .take_while(move |&&(time, _)| time <= last)
            .map(move |&(time, value)| Reading {
                sensor: source.0,
                quantity: source.1,
                time,
                value,
            })
    }

    /// Drops the readings that are not timed within `times`, and returns how many they were.
    pub(super) fn keep(&mut self, times: RangeInclusive<Time>) -> usize {
        let before = self.count;
        self.series.retain(|_, series| {
            self.count -= series.len();
            series.truncate(series.partition_point(|(time, _)| time <= times.end()));
            series.drain(..series.partition_point(|(time, _)| time < times.start()));
            series.shrink_to(2 * series.len());
            self.count += series.len();
            !series.is_empty()
        });
        before - self.count
    }

    /// A time before which about the oldest eighth of the readings lie, and at least one.
    pub(super) fn oldest_eighth(&self) -> Time {
        const SAMPLES: usize = 1024;
        let all = self.series.values().flatten().map(|&(time, _)| time);
        let mut times: Vec<_> = all.step_by(1 + self.count / SAMPLES).collect();
        times.sort_unstable();
        times.get(times.len() / 8).map_or(Time::MIN, |&time| time + Span::TICK)
    }
}
