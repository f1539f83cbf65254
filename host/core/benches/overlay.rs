//! What a subscription and a reading cost at a gateway that has 10,000 subscriptions already.
//!
//! Run it with `cargo bench -p isotherm-core --bench overlay`.

#![expect(clippy::disallowed_methods, clippy::unwrap_used, reason = "a benchmark reads the clock")]

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;
use isotherm_core::overlay::{Config, Flow, Overlay};
use isotherm_core::query::{Query, Scan, parse};
use isotherm_core::{Directory, Position, Reading, Span, Time};

const SUBSCRIPTIONS: usize = 10_000;
const SAMPLES: usize = 1000;
const QUANTITIES: usize = 4;
const START: Time = Time::from_secs(1_700_000_000);

struct Gateway {
    name: &'static str,
    overlay: Overlay,
    directory: Directory,
}

impl Gateway {
    fn new(name: &'static str, uplink: Option<&str>) -> Self {
        let mut overlay = Overlay::new(Config::new(name), START);
        overlay.set_uplink(uplink);
        Self { name, overlay, directory: Directory::default() }
    }

    /// A gateway with a square grid of sensors, a metre apart, and a reading of each source.
    fn with_sensors(mut self, side: u32) -> (Self, Vec<Reading>) {
        let mut readings = Vec::new();
        for number in 0..side * side {
            let sensor = self.directory.add_sensor(&format!("s{number}")).unwrap();
            let position =
                Position::Plane { x: (number % side).into(), y: (number / side).into(), z: 0.0 };
            self.directory.describe(sensor, Some(position), BTreeMap::new());
            for index in 0..QUANTITIES {
                let quantity = self.directory.add_quantity(&format!("q{index}")).unwrap();
                self.overlay.advertise(sensor, quantity, Flow::Reporting);
                readings.push(Reading { sensor, quantity, time: START, value: 0.0 });
            }
        }
        (self, readings)
    }

    /// Polls, hands `other` the frames, and says whether there were any.
    fn tell(&mut self, other: &mut Self) -> bool {
        let frames = self.overlay.poll(&mut self.directory, START).frames;
        for frame in &frames {
            other.overlay.receive(self.name, &frame.bytes, &mut other.directory, START);
        }
        !frames.is_empty()
    }

    fn converse(&mut self, other: &mut Self) {
        while self.tell(other) | other.tell(self) {}
    }
}

/// Two to four quantities, each in a band of values `width` wide, over a patch of the grid.
fn any_query(side: u32, width: f64, rng: &mut Rng) -> Query {
    let (x, y, reach) = (rng.u32(..side), rng.u32(..side), rng.u32(1..4));
    let mut quantities: Vec<_> = (0..QUANTITIES).map(|index| format!("q{index}")).collect();
    rng.shuffle(&mut quantities);
    quantities.truncate(rng.usize(2..=QUANTITIES));
    let conditions = |q: &String| {
        let low = (100.0 - width) * rng.f64();
        let (high, right, top) = (low + width, x + reach, y + reach);
        format!(
            "{q}.value BETWEEN {low} AND {high} AND {q}.x BETWEEN {x} AND {right} AND {q}.y BETWEEN {y} AND {top}"
        )
    };
    let conditions: Vec<_> = quantities.iter().map(conditions).collect();
    parse(&format!(
        "SELECT * FROM {} WHERE {} WINDOW 1 min",
        quantities.join(", "),
        conditions.join(" AND ")
    ))
    .unwrap()
}

/// Gives `take` a new round of readings so many times, and returns the nanoseconds for each.
fn time_readings(readings: &mut [Reading], rounds: usize, mut take: impl FnMut(&[Reading])) -> f64 {
    let (mut rng, mut spent) = (Rng::with_seed(2), Duration::ZERO);
    for _ in 0..rounds {
        for reading in &mut *readings {
            (reading.time, reading.value) = (reading.time + Span::TICK, 100.0 * rng.f64());
        }
        let began = Instant::now();
        take(readings);
        spent += began.elapsed();
    }
    spent.as_secs_f64() * 1e9 / (rounds * readings.len()) as f64
}

fn crowded_link(side: u32, width: f64) {
    let (mut source, mut readings) = Gateway::new("source", None).with_sensors(side);
    let mut subscriber = Gateway::new("subscriber", Some("source"));
    let (mut rng, mut times) = (Rng::with_seed(1), Vec::new());
    for number in 0..SUBSCRIPTIONS + SAMPLES {
        let query = any_query(side, width, &mut rng);
        let began = Instant::now();
        subscriber.overlay.subscribe(&number.to_string(), &query, START);
        subscriber.converse(&mut source);
        times.push(began.elapsed());
    }
    let times = &mut times[SUBSCRIPTIONS..];
    times.sort();
    let rounds = 20_000 / readings.len();
    let nanos = time_readings(&mut readings, rounds, |readings| source.overlay.publish(readings));
    let tests = source.overlay.counters().term_tests as f64 / (rounds * readings.len()) as f64;
    println!(
        "{:>7}  {width:>4}%  {:>9}  {:>9.0?}  {:>9.0?}  {tests:>15.1}  {nanos:>12.0}",
        side * side,
        subscriber.overlay.links()[0].sent.fragments,
        times[SAMPLES / 2],
        times[SAMPLES * 99 / 100],
    );
}

fn lone_gateway() {
    let (mut gateway, mut readings) = Gateway::new("alone", None).with_sensors(16);
    let nanos = time_readings(&mut readings, 5000, |readings| gateway.overlay.publish(readings));
    println!("a reading at a gateway with no neighbours: {nanos:.1} ns");

    let query = parse("SELECT * FROM q0 WHERE value > 50 AND x < 8").unwrap();
    let mut scan = Scan::new(&query.terms()[0], START);
    readings.retain(|reading| gateway.directory.quantity(reading.quantity) == "q0");
    let nanos = time_readings(&mut readings, 20_000, |readings| {
        black_box(
            readings.iter().filter(|reading| scan.admits(reading, &gateway.directory)).count(),
        );
    });
    println!("a reading through a scan with two conditions: {nanos:.1} ns");
}

fn main() {
    println!(
        "Adding a subscription beside {SUBSCRIPTIONS}, at both ends of a link; then a reading at the source."
    );
    println!("sensors   band  fragments     median        99%  tests a reading  ns a reading");
    for (side, width) in [(32, 20.0), (8, 20.0), (8, 70.0), (1, 1.0)] {
        crowded_link(side, width);
    }
    lone_gateway();
}
