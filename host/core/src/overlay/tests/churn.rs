//! Random sites under random events, where every subscriber must get the central answer.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::network::{Network, Weather};
use super::station::{Disk, Fact, Station};
use crate::overlay::Config;
use crate::query::{Query, Term};
use crate::{Directory, Span, Time};

const STORM: Weather = Weather { loss: 0.2, repeat: 0.1, delay: 0.1 };
const SENSORS: usize = 8;
const EVENTS: usize = 100;

/// What one node with all of `facts` gives, found by trying every instant.
fn central_answer(query: &Query, start: Time, facts: &BTreeSet<Fact>) -> BTreeSet<Fact> {
    let mut directory = Directory::default();
    let mut passing = |term: &Term| -> Vec<&Fact> {
        let passes = |fact: &&Fact| {
            let reading = fact.described(&mut directory);
            (fact.quantity == term.quantity && fact.time >= start)
                && term.values().contains(&reading.value)
                && term.times().contains(&reading.time)
                && term.covers(directory.sensor(reading.sensor))
        };
        facts.iter().filter(passes).collect()
    };
    let terms: Vec<_> = query.terms().iter().map(&mut passing).collect();
    let window = query.window().unwrap_or(Span::TICK);
    let mut answer = BTreeSet::new();
    for instant in terms.iter().flatten().map(|fact| fact.time) {
        let live = |fact: &&&Fact| (fact.time..fact.time + window).contains(&instant);
        if terms.iter().all(|term| term.iter().any(|fact| live(&fact))) {
            answer.extend(terms.iter().flatten().filter(live).map(|&fact| fact.clone()));
        }
    }
    answer
}

struct Scenario {
    network: Network,
    names: Vec<String>,
    /// The gateway of each sensor.
    owners: Vec<String>,
    published: BTreeSet<Fact>,
    queries: usize,
}

impl Scenario {
    fn new(seed: u64, weather: Weather) -> Self {
        let mut network = Network::new(seed);
        network.weather = weather;
        let names: Vec<_> =
            (0..network.rng.usize(2..=7)).map(|number| format!("n{number}")).collect();
        let owners = (0..SENSORS).map(|_| network.rng.choice(&names).unwrap().clone()).collect();
        for name in &names {
            let mut config =
                Config { version: 1 + u8::from(network.rng.u8(..4) > 0), ..Config::new(name) };
            config.pace.batch = Span::from_millis(network.rng.choice([0, 200, 10_000]).unwrap());
            network.add(name, Station::new(config, None));
        }
        let mut scenario = Self { network, names, owners, published: BTreeSet::new(), queries: 0 };
        scenario.plant_tree();
        scenario
    }

    fn plant_tree(&mut self) {
        self.network.rng.shuffle(&mut self.names);
        for (index, name) in self.names.iter().enumerate() {
            let uplink = self.network.rng.choice(&self.names[..index]);
            self.network.station(name).set_uplink(uplink.map(String::as_str));
        }
    }

    fn any_name(&mut self) -> String {
        self.network.rng.choice(&self.names).unwrap().clone()
    }

    /// Few quantities, values and windows, so that queries overlap and cover each other.
    fn any_query(&mut self) -> String {
        let (now, rng) = (self.network.now, &mut self.network.rng);
        let (mut terms, mut conditions) = (Vec::new(), Vec::new());
        for term in 0..rng.usize(1..=3) {
            terms.push(format!("q{} t{term}", rng.u8(..2)));
            conditions.push(format!(
                "t{term}.value {} {}",
                rng.choice(["<", ">="]).unwrap(),
                rng.u8(3..8)
            ));
            conditions.push(match rng.u8(..8) {
                0..=2 => format!(
                    "t{term}.sensor IN ('s{}', 's{}')",
                    rng.usize(..SENSORS),
                    rng.usize(..SENSORS)
                ),
                3 | 4 => format!("t{term}.x {} 4", rng.choice(["<", ">="]).unwrap()),
                5 => format!("t{term}.tag.odd = '{}'", rng.bool()),
                6 => format!("t{term}.ts < '{}'", now + Span::from_secs(60)),
                _ => continue,
            });
        }
        let window = rng.choice([2, 10, 10]).unwrap();
        format!(
            "SELECT * FROM {} WHERE {} WINDOW {window} s",
            terms.join(", "),
            conditions.join(" AND ")
        )
    }

    fn everyday_event(&mut self) {
        let (name, now) = (self.any_name(), self.network.now);
        match self.network.rng.u8(..20) {
            0..=3 => {
                let (query, ago) =
                    (self.any_query(), self.network.rng.choice([0, 0, 20, 1000]).unwrap());
                self.queries += 1;
                self.network.station(&name).subscribe(
                    &self.queries.to_string(),
                    &query,
                    now - Span::from_secs(ago),
                    now,
                );
            }
            4 => {
                let station = self.network.station(&name);
                if let Some(query) = station.queries.keys().next().cloned() {
                    station.unsubscribe(&query);
                }
            }
            _ => (0..3).for_each(|_| self.publish()),
        }
    }

