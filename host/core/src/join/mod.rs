//! Pair and phenomenon queries.
//!
//! `scan -> window -> similarity -> join -> matches -> tracker`. The two bundles only say which
//! readings match. The host keeps the readings and all that it has reported of them, so a bundle
//! can fail or be replaced at any moment and leave nothing dangling.

mod candidate;
mod edges;
mod extremes;
mod inspect;
mod observer;
mod pairing;
mod pairs;
mod report;
mod sparse;
mod state;
mod succession;
#[cfg(test)]
pub(crate) mod tests;
mod tracker;
mod window;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashSet;

pub use self::candidate::{Agreement, Candidate, Keying};
use self::observer::Observer;
pub use self::pairing::Counts;
use self::pairing::{BATCH, Pairing};
use self::pairs::Difference;
use self::report::Record;
use self::state::{JoinState, Matches};
use self::tracker::Tracker;
use self::window::Entry;
use crate::engine::Growing;
use crate::query::{Call, JoinQuery, Scan};
use crate::row::{Extremes, Sink};
use crate::service::{Fault, Note, Pass, Service, Strategies};
use crate::{Arrival, Directory, QuantityId, SensorId, Time};

/// Notes reach a join between batches, so for one that wants them a batch spans no more than this
/// share of the window.
const FEEDBACK_LAG: f64 = 1.0 / 16.0;

/// How much of a swap's difference one call writes, in pairs and in readings compared.
const SLICE: usize = 512;

/// The most that one query holds.
#[derive(Clone, Copy)]
struct Limits {
    /// Readings in the window, with those held for a strategy that is down.
    readings: usize,
    /// Live pairs.
    pairs: usize,
    /// Its share of the gateway's memory.
    bytes: usize,
}

const LIMITS: Limits = Limits { readings: 2_000_000, pairs: 20_000_000, bytes: usize::MAX };

enum Mode {
    Running(Box<Pairing>),
    /// A strategy has faulted. Time stands still and arrivals queue, so that a successor gives
    /// just what would have come without the fault.
    Holding,
    /// There is no strategy. Readings pass through the window unjudged, and a successor reports
    /// the difference.
    Drifting,
}

/// What a cut-over leaves behind. Dropping it takes a while, so do that off the data path.
pub struct Retired {
    _state: JoinState,
    _mode: Mode,
}

/// A running pair or phenomenon query.
pub struct Joiner {
    query: JoinQuery,
    limits: Limits,
    scan: Scan,
    mode: Mode,
    /// A fault in a snapshot, which the next call to `feed` or `settle` gives.
    unreported: Option<Fault>,
    /// Tells this joiner's candidates from another's.
    lineage: Arc<()>,
    state: JoinState,
    /// Until it is written, time stands still and arrivals queue.
    difference: Option<Difference>,
    record: Record,
    /// Admitted, but not yet in the window.
    backlog: VecDeque<Arrival>,
    counts: Counts,
    placed: u64,
    admitted: u64,
    late: u64,
    /// Sensors that the radius has no place for.
    unplaced: HashSet<SensorId>,
}

impl Joiner {
    /// A query over readings timed from `start` on. It fills its window, but judges nothing until
    /// strategies [cut over](Self::cut_over).
    pub fn new(query: &JoinQuery, start: Time) -> Self {
        Self::within(LIMITS, query, start)
    }

    fn within(limits: Limits, query: &JoinQuery, start: Time) -> Self {
        let record = Record {
            quantity: QuantityId(0),
            tracker: query.detect.map(|detect| Tracker::new(detect.min_sensors)),
            extremes: Default::default(),
            notes: None,
            edges_formed: 0,
            phenomena_found: 0,
        };
        Self {
            query: query.clone(),
            limits,
            scan: Scan::new(&query.term, start),
            mode: Mode::Drifting,
            unreported: None,
            lineage: Arc::default(),
            state: JoinState::new(query, 0, limits.pairs),
            difference: None,
            record,
            backlog: VecDeque::new(),
            counts: Counts::default(),
            placed: 0,
            admitted: 0,
            late: 0,
            unplaced: HashSet::default(),
        }
    }

