//! What can be wrong with a site, in words for its operator.

use serde::{Deserialize, Serialize};

use crate::Span;

/// Something that an operator should mend. Names from other gateways are printed escaped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Problem {
    /// Following uplinks from here leads back here.
    #[error("the uplinks of {nodes:?} form a cycle; remove `uplink` from the one that is the root")]
    Cycle {
        /// Each has the next as its uplink, and the last has the first.
        nodes: Vec<String>,
    },
    /// Two running gateways have one name.
    #[error("two gateways are called {node:?}; change `node` in the manifest of one")]
    DuplicateNode {
        /// The name.
        node: String,
    },
    /// Several gateways have a sensor with one id.
    #[error(
        "the gateways {nodes:?} each have a sensor {sensor:?}, so their readings are mixed; give each its own id"
    )]
    DuplicateSensor {
        /// The id.
        sensor: String,
        /// The gateways that have it.
        nodes: Vec<String>,
    },
    /// A neighbour's clock is further from this one than the allowed skew.
    #[error("the clock of {node:?} is {by} {} this gateway's; set both by NTP", if *.ahead { "ahead of" } else { "behind" })]
    Clock {
        /// The neighbour.
        node: String,
        /// The difference, in whole seconds.
        by: Span,
        /// Whether its clock is the later one.
        ahead: bool,
    },
    /// A frame came in a version that this gateway does not speak.
    #[error(
        "{node:?} speaks version {version} of the overlay protocol and this gateway speaks {}; update the older one",
        super::VERSION
    )]
    Version {
        /// Who sent it.
        node: String,
        /// The frame's version.
        version: u8,
    },
    /// A frame could not be read.
    #[error(
        "a frame from {node:?} was ignored because {cause}; check what else publishes on that link's topic"
    )]
    Malformed {
        /// Who it seemed to be from.
        node: String,
        /// What was wrong with it.
        cause: String,
    },
    /// A neighbour brought more than a limit allows.
    #[error("{node:?} brings more than {limit} {what}, and the rest are ignored; divide the site")]
    Full {
        /// The neighbour.
        node: String,
        /// What there is too much of.
        what: String,
        /// The limit.
        limit: usize,
    },
    /// A stored record is damaged, or from a newer release.
    #[error(
        "the stored overlay record {key:?} cannot be read and was dropped; neighbours will send their part again"
    )]
    Record {
        /// The record's key.
        key: String,
    },
}

/// Why a direct message was not sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// No other gateway of the site has this name.
    #[error("no other gateway of this site is called {0:?}")]
    Unknown(String),
    /// A link on the way is down.
    #[error("the gateway {0:?} cannot be reached now")]
    Unreachable(String),
    /// Too much already waits on the first link.
    #[error("the link towards {0:?} is busy; try again shortly")]
    Busy(String),
    /// The payload is over [`super::DirectMessage::MAX_PAYLOAD`].
    #[error(
        "a direct message may hold at most {} bytes; send it in pieces",
        super::DirectMessage::MAX_PAYLOAD
    )]
    TooLarge,
}
