//! The readings on their way to one port, and how long they may gather.

use super::fragment::Fragment;
use super::message::Pass;
use super::retained::Retained;
use crate::{Reading, Span, Time};

#[derive(Debug)]
pub(super) struct Outbox {
    pub(super) first: Vec<Reading>,
    pub(super) rerun: Vec<Reading>,
    /// The retained readings that the port has been given.
    pub(super) given: Retained<()>,
    /// The least of the fragments that want them.
    patience: Span,
    /// The time of the oldest that has crossed a link already, and so has done some of its waiting.
    oldest_relayed: Time,
}

impl Default for Outbox {
    fn default() -> Self {
        let (first, rerun, given) = Default::default();
        Self { first, rerun, given, patience: Fragment::PATIENT, oldest_relayed: Time::MAX }
    }
}

impl Outbox {
    pub(super) fn push(&mut self, reading: Reading, pass: Pass, horizon: Time) {
        let queue = match pass {
            Pass::First => &mut self.first,
            Pass::Rerun => &mut self.rerun,
        };
        // A backlog that only passes through is not remembered, so that it takes no room here.
        let new = if reading.time < horizon {
            queue.last() != Some(&reading)
        } else {
            self.given.insert(&reading, ())
        };
        if new {
            queue.push(reading);
        }
    }

    /// Has what is here wait no longer than `patience`. A `relayed` reading's time starts the wait.
    pub(super) fn hurry(&mut self, patience: Span, relayed: Option<Time>) {
        if self.len() > 0 {
            self.patience = self.patience.min(patience);
            self.oldest_relayed = self.oldest_relayed.min(relayed.unwrap_or(Time::MAX));
        }
    }

    pub(super) fn len(&self) -> usize {
        self.first.len() + self.rerun.len()
    }

    /// When they are to go, if batches are `spacing` apart and the last one went at `last_batch`.
    /// So the first reading after a quiet spell does not wait at all.
    pub(super) fn due(&self, last_batch: Time, spacing: Span) -> Time {
        match (self.first.is_empty(), self.rerun.is_empty()) {
            (true, true) => Time::MAX,
            (_, false) => Time::MIN,
            (false, true) => last_batch.min(self.oldest_relayed) + spacing.min(self.patience),
        }
    }

    /// Gives all that it has.
    pub(super) fn take(&mut self) -> [(Vec<Reading>, Pass); 2] {
        (self.patience, self.oldest_relayed) = (Fragment::PATIENT, Time::MAX);
        self.rerun.sort_by_key(|reading| reading.time);
        let (first, rerun) = (std::mem::take(&mut self.first), std::mem::take(&mut self.rerun));
        [(first, Pass::First), (rerun, Pass::Rerun)]
    }
}
