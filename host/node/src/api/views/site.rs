//! What a gateway tells of the others, and of its links to them.

use serde::{Deserialize, Serialize};

use super::Depth;

/// The tree of gateways, as one of them knows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Site {
    /// The gateway that answers.
    pub node: String,
    /// Every gateway, this one included.
    pub nodes: Vec<NodeView>,
    /// This gateway's links.
    pub links: Vec<LinkView>,
}

/// One gateway of the site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct NodeView {
    /// Its name.
    pub name: String,
    /// Its parent; none for the root.
    pub uplink: Option<String>,
    /// Whether every link on the way to it is up.
    pub reachable: bool,
    /// How many sensors it advertises.
    pub sensors: usize,
}

/// A link to a neighbour.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LinkView {
    /// The gateway at its far end.
    pub neighbour: String,
    /// Whether it is up.
    pub online: bool,
    /// The newest protocol that both ends speak, while it is up.
    #[serde(default)]
    pub protocol: Option<u8>,
    /// Readings that went out.
    pub readings_sent: u64,
    /// Readings that came in.
    pub readings_received: u64,
    /// Bytes that went out.
    pub bytes_sent: u64,
    /// Bytes that came in.
    pub bytes_received: u64,
    /// What the neighbour has yet to acknowledge.
    pub spool: Depth,
}
