//! Plays a recording through the engine, on the data's own clock.

mod plan;
mod summary;

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use isotherm_bundles::{Binding, Sandbox, StartError};
use isotherm_core::query::{Condition, Query};
use isotherm_core::row::{Row, Sign};
use isotherm_core::service::Fault;
use isotherm_core::{Arrival, Directory, Execution, Span, Time};

use self::plan::{Bound, Swap};
pub use self::plan::{Plan, SwapError};
pub use self::summary::Summary;
use isotherm_csv::{Counts, FileError, Recording};

/// Why a replay stopped early.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// The readings could not be read back.
    #[error(transparent)]
    File(#[from] FileError),
    /// A bundle did not start.
    #[error(transparent)]
    Start(#[from] StartError),
    /// A bundle misbehaved.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// A query running over a recording. The caller sets the pace.
pub struct Replay {
    query: Query,
    recording: Recording,
    directory: Directory,
    sandbox: Sandbox,
    execution: Execution,
    /// The bundles in force; none for a subscription.
    bound: Option<Bound>,
    swaps: VecDeque<Swap>,
    arrivals: Vec<Arrival>,
    now: Time,
    results: Results,
    reported: Vec<bool>,
}

/// Counts what has come out.
#[derive(Default)]
struct Results {
    found: u64,
    rows: u64,
}

impl Results {
    fn count(&mut self, row: &Row) {
        self.rows += 1;
        match row {
            Row::Reading { .. } => self.found += 1,
            Row::Pair(pair) => self.found += u64::from(pair.sign == Sign::Plus),
            // Ids count up from 1.
            Row::Phenomenon(change) => self.found = self.found.max(change.id),
        }
    }
}

impl Replay {
    /// Starts the plan's bundles. `directory` is the one that `recording` was read into.
    pub fn start(
        plan: Plan,
        recording: Recording,
        mut directory: Directory,
        sandbox: Sandbox,
    ) -> Result<Self, ReplayError> {
        let first_reading = recording.period().map_or_else(Time::default, |period| *period.start());
        let start = plan.swaps.first().map_or(first_reading, |swap| swap.at.min(first_reading));
        let execution = plan.execution(start, &sandbox)?;
        // A swap that cannot work should fail before anything is printed.
        for swap in &plan.swaps {
            swap.to.start(&sandbox)?;
        }
        for tag in tags(&plan.query) {
            respell(tag, &mut directory);
        }
        Ok(Self {
            query: plan.query,
            recording,
            reported: vec![false; directory.sensors().len()],
            directory,
            sandbox,
            execution,
            bound: plan.bound,
            swaps: plan.swaps.into(),
            arrivals: Vec::new(),
            now: start,
            results: Results::default(),
        })
    }

    /// Does a little of the work up to and including `until`, and says whether more is left
    /// before then. The clock never passes the end of the recording, and `until` must not go back.
    pub fn step(
        &mut self,
        until: Time,
        sink: &mut dyn FnMut(Row, &Directory),
    ) -> Result<bool, ReplayError> {
        self.arrivals.clear();
        let Some(until) = self.period().map(|period| until.min(*period.end())) else {
            return Ok(false);
        };
        let Self { directory, execution, results, .. } = self;
        let sink = &mut |row| {
            results.count(&row);
            sink(row, directory);
        };
        let before_swap = self.swaps.front().map_or(until, |swap| until.min(swap.at - Span::TICK));
        if let Some(batch) = self.recording.next_batch_until(before_swap)? {
            self.arrivals.extend(batch.iter().copied().map(Arrival::from));
            for reading in batch {
                self.reported[reading.sensor.index()] = true;
            }
            if shows_order(&self.query) {
                sort_by_name(&mut self.arrivals, directory);
            }
            self.now = batch.last().map_or(self.now, |last| last.time);
            execution.feed(&self.arrivals, directory, sink)?;
        } else if let Some(Swap { at, to }) = self.swaps.pop_front_if(|swap| swap.at <= until) {
            self.now = at;
            execution.swap(at, &to.query, to.start(&self.sandbox)?, directory, sink)?;
            self.bound = Some(to);
        } else {
            self.now = self.now.max(until);
            execution.settle(until, directory, sink)?;
            return Ok(false);
        }
        Ok(true)
    }

    /// Gives every live pair or phenomenon as if it had just formed.
    pub fn restate(&mut self, sink: &mut dyn FnMut(Row, &Directory)) {
        if let Execution::Join(joiner) = &mut self.execution {
            joiner.restate(&self.directory, &mut |row| sink(row, &self.directory));
        }
    }

    /// The readings that the last [`Self::step`] played.
    pub fn fed(&self) -> &[Arrival] {
        &self.arrivals
    }

    /// The query as it runs now.
    pub fn execution(&self) -> &Execution {
        &self.execution
    }

    /// The similarity and the join in force; none for a subscription.
    pub fn bindings(&self) -> Option<[&Binding; 2]> {
        self.bound.as_ref().map(|bound| [&bound.similarity, &bound.join])
    }

    /// What has become of the file's cells.
    pub fn counts(&self) -> Counts {
        self.recording.counts()
    }

    /// The query, before any swap.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// The time on the data's clock.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The times that the recording spans; none if it has no valid reading.
    pub fn period(&self) -> Option<RangeInclusive<Time>> {
        self.recording.period()
    }

    /// The sensors and quantities that rows refer to.
    pub fn directory(&self) -> &Directory {
        &self.directory
    }

    /// What has happened so far.
    pub fn summary(&self) -> Summary<'_> {
        Summary(self)
    }
}

/// Whether rows come out in the order that the readings of one instant go in.
fn shows_order(query: &Query) -> bool {
    !matches!(query, Query::Join(join) if join.detect.is_some())
}

/// Makes the output the same however the file's rows and columns are ordered.
fn sort_by_name(arrivals: &mut [Arrival], directory: &Directory) {
    for instant in arrivals.chunk_by_mut(|a, b| a.at == b.at) {
        instant.sort_by_key(|Arrival { reading, .. }| {
            (directory.name(reading.sensor), directory.quantity(reading.quantity))
        });
    }
}

/// The tags that `query` tests.
fn tags(query: &Query) -> impl Iterator<Item = &str> {
    query.terms().iter().flat_map(|term| &term.conditions).filter_map(|condition| match condition {
        Condition::Tag(name, _) => Some(name.as_str()),
        _ => None,
    })
}

fn has_tag(tag: &str, directory: &Directory) -> bool {
    directory.sensors().any(|sensor| directory.sensor(sensor).tags.contains_key(tag))
}

/// Lets `tag.zone` find a column headed `Zone`.
fn respell(tag: &str, directory: &mut Directory) {
    if has_tag(tag, directory) {
        return;
    }
    let wanted = isotherm_csv::header_key(tag);
    for id in directory.sensors() {
        let sensor = directory.sensor(id);
        if let Some((_, value)) =
            sensor.tags.iter().find(|(name, _)| isotherm_csv::header_key(name) == wanted)
        {
            let mut tags = sensor.tags.clone();
            tags.insert(tag.to_owned(), value.clone());
            directory.describe(id, sensor.position, tags);
        }
    }
}
