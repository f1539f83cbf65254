//! A small random field, and a run of the engine over it in batches of random size.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;
use isotherm_bundles::{Kind, Registry, Sandbox};
use isotherm_core::join::{Joiner, Keying};
use isotherm_core::query::{JoinQuery, Query, parse};
use isotherm_core::row::Row;
use isotherm_core::service::Strategies;
use isotherm_core::{Arrival, Directory, Position, Reading, Time};
use serde_json::Value;

use super::flaky::Flaky;
use crate::reference::{Offered, Reference};

const SECOND: i64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Pairs,
    Phenomena,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trouble {
    None,
    /// The epsilon changes now and then.
    Swaps,
    /// The join dies now and then, and readings are held for its successor.
    Faults,
    /// The same, but readings pass through the window unjudged meanwhile.
    Outages,
}

pub(super) struct Scenario {
    seed: u64,
    form: Form,
    trouble: Trouble,
    strength: usize,
    min_sensors: usize,
    reference: Reference,
}

fn start(query: &JoinQuery) -> Strategies {
    static HOST: LazyLock<(Registry, Sandbox)> =
        LazyLock::new(|| (Registry::standard(), Sandbox::new(None)));
    let (registry, sandbox) = &*HOST;
    let similarity = registry.bind(&query.similarity, Kind::Similarity).unwrap();
    let join = registry.bind(&query.strategy, Kind::Join).unwrap();
    sandbox.strategies(&similarity, &join, query).unwrap()
}

impl Scenario {
    pub(super) fn random(seed: u64, form: Form, trouble: Trouble) -> Self {
        let mut rng = Rng::with_seed(seed);
        // Names sort otherwise than the numbers that the directory gives them.
        let mut names: Vec<String> = (0..rng.usize(4..14)).map(|n| format!("s{n}")).collect();
        rng.shuffle(&mut names);
        let mut places = BTreeMap::new();
        for name in &names[1..] {
            places.insert(name.clone(), [rng.u8(..5), rng.u8(..5), rng.u8(..2)].map(f64::from));
        }
        let (window, mut at) = (rng.i64(1..9) * SECOND, 0);
        let readings = Vec::from_iter((0..rng.usize(40..160)).map(|_| {
            at += [0, 0, 0, 0, 0, 1, 1, 2][rng.usize(..8)] * SECOND;
            let lateness = if rng.u8(..5) == 0 { rng.i64(1..10) * SECOND } else { 0 };
            let sensor = names[rng.usize(..names.len())].clone();
            // Quarters add up exactly, in whatever order.
            Offered { at, sensor, time: at - lateness, value: f64::from(rng.u8(..14)) / 4.0 }
        }));
        let epsilon = |rng: &mut Rng| f64::from(rng.u8(..4)) / 4.0;
        let mut epsilons = BTreeMap::from([(i64::MIN, epsilon(&mut rng))]);
        for _ in 0..if trouble == Trouble::Swaps { 4 } else { 0 } {
            epsilons.insert(rng.i64(0..=at * 2 / SECOND) * SECOND / 2, epsilon(&mut rng));
        }
        let radius = rng.bool().then(|| f64::from(rng.u8(2..5)));
        let end = at + rng.i64(0..3) * SECOND;
        let reference = Reference { readings, places, floor: 0.25, window, radius, epsilons, end };
        let (strength, min_sensors) = ([1, 1, 2, 3][rng.usize(..4)], rng.usize(2..4));
        Self { seed, form, trouble, strength, min_sensors, reference }
    }

    pub(super) fn expected(&self) -> Vec<Value> {
        match self.form {
            Form::Pairs => self.reference.pairs(),
            Form::Phenomena => self.reference.phenomena(self.strength, self.min_sensors),
        }
    }

    fn query(&self, epsilon: f64) -> JoinQuery {
        let Reference { floor, window, radius, .. } = self.reference;
        let head = match self.form {
            Form::Pairs => format!(
                "SELECT i, j, value, ts FROM t SN \
                 WHERE SN[i].value ~ SN[j].value AND i <> j AND value > {floor}"
            ),
            Form::Phenomena => format!(
                "DETECT PHENOMENA IN t WHERE value > {floor} STRENGTH {} MIN SENSORS {}",
                self.strength, self.min_sensors
            ),
        };
        let radius = radius.map(|metres| format!("RADIUS {metres} m")).unwrap_or_default();
        let window = window / SECOND;
        let sql =
            format!("{head} WINDOW {window} s {radius} SIMILARITY distance(epsilon = {epsilon})");
        let Query::Join(query) = parse(&sql).unwrap() else { unreachable!() };
        query
    }

