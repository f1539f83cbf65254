//! The least that a daemon does around an engine: it commits to a disk, and starts from one.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::strategies::Cost;
use crate::engine::*;
use crate::overlay::Transmit;
use crate::query::{Query, parse};
use crate::row::Row;
use crate::{Arrival, Directory, Reading, Span, Time, overlay};

/// A reading by name, which means the same at every gateway.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fact {
    pub(super) time: Time,
    pub(super) sensor: String,
    pub(super) quantity: String,
    pub(super) value: i32,
}

impl Fact {
    fn new(Reading { sensor, quantity, time, value }: Reading, directory: &Directory) -> Self {
        let (sensor, quantity) =
            (directory.name(sensor).into(), directory.quantity(quantity).into());
        Self { time, sensor, quantity, value: value as i32 }
    }

    pub(super) fn numbered(&self, directory: &mut Directory) -> Reading {
        let sensor = directory.add_sensor(&self.sensor).unwrap();
        let quantity = directory.add_quantity(&self.quantity).unwrap();
        Reading { sensor, quantity, time: self.time, value: self.value.into() }
    }
}

/// A result, as a consumer has it.
#[derive(Debug)]
pub(super) struct Published {
    pub(super) query: String,
    pub(super) epoch: u64,
    pub(super) seq: u64,
    /// None but for a subscription.
    pub(super) fact: Option<Fact>,
    /// As JSON, without its numbers.
    pub(super) line: Value,
}

/// An arrival's time and reading, and whether that is of the gateway's own sensors.
pub(super) type Logged = (Time, Fact, bool);

pub(super) struct Gateway {
    pub(super) config: Config,
    pub(super) queries: BTreeMap<String, Query>,
    /// How far ahead its clock is.
    pub(super) lead: Span,
    /// None while it is down.
    pub(super) engine: Option<Engine>,
    pub(super) cost: Cost,
    /// While so, the past that neighbours need is not read.
    pub(super) is_disk_slow: bool,
    past: Option<overlay::Past>,
    stored: Stored,
    history: Vec<Logged>,
    uncommitted: Vec<Logged>,
    /// Every reading of its own that it has ever committed.
    pub(super) committed: Vec<Fact>,
    pub(super) published: Vec<Published>,
    pub(super) states: Vec<(String, Report)>,
}

impl Gateway {
    /// It has one entry, whose sensors go silent after a minute.
    pub(super) fn new(name: &str, uplink: Option<&str>) -> Self {
        let entry = Entry::new("entry", Timing::Pushed { slowest: Span::ZERO });
        let config = Config {
            overlay: overlay::Config { max_skew: Span::from_secs(5), ..overlay::Config::new(name) },
            uplink: uplink.map(str::to_owned),
            ticks: TickSettings { has_archive: true, ..TickSettings::live(TimeZone::UTC) },
            ..Config::alone(vec![Entry { silent_after: Some(Span::from_secs(60)), ..entry }])
        };
        let (queries, lead, engine, cost, is_disk_slow, past) = Default::default();
        let (stored, history, uncommitted, committed, published, states) = Default::default();
        Self {
            config,
            queries,
            lead,
            engine,
            cost,
            is_disk_slow,
            past,
            stored,
            history,
            uncommitted,
            committed,
            published,
            states,
        }
    }

    pub(super) fn engine(&mut self) -> &mut Engine {
        self.engine.as_mut().unwrap()
    }

    fn clocks(&self, now: Time) -> Now {
        Now { time: now + self.lead, ..now.into() }
    }

    pub(super) fn start(&mut self, now: Time) {
        let latest_arrival = self.history.iter().map(|(at, ..)| *at).max();
        let (stored, cost) = (Stored { latest_arrival, ..self.stored.clone() }, self.cost.clone());
        let stopwatch = Arc::new(move || cost.total());
        self.engine = Some(Engine::open(
            &self.config,
            Directory::default(),
            stored,
            self.clocks(now),
            stopwatch,
        ));
        (self.uncommitted, self.past) = Default::default();
        self.follow_queries();
        self.recall();
        self.start_strategies();
        self.commit(false);
        self.engine().begin();
    }

    fn follow_queries(&mut self) {
        let queries = self.queries.clone();
        self.engine().set_queries(queries);
    }

    pub(super) fn add_query(&mut self, name: &str, sql: &str) {
        self.queries.insert(name.to_owned(), parse(sql).unwrap());
        self.follow_queries();
        self.start_strategies();
        self.commit(false);
    }

    fn start_strategies(&mut self) {
        let engine = self.engine.as_mut().unwrap();
        for (name, query) in &self.queries {
            if let Some(join) = query.join().filter(|_| engine.queries.get(name).unwrap().is_down())
            {
                let (role, results) =
                    (Role::Query(name.clone()), &mut publisher(&mut self.published));
                engine.install(&role, self.cost.strategies(join), results).unwrap();
            }
        }
    }

    fn recall(&mut self) {
        let (engine, mut page) = (self.engine.as_mut().unwrap(), Page::default());
        for (at, fact, is_own) in self.history.iter().chain(&self.uncommitted) {
            let reading = fact.numbered(&mut engine.sensors.directory);
            page.arrivals.push(Arrival { at: *at, reading });
            page.entries.extend(is_own.then(|| (reading.sensor, "entry".to_owned())));
        }
        engine.recall(page);
    }

