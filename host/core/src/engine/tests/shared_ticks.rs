//! Summaries and alarms on random trees with skewed clocks, lossy links, outages and restarts,
//! against one engine that is played every reading. That engine is itself held to brute force.
//!
//! `ISOTHERM_SEED` is the first seed, and `ISOTHERM_SCHEDULES` how many there are.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::gateway::Fact;
use super::site::Site;
use crate::engine::{Engine, Input, Numbered, Sample};
use crate::query::Query;
use crate::{Arrival, Directory, Span, Time};

/// Each way of sharing the work, twice. All their sums are exact.
const SUMMARIES: [&str; 6] = [
    "SELECT count(t), sum(t), arg_max(sensor, t), first(h) FROM sensors EVERY 5 s",
    "SELECT count(*), max(last(t) - min(h)) AS gap, sum(t + h) FROM sensors WINDOW 7 s EVERY 3 s HAVING gap > 0",
    "SELECT t, count(h), median(t) FROM sensors WINDOW 4 s EVERY 2 s",
    "SELECT sensor, sum(t) FROM sensors SINCE '2020-01-01' EVERY 10 s",
    "SELECT t - max(t) OVER (), median(h) FROM sensors WINDOW 6 s EVERY 2 s",
    "WITH w AS (SELECT sensor, max(t) AS m FROM sensors EVERY 2 s) SELECT sum(m), count(m) FROM w EVERY 6 s",
];
const ALARM: &str = "ALARM WHEN max(t) > 50 FOR 1 s UNTIL count(h) = 0 GROUP BY sensor WINDOW 4 s";

fn central(query: &Query, start: Time, facts: &BTreeSet<Fact>, end: Time) -> Vec<Value> {
    let mut directory = Directory::default();
    let arrivals =
        Vec::from_iter(facts.iter().map(|it| Arrival::from(it.numbered(&mut directory))));
    let mut engine = Engine::for_recording(
        directory,
        None,
        (Time::default(), TimeZone::UTC),
        Arc::new(Span::default),
    );
    engine.set_queries([("q".to_owned(), query.clone())].into());
    let mut lines = Vec::new();
    let results = &mut |it: Numbered<'_>| lines.push(json!(it.row.named(it.directory)));
    engine.play(&arrivals, results).unwrap();
    engine.seek(end);
    engine.poll(results);
    lines.retain(|line| tick(line) >= start);
    lines
}

fn tick(line: &Value) -> Time {
    line.get("end").unwrap_or(&line["time"]).as_str().unwrap().parse().unwrap()
}

/// Plays one schedule, and gives how many lines it called for.
fn play(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let count = rng.usize(2..=4);
    let links = Vec::from_iter((1..count).map(|n| format!("g{n}>g{}", rng.usize(..n))));
    let mut site = Site::of(&format!("g0 {}", links.join(" ")), |_, gateway| {
        gateway.lead = Span::from_millis(rng.i64(-1500..=1500));
    });
    let names = Vec::from_iter(site.gateways.keys().cloned());
    // Nobody waits for a gateway that is not yet known to have a sensor.
    for (name, quantity) in names.iter().flat_map(|name| [(name, "t"), (name, "h")]) {
        site.tell(name, Input::Expected(Some(&format!("{name}-0")), quantity));
    }
    site.run(2);
    site.add_query(&names[rng.usize(..count)], "alarm", ALARM);
    site.run(4);
    (site.rng, site.mishap) = (rng.fork(), [0.0, 0.05, 0.2][rng.usize(..3)]);
    let (mut facts, mut restarted) = (BTreeSet::new(), BTreeSet::new());
    for step in 0..200 {
        site.run_for(Span::from_millis(rng.i64(1..500)));
        let name = &names[rng.usize(..count)];
        match rng.u8(..100) {
            0..25 if site[name].engine.is_none() => site.restart(name),
            _ if site[name].engine.is_none() => {}
            choice if choice < 2 || step < 3 => {
                site.add_query(name, &format!("q{step}"), rng.choice(SUMMARIES).unwrap())
            }
            choice @ 2..5 => {
                // A crash just after a commit loses no reading, so the answer is still known.
                site[name].commit(choice > 2);
                site[name].engine = None;
                restarted.insert(name);
            }
            5..9 => _ = site.cut_off.remove(name) || site.cut_off.insert(name.clone()),
            9 => site.run(22),
            _ => {
                let time = site.now + site[name].lead - Span::from_millis(rng.i64(1..400))
                    + Span::from_micros(step);
                let (sensor, quantity, value) =
                    (format!("{name}-0"), ["t", "h"][rng.usize(..2)], rng.i32(0..100));
                site.tell(
                    name,
                    Input::Sample(Sample {
                        sensor: &sensor,
                        quantity,
                        time: Some(time),
                        value: value.into(),
                    }),
                );
                facts.insert(Fact { time, sensor, quantity: quantity.to_owned(), value });
            }
        }
    }
    (site.mishap, site.cut_off) = Default::default();
    let stopped = Vec::from_iter(names.iter().filter(|name| site[name].engine.is_none()));
    stopped.into_iter().for_each(|name| site.restart(name));
    let end = site.now + Span::from_secs(15);
    site.run(110);

    let mut lines = 0;
    for gateway in site.gateways.values() {
        for (name, query) in gateway.engine.as_ref().unwrap().queries.iter() {
            let given =
                gateway.published.iter().filter(|it| it.query == *name && tick(&it.line) <= end);
            let mut given = Vec::from_iter(given.map(|it| it.line.clone()));
            given.iter_mut().for_each(|line| _ = line.as_object_mut().unwrap().remove("late"));
            let mut expected = central(&query.query, query.start, &facts, end);
            for lines in [&mut given, &mut expected].into_iter().filter(|_| name == "alarm") {
                // An alarm skips the ticks at which a sensor's own gateway was stopped.
                lines
                    .retain(|it| !restarted.iter().any(|name| it["sensor"] == format!("{name}-0")));
                lines.sort_by_key(|line| line["sensor"].to_string());
            }
            for at in 0..given.len().max(expected.len()) {
                let before = &given[at.saturating_sub(3)..at];
                let (node, sql, start) = (&gateway.config.overlay.node, &query.query, query.start);
                assert_eq!(
                    given.get(at),
                    expected.get(at),
                    "seed {seed}: {name} at {node} from {start}: {sql}, after {before:?}"
                );
            }
            lines += expected.len();
        }
    }
    lines
}

#[test]
fn every_summary_and_alarm_gives_the_central_answer_once() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (first, count): (u64, u64) =
        (setting("ISOTHERM_SEED", 0), setting("ISOTHERM_SCHEDULES", 100));
    let lines: usize = (first..first + count).map(play).sum();
    assert!(lines as u64 > 20 * count, "the sites are too quiet to test anything");
}