    fn arrivals(&self, directory: &mut Directory) -> Vec<Arrival> {
        let quantity = directory.add_quantity("t").unwrap();
        let mut seen = std::collections::BTreeSet::new();
        let arrivals = self.reference.readings.iter().map(|offered| {
            let sensor = directory.add_sensor(&offered.sensor).unwrap();
            let place = self.reference.places.get(&offered.sensor);
            let position = place.map(|&[x, y, z]| Position::Plane { x, y, z });
            directory.describe(sensor, position, BTreeMap::new());
            let (at, time) = (Time::from_micros(offered.at), Time::from_micros(offered.time));
            Arrival { at, reading: Reading { sensor, quantity, time, value: offered.value } }
        });
        arrivals
            .filter(|Arrival { reading: it, .. }| {
                it.value.is_finite() && seen.insert((it.sensor, it.time))
            })
            .collect()
    }

    pub(super) fn run(&self) -> Vec<Value> {
        let mut directory = Directory::default();
        let arrivals = self.arrivals(&mut directory);
        let mut epsilons = self.reference.epsilons.iter();
        let query = self.query(*epsilons.next().unwrap().1);
        let mut run = Run {
            joiner: Joiner::new(&query, Time::MIN),
            directory: &directory,
            rng: Rng::with_seed(self.seed),
            trouble: self.trouble,
            rows: Vec::new(),
        };
        run.restart(Time::MIN, true);
        let mut rest = &arrivals[..];
        for (&at, &epsilon) in epsilons {
            let at = Time::from_micros(at);
            let (before, after) = rest.split_at(rest.partition_point(|arrival| arrival.at < at));
            run.swap(before, at, &self.query(epsilon));
            rest = after;
        }
        run.feed(rest);
        let end = Time::from_micros(self.reference.end);
        run.restart(end, false);
        run.joiner.finish_swap(&directory, &mut |row| run.rows.push(row));
        run.joiner.settle(end, &directory, &mut |row| run.rows.push(row)).unwrap();
        run.rows.iter().map(|row| serde_json::to_value(row.named(&directory)).unwrap()).collect()
    }
}

struct Run<'a> {
    joiner: Joiner,
    directory: &'a Directory,
    rng: Rng,
    trouble: Trouble,
    rows: Vec<Row>,
}

impl Run<'_> {
    fn feed(&mut self, mut arrivals: &[Arrival]) {
        let most = [1, 5, 1000][self.rng.usize(..3)];
        while let Some(batch) = arrivals.split_off(..self.rng.usize(1..=most).min(arrivals.len())) {
            let Some(last) = batch.last() else { break };
            let outcome = self.joiner.feed(batch, self.directory, &mut |row| self.rows.push(row));
            assert!(outcome.is_ok() || matches!(self.trouble, Trouble::Faults | Trouble::Outages));
            if self.trouble == Trouble::Outages {
                self.joiner.release();
            }
            if !self.joiner.is_running() && self.rng.u8(..3) == 0 {
                self.restart(last.at, true);
            }
        }
    }

    /// Puts new instances in charge. A mortal one may die even as it warms up.
    fn restart(&mut self, at: Time, mortal: bool) {
        let troubled = matches!(self.trouble, Trouble::Faults | Trouble::Outages);
        if self.joiner.is_running() && !troubled {
            return;
        }
        let query = self.joiner.query().clone();
        let mut strategies = start(&query);
        if mortal && troubled {
            strategies.join =
                Box::new(Flaky { join: strategies.join, pulls: self.rng.usize(1..40) });
        }
        let candidate = self.joiner.draft(&query, strategies, Keying::Keep, self.directory);
        let sink = &mut |row| self.rows.push(row);
        let survived = self.joiner.cut_over(at, candidate, self.directory, sink).is_ok();
        assert!(survived || mortal);
    }

    /// Feeds `before` while a candidate is made and warmed at random points, and cuts over `at`.
    fn swap(&mut self, before: &[Arrival], at: Time, query: &JoinQuery) {
        let (early, rest) = before.split_at(self.rng.usize(..=before.len()));
        let (middle, late) = rest.split_at(self.rng.usize(..=rest.len()));
        self.feed(early);
        let mut candidate = self.joiner.draft(query, start(query), Keying::Anew, self.directory);
        if self.rng.bool() {
            candidate.warm().unwrap();
        }
        self.feed(middle);
        self.joiner.brief(&mut candidate, self.directory);
        if self.rng.bool() {
            candidate.warm().unwrap();
        }
        self.feed(late);
        let sink = &mut |row| self.rows.push(row);
        self.joiner.cut_over(at, candidate, self.directory, sink).unwrap();
    }
}
