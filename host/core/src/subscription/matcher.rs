//! Runs one subscription: its scans, its join, and whether a match is live.

use std::collections::{BTreeSet, VecDeque};

use super::multiway::{MultiwayJoin, TermSet};
use crate::engine::Growing;
use crate::query::{Scan, Subscription};
use crate::row::{Row, Sink};
use crate::{Arrival, Directory, Losses, Span, Stage, Step, Time};

/// Gives every reading that takes part in a match, once, as soon as it does.
#[derive(Clone, Debug)]
pub struct Matcher {
    scans: Vec<Scan>,
    window: Option<Span>,
    history: Span,
    multiway: MultiwayJoin,
    now: Time,
    /// When each term's latest reading expires.
    live_until: Vec<Time>,
    /// When each live reading expires, ascending.
    expiries: VecDeque<Time>,
    results: u64,
}

impl Matcher {
    /// The most readings that wait for a match; past it the oldest are dropped.
    pub const MAX_WAITING: usize = 1_000_000;

    /// Matches readings timed from `start` on. One that arrives up to `history` after its own time
    /// finds all its partners; one that expired longer ago than that is dropped.
    pub fn new(subscription: &Subscription, start: Time, history: Span) -> Self {
        let Subscription { terms, window, .. } = subscription;
        Self {
            scans: terms.iter().map(|term| Scan::new(term, start)).collect(),
            window: *window,
            history,
            multiway: MultiwayJoin::new(
                terms.len(),
                window.unwrap_or(Span::TICK),
                Self::MAX_WAITING,
            ),
            now: Time::MIN,
            live_until: vec![Time::MIN; terms.len()],
            expiries: VecDeque::new(),
            results: 0,
        }
    }

    /// Takes arrivals of any quantities, and gives `sink` the results that they bring about.
    pub fn feed(&mut self, arrivals: &[Arrival], directory: &Directory, sink: Sink<'_>) {
        for &Arrival { at, reading } in arrivals {
            let mut passed: TermSet = 0;
            for (index, scan) in self.scans.iter_mut().enumerate() {
                passed |= TermSet::from(scan.admits(&reading, directory)) << index;
            }
            if passed == 0 {
                continue;
            }
            self.settle(at);
            if let Some(window) = self.window {
                self.note_live(passed, reading.time + window);
            }
            self.multiway.add(reading, passed, |reading| {
                let late = self.window.is_some_and(|window| reading.time + window <= at);
                self.results += 1;
                sink(Row::Reading { reading, late });
            });
        }
        if let Some(last) = arrivals.last() {
            self.settle(last.at);
        }
    }

    fn note_live(&mut self, passed: TermSet, expiry: Time) {
        if expiry <= self.now {
            return;
        }
        for (index, until) in self.live_until.iter_mut().enumerate() {
            if passed & (1 << index) != 0 {
                *until = expiry.max(*until);
            }
        }
        if self.expiries.back().is_none_or(|&last| last <= expiry) {
            self.expiries.push_back(expiry);
        } else {
            self.expiries.insert(self.expiries.partition_point(|&other| other <= expiry), expiry);
        }
        if self.expiries.len() > Self::MAX_WAITING {
            self.expiries.pop_front();
        }
    }

    /// Moves the clock on to `now`.
    pub fn settle(&mut self, now: Time) {
        if now > self.now {
            self.now = now;
            self.multiway.forget(now - self.history);
            while self.expiries.pop_front_if(|expiry| *expiry <= now).is_some() {}
        }
    }

    /// When the live match ends, unless more readings arrive.
    fn match_end(&self) -> Option<Time> {
        self.live_until.iter().copied().min().filter(|&end| end > self.now)
    }

    /// How many readings are in a live match, up to [`Self::MAX_WAITING`].
    pub fn live(&self) -> usize {
        self.match_end().map_or(0, |_| self.expiries.len())
    }

    /// When [`Self::live`] next changes if nothing arrives.
    pub fn deadline(&self) -> Option<Time> {
        Some(self.match_end()?.min(*self.expiries.front()?))
    }

    /// Each term's steps, and then the join if there are several terms.
    pub fn steps(&self) -> Vec<Step> {
        let mut steps: Vec<_> = self.scans.iter().flat_map(Scan::steps).collect();
        if let Some(window) = self.window.filter(|_| self.scans.len() > 1) {
            steps.push(Step::new(
                Stage::Join,
                format!("WINDOW {window}"),
                self.results,
                "readings",
            ));
        }
        steps
    }

    /// What it could not take into account. A reading is late only if it is older than the history.
    pub fn losses(&self) -> Losses {
        let unplaced = BTreeSet::from_iter(self.scans.iter().flat_map(Scan::unplaced_sensors));
        Losses { unplaced: unplaced.len(), ..self.multiway.losses() }
    }
}

/// What a reading that waits for a match takes, in a tree whose nodes are half full.
const WAITING_BYTES: usize = 2 * size_of::<crate::Reading>();

impl Growing for Matcher {
    fn bytes(&self) -> usize {
        self.multiway.waiting() * WAITING_BYTES + self.expiries.len() * size_of::<Time>()
    }

    fn allow(&mut self, bytes: usize) {
        self.multiway.capacity = (bytes / WAITING_BYTES).clamp(1, Self::MAX_WAITING);
    }
}
