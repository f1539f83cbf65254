//! Drops readings that differ too little from the last one passed on.

use std::collections::BTreeMap;
use std::time::Duration;

use isotherm_sdk::operator::{Operator, Reading, Series};
use isotherm_sdk::{Error, Parameters, Time};

/// Decimals are not exact in binary: without this, 20.2 would be less than 0.1 from 20.1.
const SLACK: f64 = 1e-9;

struct Deadband {
    band: f64,
    /// Without one, a steady sensor would drop out of every window and look silent.
    heartbeat: Duration,
    quantity: Option<String>,
    passed: BTreeMap<Series, (Time, f64)>,
}

impl Operator for Deadband {
    fn start(parameters: &Parameters) -> Result<Self, Error> {
        Ok(Self {
            band: parameters.number("band")?,
            heartbeat: parameters.duration("heartbeat")?,
            quantity: parameters.text("quantity").ok(),
            passed: BTreeMap::new(),
        })
    }

    fn quantity(&self) -> Option<&str> {
        self.quantity.as_deref()
    }

    fn process(&mut self, reading: Reading, out: &mut Vec<Reading>) {
        // Time counts both ways, so that a clock which steps back does not mute the sensor.
        let is_news = |&(time, value): &(Time, f64)| {
            (reading.value - value).abs() + SLACK >= self.band
                || reading.time.secs_since(time).abs() >= self.heartbeat.as_secs_f64()
        };
        if self.passed.get(&reading.series).is_none_or(is_news) {
            self.passed.insert(reading.series.clone(), (reading.time, reading.value));
            out.push(reading);
        }
    }
}

isotherm_sdk::export_operator!(Deadband);

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of the readings that pass.
    fn passed(readings: &[(i64, f64)]) -> Vec<i64> {
        let parameters =
            Parameters::new().with("band", 0.1).with("heartbeat", Duration::from_secs(60));
        let (mut deadband, mut out) = (Deadband::start(&parameters).unwrap(), Vec::new());
        for &(second, value) in readings {
            let (series, time) = (Series::new("a", "temperature"), Time::from_secs(second));
            deadband.process(Reading { series, time, value }, &mut out);
        }
        out.iter().map(|reading| reading.time.0 / 1_000_000).collect()
    }

    #[test]
    fn a_slow_drift_passes_once_it_adds_up() {
        assert_eq!(passed(&[(0, 20.1), (1, 20.14), (2, 20.18), (3, 20.2), (4, 20.21)]), [0, 3]);
    }

    #[test]
    fn a_steady_value_passes_at_each_heartbeat_even_after_the_clock_steps_back() {
        let steady = [100, 159, 160, 161, 0, 1].map(|second| (second, 20.0));
        assert_eq!(passed(&steady), [100, 160, 0]);
    }
}
