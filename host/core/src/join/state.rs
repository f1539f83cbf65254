//! The window together with what follows from it, moved through time one instant after another.

use super::edges::Edges;
use super::observer::Observer;
use super::pairing::{Counts, Pairing, Partner, Piece};
use super::pairs::Pairs;
use super::window::{Entry, Id, Window};
use crate::query::JoinQuery;
use crate::service::{Fault, Pass};
use crate::{Positions, Time};

/// What the matches so far amount to.
pub(super) enum Matches {
    Pairs(Pairs),
    Edges(Edges),
}

pub(super) struct JoinState {
    pub(super) window: Window,
    pub(super) matches: Matches,
    /// The open instant: its expiries have been applied, and arrivals may still come.
    pub(super) clock: Time,
    pub(super) max_pairs: usize,
    piece: Piece,
}

impl JoinState {
    pub(super) fn new(query: &JoinQuery, first: Id, max_pairs: usize) -> Self {
        let matches = match query.detect {
            None => Matches::Pairs(Pairs::default()),
            Some(detect) => Matches::Edges(Edges::new(detect.strength, query.window)),
        };
        let window = Window::new(query.window, first);
        Self { window, matches, clock: Time::MIN, max_pairs, piece: Piece::default() }
    }

    /// Pairs `entries` and enters them. After a fault, a leading part of them may have been
    /// entered, and the rest has left no trace.
    pub(super) fn judge(
        &mut self,
        entries: impl Iterator<Item = Entry>,
        (pairing, pass): (&mut Pairing, Pass),
        positions: &Positions,
        counts: &mut Counts,
        observer: &mut impl Observer,
    ) -> Result<(), Fault> {
        self.window.stage(entries);
        let mut piece = std::mem::take(&mut self.piece);
        let mut outcome = pairing.submit(&mut self.window, pass, positions);
        while outcome.is_ok() && !self.window.staged().is_empty() {
            outcome = pairing.pull(&mut self.window, positions, &mut piece, counts);
            if outcome.is_ok() {
                piece.rows().for_each(|partners| self.enter(partners, counts, observer));
            }
        }
        self.window.unstage();
        self.piece = piece;
        outcome
    }

    fn enter(&mut self, partners: &[Partner], counts: &mut Counts, observer: &mut impl Observer) {
        let id = self.window.entered();
        self.advance(self.window[id].at, observer);
        self.window.enter();
        let had_room = match &mut self.matches {
            Matches::Pairs(pairs) if pairs.len() + partners.len() > self.max_pairs => false,
            Matches::Pairs(pairs) => {
                pairs.add(id, partners, &self.window, observer);
                true
            }
            Matches::Edges(edges) => edges.add(&self.window[id], partners, observer),
        };
        counts.overflow += u64::from(!had_room);
    }

    /// Closes every instant before `to`, and applies the expiries of `to` itself.
    pub(super) fn advance(&mut self, to: Time, observer: &mut impl Observer) {
        while self.clock < to {
            observer.close(self.clock, &self.window);
            self.clock = self.next_expiry().map_or(to, |expiry| expiry.clamp(self.clock, to));
            match &mut self.matches {
                Matches::Pairs(pairs) => pairs.expire(self.clock, &self.window, observer),
                Matches::Edges(edges) => edges.expire(self.clock, observer),
            }
            self.window.trim(self.clock);
        }
    }

    /// Moves on while no strategy is running. Pairs still end on time. Edges stay as they are,
    /// since readings that nobody has judged may be keeping them alive.
    pub(super) fn drift(&mut self, to: Time, observer: &mut impl Observer) {
        match self.matches {
            Matches::Pairs(_) => self.advance(to, observer),
            Matches::Edges(_) => {
                self.clock = self.clock.max(to);
                self.window.trim(self.clock);
            }
        }
    }

    /// The matches do not change by themselves before this.
    pub(super) fn next_expiry(&self) -> Option<Time> {
        match &self.matches {
            Matches::Pairs(pairs) => pairs.next_expiry(),
            Matches::Edges(edges) => edges.next_expiry(),
        }
    }

    /// How many pairs or edges there are.
    pub(super) fn live(&self) -> usize {
        match &self.matches {
            Matches::Pairs(pairs) => pairs.len(),
            Matches::Edges(edges) => edges.len(),
        }
    }

    /// Roughly what it takes, with the join's index.
    pub(super) fn bytes(&self) -> usize {
        let matches = match &self.matches {
            Matches::Pairs(pairs) => pairs.bytes(),
            Matches::Edges(edges) => edges.bytes(),
        };
        self.window.len() * 2 * size_of::<Entry>() + matches
    }

    /// Tells `observer` what turns these matches into those of `next`, which has the same window.
    pub(super) fn difference(&self, next: &Self, observer: &mut impl Observer) {
        match (&self.matches, &next.matches) {
            (Matches::Pairs(old), Matches::Pairs(new)) => {
                old.difference(new, (self.clock, &self.window), observer);
            }
            (Matches::Edges(old), Matches::Edges(new)) => old.difference(new, observer),
            _ => unreachable!("a candidate is made from its own query"),
        }
    }
}
