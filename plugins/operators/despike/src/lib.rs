//! Drops readings that stray far from the median of the latest few.
//!
//! Dropped readings still count towards the median, so a real step gets through once it has lasted
//! for half of the window.

use std::collections::{BTreeMap, VecDeque};

use isotherm_sdk::operator::{Operator, Reading, Series};
use isotherm_sdk::{Error, Parameters};

/// With fewer readings than this, there is no telling which one strays.
const QUORUM: usize = 3;

struct Despike {
    threshold: f64,
    window: usize,
    quantity: Option<String>,
    latest: BTreeMap<Series, VecDeque<f64>>,
}

impl Operator for Despike {
    fn start(parameters: &Parameters) -> Result<Self, Error> {
        Ok(Self {
            threshold: parameters.number("threshold")?,
            window: parameters.integer("window")? as usize,
            quantity: parameters.text("quantity").ok(),
            latest: BTreeMap::new(),
        })
    }

    fn quantity(&self) -> Option<&str> {
        self.quantity.as_deref()
    }

    fn process(&mut self, reading: Reading, out: &mut Vec<Reading>) {
        let latest = self.latest.entry(reading.series.clone()).or_default();
        if latest.len() == self.window {
            latest.pop_front();
        }
        latest.push_back(reading.value);
        if latest.len() < QUORUM || distance_from_median(reading.value, latest) <= self.threshold {
            out.push(reading);
        }
    }
}

/// Of an even number of values, the nearer of the middle two stands for the median.
fn distance_from_median(value: f64, values: &VecDeque<f64>) -> f64 {
    let mut sorted = Vec::from(values.clone());
    sorted.sort_unstable_by(f64::total_cmp);
    let (lower, upper) = (sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2]);
    (value - value.clamp(lower, upper)).abs()
}

isotherm_sdk::export_operator!(Despike);

#[cfg(test)]
mod tests {
    use isotherm_sdk::Time;

    use super::*;

    fn despiked(values: &[f64]) -> Vec<f64> {
        let parameters = Parameters::new().with("threshold", 5.0).with("window", 5);
        let (mut despike, mut out) = (Despike::start(&parameters).unwrap(), Vec::new());
        for (second, &value) in (0..).zip(values) {
            let (series, time) = (Series::new("a", "temperature"), Time::from_secs(second));
            despike.process(Reading { series, time, value }, &mut out);
        }
        out.iter().map(|reading| reading.value).collect()
    }

    #[test]
    fn a_spike_goes_and_its_neighbours_stay() {
        assert_eq!(despiked(&[20.0, 21.0, 85.0, 22.0, -127.0, 21.0]), [20.0, 21.0, 22.0, 21.0]);
    }

    #[test]
    fn a_lasting_step_gets_through() {
        let values = [[20.0; 5], [40.0; 5]].concat();
        assert_eq!(despiked(&values), [20.0, 20.0, 20.0, 20.0, 20.0, 40.0, 40.0, 40.0]);
    }

    #[test]
    fn the_threshold_is_inclusive() {
        assert_eq!(despiked(&[20.0, 20.0, 25.0]).len(), 3);
        assert_eq!(despiked(&[20.0, 20.0, 25.1]).len(), 2);
    }
}
