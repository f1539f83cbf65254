//! Random sites with skewed clocks, slow and lossy links of both versions, crashes and clean
//! restarts, against a central join.
//!
//! `ISOTHERM_SEED` is the first seed, and `ISOTHERM_SCHEDULES` how many there are.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::gateway::{Fact, Gateway};
use super::site::Site;
use crate::engine::{Input, Sample};
use crate::overlay::Problem;
use crate::query::Query;
use crate::{Span, Time};

const QUANTITIES: [&str; 3] = ["t", "h", "w"];

fn random_query(rng: &mut Rng) -> String {
    let terms = Vec::from_iter((0..rng.usize(1..=3)).map(|n| (n, QUANTITIES[rng.usize(..3)])));
    let from = Vec::from_iter(terms.iter().map(|(n, quantity)| format!("{quantity} a{n}")));
    let bounds = terms.iter().map(|(n, _)| (n, rng.i32(0..60)));
    let wanted =
        Vec::from_iter(bounds.map(|(n, low)| format!("a{n}.value BETWEEN {low} AND {}", low + 50)));
    format!(
        "SELECT * FROM {} WHERE {} WINDOW {} s",
        from.join(", "),
        wanted.join(" AND "),
        [1, 3, 20][rng.usize(..3)]
    )
}

/// The readings that take part in a match: those that are live at an instant when every term is.
fn central(query: &Query, start: Time, facts: &BTreeSet<&Fact>) -> BTreeSet<Fact> {
    let terms = Vec::from_iter(query.terms().iter().map(|term| {
        let passes =
            |it: &&Fact| it.quantity == term.quantity && term.values().contains(&it.value.into());
        Vec::from_iter(facts.iter().copied().filter(passes).filter(|it| it.time >= start))
    }));
    let is_live = |it: &Fact, at| it.time <= at && at < it.time + query.window().unwrap();
    let all = || terms.iter().flatten().copied();
    let instants = all()
        .map(|it| it.time)
        .filter(|&at| terms.iter().all(|term| term.iter().any(|it| is_live(it, at))));
    instants.flat_map(|at| all().filter(move |it| is_live(it, at))).cloned().collect()
}

