//! Replaces a query's strategies while it runs.
//!
//! A [`Candidate`] gets a copy of the window and judges it anew, on any thread. It is briefed on
//! what has arrived meanwhile, as often as it takes to catch up. The cut-over then costs only a
//! comparison of two sets of matches. Recovery from a fault, and from a restart, is the same thing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::observer::{NoObserver, Observer};
use super::pairing::{BATCH, Counts, Pairing};
use super::state::JoinState;
use super::window::{Entry, Id, Key};
use crate::query::JoinQuery;
use crate::row::Sign;
use crate::service::{Fault, Pass, Service, Strategies};
use crate::{Positions, SensorId, Time};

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
    pub(super) lineage: Arc<()>,
    pub(super) query: JoinQuery,
    keying: Keying,
    pub(super) pairing: Pairing,
    pub(super) state: JoinState,
    /// What the similarity and the join have to restore before they begin.
    pub(super) snapshots: [Vec<u8>; 2],
    /// The entries that it has yet to judge, and the id of the first.
    todo: (Id, Vec<Entry>),
    /// Entries before this are the window as it was when the candidate was made.
    replay_until: Id,
    clock: Time,
    positions: Positions,
    counts: Counts,
    /// Its work on the window as that was.
    pub(super) replayed: Counts,
}

/// How a candidate's live pairs or edges compare with those in force.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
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
        self.edge(sign, a.sensor, b.sensor);
    }

    fn edge(&mut self, sign: Sign, _: SensorId, _: SensorId) {
        match sign {
            Sign::Minus => self.missing += 1,
            Sign::Plus => self.extra += 1,
        }
    }
}

impl Candidate {
    /// It will start from the first reading that is now in `current`.
    pub(super) fn new(
        lineage: Arc<()>,
        query: JoinQuery,
        strategies: Strategies,
        keying: Keying,
        current: &JoinState,
    ) -> Self {
        let first = current.window.first();
        Self {
            lineage,
            keying,
            pairing: Pairing::new(strategies, query.radius),
            state: JoinState::new(&query, first, current.max_pairs),
            snapshots: Default::default(),
            todo: (first, Vec::new()),
            replay_until: current.window.entered(),
            clock: Time::MIN,
            positions: Positions::default(),
            counts: Counts::default(),
            replayed: Counts::default(),
            query,
        }
    }

    /// Takes what is new in `current`, and says how many readings it now has to judge.
    pub(super) fn brief(&mut self, current: &JoinState, positions: &Positions) -> usize {
        let window = &current.window;
        let (first, todo) = &mut self.todo;
        if todo.is_empty() {
            *first = self.state.window.entered();
        }
        if *first + (todo.len() as Id) < window.first() {
            (*first, *todo) = (window.first(), Vec::new());
        }
        todo.extend_from_slice(window.since(*first + todo.len() as Id));
        self.clock = current.clock;
        self.positions = positions.clone();
        todo.len()
    }

    pub(super) fn agreement(&self, current: &JoinState) -> Option<Agreement> {
        let progress = |state: &JoinState| (state.clock, state.window.entered());
        (progress(&self.state) == progress(current)).then(|| {
            let mut agreement = Agreement::default();
            current.difference(&self.state, &mut agreement);
            Agreement { shared: current.live() - agreement.missing, ..agreement }
        })
    }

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
        if first > self.state.window.entered() {
            self.leap(first, &mut todo);
        }
        let replayed = (self.replay_until.saturating_sub(first) as usize).min(todo.len());
        let (old, new) = todo.split_at(replayed);
        for (entries, pass) in [(old, Pass::Replay), (new, Pass::Live)] {
            let counts = if pass == Pass::Live { &mut self.counts } else { &mut self.replayed };
            for batch in entries.chunks(BATCH) {
                let (batch, judge) = (batch.iter().copied(), (&mut self.pairing, pass));
                self.state.judge(batch, judge, &self.positions, counts, &mut NoObserver)?;
            }
        }
        self.state.advance(self.clock, &mut NoObserver);
        Ok(())
    }

    /// For a candidate that fell behind by more than a window. It goes straight to the present,
    /// where all that its join holds has expired, and meets `todo` there.
    fn leap(&mut self, first: Id, todo: &mut [Entry]) {
        self.state.advance(self.clock, &mut NoObserver);
        self.state.window.skip_to(first);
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
