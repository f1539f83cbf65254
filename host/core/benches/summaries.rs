//! What summaries and alarms cost in the engine.
//!
//! Run it with `cargo bench -p isotherm-core --bench summaries`.

#![expect(clippy::unwrap_used, reason = "a benchmark may stop at its first failure")]

use std::sync::Arc;

use fastrand::Rng;
use isotherm_core::engine::{Config, Engine, Entry, Input, Sample, Stored, TickSettings, Timing};
use isotherm_core::query::parse;
use isotherm_core::{Arrival, Directory, Reading, Span, Time};
use jiff::tz::TimeZone;

const START: Time = Time::from_secs(1_735_689_600);
const RUNS: usize = 3;

/// How long this thread has run. Unlike the clock, it leaves out other programs' work.
fn cpu_seconds() -> f64 {
    // This brings the kernel's count up to date.
    std::thread::yield_now();
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    counts.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
}

/// The median of several runs.
fn median(mut run: impl FnMut() -> f64) -> f64 {
    let mut results = Vec::from_iter((0..RUNS).map(|_| run()));
    results.sort_by(f64::total_cmp);
    results[RUNS / 2]
}

/// The seconds that `sql` takes over a recording, and how many lines it gives.
fn replay(sql: &str, directory: &Directory, arrivals: &[Arrival]) -> (f64, u64) {
    let mut lines = 0;
    let seconds = median(|| {
        let start = (arrivals[0].at, TimeZone::UTC);
        let mut engine =
            Engine::for_recording(directory.clone(), None, start, Arc::new(Span::default));
        engine.set_queries([("q".to_owned(), parse(sql).unwrap())].into());
        let began = cpu_seconds();
        lines = 0;
        arrivals.chunks(4000).for_each(|batch| engine.play(batch, &mut |_| lines += 1).unwrap());
        engine.finish(&mut |_| lines += 1).unwrap();
        cpu_seconds() - began
    });
    (seconds, lines)
}

/// Ten sensors at 1 Hz for three days, so that the longest window fills and slides.
fn windows() {
    let (mut directory, mut rng) = (Directory::default(), Rng::with_seed(1));
    let quantity = directory.add_quantity("t").unwrap();
    let sensors = Vec::from_iter((0..10).map(|n| directory.add_sensor(&format!("s{n}")).unwrap()));
    let mut arrivals = Vec::new();
    for time in (0..3 * 86_400).map(|second| START + Span::from_secs(second)) {
        let reading = |&sensor| Reading { sensor, quantity, time, value: rng.f64() }.into();
        arrivals.extend(sensors.iter().map(reading).collect::<Vec<Arrival>>());
    }
    for (what, query) in [
        ("an alarm with 1 s ticks", "ALARM WHEN avg(t) > 2 OR max(t) > 2 GROUP BY sensor"),
        (
            "a summary with 1 min ticks",
            "SELECT sensor, avg(t), max(t), stddev(t) FROM sensors EVERY 1 min",
        ),
    ] {
        for window in ["1 min", "1 h", "1 d"] {
            let (seconds, _) = replay(&format!("{query} WINDOW {window}"), &directory, &arrivals);
            println!(
                "{what}, WINDOW {window}: {:.0} ns a reading",
                seconds * 1e9 / arrivals.len() as f64
            );
        }
    }
}

fn australian_year() {
    let mut lines = include_str!("../../../examples/australia/readings.csv").lines();
    let mut directory = Directory::default();
    let quantity = directory.add_quantity("temperature").unwrap();
    let stations = lines.next().unwrap().split(',').skip(1);
    let stations = Vec::from_iter(stations.map(|id| directory.add_sensor(id).unwrap()));
    let mut arrivals = Vec::<Arrival>::new();
    for mut cells in lines.map(|line| line.split(',')) {
        let time = cells.next().unwrap().parse().unwrap();
        let reading = |(&sensor, cell): (_, &str)| {
            Some(Reading { sensor, quantity, time, value: cell.parse().ok()? })
        };
        arrivals.extend(stations.iter().zip(cells).filter_map(reading).map(Arrival::from));
    }
    let (seconds, events) =
        replay("ALARM WHEN temperature > 30 FOR 2 d WINDOW 2 d", &directory, &arrivals);
    println!(
        "a year of {} readings under an alarm with 1 s ticks: {:.1} ms, {events} events",
        arrivals.len(),
        seconds * 1e3
    );
}

/// The nanoseconds that a reading takes on a running gateway with one alarm on its quantity and so
/// many `others`. It has a turn of its own, and there are 10,000 a second from 100 sensors.
fn live_reading(others: usize) -> f64 {
    const READINGS: i64 = 300_000;
    let entry = Entry::new("entry", Timing::Pushed { slowest: Span::ZERO });
    let config = Config { ticks: TickSettings::live(TimeZone::UTC), ..Config::alone(vec![entry]) };
    let mut engine = Engine::open(
        &config,
        Directory::default(),
        Stored::default(),
        START.into(),
        Arc::new(Span::default),
    );
    let alarm = |n| (format!("q{n}"), parse(&format!("ALARM WHEN q{n} > 2 WINDOW 1 min")).unwrap());
    engine.set_queries((0..=others).map(alarm).collect());
    engine.begin();
    let sensors = Vec::from_iter((0..100).map(|n| format!("s{n}")));
    let began = cpu_seconds();
    for (turn, sensor) in (0..READINGS).zip(sensors.iter().cycle()) {
        assert!(engine.advance((START + Span::from_micros(turn * 100)).into()));
        engine.take(0, Input::Sample(Sample { sensor, quantity: "q0", time: None, value: 1.0 }));
        std::hint::black_box((engine.poll(&mut |_| {}), engine.deadline()));
    }
    (cpu_seconds() - began) * 1e9 / READINGS as f64
}

fn main() {
    windows();
    australian_year();
    for others in [0, 1000] {
        println!(
            "with {others} alarms on other quantities: {:.0} ns a reading",
            median(|| live_reading(others))
        );
    }
}