    fn publish(&mut self) {
        let rng = &mut self.network.rng;
        let (sensor, quantity, value) = (rng.usize(..SENSORS), rng.u8(..2), rng.i32(0..10));
        let fact = self.network.publish(
            &self.owners[sensor],
            &format!("s{sensor}"),
            &format!("q{quantity}"),
            value,
        );
        self.published.insert(fact);
    }

    fn move_sensor(&mut self) {
        let (sensor, name, now) =
            (self.network.rng.usize(..SENSORS), self.any_name(), self.network.now);
        let old = std::mem::replace(&mut self.owners[sensor], name);
        self.network.station(&old).withdraw(&format!("s{sensor}"), now);
    }

    /// Or, as often, a clean restart.
    fn crash(&mut self) {
        let name = self.any_name();
        if self.network.rng.bool() {
            self.network.stop(&name);
        }
        self.network.restart(&name);
    }

    fn mishap(&mut self) {
        let (name, other) = (self.any_name(), self.any_name());
        match self.network.rng.u8(..10) {
            0 => self.network.kill(&name),
            1..=3 => self.crash(),
            4 => {
                let station = self.network.station(&name);
                station.disk = Disk::default();
                station.results.clear();
                self.network.restart(&name);
            }
            5 => drop(self.network.cut_off.insert(name)),
            6 => self.network.cut_off.clear(),
            7 => self.network.station(&name).set_uplink(Some(&other)),
            8 => self.move_sensor(),
            _ => self.plant_tree(),
        }
    }

    fn play(&mut self, chance: f64, mishap: fn(&mut Self)) {
        for _ in 0..EVENTS {
            if self.network.rng.f64() < chance {
                mishap(self);
            } else {
                self.everyday_event();
            }
            let pause = self.network.rng.choice([0, 5, 500, 2000]).unwrap();
            self.network.run_for(Span::from_millis(pause));
        }
    }

    fn calm_down(&mut self) {
        for name in &self.names {
            if self.network.stations[name].process.is_none() {
                self.network.restart(name);
            }
        }
        self.network.cut_off.clear();
        self.network.weather = Weather::default();
        self.network.run(240);
    }

    /// A reading that its own gateway lost in a crash may or may not have got away.
    fn check_answers(&self) {
        let stations = self.network.stations.values();
        let committed = stations.clone().flat_map(|station| &station.disk.own).cloned().collect();
        for station in stations {
            for (name, (query, start)) in &station.queries {
                let results = station.results.get(name).cloned().unwrap_or_default();
                let (least, most) = (
                    central_answer(query, *start, &committed),
                    central_answer(query, *start, &self.published),
                );
                let missed: Vec<_> = least.difference(&results).collect();
                assert!(missed.is_empty(), "{query} at {} missed {missed:?}", station.config.node);
                assert!(results.is_subset(&most), "{query} invented a result");
            }
        }
    }

    /// The site is one tree again, everyone knows it, and nothing is left over.
    fn check_site(&mut self) {
        let mut link_ends = 0;
        for name in &self.names {
            let overlay = self.network.overlay(name);
            assert_eq!(overlay.problems(), [], "at {name}");
            assert_eq!(
                overlay.nodes().iter().filter(|node| node.reachable).count(),
                self.names.len()
            );
            assert!(
                overlay.links().iter().all(|link| link.up && link.spooled_bytes == 0),
                "{:?}",
                overlay.links()
            );
            link_ends += overlay.links().len();
            let station = self.network.station(name);
            assert!(!station.disk.records.keys().any(|key| key.starts_with("spool")));
            station
                .queries
                .keys()
                .cloned()
                .collect::<Vec<_>>()
                .iter()
                .for_each(|query| station.unsubscribe(query));
        }
        assert_eq!(link_ends, 2 * (self.names.len() - 1));

        self.network.run(1);
        let sent = self.readings_sent();
        (0..20).for_each(|_| self.publish());
        self.network.run(1);
        assert_eq!(self.readings_sent(), sent, "a fragment outlived its query");
    }

    fn readings_sent(&mut self) -> u64 {
        let links = self.names.iter().flat_map(|name| self.network.overlay(name).links());
        links.map(|link| link.sent.readings).sum()
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(10, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn lost_repeated_and_delayed_frames_change_no_answer(seed: u64) {
        let mut scenario = Scenario::new(seed, STORM);
        scenario.play(0.0, Scenario::mishap);
        scenario.calm_down();
        scenario.check_answers();
        prop_assert!(scenario.network.stations.values().all(|station| station.repeats == 0));
        scenario.check_site();
    }

    #[test]
    fn crashes_outages_and_moves_lose_nothing_that_was_committed(seed: u64, stormy: bool) {
        let mut scenario = Scenario::new(seed, if stormy { STORM } else { Weather::default() });
        scenario.play(0.15, Scenario::mishap);
        scenario.plant_tree();
        scenario.calm_down();
        scenario.check_answers();
        scenario.check_site();
    }

    #[test]
    fn crashes_in_a_tree_that_stays_lose_nothing_that_was_committed(seed: u64) {
        let mut scenario = Scenario::new(seed, STORM);
        scenario.play(0.1, Scenario::crash);
        scenario.calm_down();
        scenario.check_answers();
        scenario.check_site();
    }
}
