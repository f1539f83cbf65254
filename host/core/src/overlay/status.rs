//! What a gateway can tell of the overlay, for `query explain`, `status` and the dashboard.

use serde::{Deserialize, Serialize};

/// How a subscription is spread over the site.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// In the query's order. While any has no source, there are no fragments.
    pub terms: Vec<TermPlacement>,
    /// What is asked of each neighbour.
    pub fragments: Vec<FragmentPlacement>,
}

/// Where a term's readings come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TermPlacement {
    /// Its alias, or else its quantity.
    pub term: String,
    /// How many sensors pass its conditions. With none, it waits for a source.
    pub sensors: usize,
    /// The gateways that own them.
    pub nodes: Vec<String>,
}

/// A part of a subscription that lies behind one link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FragmentPlacement {
    /// The neighbour at the other end.
    pub neighbour: String,
    /// Its terms. Several are joined before anything crosses the link.
    pub terms: Vec<String>,
    /// The farthest gateway that all its readings pass, which is where it runs whole.
    pub runs_at: String,
    /// Whose fragments already bring its readings. If there are none, it was sent itself.
    pub covered_by: Vec<Asker>,
}

/// Who wants a fragment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Asker {
    /// The query of this gateway that has this name.
    Query(String),
    /// A query at or behind this neighbour.
    Neighbour(String),
}

/// Why a query may be missing readings from other gateways.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outage {
    /// This gateway cannot be reached, or its backlog has yet to arrive.
    Node(String),
    /// This sensor has gone silent, says its gateway.
    Sensor(String),
}

/// A gateway of the site, as seen from here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeStatus {
    /// Its name.
    pub name: String,
    /// The uplink that its manifest names.
    pub uplink: Option<String>,
    /// Whether every link on the way to it is up and has caught up.
    pub reachable: bool,
    /// Whether urgent messages get to it, as they do past a backlog.
    pub responsive: bool,
    /// The neighbour that it lies behind; none for this gateway itself.
    pub next_hop: Option<String>,
    /// How many sensors it advertises.
    pub sensors: usize,
}

/// The link to one neighbour.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkStatus {
    /// The neighbour's name.
    pub neighbour: String,
    /// Whether the neighbour is this gateway's uplink.
    pub uplink: bool,
    /// Whether the neighbour is answering.
    pub up: bool,
    /// What went to the neighbour.
    pub sent: Traffic,
    /// What came from it.
    pub received: Traffic,
    /// Frames that were sent again.
    pub retransmitted: u64,
    /// Readings that the neighbour has yet to commit.
    pub spooled_readings: u64,
    /// The room that they take in the spool.
    pub spooled_bytes: u64,
}

/// What has crossed a link in one direction since this gateway started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Traffic {
    pub frames: u64,
    pub bytes: u64,
    pub readings: u64,
    pub fragments: u64,
}

/// What the overlay has done and dropped since this gateway started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Readings now kept in memory.
    pub retained: u64,
    /// Times that a reading's value was tested against a term.
    pub term_tests: u64,
    /// Readings that left memory before their time, for want of room.
    pub shed: u64,
    /// Readings that came too late for a fragment's join, or found it full.
    pub unjoined: u64,
    /// Readings from neighbours that were refused for being timed in the future.
    pub future: u64,
    /// Readings dropped from a full spool, or with the spool of a neighbour that left.
    pub unspooled: u64,
    /// Frames that could not be read.
    pub malformed: u64,
    /// Direct messages for other gateways that could not be passed on.
    pub undelivered: u64,
}
