//! Plays a recording through the engine, on the data's own clock.

mod lives;
mod operated;
mod setup;
mod source;
mod summary;

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Instant;

use isotherm_bundles::{Sandbox, StartError};
use isotherm_core::engine::{Engine, Entry, Numbered, Results, Role, RunningQuery, Timing};
use isotherm_core::query::Query;
use isotherm_core::row::{Row, Sign};
use isotherm_core::service::Fault;
use isotherm_core::summary::AlarmEvent;
use isotherm_core::{Arrival, Directory, Span, Stage, Time};

pub use self::lives::Lives;
pub use self::operated::Operated;
pub(crate) use self::setup::Bound;
use self::setup::Swap;
pub use self::setup::{Setup, SwapError};
pub use self::source::Source;
pub use self::summary::Summary;
use isotherm_csv::{Counts, FileError};

const AT_ONCE: usize = 1024;

/// Why a replay stopped early.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// The readings could not be read back.
    #[error(transparent)]
    File(#[from] FileError),
    /// A gateway's past could not be read.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
    /// A bundle did not start.
    #[error(transparent)]
    Start(#[from] StartError),
    /// A bundle misbehaved.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// A query running over a recording. The caller sets the pace.
pub struct Replay {
    /// It has the one query, called [`Self::QUERY`].
    pub engine: Engine,
    recording: Box<dyn Source>,
    sandbox: Sandbox,
    swaps: VecDeque<Swap>,
    arrivals: Vec<Arrival>,
    tally: Tally,
    reported: Vec<bool>,
    /// It found no phenomenon, and would have if all values had matched.
    pub is_too_strict: bool,
}

/// Whether a replay follows how each sensor is doing, which takes time and memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SensorsHealth {
    /// Only results are wanted.
    Ignored,
    /// States, latest values and gaps are wanted too.
    Followed,
}

/// Counts what has come out.
#[derive(Default)]
struct Tally {
    found: u64,
    rows: u64,
}

impl Tally {
    fn count(&mut self, row: &Row) {
        self.rows += 1;
        match row {
            Row::Reading { .. } => self.found += 1,
            Row::Pair(pair) => self.found += u64::from(pair.sign == Sign::Plus),
            // Ids count up from 1.
            Row::Phenomenon(change) => self.found = self.found.max(change.id),
            Row::Summary(line) => self.found += u64::from(line.event != Some(AlarmEvent::Clear)),
        }
    }
}

impl Replay {
    /// The name of its query.
    pub const QUERY: &str = "replay";

    /// Starts the setup's bundles. `directory` is the one that `recording` was read into.
    pub fn start(
        setup: Setup,
        recording: Box<dyn Source>,
        mut directory: Directory,
        sandbox: Sandbox,
        health: SensorsHealth,
    ) -> Result<Self, ReplayError> {
        let first_reading = recording.period().map_or_else(Time::default, |period| *period.start());
        let start = setup.swaps.first().map_or(first_reading, |swap| swap.at.min(first_reading));
        let first = setup.bound.map(|bound| bound.start(&sandbox)).transpose()?;
        // A swap that cannot work should fail before anything is printed.
        for swap in &setup.swaps {
            swap.to.start(&sandbox)?;
        }
        for tag in setup.query.tags() {
            respell(&tag, &mut directory);
        }
        let (reported, began) = (vec![false; directory.sensors().len()], Instant::now());
        let file = Entry::new("file", Timing::Pushed { slowest: Span::ZERO });
        let file = (health == SensorsHealth::Followed).then_some(file);
        let mut engine = Engine::for_recording(
            directory,
            file,
            (start, setup.zone),
            Arc::new(move || began.elapsed().into()),
        );
        engine.set_queries([(Self::QUERY.to_owned(), setup.query)].into());
        // What was recorded cannot be sampled anew.
        engine.queries.stop_adapting();
        if let Some(strategies) = first {
            engine.install(&Role::Query(Self::QUERY.to_owned()), strategies, &mut |_| {})?;
        }
        let (swaps, arrivals, tally) = (setup.swaps.into(), Vec::new(), Tally::default());
        Ok(Self {
            engine,
            recording,
            sandbox,
            swaps,
            arrivals,
            tally,
            reported,
            is_too_strict: false,
        })
    }

    /// Does a little of the work up to and including `until`, and says whether more is left
    /// before then. The clock never passes the end of the recording, and `until` must not go back.
    pub fn step(&mut self, until: Time, results: Results<'_>) -> Result<bool, ReplayError> {
        self.step_showing(until, results, &mut |_| {})
    }

    /// The same, and shows `fed` the readings that it plays.
    pub fn step_showing(
        &mut self,
        until: Time,
        results: Results<'_>,
        fed: &mut dyn FnMut(&[Arrival]),
    ) -> Result<bool, ReplayError> {
        let Some(until) = self.period().map(|period| until.min(*period.end())) else {
            return Ok(false);
        };
        let shows_order = shows_order(self.query());
        let is_last = self.period().is_some_and(|period| until == *period.end());
        let Self { engine, tally, .. } = self;
        let results = &mut |result: Numbered<'_>| {
            tally.count(&result.row);
            results(result);
        };
        let before_swap = self.swaps.front().map_or(until, |swap| until.min(swap.at - Span::TICK));
        if let Some(batch) = self.recording.next_batch_until(before_swap)? {
            // An instant of a large field would push the query's state out of the cache.
            for part in batch.chunks(if shows_order { usize::MAX } else { AT_ONCE }) {
                self.arrivals.clear();
                self.arrivals.extend(part.iter().copied().map(Arrival::from));
                for reading in part {
                    self.reported[reading.sensor.index()] = true;
                }
                if shows_order {
                    sort_by_name(&mut self.arrivals, &engine.sensors.directory);
                }
                engine.play(&self.arrivals, results)?;
                fed(&self.arrivals);
            }
        } else if let Some(Swap { at, to }) = self.swaps.pop_front_if(|swap| swap.at <= until) {
            engine.seek(at);
            engine.install(
                &Role::Query(Self::QUERY.to_owned()),
                to.start(&self.sandbox)?,
                results,
            )?;
        } else {
            engine.seek(until.max(engine.now()));
            if is_last {
                engine.finish(results)?;
            }
            return engine.poll(results).faults.pop().map_or(Ok(false), |(_, it)| Err(it.into()));
        }
        Ok(true)
    }

    /// The query as it runs now.
    pub fn running(&self) -> &RunningQuery {
        self.engine.queries.get(Self::QUERY).expect("a replay keeps its query")
    }

    /// What has become of the file's cells.
    pub fn counts(&self) -> Counts {
        self.recording.counts()
    }

    /// What should have been played and could not be read, in words for the user.
    pub fn gaps(&self) -> Vec<String> {
        self.recording.gaps()
    }

    /// The query, before any swap.
    pub fn query(&self) -> &Query {
        &self.running().query
    }

    /// The times that the recording spans; none if it has no valid reading.
    pub fn period(&self) -> Option<RangeInclusive<Time>> {
        self.recording.period()
    }

    /// The sensors and quantities that rows refer to.
    pub fn directory(&self) -> &Directory {
        &self.engine.sensors.directory
    }

    /// How many pairs its join has found.
    fn pairs(&self) -> u64 {
        let mut steps = self.running().steps().into_iter();
        steps.find(|step| step.stage == Stage::Join).map_or(0, |step| step.count)
    }

    /// What has happened so far.
    pub fn summary(&self) -> Summary<'_> {
        Summary(self)
    }
}

/// Whether rows come out in the order that the readings of one instant go in.
fn shows_order(query: &Query) -> bool {
    query.summary().is_none() && query.join().is_none_or(|join| join.detect.is_none())
}

/// Makes the output the same however the file's rows and columns are ordered.
fn sort_by_name(arrivals: &mut [Arrival], directory: &Directory) {
    for instant in arrivals.chunk_by_mut(|a, b| a.at == b.at) {
        instant.sort_by_key(|Arrival { reading, .. }| {
            (directory.name(reading.sensor), directory.quantity(reading.quantity))
        });
    }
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