    pub(crate) fn running(query: &JoinQuery, strategies: Strategies, start: Time) -> Self {
        Self::new(query, start).run_by(strategies)
    }

    fn run_by(mut self, strategies: Strategies) -> Self {
        self.record.notes = strategies.join.wants_notes().then(Vec::new);
        self.mode = Mode::Running(Box::new(Pairing::new(strategies, self.query.radius)));
        self
    }

    /// Carries on the phenomena of an earlier run, whose members are sorted by name, and gives
    /// fresh ids from `next_id` on. Call it before the first cut-over.
    pub fn resume(&mut self, phenomena: BTreeMap<u64, Vec<SensorId>>, next_id: u64) {
        if let Some(tracker) = &mut self.record.tracker {
            self.record.phenomena_found = phenomena.len() as u64;
            tracker.resume(phenomena, next_id);
        }
    }

    /// Carries on what [`Self::extremes`] gave in an earlier run.
    pub fn resume_extremes(&mut self, extremes: BTreeMap<u64, Extremes>) {
        self.record.extremes.by_id = extremes;
    }

    /// Takes arrivals of any quantity, and leaves the last one's instant open.
    ///
    /// After a fault the query holds what arrives, until it is [released](Self::release) or new
    /// strategies cut over.
    pub fn feed(
        &mut self,
        arrivals: &[Arrival],
        directory: &Directory,
        sink: Sink<'_>,
    ) -> Result<(), Fault> {
        let mut outcome = Ok(());
        for arrival in arrivals {
            if self.admits(arrival, directory) {
                self.record.quantity = arrival.reading.quantity;
                self.backlog.push_back(*arrival);
                if self.backlog.len() >= BATCH && outcome.is_ok() {
                    outcome = self.work_off(directory, sink);
                }
            }
        }
        outcome.and_then(|()| self.work_off(directory, sink))
    }

    fn admits(&mut self, &Arrival { at, reading }: &Arrival, directory: &Directory) -> bool {
        if !self.scan.admits(&reading, directory) {
            return false;
        }
        if self.query.radius.is_some() && directory.positions().of(reading.sensor).is_none() {
            self.unplaced.insert(reading.sensor);
            return false;
        }
        self.placed += 1;
        if reading.time + self.query.window <= at {
            self.late += 1;
            return false;
        }
        let held = self.state.window.len() + self.backlog.len();
        if held >= self.limits.readings || self.bytes() >= self.limits.bytes {
            self.counts.overflow += 1;
            return false;
        }
        self.admitted += 1;
        true
    }

    fn work_off(&mut self, directory: &Directory, sink: Sink<'_>) -> Result<(), Fault> {
        if self.difference.is_some() {
            return Ok(());
        }
        let outcome = match self.mode {
            Mode::Running(_) => self.judge_backlog(directory, sink),
            Mode::Holding => self.unreported.take().map_or(Ok(()), Err),
            Mode::Drifting => {
                let mut reporter = self.record.reporter(directory, sink);
                for arrival in self.backlog.drain(..) {
                    self.state.drift(arrival.at, &mut reporter);
                    self.state.window.stage([Entry::from(&arrival)].into_iter());
                    self.state.window.enter();
                }
                Ok(())
            }
        };
        outcome.inspect_err(|_| self.mode = Mode::Holding)
    }

