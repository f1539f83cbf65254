//! Pair and phenomenon queries.
//!
//! `scan -> window -> similarity -> join -> ledger -> tracker`. The two bundles only say which
//! readings match. The host keeps the readings and all that it has reported of them, so a bundle
//! can fail or be replaced at any moment and leave nothing dangling.

mod book;
mod inspect;
mod links;
mod pairing;
mod pairs;
mod report;
mod succession;
mod swap;
#[cfg(test)]
mod tests;
mod tracker;
mod window;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use self::book::{Book, Observer};
use self::pairing::Pairing;
use self::report::Record;
pub use self::swap::{Agreement, Candidate, Keying, Retired};
use self::tracker::Tracker;
use self::window::Entry;
use crate::query::{JoinQuery, Scan};
use crate::row::Sink;
use crate::service::{Fault, Pass, Strategies};
use crate::{Arrival, Directory, QuantityId, SensorId, Time};

/// The most readings in a window, with those held for a strategy that is down.
const MAX_WINDOW: usize = if cfg!(test) { 5000 } else { 2_000_000 };

/// The most readings in one call to a bundle.
const BATCH: usize = 1024;

/// Notes reach a join between batches, so for one that wants them a batch spans no more than this
/// share of the window.
const FEEDBACK_LAG: f64 = 1.0 / 16.0;

/// The work of a query's strategies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Readings that reached the join.
    pub keyed: u64,
    /// Lookups, by the join's own count.
    pub probes: u64,
    /// Matching pairs found.
    pub pairs: u64,
    /// Readings that a full window or ledger had no room for.
    pub overflow: u64,
}

enum Mode {
    Running(Box<Pairing>),
    /// A strategy has faulted. Time stands still and arrivals queue, so that a successor gives
    /// just what would have come without the fault.
    Holding,
    /// There is no strategy. Readings pass through the window unjudged, and a successor reports
    /// the difference.
    Drifting,
}

/// A running pair or phenomenon query.
pub struct Joiner {
    query: JoinQuery,
    scan: Scan,
    mode: Mode,
    /// A fault in a snapshot, which the next call to `feed` or `settle` gives.
    unreported: Option<Fault>,
    /// Tells this joiner's candidates from another's.
    lineage: Arc<()>,
    book: Book,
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
        let record = Record {
            quantity: QuantityId(0),
            tracker: query.detect.map(|detect| Tracker::new(detect.min_sensors)),
            notes: None,
            links_formed: 0,
            phenomena_found: 0,
        };
        Self {
            query: query.clone(),
            scan: Scan::new(&query.term, start),
            mode: Mode::Drifting,
            unreported: None,
            lineage: Arc::default(),
            book: Book::new(query, 0),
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
        let mut joiner = Self::new(query, start);
        joiner.record.notes = strategies.join.wants_notes().then(Vec::new);
        joiner.mode = Mode::Running(Box::new(Pairing::new(strategies, query.radius)));
        joiner
    }

    /// Carries on the phenomena of an earlier run, whose members are sorted by name, and gives
    /// fresh ids from `next_id` on. Call it before the first cut-over.
    pub fn resume(&mut self, phenomena: BTreeMap<u64, Vec<SensorId>>, next_id: u64) {
        if let Some(tracker) = &mut self.record.tracker {
            tracker.resume(phenomena, next_id);
        }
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
        if self.book.window.len() + self.backlog.len() >= MAX_WINDOW {
            self.counts.overflow += 1;
            return false;
        }
        self.admitted += 1;
        true
    }

    fn work_off(&mut self, directory: &Directory, sink: Sink<'_>) -> Result<(), Fault> {
        let outcome = match self.mode {
            Mode::Running(_) => self.judge_backlog(directory, sink),
            Mode::Holding => self.unreported.take().map_or(Ok(()), Err),
            Mode::Drifting => {
                let mut reporter = self.record.reporter(directory, sink);
                for arrival in self.backlog.drain(..) {
                    self.book.drift(arrival.at, &mut reporter);
                    self.book.window.stage([Entry::from(&arrival)].into_iter());
                    self.book.window.enter();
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
            self.book.advance(at, &mut reporter);
            let mut horizon = Time::MAX;
            if let Some(notes) = &mut reporter.record.notes {
                horizon = at + self.query.window.scaled(FEEDBACK_LAG);
                for notes in std::mem::take(notes).chunks(BATCH) {
                    pairing.strategies.join.notify(at, notes)?;
                }
            }
            let batch = self.backlog.iter().take(BATCH).take_while(|next| next.at <= horizon);
            let before = self.book.window.entered();
            let outcome = self.book.judge(
                batch.map(Entry::from),
                (pairing, Pass::Live),
                directory.positions(),
                &mut self.counts,
                &mut reporter,
            );
            self.backlog.drain(..(self.book.window.entered() - before) as usize);
            outcome?;
        }
        Ok(())
    }

    /// Closes every instant up to and including `now`.
    pub fn settle(
        &mut self,
        now: Time,
        directory: &Directory,
        sink: Sink<'_>,
    ) -> Result<(), Fault> {
        self.work_off(directory, sink)?;
        let mut reporter = self.record.reporter(directory, sink);
        match self.mode {
            Mode::Running(_) => {
                self.book.advance(now, &mut reporter);
                reporter.close(self.book.clock, &self.book.window);
            }
            Mode::Drifting => self.book.drift(now, &mut reporter),
            Mode::Holding => {}
        }
        Ok(())
    }

    /// Stops holding readings for an exact resumption. Without this, a reading that kills every
    /// new instance would never expire.
    pub fn release(&mut self) {
        if matches!(self.mode, Mode::Holding) {
            self.mode = Mode::Drifting;
        }
    }
}

/// A sensor's place in a table that grows to fit it.
pub(crate) fn slot<T: Default>(table: &mut Vec<T>, sensor: SensorId) -> &mut T {
    if table.len() <= sensor.index() {
        table.resize_with(sensor.index() + 1, T::default);
    }
    &mut table[sensor.index()]
}
