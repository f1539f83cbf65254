//! Readings are similar when their values are at most `epsilon` apart.

use std::time::Duration;

use isotherm_sdk::similarity::{Key, Reading, Similarity};
use isotherm_sdk::{Error, Parameters, Pass};

/// Decimals are not exact in binary: without this, 7.3 and 6.8 would be more than 0.5 apart.
const SLACK: f64 = 1e-9;

struct Distance {
    epsilon: f64,
}

impl Similarity for Distance {
    fn start(parameters: &Parameters, _window: Duration) -> Result<Self, Error> {
        Ok(Self { epsilon: parameters.number("epsilon")? })
    }

    fn measure(&mut self, reading: Reading, _: Pass) -> Option<Key> {
        Some(Key::around(reading.value, self.epsilon + SLACK))
    }

    fn single_keys(&self) -> bool {
        self.epsilon == 0.0
    }
}

isotherm_sdk::export_similarity!(Distance);

#[cfg(test)]
mod tests {
    use isotherm_sdk::{SensorId, Time};

    use super::*;

    fn similar(a: f64, b: f64) -> bool {
        let mut distance = Distance { epsilon: 0.5 };
        let [a, b] = [a, b].map(|value| {
            let reading = Reading { sensor: SensorId(0), time: Time(0), value };
            distance.measure(reading, Pass::Live).unwrap()
        });
        a.reaches(b)
    }

    #[test]
    fn the_boundary_is_inclusive_in_decimal() {
        assert!(similar(7.3, 6.8) && similar(6.8, 7.3));
        assert!(!similar(7.3, 6.799_999));
    }
}
