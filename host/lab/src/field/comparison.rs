//! Runs several ways of answering a phenomenon query side by side, and scores them against one.

use std::time::Duration;

use isotherm_bundles::{Kind, Registry, Sandbox, StartError};
use isotherm_core::query::{JoinQuery, QueryError};
use isotherm_core::row::{Change, Row};
use isotherm_core::service::Fault;
use isotherm_core::{Arrival, Directory, Execution, Time};
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use super::sampler::Sampler;
use super::{Sampling, Score, Scorer};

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
    execution: Execution,
    sampler: Sampler,
    scorer: Scorer,
    used: u64,
    cpu: Duration,
}

impl Run {
    fn feed(
        &mut self,
        arrivals: &[Arrival],
        until: Time,
        directory: &Directory,
    ) -> Result<Vec<Change>, Fault> {
        let began = cpu_time();
        let kept = self.sampler.sift(arrivals, directory);
        let mut rows = Vec::new();
        self.execution.feed(&kept, directory, &mut |row| rows.push(row))?;
        self.execution.settle(until, directory, &mut |row| rows.push(row))?;
        self.sampler.learn(&kept, &rows, until, directory);
        self.cpu += cpu_time().saturating_sub(began);
        self.used += kept.len() as u64;
        let change = |row| if let Row::Phenomenon(change) = row { Some(change) } else { None };
        Ok(rows.into_iter().filter_map(change).collect())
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
        let bind = |call, kind| self.registry.bind(call, kind).map_err(EntryError::Query);
        let similarity = bind(&query.similarity, Kind::Similarity)?;
        let join = bind(&query.strategy, Kind::Join)?;
        let strategies = self.sandbox.strategies(&similarity, &join, query)?;
        self.runs.push(Run {
            execution: Execution::join(query, strategies, self.start),
            sampler: Sampler::new(sampling, query, self.start, directory),
            scorer: Scorer::new(query.window),
            used: 0,
            cpu: Duration::ZERO,
        });
        Ok(())
    }

    /// Takes every arrival up to and including `until`. Sampling reacts between calls.
    pub fn feed(
        &mut self,
        arrivals: &[Arrival],
        until: Time,
        directory: &Directory,
    ) -> Result<(), Fault> {
        let mut truth = None;
        for run in &mut self.runs {
            let changes = run.feed(arrivals, until, directory)?;
            run.scorer.feed(truth.get_or_insert_with(|| changes.clone()), &changes);
        }
        self.offered += arrivals.len() as u64;
        self.now = until;
        Ok(())
    }

    /// How each has done so far, in the order that they entered.
    pub fn outcomes(&self) -> impl Iterator<Item = Outcome> {
        self.runs.iter().map(|run| {
            let counts = match &run.execution {
                Execution::Join(joiner) => joiner.counts(),
                Execution::Subscription(_) => Default::default(),
            };
            Outcome {
                score: run.scorer.score(self.now),
                probes_per_reading: counts.probes as f64 / counts.keyed.max(1) as f64,
                readings_used: run.used as f64 / self.offered.max(1) as f64,
                overflow: counts.overflow,
                cpu_s: run.cpu.as_secs_f64(),
            }
        })
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
