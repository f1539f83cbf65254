//! Runs several ways of answering a phenomenon query side by side, and scores them against one.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use isotherm_bundles::{Registry, Sandbox, StartError};
use isotherm_core::engine::{Engine, Entry, Numbered, Role, Timing};
use isotherm_core::query::{JoinQuery, Query, QueryError};
use isotherm_core::row::{Change, Row};
use isotherm_core::service::Fault;
use isotherm_core::{Arrival, Directory, Span, Time};
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use super::{Score, Scorer};
use crate::replay::Bound;

const QUERY: &str = "field";

/// Which readings a query gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sampling {
    /// Every one.
    All,
    /// At most this share, chosen by the rank of their sensors.
    Budget(f64),
    /// One in each period of this length from idle sensors, and all from the others.
    Slowest(Span),
    /// Each with this probability.
    Random {
        /// From 0 to 1.
        share: f64,
        /// The same seed keeps the same readings.
        seed: u64,
    },
}

/// Why a way of answering could not join a comparison.
#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    /// The query names a bundle or a parameter that there is not.
    #[error("{}", .0.message)]
    Query(QueryError),
    /// A bundle did not start.
    #[error(transparent)]
    Start(#[from] StartError),
}

/// How one way of answering did.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Outcome {
    /// Against the truth.
    #[serde(flatten)]
    pub score: Score,
    /// The join's own count of lookups, over the readings that reached it.
    pub probes_per_reading: f64,
    /// The share of all readings that the query was given.
    pub readings_used: f64,
    /// How many readings a limit of the engine left no room for.
    pub overflow: u64,
    /// The processor time of sampling, the engine and the bundles, in seconds.
    pub cpu_s: f64,
}

struct Run {
    engine: Engine,
    /// The share to keep at random, if it is shed so.
    dice: Option<(f64, Rng)>,
    scorer: Scorer,
    cpu: Duration,
}

impl Run {
    fn feed(&mut self, arrivals: &[Arrival], until: Time) -> Result<Vec<Change>, Fault> {
        let (began, mut changes) = (cpu_time(), Vec::new());
        let results = &mut |result: Numbered<'_>| {
            changes.extend(if let Row::Phenomenon(change) = result.row {
                Some(change)
            } else {
                None
            });
        };
        let is_kept =
            |_: &Arrival| self.dice.as_mut().is_none_or(|(share, dice)| dice.f64() < *share);
        self.engine.play(&Vec::from_iter(arrivals.iter().copied().filter(is_kept)), results)?;
        self.engine.seek(until);
        let fault = self.engine.poll(results).faults.pop();
        self.cpu += cpu_time().saturating_sub(began);
        fault.map_or(Ok(changes), |(_, fault)| Err(fault))
    }
}

/// Queries over the same readings. The first to enter gives the truth.
pub struct Comparison {
    registry: Registry,
    sandbox: Sandbox,
    start: Time,
    now: Time,
    runs: Vec<Run>,
    offered: u64,
}

impl Comparison {
    /// A comparison over readings timed from `start` on.
    pub fn new(registry: Registry, sandbox: Sandbox, start: Time) -> Self {
        Self { registry, sandbox, start, now: start, runs: Vec::new(), offered: 0 }
    }

    /// Adds a way of answering, before any readings.
    pub fn enter(
        &mut self,
        query: &JoinQuery,
        sampling: Sampling,
        directory: &Directory,
    ) -> Result<(), EntryError> {
        let slowest = match sampling {
            Sampling::Budget(_) => Some(Span::ZERO),
            Sampling::Slowest(period) => Some(period),
            Sampling::All | Sampling::Random { .. } => None,
        };
        let mut query = query.clone();
        query.detect.iter_mut().for_each(|detect| detect.adaptive = slowest.is_some());
        let bound = Bound::new(query.clone(), &self.registry).map_err(EntryError::Query)?;
        let (scorer, entry) = (
            Scorer::new(query.window),
            slowest.map(|slowest| Entry::new(QUERY, Timing::Pushed { slowest })),
        );
        let mut engine = Engine::for_recording(
            directory.clone(),
            entry,
            (self.start, jiff::tz::TimeZone::UTC),
            Arc::new(|| Span::ZERO),
        );
        engine.set_queries([(QUERY.to_owned(), Query::Join(query))].into());
        engine
            .install(&Role::Query(QUERY.to_owned()), bound.start(&self.sandbox)?, &mut |_| {})
            .map_err(StartError::from)?;
        if let Sampling::Budget(share) = sampling {
            engine.queries.allow(share);
        }
        let dice = if let Sampling::Random { share, seed } = sampling {
            Some((share, Rng::with_seed(seed)))
        } else {
            None
        };
        self.runs.push(Run { engine, dice, scorer, cpu: Duration::ZERO });
        Ok(())
    }

    /// Takes every arrival up to and including `until`. Sampling reacts between calls.
    pub fn feed(&mut self, arrivals: &[Arrival], until: Time) -> Result<(), Fault> {
        let mut truth = None;
        for run in &mut self.runs {
            let changes = run.feed(arrivals, until)?;
            run.scorer.feed(truth.get_or_insert_with(|| changes.clone()), &changes);
        }
        self.offered += arrivals.len() as u64;
        self.now = until;
        Ok(())
    }

    /// How each has done so far, in the order that they entered.
    pub fn outcomes(&self) -> impl Iterator<Item = Outcome> {
        self.runs.iter().map(|run| {
            let joiner = run.engine.queries.get(QUERY).and_then(|query| query.execution.joiner());
            let counts = joiner.map(|joiner| joiner.counts()).unwrap_or_default();
            let used = run.engine.readings - run.engine.queries.losses().shed;
            Outcome {
                score: run.scorer.score(self.now),
                probes_per_reading: counts.probes as f64 / counts.keyed.max(1) as f64,
                readings_used: used as f64 / self.offered.max(1) as f64,
                overflow: counts.overflow,
                cpu_s: run.cpu.as_secs_f64(),
            }
        })
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
