//! Replaces each value with an exponential moving average, which survives an update.

use std::collections::BTreeMap;

use isotherm_sdk::operator::{Operator, Reading, Series};
use isotherm_sdk::{Error, Parameters, Time};

const SNAPSHOT_FORMAT: u8 = 1;

/// A sensor, a quantity, and the time and value of their average.
type Saved<'a> = (&'a str, &'a str, i64, f64);

struct Smooth {
    /// In seconds. Weighing by time keeps the smoothing the same when the sampling rate changes.
    half_life: f64,
    /// A weight for every reading, whenever it comes.
    alpha: Option<f64>,
    quantity: Option<String>,
    averages: BTreeMap<Series, (Time, f64)>,
}

impl Operator for Smooth {
    fn start(parameters: &Parameters) -> Result<Self, Error> {
        Ok(Self {
            half_life: parameters.duration("half_life")?.as_secs_f64(),
            alpha: parameters.number("alpha").ok(),
            quantity: parameters.text("quantity").ok(),
            averages: BTreeMap::new(),
        })
    }

    fn quantity(&self) -> Option<&str> {
        self.quantity.as_deref()
    }

    fn process(&mut self, reading: Reading, out: &mut Vec<Reading>) {
        let first = (reading.time, reading.value);
        let (time, average) = self.averages.entry(reading.series.clone()).or_insert(first);
        // Time counts both ways, so that a clock which steps back does not freeze the average.
        let half_lives = reading.time.secs_since(*time).abs() / self.half_life;
        let weight = self.alpha.unwrap_or_else(|| 1.0 - (-half_lives).exp2());
        // The clamp undoes rounding, so that a steady value stays exactly what it is.
        let blend = (1.0 - weight) * *average + weight * reading.value;
        *average = blend.clamp(average.min(reading.value), average.max(reading.value));
        *time = reading.time;
        out.push(Reading { value: *average, ..reading });
    }

    fn snapshot(&self) -> Vec<u8> {
        let averages = self.averages.iter();
        let saved: Vec<Saved<'_>> = averages
            .map(|(it, &(time, value))| (&*it.sensor, &*it.quantity, time.0, value))
            .collect();
        postcard::to_stdvec(&(SNAPSHOT_FORMAT, saved)).unwrap_or_default()
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), Error> {
        let Ok((SNAPSHOT_FORMAT, saved)) = postcard::from_bytes::<(u8, Vec<Saved<'_>>)>(snapshot)
        else {
            return Err("the averages are in another format".into());
        };
        for (sensor, quantity, time, value) in saved.into_iter().filter(|it| it.3.is_finite()) {
            self.averages.insert(Series::new(sensor, quantity), (Time(time), value));
        }
        Ok(())
    }
}

isotherm_sdk::export_operator!(Smooth);

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn parameters() -> Parameters {
        Parameters::new().with("half_life", Duration::from_secs(10))
    }

    fn feed(smooth: &mut Smooth, quantity: &str, second: i64, value: f64) -> f64 {
        let (series, mut out) = (Series::new("a", quantity), Vec::new());
        smooth.process(Reading { series, time: Time::from_secs(second), value }, &mut out);
        out[0].value
    }

    #[test]
    fn half_of_a_step_shows_after_a_half_life_at_any_sampling_rate() {
        for period in [1, 2, 10] {
            let mut smooth = Smooth::start(&parameters()).unwrap();
            let mut latest = feed(&mut smooth, "temperature", 0, 0.0);
            for step in 1..=10 / period {
                latest = feed(&mut smooth, "temperature", step * period, 8.0);
            }
            assert!((latest - 4.0).abs() < 1e-9, "{latest}");
        }
    }

    #[test]
    fn alpha_weighs_every_reading_alike() {
        let mut smooth = Smooth::start(&parameters().with("alpha", 0.25)).unwrap();
        feed(&mut smooth, "temperature", 0, 0.0);
        assert_eq!(feed(&mut smooth, "temperature", 9999, 8.0), 2.0);
    }

    #[test]
    fn each_series_keeps_its_own_average_through_a_snapshot() {
        let [mut old, mut new] = [(); 2].map(|()| Smooth::start(&parameters()).unwrap());
        feed(&mut old, "temperature", 0, 20.0);
        feed(&mut old, "humidity", 0, 60.0);
        new.restore(&old.snapshot()).unwrap();
        assert_eq!(feed(&mut new, "temperature", 10, 30.0), 25.0);
        assert_eq!(feed(&mut new, "humidity", 10, 40.0), 50.0);
    }
}
