//! The window together with what follows from it, moved through time one instant after another.

use super::Counts;
use super::links::Links;
use super::pairing::{Pairing, Partner, Piece};
use super::pairs::Pairs;
use super::window::{Entry, Id, Window};
use crate::query::JoinQuery;
use crate::row::Sign;
use crate::service::{Fault, Pass};
use crate::{Positions, SensorId, Time};

/// Hears of what changes in a [`Book`].
pub(super) trait Observer {
    /// A pair query's pair formed or ended.
    fn pair(&mut self, _time: Time, _sign: Sign, _a: &Entry, _b: &Entry) {}

    /// A phenomenon query's link formed or ended.
    fn link(&mut self, _sign: Sign, _a: SensorId, _b: SensorId) {}

    /// Nothing more will happen at `instant`.
    fn close(&mut self, _instant: Time, _window: &Window) {}
}

/// For a strategy that is not in charge yet.
pub(super) struct Nobody;

impl Observer for Nobody {}

/// What the matches so far amount to.
pub(super) enum Ledger {
    Pairs(Pairs),
    Links(Links),
}

pub(super) struct Book {
    pub(super) window: Window,
    pub(super) ledger: Ledger,
    /// The open instant: its expiries have been applied, and arrivals may still come.
    pub(super) clock: Time,
    piece: Piece,
}

impl Book {
    pub(super) fn new(query: &JoinQuery, first: Id) -> Self {
        let ledger = match query.detect {
            None => Ledger::Pairs(Pairs::default()),
            Some(detect) => Ledger::Links(Links::new(detect.strength, query.window)),
        };
        let window = Window::new(query.window, first);
        Self { window, ledger, clock: Time::MIN, piece: Piece::default() }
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
        let had_room = match &mut self.ledger {
            Ledger::Pairs(pairs) => pairs.add(id, partners, &self.window, observer),
            Ledger::Links(links) => links.add(&self.window[id], partners, observer),
        };
        counts.overflow += u64::from(!had_room);
    }

    /// Closes every instant before `to`, and applies the expiries of `to` itself.
    pub(super) fn advance(&mut self, to: Time, observer: &mut impl Observer) {
        while self.clock < to {
            observer.close(self.clock, &self.window);
            self.clock = self.next_expiry().map_or(to, |expiry| expiry.clamp(self.clock, to));
            match &mut self.ledger {
                Ledger::Pairs(pairs) => pairs.expire(self.clock, &self.window, observer),
                Ledger::Links(links) => links.expire(self.clock, observer),
            }
            self.window.trim(self.clock);
        }
    }

    /// Moves on while no strategy is running. Pairs still end on time. Links stay as they are,
    /// since readings that nobody has judged may be keeping them alive.
    pub(super) fn drift(&mut self, to: Time, observer: &mut impl Observer) {
        match self.ledger {
            Ledger::Pairs(_) => self.advance(to, observer),
            Ledger::Links(_) => {
                self.clock = self.clock.max(to);
                self.window.trim(self.clock);
            }
        }
    }

    /// The ledger does not change by itself before this.
    pub(super) fn next_expiry(&self) -> Option<Time> {
        match &self.ledger {
            Ledger::Pairs(pairs) => pairs.next_expiry(),
            Ledger::Links(links) => links.next_expiry(),
        }
    }

    /// How many pairs or links there are.
    pub(super) fn live(&self) -> usize {
        match &self.ledger {
            Ledger::Pairs(pairs) => pairs.len(),
            Ledger::Links(links) => links.len(),
        }
    }

    /// Tells `observer` what turns this ledger into that of `next`, which has the same window.
    pub(super) fn difference(&self, next: &Self, observer: &mut impl Observer) {
        match (&self.ledger, &next.ledger) {
            (Ledger::Pairs(old), Ledger::Pairs(new)) => {
                old.difference(new, self.clock, &self.window, observer);
            }
            (Ledger::Links(old), Ledger::Links(new)) => old.difference(new, observer),
            _ => unreachable!("a candidate is made from its own query"),
        }
    }
}
