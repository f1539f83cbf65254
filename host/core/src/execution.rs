//! A running query of any form, behind one set of calls.

use serde::{Deserialize, Serialize};

use crate::join::{Joiner, Keying};
use crate::query::{JoinQuery, Subscription};
use crate::row::Sink;
use crate::service::{Fault, Strategies};
use crate::subscription::Matcher;
use crate::{Arrival, Directory, Span, Step, Time};

/// What a query could not take into account.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Losses {
    /// Readings that had expired when they arrived: for a subscription, longer ago than its history.
    pub late: u64,
    /// Readings for which a limit left no room.
    pub overflow: u64,
    /// Sensors left out because they have no position.
    pub unplaced: usize,
}

/// A running query.
pub enum Execution {
    /// A subscription.
    Subscription(Box<Matcher>),
    /// A pair or phenomenon query.
    Join(Box<Joiner>),
}

impl Execution {
    /// A subscription to readings timed from `start` on, which may come up to `history` late.
    pub fn subscription(query: &Subscription, start: Time, history: Span) -> Self {
        Self::Subscription(Box::new(Matcher::new(query, start, history)))
    }

    /// A pair or phenomenon query over readings timed from `start` on.
    pub fn join(query: &JoinQuery, strategies: Strategies, start: Time) -> Self {
        Self::Join(Box::new(Joiner::running(query, strategies, start)))
    }

    /// Takes arrivals of any quantity, and leaves the last one's instant open.
    pub fn feed(
        &mut self,
        arrivals: &[Arrival],
        directory: &Directory,
        sink: Sink<'_>,
    ) -> Result<(), Fault> {
        match self {
            Self::Subscription(matcher) => matcher.feed(arrivals, directory, sink),
            Self::Join(joiner) => joiner.feed(arrivals, directory, sink)?,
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
        match self {
            Self::Subscription(matcher) => matcher.settle(now),
            Self::Join(joiner) => joiner.settle(now, directory, sink)?,
        }
        Ok(())
    }

    /// Goes through every step of a swap at once. Call it before feeding the arrivals of `at`.
    /// A subscription has no strategies, and is left alone.
    pub fn swap(
        &mut self,
        at: Time,
        query: &JoinQuery,
        strategies: Strategies,
        directory: &Directory,
        sink: Sink<'_>,
    ) -> Result<(), Fault> {
        let Self::Join(joiner) = self else { return Ok(()) };
        let same = joiner.query().similarity.to_string() == query.similarity.to_string();
        let keying = if same { Keying::Keep } else { Keying::Anew };
        let candidate = joiner.draft(query, strategies, keying, directory);
        joiner.cut_over(at, candidate, directory, sink).map(drop)
    }

    /// How many matching readings, pairs or phenomena are live.
    pub fn live(&self) -> usize {
        match self {
            Self::Subscription(matcher) => matcher.live(),
            Self::Join(joiner) => joiner.live(),
        }
    }

    /// When to call [`Self::settle`] next, if nothing arrives before.
    pub fn deadline(&self) -> Option<Time> {
        match self {
            Self::Subscription(matcher) => matcher.deadline(),
            Self::Join(joiner) => joiner.deadline(),
        }
    }

    /// The plan, with what has passed each step.
    pub fn steps(&self) -> Vec<Step> {
        match self {
            Self::Subscription(matcher) => matcher.steps(),
            Self::Join(joiner) => joiner.steps(),
        }
    }

    /// What the query could not take into account.
    pub fn losses(&self) -> Losses {
        match self {
            Self::Subscription(matcher) => matcher.losses(),
            Self::Join(joiner) => joiner.losses(),
        }
    }
}
