//! A running query of any form, behind one set of calls.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::join::Joiner;
use crate::query::{JoinQuery, Query};
use crate::row::{Row, Sink};
use crate::service::{Fault, Strategies};
use crate::subscription::Matcher;
use crate::summary::{Limits, Summariser};
use crate::{Arrival, Directory, Span, Step, Time};

/// What a query could not take into account.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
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
    /// A summary or an alarm.
    Summary(Box<Summariser>),
}

impl Execution {
    /// A query over readings timed from `start` on. A subscription's may come up to `history` late.
    /// A pair or phenomenon query judges nothing until strategies cut over.
    /// A summary or an alarm judges the ticks from `start` on, in `zone` unless it has its own.
    pub fn new(
        query: &Query,
        start: Time,
        history: Span,
        (zone, limits): (&TimeZone, Limits),
    ) -> Self {
        match query {
            Query::Subscription(it) => {
                Self::Subscription(Box::new(Matcher::new(it, start, history)))
            }
            Query::Join(it) => Self::Join(Box::new(Joiner::new(it, start))),
            Query::Summary(it) => {
                Self::Summary(Box::new(Summariser::new(it.clone(), zone, start, limits)))
            }
        }
    }

    /// A pair or phenomenon query with `strategies` in charge from the start.
    pub fn join(query: &JoinQuery, strategies: Strategies, start: Time) -> Self {
        Self::Join(Box::new(Joiner::running(query, strategies, start)))
    }

    /// The part that has strategies, if there is one.
    pub fn joiner(&self) -> Option<&Joiner> {
        if let Self::Join(joiner) = self { Some(joiner) } else { None }
    }

    /// The same, to change.
    pub fn joiner_mut(&mut self) -> Option<&mut Joiner> {
        if let Self::Join(joiner) = self { Some(joiner) } else { None }
    }

    /// The part that judges ticks, if it is a summary or an alarm.
    pub fn summariser(&self) -> Option<&Summariser> {
        if let Self::Summary(summariser) = self { Some(summariser) } else { None }
    }

    /// The same, to change.
    pub fn summariser_mut(&mut self) -> Option<&mut Summariser> {
        if let Self::Summary(summariser) = self { Some(summariser) } else { None }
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
            Self::Summary(summariser) => {
                arrivals.iter().for_each(|it| summariser.push(it.reading, directory))
            }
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
            Self::Summary(it) => it.advance(now, directory, &mut |line| sink(Row::Summary(line))),
        }
        Ok(())
    }

    /// Gives every live pair or phenomenon as if it had just formed.
    pub fn restate(&mut self, directory: &Directory, sink: Sink<'_>) {
        self.joiner_mut().into_iter().for_each(|joiner| joiner.restate(directory, sink));
    }

    /// How many matching readings, pairs or phenomena are live, or rows raised.
    pub fn live(&self) -> usize {
        match self {
            Self::Subscription(matcher) => matcher.live(),
            Self::Join(joiner) => joiner.live(),
            Self::Summary(summariser) => summariser.tally().raised,
        }
    }

    /// When to call [`Self::settle`] next, if nothing arrives before.
    pub fn deadline(&self) -> Option<Time> {
        match self {
            Self::Subscription(matcher) => matcher.deadline(),
            Self::Join(joiner) => joiner.deadline(),
            Self::Summary(summariser) => summariser.deadline(),
        }
    }

    /// The plan, with what has passed each step.
    pub fn steps(&self) -> Vec<Step> {
        match self {
            Self::Subscription(matcher) => matcher.steps(),
            Self::Join(joiner) => joiner.steps(),
            Self::Summary(summariser) => summariser.steps(),
        }
    }

    /// What the query could not take into account.
    pub fn losses(&self) -> Losses {
        match self {
            Self::Subscription(matcher) => matcher.losses(),
            Self::Join(joiner) => joiner.losses(),
            Self::Summary(summariser) => summariser.losses(),
        }
    }
}
