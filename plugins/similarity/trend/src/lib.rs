//! Readings are similar when their sensors are rising or falling at a like rate.
//!
//! A reading's key is the slope of the least-squares line through it and its sensor's past.

use std::collections::VecDeque;
use std::time::Duration;

use isotherm_sdk::similarity::{Key, Reading, Similarity};
use isotherm_sdk::{Error, Parameters, Pass, Time};

/// The past is thinned to this many points for each line, so a fast sensor costs no more.
const POINTS: u32 = 32;
/// Rates that are equal on paper differ by rounding.
const SLACK: f64 = 1e-9;
const SNAPSHOT_FORMAT: u8 = 1;
/// What the host accepts.
const MAX_SNAPSHOT: usize = 16 << 20;

/// Times in microseconds, ascending, and their values.
type Past = VecDeque<(i64, f64)>;

struct Trend {
    epsilon: f64,
    min_rate: f64,
    per: Duration,
    over: Duration,
    window: Duration,
    /// By sensor.
    pasts: Vec<Past>,
}

impl Similarity for Trend {
    fn start(parameters: &Parameters, window: Duration) -> Result<Self, Error> {
        Ok(Self {
            epsilon: parameters.number("epsilon")?,
            min_rate: parameters.number("min_rate")?,
            per: parameters.duration("per")?,
            over: parameters.duration("over").unwrap_or(window),
            window,
            pasts: Vec::new(),
        })
    }

    /// The pass does not matter: a reading that the past already covers adds nothing to it.
    fn measure(&mut self, reading: Reading, _: Pass) -> Option<Key> {
        self.remember(reading);
        let past = &self.pasts[reading.sensor.index()];
        let [from, to] = [reading.time - self.over, reading.time]
            .map(|bound| past.partition_point(|&(time, _)| Time(time) < bound));
        let rate = slope(past.range(from..to), reading) * self.per.as_secs_f64();
        let moving = rate.is_finite() && rate.abs() + SLACK >= self.min_rate;
        moving.then(|| Key::around(rate, self.epsilon + SLACK))
    }

    fn snapshot(&self) -> Vec<u8> {
        let snapshot = postcard::to_stdvec(&(SNAPSHOT_FORMAT, &self.pasts)).ok();
        snapshot.filter(|bytes| bytes.len() <= MAX_SNAPSHOT).unwrap_or_default()
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), Error> {
        let Ok((SNAPSHOT_FORMAT, pasts)) = postcard::from_bytes(snapshot) else {
            return Err("the sensors' pasts are missing, or in another format".into());
        };
        self.pasts = pasts;
        Ok(())
    }
}

impl Trend {
    fn remember(&mut self, Reading { sensor, time, value }: Reading) {
        if self.pasts.len() <= sensor.index() {
            self.pasts.resize_with(sensor.index() + 1, Past::new);
        }
        let past = &mut self.pasts[sensor.index()];
        if past.back().is_none_or(|&(last, _)| time > Time(last) + self.over / POINTS) {
            past.push_back((time.0, value));
        }
        // Enough stays to key every live reading again, as the next version will have to.
        let horizon = time - self.window - self.over;
        while past.pop_front_if(|&mut (time, _)| Time(time) < horizon).is_some() {}
    }
}

/// In units a second, or NaN if there are no earlier points.
fn slope<'a>(earlier: impl Iterator<Item = &'a (i64, f64)>, reading: Reading) -> f64 {
    // With the reading as origin the sums stay small, and it adds nothing to them but its count.
    let (mut n, mut x, mut y, mut xx, mut xy) = (1.0, 0.0, 0.0, 0.0, 0.0);
    for &(time, value) in earlier {
        let (dx, dy) = (Time(time).secs_since(reading.time), value - reading.value);
        (n, x, y, xx, xy) = (n + 1.0, x + dx, y + dy, xx + dx * dx, xy + dx * dy);
    }
    (n * xy - x * y) / (n * xx - x * x)
}

isotherm_sdk::export_similarity!(Trend);

#[cfg(test)]
mod tests {
    use isotherm_sdk::SensorId;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn trend(min_rate: f64) -> Trend {
        let parameters = Parameters::new().with("epsilon", 0.1).with("per", MINUTE);
        Trend::start(&parameters.with("min_rate", min_rate), MINUTE).unwrap()
    }

    fn key(trend: &mut Trend, sensor: u32, second: i64, value: f64) -> Option<Key> {
        let reading = Reading { sensor: SensorId(sensor), time: Time::from_secs(second), value };
        trend.measure(reading, Pass::Live)
    }

    #[test]
    fn sensors_far_apart_in_value_are_alike_when_they_warm_alike() {
        let mut trend = trend(0.0);
        let [cold, hot, cooling] =
            [(0, 5.0, 6.0), (1, 30.0, 31.05), (2, 7.0, 6.0)].map(|(sensor, before, after)| {
                assert_eq!(key(&mut trend, sensor, 0, before), None);
                key(&mut trend, sensor, 30, after).unwrap()
            });
        assert_eq!(cold.key, 2.0);
        assert!(cold.reaches(hot) && hot.reaches(cold) && !cold.reaches(cooling));
    }

    #[test]
    fn a_sensor_slower_than_the_least_rate_is_like_nothing() {
        let mut trend = trend(0.5);
        key(&mut trend, 0, 0, 20.0);
        assert_eq!(key(&mut trend, 0, 60, 20.4), None);
        assert!(key(&mut trend, 0, 120, 19.9).is_some());
    }

    #[test]
    fn the_next_version_keys_the_window_as_this_one_did_from_a_bounded_past() {
        let (mut old, mut new) = (trend(0.0), trend(0.0));
        let wave = |second: i64| (second as f64 / 40.0).sin();
        let keys: Vec<_> = (0..600).map(|second| key(&mut old, 3, second, wave(second))).collect();
        assert!(old.pasts[3].len() <= 2 * POINTS as usize + 1);
        new.restore(&old.snapshot()).unwrap();
        for second in 540..600 {
            assert_eq!(key(&mut new, 3, second, wave(second)), keys[second as usize]);
        }
    }
}
