//! Replaces a query's strategies while it runs.
//!
//! A [`Candidate`] gets a copy of the window and judges it anew, on any thread. It is briefed on
//! what has arrived meanwhile, as often as it takes to catch up. The cut-over then costs only a
//! comparison of two ledgers. Recovery from a fault, and from a restart, is the same thing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::book::{Book, Ledger, Nobody, Observer};
use super::pairing::Pairing;
use super::window::{Entry, Id, Key};
use super::{BATCH, Counts, Joiner, Mode};
use crate::query::{Call, JoinQuery};
use crate::row::{Sign, Sink};
use crate::service::{Fault, Note, Pass, Service, Strategies};
use crate::{Directory, Positions, SensorId, Time};

/// Whether a swap judges likeness anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keying {
    /// The similarity is the very same, so live readings keep their keys. That matters to one
    /// whose keys depend on more history than the window holds.
    Keep,
    /// The similarity, its version or its parameters differ.
    Anew,
}

/// Strategies on their way to taking over a query.
pub struct Candidate {
    lineage: Arc<()>,
    query: JoinQuery,
    keying: Keying,
    pairing: Pairing,
    book: Book,
    /// What the similarity and the join have to restore before they begin.
    snapshots: [Vec<u8>; 2],
    /// The entries that it has yet to judge, and the id of the first.
    todo: (Id, Vec<Entry>),
    /// Entries before this are the window as it was when the candidate was made.
    replay_until: Id,
    clock: Time,
    positions: Positions,
    counts: Counts,
}

/// What a cut-over leaves behind. Dropping it takes a while, so do that off the data path.
pub struct Retired {
    _book: Book,
    _mode: Mode,
}

/// How a candidate's live pairs or links compare with those in force.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agreement {
    /// Both have these.
    pub shared: usize,
    /// A cut-over would end these.
    pub missing: usize,
    /// A cut-over would form these.
    pub extra: usize,
}

impl Observer for Agreement {
    fn pair(&mut self, _: Time, sign: Sign, a: &Entry, b: &Entry) {
        self.link(sign, a.sensor, b.sensor);
    }

    fn link(&mut self, sign: Sign, _: SensorId, _: SensorId) {
        match sign {
            Sign::Minus => self.missing += 1,
            Sign::Plus => self.extra += 1,
        }
    }
}

impl Candidate {
    /// Judges all that it has been briefed on. After a fault it is of no more use.
    pub fn warm(&mut self) -> Result<(), Fault> {
        let Strategies { similarity, join } = &mut self.pairing.strategies;
        let services: [&mut dyn Service; 2] = [&mut **similarity, &mut **join];
        for (service, snapshot) in services.into_iter().zip(std::mem::take(&mut self.snapshots)) {
            if !snapshot.is_empty() {
                service.restore(&snapshot)?;
            }
        }

        let (first, mut todo) = std::mem::take(&mut self.todo);
        if self.keying == Keying::Anew {
            todo.iter_mut().for_each(|entry| entry.key = Key::UNKNOWN);
        }
        if first > self.book.window.entered() {
            self.leap(first, &mut todo);
        }
        let replayed = (self.replay_until.saturating_sub(first) as usize).min(todo.len());
        let (old, new) = todo.split_at(replayed);
        for (entries, pass) in [(old, Pass::Replay), (new, Pass::Live)] {
            let counts = if pass == Pass::Live { &mut self.counts } else { &mut Counts::default() };
            for batch in entries.chunks(BATCH) {
                let (batch, judge) = (batch.iter().copied(), (&mut self.pairing, pass));
                self.book.judge(batch, judge, &self.positions, counts, &mut Nobody)?;
            }
        }
        self.book.advance(self.clock, &mut Nobody);
        Ok(())
    }

    /// For a candidate that fell behind by more than a window. It goes straight to the present,
    /// where all that its join holds has expired, and meets `todo` there.
    fn leap(&mut self, first: Id, todo: &mut [Entry]) {
        self.book.advance(self.clock, &mut Nobody);
        self.book.window.skip_to(first);
        for entry in todo {
            entry.at = self.clock;
            if entry.time + self.query.window <= self.clock {
                entry.key = Key::EMPTY;
            }
        }
    }

    /// Its work on readings that arrived after it was made.
    pub fn counts(&self) -> Counts {
        self.counts
    }
}

impl Joiner {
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
        let first = self.book.window.first();
        let mut candidate = Candidate {
            lineage: self.lineage.clone(),
            keying,
            pairing: Pairing::new(strategies, query.radius),
            book: Book::new(&query, first),
            snapshots,
            todo: (first, Vec::new()),
            replay_until: self.book.window.entered(),
            clock: Time::MIN,
            positions: Positions::default(),
            counts: Counts::default(),
            query,
        };
        self.brief(&mut candidate, directory);
        candidate
    }

    /// Whether `candidate` was drafted here. No other may be briefed or cut over.
    pub fn drafted(&self, candidate: &Candidate) -> bool {
        Arc::ptr_eq(&self.lineage, &candidate.lineage)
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
        let window = &self.book.window;
        let (first, todo) = &mut candidate.todo;
        if todo.is_empty() {
            *first = candidate.book.window.entered();
        }
        if *first + (todo.len() as Id) < window.first() {
            (*first, *todo) = (window.first(), Vec::new());
        }
        todo.extend_from_slice(window.since(*first + todo.len() as Id));
        candidate.clock = self.book.clock;
        candidate.positions = directory.positions().clone();
        todo.len()
    }

    /// Compares `candidate` with the strategies in force; none unless it is briefed and warm.
    pub fn agreement(&self, candidate: &Candidate) -> Option<Agreement> {
        let progress = |book: &Book| (book.clock, book.window.entered());
        (progress(&candidate.book) == progress(&self.book)).then(|| {
            let mut agreement = Agreement::default();
            self.book.difference(&candidate.book, &mut agreement);
            Agreement { shared: self.book.live() - agreement.missing, ..agreement }
        })
    }

    /// Puts `candidate` in charge from the instant `at` on, and reports only the difference.
    /// If it faults, the strategies in force stay so.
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
        if matches!(self.mode, Mode::Drifting) {
            self.work_off(directory, sink)?;
        }
        let mut reporter = self.record.reporter(directory, sink);
        match self.mode {
            Mode::Running(_) if self.backlog.is_empty() => self.book.advance(at, &mut reporter),
            Mode::Drifting => self.book.drift(at, &mut reporter),
            Mode::Running(_) | Mode::Holding => {}
        }
        self.brief(&mut candidate, directory);
        candidate.warm()?;
        let Candidate { query, pairing, book, .. } = candidate;

        self.record.notes = None;
        self.book.difference(&book, &mut self.record.reporter(directory, sink));
        let retired = std::mem::replace(&mut self.book, book);
        self.record.notes = pairing.strategies.join.wants_notes().then(|| self.notes_so_far());
        (self.query, self.unreported) = (query, None);
        let mode = std::mem::replace(&mut self.mode, Mode::Running(Box::new(pairing)));
        Ok(Retired { _book: retired, _mode: mode })
    }

    /// The notes that bring a new join up to date.
    fn notes_so_far(&self) -> Vec<Note> {
        let Ledger::Links(links) = &self.book.ledger else { return Vec::new() };
        let joined = self
            .phenomena()
            .flat_map(|(id, members)| members.iter().map(move |&member| Note::Joined(member, id)));
        links.iter().map(|[a, b]| Note::Linked(a, b)).chain(joined).collect()
    }
}
