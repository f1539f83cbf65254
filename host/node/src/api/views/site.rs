//! What a gateway tells of the others, and of its links to them.

use isotherm_core::Time;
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

/// A link's bytes, both ways, as MQTT has them. TCP and TLS add their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LinkUsage {
    /// The gateway at its far end.
    pub neighbour: String,
    /// Since this month began, in the gateway's zone.
    pub bytes_this_month: u64,
    /// In 30 days, at this month's rate while the gateway ran. None for the first hour of that.
    pub bytes_a_month: Option<u64>,
}

/// A change that was left for a gateway that was away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingChange {
    /// What to cancel it by.
    pub id: String,
    /// The gateway that it is for.
    pub node: String,
    /// Such as "add query `frost`".
    pub change: String,
    /// When it was signed.
    pub left: Time,
    /// How it stands.
    pub state: PendingState,
    /// Where it waits, or what its gateway said.
    pub detail: String,
}

/// How a change that was left for a gateway stands. The order is part of a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PendingState {
    /// It has yet to be made.
    Waiting,
    /// It has left this gateway, and is being called back.
    Cancelling,
    /// It is made, and a fault would still undo it.
    Probation,
    /// It is made, and stays.
    Made,
    /// It is wrong, or would have undone a later change.
    Refused,
    /// It was made, and did not pass its probation.
    Undone,
    /// It will never be made.
    Cancelled,
}

impl PendingState {
    /// Whether nothing more will become of the change.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Waiting | Self::Cancelling | Self::Probation)
    }
}
