//! Whether a query is active, clear or unknown, and since when.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::summary::RowStatus;

/// Whether what a query looks for is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It has a live match, pair or phenomenon.
    Active,
    /// It has none, and every sensor that it depends on is reporting.
    Clear,
    /// It has none, but a sensor or gateway that it depends on is silent.
    Unknown,
}

impl State {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Clear => "clear",
            Self::Unknown => "unknown",
        }
    }
}

impl From<&RowStatus> for State {
    fn from(row: &RowStatus) -> Self {
        match (row.raised, &row.doubt) {
            (Some(_), doubt) if row.holds || doubt.is_none() => Self::Active,
            (_, Some(_)) => Self::Unknown,
            _ => Self::Clear,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A state, with when it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The state.
    pub state: State,
    /// When the query entered it.
    pub since: Time,
    /// How many matches, pairs or phenomena are live, or rows raised.
    pub count: u64,
}

impl Report {
    /// For a query that is no longer being answered.
    pub fn unknown(since: Time) -> Self {
        Self { state: State::Unknown, since, count: 0 }
    }
}

/// Why a query cannot be called clear.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnknownReason {
    /// It draws on this gateway.
    #[error("gateway `{0}` is out of reach")]
    Gateway(String),
    /// It reads this sensor.
    #[error("nothing comes from sensor `{0}`: {1}")]
    Sensor(String, Silence),
    /// It names this sensor, and reads this quantity of it.
    #[error("sensor `{0}` has never reported `{1}`")]
    NeverReported(String, String),
    /// It has this term.
    #[error("no sensor that suits `{0}` has reported yet")]
    NoSource(String),
    /// This sensor's latest reading is live and would pass, but is older than the query.
    #[error("sensor `{0}` has not reported since the query began")]
    NotSinceStart(String),
    /// Its summaries have yet to take in the archive, or to give their first values.
    #[error("it is still waiting for its first values")]
    Warming,
    /// It is an alarm to which no sensor belongs.
    #[error("it has no row yet")]
    NoRow,
    /// It is an alarm, and so many of its rows are in doubt.
    #[error("{0} of its rows {verb} in doubt", verb = if *.0 == 1 { "is" } else { "are" })]
    Rows(usize),
}

/// Why one quantity of a sensor does not reach a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each has its message")]
pub enum Silence {
    #[error("one of its operators is down")]
    OperatorDown,
    #[error("the broker is out of reach")]
    BrokerDown,
    #[error("it gives faults in place of readings")]
    Faults,
    #[error("it has gone silent")]
    Quiet,
    #[error("its readings expire before they arrive; check its clock")]
    Late,
}

/// One query's state, as it was last told.
#[derive(Default)]
pub(super) struct Reported {
    pub(super) report: Option<Report>,
    /// Its state before a restart, and since when. That goes on, if the first one now is the same.
    pub(super) before: Option<(State, Time)>,
    /// It has been handed on from a query that this one replaces.
    pub(super) is_edited: bool,
    /// As of the last survey.
    pub(super) reasons: Vec<UnknownReason>,
}

impl Reported {
    pub(super) fn state(&self) -> Option<(State, Time)> {
        self.report.map(|report| (report.state, report.since)).or(self.before)
    }

    /// Gives a new report if the state has changed or, `with_count`, if the count has.
    pub(super) fn update(
        &mut self,
        (state, count): (State, u64),
        with_count: bool,
        now: Time,
    ) -> Option<Report> {
        let stays = |old: Report| old.state == state && (old.count == count || !with_count);
        if self.report.is_some_and(stays) {
            return None;
        }
        let goes_on = self.state().filter(|&(old, since)| old == state && since <= now);
        self.report = Some(Report { state, since: goes_on.map_or(now, |(_, since)| since), count });
        self.report
    }
}
