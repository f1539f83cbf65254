//! Summaries and alarms, in virtual time.

mod model;
mod random;
mod reference;

use jiff::tz::TimeZone;
use serde_json::Value;

use super::{Limits, Line, Summariser, With};
use crate::query::parse;
use crate::{Directory, Reading, Time};

/// One query, with its `WITH`. Times are in seconds.
struct Bench {
    directory: Directory,
    with: With,
    summariser: Summariser,
    lines: Vec<Line>,
}

impl Bench {
    fn new(text: &str) -> Self {
        Self::limited(text, 0, Limits::default())
    }

    fn limited(text: &str, start: i64, limits: Limits) -> Self {
        let query = parse(text).unwrap_or_else(|error| panic!("{error}: {text}"));
        let (mut directory, plan) = (Directory::default(), query.summary().unwrap().clone());
        let with = With::new(query.with(), &TimeZone::UTC, limits, &mut directory);
        let summariser = Summariser::new(plan, &TimeZone::UTC, Time::from_secs(start), limits);
        Self { directory, with, summariser, lines: Vec::new() }
    }

    fn read(&mut self, second: i64, sensor: &str, quantity: &str, value: f64) {
        let sensor = self.directory.add_sensor(sensor).unwrap();
        let quantity = self.directory.add_quantity(quantity).unwrap();
        let reading = Reading { sensor, quantity, time: Time::from_secs(second), value };
        self.with.push(reading, &self.directory);
    }

    fn advance(&mut self, second: i64) {
        let (until, mut readings) = (Time::from_secs(second), Vec::new());
        loop {
            let reached = self.with.step(until, &mut self.directory, &mut readings);
            readings.iter().for_each(|&reading| self.summariser.push(reading, &self.directory));
            self.summariser.advance(reached, &self.directory, &mut |line| self.lines.push(line));
            if reached == until {
                break;
            }
        }
    }

    fn finish(&mut self, last: i64) {
        let last = Time::from_secs(last);
        let runs_on = matches!(
            self.summariser.plan().cover,
            crate::query::summary::Cover::Period | crate::query::summary::Cover::All
        );
        let end = if runs_on {
            With::end_of_periods(Some(&self.with), &self.summariser, last)
        } else {
            last
        };
        self.advance(end.micros() / 1_000_000);
        self.summariser.finish(end, &self.directory, &mut |line| self.lines.push(line));
        self.lines.iter_mut().for_each(|it| it.unfinished = it.period.is_some() && it.tick > last);
    }

    /// The lines since this was last called.
    fn lines(&mut self) -> Vec<Value> {
        self.lines.drain(..).map(|line| serde_json::to_value(line).unwrap()).collect()
    }
}

/// Whether two lines are the same but for rounding.
fn is_close(found: &Value, expected: &Value) -> bool {
    match (found, expected, found.as_f64().zip(expected.as_f64())) {
        (Value::Object(found), Value::Object(expected), _) => {
            found.len() == expected.len()
                && expected
                    .iter()
                    .all(|(key, it)| found.get(key).is_some_and(|own| is_close(own, it)))
        }
        (.., Some((found, expected))) => (found - expected).abs() <= 1e-9 * expected.abs().max(1.0),
        _ => found == expected,
    }
}
