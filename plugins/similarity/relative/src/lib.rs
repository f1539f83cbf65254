//! Readings are similar when |a - b| <= `p` x max(|a|, |b|).

use std::time::Duration;

use isotherm_sdk::similarity::{Key, Reading, Similarity};
use isotherm_sdk::{Error, Parameters, Pass};

/// Decimals are not exact in binary: without this, 0.9 could be more than 10% from 1.
const SLACK: f64 = 1e-12;

struct Relative {
    /// The least that the smaller of two similar values can be, as a share of the larger.
    ratio: f64,
}

impl Similarity for Relative {
    fn start(parameters: &Parameters, _window: Duration) -> Result<Self, Error> {
        Ok(Self { ratio: 1.0 - parameters.number("p")? - SLACK })
    }

    fn measure(&mut self, reading: Reading, _: Pass) -> Option<Key> {
        // The range is lopsided, because a larger partner brings a larger allowance with it.
        let (inner, outer) = (reading.value * self.ratio, reading.value / self.ratio);
        Some(Key { key: reading.value, low: inner.min(outer), high: inner.max(outer) })
    }
}

isotherm_sdk::export_similarity!(Relative);

#[cfg(test)]
mod tests {
    use isotherm_sdk::{SensorId, Time};

    use super::*;

    #[test]
    fn ranges_agree_with_the_formula_worked_in_integers() {
        let parameters = Parameters::new().with("p", 0.1);
        let mut relative = Relative::start(&parameters, Duration::from_secs(1)).unwrap();
        let mut key = |tenths: i32| {
            let value = f64::from(tenths) / 10.0;
            relative.measure(Reading { sensor: SensorId(0), time: Time(0), value }, Pass::Live)
        };
        for a in -120..=120_i32 {
            for b in -120..=120_i32 {
                let similar = 10 * (a - b).abs() <= a.abs().max(b.abs());
                assert_eq!(key(a).unwrap().reaches(key(b).unwrap()), similar, "{a} and {b}");
            }
        }
    }
}