/// Plays one schedule, and gives how many results it called for.
fn play(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let count = rng.usize(2..=5);
    let links = Vec::from_iter((1..count).map(|n| format!("g{n}>g{}", rng.usize(..n))));
    // An outage that outlasts the history may cost results. Without a crash it doubles none.
    let is_forgetful = rng.u8(..4) == 0;
    let mut site = Site::of(&format!("g0 {}", links.join(" ")), |_, gateway| {
        gateway.lead = Span::from_millis(rng.i64(-1500..=1500));
        let overlay = &mut gateway.config.overlay;
        overlay.version = if rng.u8(..4) == 0 { 1 } else { 2 };
        overlay.pace.batch = Span::from_millis([0, 200, 10_000][rng.usize(..3)]);
        overlay.pace.heartbeat = Span::from_secs([1, 5, 30][rng.usize(..3)]);
        if is_forgetful {
            gateway.config.overlay.history = Span::from_secs(rng.i64(1..10));
        }
    });
    (site.rng, site.mishap) = (rng.fork(), [0.0, 0.05, 0.25][rng.usize(..3)]);
    site.wires.rate = [None, Some(8000), Some(600)][rng.usize(..3)];
    let (mut sensed, mut crashes) = (Vec::new(), vec![0; count]);
    for step in 0..150 {
        site.run_for(Span::from_millis(rng.i64(1..500)));
        let index = rng.usize(..count);
        let name = format!("g{index}");
        match rng.u8(..100) {
            0..25 if site[&name].engine.is_none() => site.restart(&name),
            _ if site[&name].engine.is_none() => {}
            choice if choice < 3 || step < 3 => {
                site.add_query(&name, &format!("q{step}"), &random_query(&mut rng))
            }
            3..6 if !is_forgetful => {
                (site[&name].engine, crashes[index]) = (None, crashes[index] + 1)
            }
            3..9 => site[&name].stop(),
            9..14 => _ = site.cut_off.remove(&name) || site.cut_off.insert(name),
            _ => {
                // A sensor's own clock may be a little off too.
                let time = site.now + site[&name].lead + Span::from_millis(rng.i64(-400..=400));
                let (sensor, quantity) =
                    (format!("{name}-{}", rng.u8(..2)), QUANTITIES[rng.usize(..3)]);
                let (time, value) = (time + Span::from_micros(step), rng.i32(0..100));
                site.tell(
                    &name,
                    Input::Sample(Sample {
                        sensor: &sensor,
                        quantity,
                        time: Some(time),
                        value: value.into(),
                    }),
                );
                sensed.push(Fact { time, sensor, quantity: quantity.to_owned(), value });
            }
        }
    }
    (site.mishap, site.cut_off) = Default::default();
    for name in Vec::from_iter(site.gateways.keys().cloned()) {
        if site[&name].engine.is_none() {
            site.restart(&name);
        }
    }
    site.run(90);

    let committed = site.gateways.values().flat_map(|gateway| &gateway.committed);
    let committed = BTreeSet::from_iter(committed.filter(|_| !is_forgetful));
    if crashes.iter().all(|&count| count == 0) && !is_forgetful {
        assert_eq!(committed, sensed.iter().collect(), "seed {seed}: a clean stop lost readings");
    }
    let each = site.gateways.values().zip(crashes);
    each.map(|(gateway, crashes)| {
        check(seed, gateway, crashes, &committed, &sensed.iter().collect())
    })
    .sum()
}

fn check(
    seed: u64,
    gateway: &Gateway,
    crashes: usize,
    committed: &BTreeSet<&Fact>,
    sensed: &BTreeSet<&Fact>,
) -> usize {
    let engine = gateway.engine.as_ref().unwrap();
    let problems = engine.overlay.problems();
    assert!(
        !problems.iter().any(|it| matches!(it, Problem::DuplicateSensor { .. })),
        "seed {seed}: {problems:?}"
    );
    let check_query = |(name, query): (&String, &crate::engine::RunningQuery)| {
        let results = Vec::from_iter(gateway.published.iter().filter(|it| it.query == *name));
        assert!(
            results.is_sorted_by(|a, b| a.seq < b.seq),
            "seed {seed}: `seq` of {name} does not rise"
        );
        let epochs = Vec::from_iter(results.chunk_by(|a, b| a.epoch == b.epoch));
        assert!(epochs.len() <= crashes + 1, "seed {seed}: {name} has a new epoch without a crash");
        for epoch in epochs {
            let mut seen = BTreeSet::new();
            let twice = epoch.iter().find(|it| !seen.insert(&it.fact));
            assert!(twice.is_none(), "seed {seed}: {twice:?} came twice");
        }
        let given = BTreeSet::from_iter(results.iter().filter_map(|it| it.fact.clone()));
        let [least, most] =
            [committed, sensed].map(|facts| central(&query.query, query.start, facts));
        assert_eq!(least.difference(&given).next(), None, "seed {seed}: {name} missed a result");
        assert_eq!(given.difference(&most).next(), None, "seed {seed}: {name} invented a result");
        least.len()
    };
    engine.queries.iter().map(check_query).sum()
}

#[test]
fn every_subscriber_gets_the_central_answer_once_within_an_epoch() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (first, count): (u64, u64) =
        (setting("ISOTHERM_SEED", 0), setting("ISOTHERM_SCHEDULES", 300));
    let results: usize = (first..first + count).map(play).sum();
    println!("{count} schedules gave the {results} results of the central answer");
    assert!(count < 100 || results as u64 > 10 * count, "the sites are too quiet to test anything");
}