    fn judge_backlog(&mut self, directory: &Directory, sink: Sink<'_>) -> Result<(), Fault> {
        let Mode::Running(pairing) = &mut self.mode else { return Ok(()) };
        let mut reporter = self.record.reporter(directory, sink);
        while let Some(&Arrival { at, .. }) = self.backlog.front() {
            self.state.advance(at, &mut reporter);
            let mut horizon = Time::MAX;
            if let Some(notes) = &mut reporter.record.notes {
                horizon = at + self.query.window.scaled(FEEDBACK_LAG);
                for notes in std::mem::take(notes).chunks(BATCH) {
                    pairing.strategies.join.notify(at, notes)?;
                }
            }
            let batch = self.backlog.iter().take(BATCH).take_while(|next| next.at <= horizon);
            let before = self.state.window.entered();
            let outcome = self.state.judge(
                batch.map(Entry::from),
                (pairing, Pass::Live),
                directory.positions(),
                &mut self.counts,
                &mut reporter,
            );
            self.backlog.drain(..(self.state.window.entered() - before) as usize);
            outcome?;
        }
        Ok(())
    }

    /// Closes every instant up to and including `now`, unless a swap's difference is still being
    /// written. Then it writes a slice of that, and its [deadline](Self::deadline) is at once.
    pub fn settle(
        &mut self,
        now: Time,
        directory: &Directory,
        sink: Sink<'_>,
    ) -> Result<(), Fault> {
        self.write_difference(SLICE, directory, sink);
        self.work_off(directory, sink)?;
        let mut reporter = self.record.reporter(directory, sink);
        match self.mode {
            _ if self.difference.is_some() => {}
            Mode::Running(_) => {
                self.state.advance(now, &mut reporter);
                reporter.close(self.state.clock, &self.state.window);
            }
            Mode::Drifting => self.state.drift(now, &mut reporter),
            Mode::Holding => {}
        }
        Ok(())
    }

    /// Writes all that is left of a swap's difference.
    pub fn finish_swap(&mut self, directory: &Directory, sink: Sink<'_>) {
        self.write_difference(usize::MAX, directory, sink);
    }

    fn write_difference(&mut self, work: usize, directory: &Directory, sink: Sink<'_>) {
        let JoinState { matches: Matches::Pairs(new), clock, window, .. } = &self.state else {
            return;
        };
        let (left, mut reporter) = (self.difference.take(), self.record.reporter(directory, sink));
        self.difference = left.and_then(|it| it.write(new, work, (*clock, window), &mut reporter));
    }

    /// Stops holding readings for an exact resumption. Without this, a reading that kills every
    /// new instance would never expire.
    pub fn release(&mut self) {
        if matches!(self.mode, Mode::Holding) {
            self.mode = Mode::Drifting;
        }
    }

    /// Begins a swap to the `SIMILARITY` and `STRATEGY` of `query`, for which `strategies` were
    /// started. A bundle that keeps its name inherits what its predecessor has learned.
    pub fn draft(
        &mut self,
        query: &JoinQuery,
        strategies: Strategies,
        keying: Keying,
        directory: &Directory,
    ) -> Candidate {
        let (similarity, strategy) = (query.similarity.clone(), query.strategy.clone());
        let query = JoinQuery { similarity, strategy, ..self.query.clone() };
        let snapshots = self.snapshots(&query).unwrap_or_else(|fault| {
            (self.mode, self.unreported) = (Mode::Holding, Some(fault));
            Default::default()
        });
        // Keys such as cluster ids mean nothing without the state that gave them.
        let keying = if self.is_running() { keying } else { Keying::Anew };
        let lineage = self.lineage.clone();
        let mut candidate = Candidate::new(lineage, query, strategies, keying, &self.state);
        candidate.snapshots = snapshots;
        self.brief(&mut candidate, directory);
        candidate
    }

    /// Whether `candidate` was drafted here. No other may be briefed or cut over.
    pub fn drafted(&self, candidate: &Candidate) -> bool {
        Arc::ptr_eq(&self.lineage, &candidate.lineage)
    }

    /// Its similarity and its join, each with its bundle's name, while they run.
    pub fn services(&mut self) -> Vec<(&str, &mut dyn Service)> {
        let Mode::Running(pairing) = &mut self.mode else { return Vec::new() };
        let Strategies { similarity, join } = &mut pairing.strategies;
        vec![
            (&self.query.similarity.name, &mut **similarity),
            (&self.query.strategy.name, &mut **join),
        ]
    }