    /// Begins a turn, has `act` tell the engine something, and gives the frames that come of it.
    pub(super) fn turn(&mut self, now: Time, act: impl FnOnce(&mut Engine)) -> Vec<Transmit> {
        let clocks = self.clocks(now);
        let Some(engine) = &mut self.engine else { return Vec::new() };
        if !engine.advance(clocks) {
            self.recall();
            self.start_strategies();
        }
        let engine = self.engine.as_mut().unwrap();
        if let Some(past) = self.past.take_if(|_| !self.is_disk_slow) {
            let logged = self.history.iter().chain(&self.uncommitted);
            let own = logged.filter(|(at, _, is_own)| *is_own && *at >= past.from);
            let readings = Vec::from_iter(
                own.map(|(_, fact, _)| fact.numbered(&mut engine.sensors.directory)),
            );
            engine.overlay.take_past(&readings);
            engine.overlay.end_past();
        }
        act(engine);
        let output = engine.poll(&mut publisher(&mut self.published));
        self.uncommitted.extend(output.arrivals.iter().map(|&Arrival { at, reading }| {
            let sensors = &engine.sensors;
            (at, Fact::new(reading, &sensors.directory), sensors.entry_of(reading.sensor).is_some())
        }));
        self.states.extend(output.states);
        self.past = self.past.take().or(output.past);
        for WarmUp { id, times, .. } in output.warm_ups {
            let uncommitted = self.uncommitted.iter().filter(|it| it.2).map(|it| &it.1);
            let mut facts = Vec::from_iter(
                self.committed.iter().chain(uncommitted).filter(|it| times.contains(&it.time)),
            );
            facts.sort();
            let mut archived = Directory::default();
            let readings =
                Vec::from_iter(facts.into_iter().map(|fact| fact.numbered(&mut archived)));
            readings
                .chunks(7)
                .map(Some)
                .chain([None])
                .for_each(|page| _ = engine.warm(id, page, &archived));
        }
        if engine.queries.is_overdrawn() {
            self.commit(false);
        }
        output.frames
    }

    /// When it next wants a turn, on the true clock.
    pub(super) fn deadline(&self) -> Time {
        self.engine.as_ref().map_or(Time::MAX, |engine| Time::default() + engine.deadline())
    }

    pub(super) fn commit(&mut self, is_last: bool) {
        let Some(engine) = &mut self.engine else { return };
        let Unsaved { run, queries } = engine.save(is_last);
        // Through JSON, as in the real store.
        self.stored.run = serde_json::from_value(serde_json::json!(run)).unwrap();
        self.stored.queries.extend(queries);
        for overlay::Record { key, value } in engine.overlay.save(&engine.sensors.directory) {
            match value {
                Some(value) => self.stored.overlay.insert(key, value),
                None => self.stored.overlay.remove(&key),
            };
        }
        let own = self.uncommitted.iter().filter(|(.., is_own)| *is_own);
        self.committed.extend(own.map(|(_, fact, _)| fact.clone()));
        self.history.append(&mut self.uncommitted);
        let oldest = engine.now() - engine.retention();
        self.history.retain(|(at, ..)| *at >= oldest);
        engine.overlay.committed();
    }

    pub(super) fn lose_history(&mut self) {
        (self.history, self.uncommitted) = Default::default();
    }

    pub(super) fn stop(&mut self) {
        self.commit(true);
        self.engine = None;
    }

    /// The values that a subscription has given, in order.
    pub(super) fn values(&self, query: &str) -> Vec<i32> {
        let results = self.published.iter().filter(|it| it.query == query);
        results.filter_map(|it| Some(it.fact.as_ref()?.value)).collect()
    }

    /// The lines that a query has given, each as the values of its fields but `time` and `end`.
    pub(super) fn lines(&self, query: &str) -> Vec<String> {
        let told = |line: &Value| {
            let fields =
                line.as_object().unwrap().iter().filter(|it| it.0 != "time" && it.0 != "end");
            let words = fields
                .map(|(key, value)| if *value == true { key.clone() } else { value.to_string() });
            Vec::from_iter(words).join(" ").replace('"', "")
        };
        self.published.iter().filter(|it| it.query == query).map(|it| told(&it.line)).collect()
    }

    /// The states that a query has gone through.
    pub(super) fn story(&self, query: &str) -> Vec<State> {
        let reports = self.states.iter().filter(|(name, _)| name == query);
        let mut states = Vec::from_iter(reports.map(|(_, report)| report.state));
        states.dedup();
        states
    }

    pub(super) fn query(&mut self, name: &str) -> &RunningQuery {
        self.engine().queries.get(name).unwrap()
    }

    /// Why a query is not clear, in one text.
    pub(super) fn reasons(&mut self, query: &str) -> String {
        Vec::from_iter(self.query(query).unknown_reasons().iter().map(ToString::to_string))
            .join("; ")
    }
}

fn publisher(published: &mut Vec<Published>) -> impl FnMut(Numbered<'_>) {
    |Numbered { query, row, seq, epoch, directory }| {
        let fact = if let Row::Reading { reading, .. } = row {
            Some(Fact::new(reading, directory))
        } else {
            None
        };
        let line = json!(row.named(directory));
        published.push(Published { query: query.to_owned(), epoch, seq: seq.unwrap(), fact, line });
    }
}
