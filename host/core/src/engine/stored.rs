//! What the engine has its caller store, and is given back at a start.
//!
//! Windows are not among it. They are rebuilt from the arrivals, which are each stored once.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::state::State;
use super::ticks::TickRecord;
use crate::row::Extremes;
use crate::{Arrival, SensorId, Span, Time};

/// All that earlier runs have committed, but for the arrivals.
#[derive(Clone, Debug, Default)]
pub struct Stored {
    /// The latest [`Unsaved::run`].
    pub run: RunRecord,
    /// The latest of each of [`Unsaved::queries`].
    pub queries: BTreeMap<String, QueryRecord>,
    /// What [`Overlay::save`](crate::overlay::Overlay::save) has left.
    pub overlay: BTreeMap<String, Vec<u8>>,
    /// When the latest stored arrival came.
    pub latest_arrival: Option<Time>,
}

/// What has changed since the last save. Commit it together with the arrivals and results so far.
#[derive(Debug)]
pub struct Unsaved {
    /// The whole record, whether or not it has changed.
    pub run: RunRecord,
    /// By name.
    pub queries: Vec<(String, QueryRecord)>,
}

/// Some stored arrivals, in order, numbered in the engine's directory.
#[derive(Debug, Default)]
pub struct Page {
    /// Of this gateway's sensors and of others'.
    pub arrivals: Vec<Arrival>,
    /// The id of the entry that each of this gateway's own sensors came from.
    pub entries: HashMap<SensorId, String>,
    /// Readings left out because the directory had no room for their names.
    pub unnamed: u64,
}

/// What is stored of the gateway itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    #[serde(flatten)]
    pub(super) epochs: Epochs,
    /// The clock at a clean stop; none while the gateway runs, and so after a crash.
    pub stopped_at: Option<Time>,
    /// What a clean stop found waiting, until its time has come.
    #[serde(default)]
    pub(super) waiting: Vec<Waiting>,
    /// The history's length, and from when on it is complete if that was ever made longer.
    #[serde(default)]
    history: Option<(Span, Option<Time>)>,
    /// The ids of the sensors that have been forgotten, and have not reported since.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) forgotten: BTreeSet<String>,
}

impl RunRecord {
    /// A longer history does not bring back what a shorter one has let go.
    pub(super) fn set_history(&mut self, length: Span, now: Time) {
        let since =
            self.history.and_then(|(old, since)| since.max((old < length).then(|| now - old)));
        self.history = Some((length, since));
    }

    /// Of a reading from before this, the gateway cannot tell whether it has had it.
    pub(super) fn complete_since(&self) -> Time {
        self.history.and_then(|(_, since)| since).unwrap_or(Time::MIN)
    }

    pub(super) fn step_back(&mut self, now: Time) {
        self.waiting.clear();
        self.history.iter_mut().for_each(|(_, since)| *since = (*since).min(Some(now)));
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Epochs {
    /// Of new queries.
    pub(super) epoch: u64,
    /// The greatest of any query.
    last_epoch: u64,
}

impl Epochs {
    /// One that this state folder has not had. It is taken from the time, so that a new folder
    /// does not repeat an old one's.
    pub(super) fn next(&mut self, now: Time) -> u64 {
        let millis = (now.micros() / 1000).max(0).unsigned_abs();
        self.last_epoch = millis.max(self.last_epoch + 1);
        self.last_epoch
    }
}

/// A reading that was taken in and had not reached the queries: it is dated a little ahead, or
/// held for an operator that was down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Waiting {
    pub(super) sensor: String,
    pub(super) quantity: String,
    pub(super) time: Time,
    pub(super) value: f64,
    /// The id of its entry; none if it is another gateway's.
    pub(super) entry: Option<String>,
    /// The index of the operator that it waits for; none if it is past them all.
    pub(super) operator: Option<usize>,
}

/// What is stored of a query. It outlives the query, so that its name never repeats a number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueryRecord {
    /// See [`Query::shape`](crate::query::Query::shape); none once the query is removed.
    pub(super) shape: Option<String>,
    pub(super) start: Time,
    pub(super) epoch: u64,
    pub(super) next: Counters,
    pub(super) phenomena: BTreeMap<u64, Vec<String>>,
    #[serde(default)]
    pub(super) extremes: BTreeMap<u64, Extremes<String>>,
    /// Only after a clean stop.
    pub(super) pairs_digest: Option<u64>,
    /// Whether it was active.
    pub was_active: bool,
    /// Its state, and since when.
    #[serde(default)]
    pub(super) state: Option<(State, Time)>,
    /// None unless it has ticks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) ticks: Option<TickRecord>,
}

/// The next `seq`, and the next phenomenon id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Counters {
    pub(super) seq: u64,
    pub(super) id: u64,
}
