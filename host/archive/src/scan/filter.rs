//! A selection's terms, ready to test readings and whole blocks.

use std::ops::RangeInclusive;

use isotherm_core::query::Term;
use isotherm_core::{Directory, QuantityId, Reading, SensorId, Time};

use crate::index::{Extremes, Period};

/// The tests on each quantity; none if everything passes.
pub(super) struct Filter(Option<Vec<Vec<Test>>>);

struct Test {
    /// By sensor.
    covers: Vec<bool>,
    values: RangeInclusive<f64>,
    times: Period,
}

impl Filter {
    pub(super) fn new(terms: &[Term], directory: &Directory) -> Self {
        let test = |term: &Term| Test {
            covers: directory.sensors().map(|it| term.covers(directory.sensor(it))).collect(),
            values: term.values(),
            times: Period { first: *term.times().start(), last: *term.times().end() },
        };
        let tests = |name| terms.iter().filter(|term| term.quantity == name).map(test).collect();
        Self((!terms.is_empty()).then(|| directory.quantities().map(tests).collect()))
    }

    /// A filter for all readings of the same quantities; none if that is every reading.
    pub(super) fn without_conditions(&self) -> Option<Self> {
        let anything = |test: &Test| Test {
            covers: vec![true; test.covers.len()],
            values: f64::MIN..=f64::MAX,
            times: Period { first: Time::MIN, last: Time::MAX },
        };
        let tests = self.0.as_ref().filter(|tests| tests.iter().any(Vec::is_empty))?;
        Some(Self(Some(tests.iter().map(|it| it.iter().take(1).map(anything).collect()).collect())))
    }

    /// Whether any reading of this series can pass.
    pub(super) fn wants(&self, series: (SensorId, QuantityId)) -> bool {
        self.any(series, |_| true)
    }

    /// Whether a reading of this series within `period` and `extremes` can pass.
    pub(super) fn may_pass(
        &self,
        series: (SensorId, QuantityId),
        period: Period,
        Extremes { low, high, .. }: Extremes,
    ) -> bool {
        self.any(series, |test| {
            test.times.meets(period) && low <= *test.values.end() && *test.values.start() <= high
        })
    }

    pub(super) fn passes(&self, &Reading { sensor, quantity, time, value }: &Reading) -> bool {
        self.any((sensor, quantity), |Test { values, times, .. }| {
            values.contains(&value) && (times.first..=times.last).contains(&time)
        })
    }

    fn any(&self, (sensor, quantity): (SensorId, QuantityId), is: impl Fn(&Test) -> bool) -> bool {
        self.0.as_ref().is_none_or(|tests| {
            tests[quantity.index()].iter().any(|test| test.covers[sensor.index()] && is(test))
        })
    }
}
