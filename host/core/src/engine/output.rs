//! What the engine hands out.

use std::fmt;

use serde::{Serialize, Serializer};

use super::messages::Message;
use super::state::Report;
use super::ticks::WarmUp;
use crate::overlay::{Past, Transmit};
use crate::row::Row;
use crate::service::Fault;
use crate::{Arrival, Directory, Span};

/// What the caller of [`Engine::poll`](super::Engine::poll) is to pass on.
#[derive(Debug, Default)]
pub struct Output {
    /// What has reached the queries. Store it with the next commit.
    pub arrivals: Vec<Arrival>,
    /// For neighbours. Any may be lost.
    pub frames: Vec<Transmit>,
    /// Stored readings that neighbours need.
    pub past: Option<Past>,
    /// From other gateways. The engine has dealt with those that concern it.
    pub messages: Vec<Message>,
    /// The queries whose state or count has changed.
    pub states: Vec<(String, Report)>,
    /// Bundles that have failed. Each role is down until it is given a successor.
    pub faults: Vec<(Role, Fault)>,
    /// Roles that need a successor through no fault of their bundles.
    pub restarts: Vec<Role>,
    /// How often each of these polled entries is now to be read.
    pub periods: Vec<(usize, Span)>,
    /// What queries need of the archive.
    pub warm_ups: Vec<WarmUp>,
    /// Set once a second, for the caller's own chores.
    pub is_second: bool,
}

/// A job that bundles do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The similarity and the join of this query.
    Query(String),
    /// A similarity and a join beside those of this query.
    Shadow(String),
    /// The operator at this index of this entry.
    Operator(String, usize),
    /// The driver of this entry.
    Driver(String),
    /// The decoder of the topic at this index of this entry.
    Decoder(String, usize),
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Query(name) => write!(f, "query `{name}`"),
            Self::Shadow(name) => write!(f, "the shadow of query `{name}`"),
            Self::Operator(entry, _) | Self::Driver(entry) | Self::Decoder(entry, _) => {
                write!(f, "sensor `{entry}`")
            }
        }
    }
}

/// Takes results as they are made, so that a dense join never has to hold them.
pub type Results<'a> = &'a mut dyn FnMut(Numbered<'_>);

/// A result with its numbers. It serializes as users receive it.
pub struct Numbered<'a> {
    /// The name of its query.
    pub query: &'a str,
    /// The result.
    pub row: Row,
    /// None if it only restates what is live, for one who has missed it.
    pub seq: Option<u64>,
    /// Changes when consumers must forget what they have folded.
    pub epoch: u64,
    /// Has the names in `row`.
    pub directory: &'a Directory,
}

impl Serialize for Numbered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Line<R> {
            #[serde(flatten)]
            row: R,
            #[serde(skip_serializing_if = "Option::is_none")]
            seq: Option<u64>,
            epoch: u64,
        }
        let row = self.row.named(self.directory);
        Line { row, seq: self.seq, epoch: self.epoch }.serialize(serializer)
    }
}
