//! Random queries on random readings, against the reference.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::model::{Dice, SENSORS, Statement};
use super::reference::{self, Reading, Site};
use super::{Bench, is_close};
use crate::{Position, Time};

/// Shortly before clocks change in one of the zones: forward or back, by an hour or by half.
const BEGINNINGS: [&str; 6] = [
    "2025-03-30T00:00Z",
    "2025-10-26T00:00Z",
    "2025-04-05T14:00Z",
    "2025-10-04T14:30Z",
    "2025-03-09T04:00Z",
    "2025-11-02T04:00Z",
];

fn site(rng: &mut Rng, (first, step): (i64, i64)) -> Site {
    let mut site = Site::default();
    for sensor in SENSORS {
        let tags = [("rack", rng.choice(["r1", "r2"])), ("side", rng.choice(["in", "out"]))];
        let tags = tags.into_iter().filter(|_| rng.u8(..4) > 0);
        let tags: BTreeMap<_, _> =
            tags.map(|it| (it.0.to_owned(), it.1.unwrap().to_owned())).collect();
        site.tags.insert(sensor.to_owned(), tags);
        site.x.extend((rng.u8(..5) > 0).then(|| (sensor.to_owned(), f64::from(rng.u8(..8)))));
        let (outage, rarity) = (rng.i64(0..90), rng.u8(3..12));
        for turn in (0..120).filter(|turn| !(outage..outage + 30).contains(turn)) {
            for quantity in if rng.u8(..rarity) == 0 { &["t", "h"][..] } else { &[] } {
                let (time, value) = (first + turn * step, f64::from(rng.i8(-2..12)) / 2.0);
                let (sensor, quantity) = (sensor.to_owned(), quantity.to_string());
                let reading = Reading { sensor, quantity, time, value, period: None };
                site.readings.extend((rng.u8(..4) > 0).then_some(reading));
            }
        }
    }
    site.readings.sort_by(|a, b| (a.time, &a.sensor).cmp(&(b.time, &b.sensor)));
    site
}

/// The tick that ends the last period to hold the `last` reading, or a value that sums it up.
fn end(statements: &[Statement], last: i64) -> i64 {
    let is_open = |it: &&Statement| it.window.is_none() && it.since.is_none();
    let (mut instant, mut end) = (last, last);
    if statements.last().filter(is_open).is_some() {
        for (it, every) in statements.iter().filter(is_open).filter_map(|it| Some((it, it.every?)))
        {
            end =
                (instant + 1..).find(|&minute| reference::is_tick(minute, every, it.zone)).unwrap();
            instant = end - 1;
        }
    }
    end
}

fn expected(mut site: Site, statements: &[Statement]) -> Vec<Value> {
    let last = site.readings.last().unwrap().time;
    let ((query, parts), end) = (statements.split_last().unwrap(), end(statements, last));
    parts
        .iter()
        .for_each(|part| reference::derive(&mut site, &format!("w{}", part.prefix), part, end));
    let lines = reference::lines(&site, query, end).into_iter().map(|(tick, period, mut line)| {
        period.filter(|_| tick > last).inspect(|_| line["unfinished"] = json!(true));
        line
    });
    lines.collect()
}

/// Gives the readings in runs, each out of order, and says after each how far they are complete.
fn found(site: &Site, text: &str, rng: &mut Rng) -> Vec<Value> {
    let mut bench = Bench::new(text);
    for (name, tags) in &site.tags {
        let sensor = bench.directory.add_sensor(name).unwrap();
        let position = site.x.get(name).map(|&x| Position::Plane { x, y: 0.0, z: 0.0 });
        bench.directory.describe(sensor, position, tags.clone());
    }
    let mut rest = &site.readings[..];
    while !rest.is_empty() {
        let mut run = rest.split_off(..rng.usize(1..30).min(rest.len())).unwrap().to_vec();
        rng.shuffle(&mut run);
        run.iter().for_each(|it| bench.read(it.time * 60, &it.sensor, &it.quantity, it.value));
        rest.first().inspect(|next| bench.advance(next.time * 60 - 1));
    }
    bench.finish(site.readings.last().unwrap().time * 60);
    bench.lines()
}

#[test]
fn random_queries_give_what_brute_force_gives() {
    let (mut rows, mut events) = (0, 0);
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let change = rng.choice(BEGINNINGS).unwrap().parse::<Time>().unwrap().micros() / 60_000_000;
        let clock = rng.choice([(change, 1), (change - 120, 3), (change - 2880, 60)]).unwrap();
        let site = site(rng, clock);
        let mut dice = Dice { rng, quantities: vec!["t".into(), "h".into()], clock };
        let mut statements = Vec::new();
        for prefix in &["p", "q"][..dice.rng.choice([0, 0, 1, 2]).unwrap()] {
            statements.push(dice.statement(prefix, false));
            dice.quantities = vec![format!("{prefix}0")];
        }
        let parts: Vec<_> =
            statements.iter().map(|it| format!("w{} AS ({it})", it.prefix)).collect();
        statements.push(dice.statement("c", true));
        let with =
            if parts.is_empty() { String::new() } else { format!("WITH {} ", parts.join(", ")) };
        let text = format!("{with}{}", statements.last().unwrap());

        let (found, expected) = (found(&site, &text, rng), expected(site, &statements));
        for at in 0..found.len().max(expected.len()) {
            let (found, expected) = (json!(found.get(at)), json!(expected.get(at)));
            assert!(
                is_close(&found, &expected),
                "seed {seed}: {text}\n{found}\nis not\n{expected}"
            );
        }
        events += found.iter().filter(|line| line["event"] == "clear").count();
        rows += found.len();
    }
    assert!(rows > 4000 && events > 100, "only {rows} lines, and {events} rows cleared");
}