    fn snapshots(&mut self, next: &JoinQuery) -> Result<[Vec<u8>; 2], Fault> {
        let Mode::Running(pairing) = &mut self.mode else { return Ok(Default::default()) };
        let take = |service: &mut dyn Service, old: &Call, new: &Call| {
            if old.name == new.name { service.snapshot() } else { Ok(Vec::new()) }
        };
        let Strategies { similarity, join } = &mut pairing.strategies;
        Ok([
            take(&mut **similarity, &self.query.similarity, &next.similarity)?,
            take(&mut **join, &self.query.strategy, &next.strategy)?,
        ])
    }

    /// Gives `candidate` what has arrived since it was last briefed, and says how many readings it
    /// now has to judge.
    pub fn brief(&self, candidate: &mut Candidate, directory: &Directory) -> usize {
        candidate.brief(&self.state, directory.positions())
    }

    /// Compares `candidate` with the strategies in force; none unless it is briefed and warm.
    pub fn agreement(&self, candidate: &Candidate) -> Option<Agreement> {
        candidate.agreement(&self.state)
    }

    /// Puts `candidate` in charge from the instant `at` on, and reports only the difference: a
    /// phenomenon query at once, and a pair query as it is [settled](Self::settle). If `candidate`
    /// faults, the strategies in force stay so.
    ///
    /// A query that is holding readings cuts over where it stopped, and goes on from there with
    /// the next call to [`Self::feed`] or [`Self::settle`].
    pub fn cut_over(
        &mut self,
        at: Time,
        mut candidate: Candidate,
        directory: &Directory,
        sink: Sink<'_>,
    ) -> Result<Retired, Fault> {
        self.finish_swap(directory, sink);
        // What queued behind that difference came before this swap. A fault here is not the
        // candidate's, and matters only if the candidate fails too.
        self.unreported = self.work_off(directory, sink).err();
        let mut reporter = self.record.reporter(directory, sink);
        match self.mode {
            Mode::Running(_) => self.state.advance(at, &mut reporter),
            Mode::Drifting => self.state.drift(at, &mut reporter),
            Mode::Holding => {}
        }
        self.brief(&mut candidate, directory);
        candidate.warm()?;
        if matches!(self.mode, Mode::Drifting) {
            // Nobody has judged this window before.
            self.counts.keyed += candidate.replayed.keyed;
            self.counts.pairs += candidate.replayed.pairs;
        }
        let Candidate { query, pairing, state, .. } = candidate;

        self.record.notes = None;
        let mut retired = std::mem::replace(&mut self.state, state);
        match (&mut retired.matches, &self.state.matches) {
            (Matches::Pairs(old), Matches::Pairs(new)) if !old.agrees_with(new) => {
                self.difference = Some(Difference::from(std::mem::take(old)));
            }
            _ => retired.difference(&self.state, &mut self.record.reporter(directory, sink)),
        }
        self.record.notes = pairing.strategies.join.wants_notes().then(|| self.notes_so_far());
        (self.query, self.unreported) = (query, None);
        let mode = std::mem::replace(&mut self.mode, Mode::Running(Box::new(pairing)));
        Ok(Retired { _state: retired, _mode: mode })
    }

    /// The notes that bring a new join up to date.
    fn notes_so_far(&self) -> Vec<Note> {
        let Matches::Edges(edges) = &self.state.matches else { return Vec::new() };
        let joined = self
            .phenomena()
            .flat_map(|(id, members)| members.iter().map(move |&member| Note::Joined(member, id)));
        edges.iter().map(|[a, b]| Note::EdgeFormed(a, b)).chain(joined).collect()
    }
}

impl Growing for Joiner {
    fn bytes(&self) -> usize {
        self.state.bytes() + self.backlog.len() * size_of::<Arrival>()
    }

    fn allow(&mut self, bytes: usize) {
        self.limits.bytes = bytes;
    }
}
