//! How a query with ticks comes to run, and what it takes over from an earlier run.

use serde::{Deserialize, Serialize};

use super::spread::{Shares, Spread};
use crate::overlay::Overlay;
use crate::query::Query;
use crate::summary::{Saved, Summariser};
use crate::{Directory, Time};

/// What is stored of a query with ticks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::engine) struct TickRecord {
    /// The first instant that it has yet to give results for. An alarm has no use for it.
    pub(super) next: Time,
    /// Other gateways' readings from before this were never pulled.
    pub(super) pulled_from: Time,
    /// None unless it is an alarm.
    pub(super) keys: Option<Vec<String>>,
    pub(super) saved: Saved,
    pub(super) shares: Shares,
}

impl TickRecord {
    /// Whether an edit to `query` keeps the raised rows.
    pub(in crate::engine) fn suits(&self, query: &Query) -> bool {
        self.keys.is_some() && self.keys == alarm_keys(query)
    }

    fn raised_rows(&self) -> Saved {
        let mut saved = self.saved.clone();
        self.shares.values().flatten().for_each(|share| saved.absorb(share.saved.clone()));
        saved.only_raised()
    }
}

pub(super) fn alarm_keys(query: &Query) -> Option<Vec<String>> {
    query.summary().filter(|plan| plan.alarm.is_some()).map(|plan| plan.rows.keys())
}

/// How a query comes to run.
#[derive(Clone, Copy)]
pub(in crate::engine) enum Beginning<'a> {
    /// It is registered now, perhaps in place of an alarm that [suits](TickRecord::suits) it.
    New(Option<&'a TickRecord>),
    /// It was registered at this time, and the gateway has started again.
    Resumed(Time, &'a TickRecord),
    /// It is another gateway's, which wants the ticks from this time on.
    Share(Time, &'a Saved),
}

impl<'a> Beginning<'a> {
    /// What was stored of this same query.
    pub(super) fn record(self) -> Option<&'a TickRecord> {
        if let Self::Resumed(_, record) = self { Some(record) } else { None }
    }

    /// When the query was registered, and the first instant that it is to give results for.
    pub(super) fn times(self, now: Time) -> (Time, Time) {
        match self {
            Self::New(_) => (now, now),
            Self::Resumed(start, TickRecord { keys: Some(_), .. }) => (start, now),
            // The clock may have stepped back, and a summary's next tick is ahead of it in any case.
            Self::Resumed(start, record) => (start, record.next.min(now)),
            Self::Share(from, _) => (from, from),
        }
    }

    /// The gateways that the query drew on, and their shares.
    pub(super) fn spread(self, query: &Query) -> Spread {
        let shares = self.record().map(|record| record.shares.clone()).unwrap_or_default();
        Spread::new(query, shares, matches!(self, Self::Share(..)))
    }

    /// Gives an alarm the rows that it had.
    pub(super) fn restore(
        self,
        (summariser, spread): (&mut Summariser, &mut Spread),
        (directory, overlay): (&mut Directory, &Overlay),
        now: Time,
    ) {
        match self {
            Self::New(None) => {}
            Self::New(Some(old)) => {
                let mut saved = old.raised_rows();
                spread.hand_out(&mut saved, now, overlay);
                summariser.restore(&saved, directory);
            }
            Self::Resumed(_, record) => {
                summariser.skip(Time::MIN..now);
                summariser.restore(&record.saved, directory);
            }
            Self::Share(_, saved) => summariser.restore(saved, directory),
        }
    }
}
