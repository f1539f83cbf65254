//! A gateway's settings for the overlay.

use serde::{Deserialize, Serialize};

use super::VERSION;
use crate::Span;

/// How one gateway takes part in the overlay.
#[derive(Clone, Debug)]
pub struct Config {
    /// This gateway's name, which no other in the site may have.
    pub node: String,
    /// How far back a fragment is run over retained readings, beyond its window. Longer makes up
    /// for longer outages, and sends more again after a restart. Keep it the same across a site.
    pub history: Span,
    /// The most readings kept in memory, at 16 bytes each, and the most that wait in one join.
    pub max_retained: usize,
    /// The most bytes of readings that wait for one neighbour; past it the oldest are dropped.
    pub max_spool: usize,
    /// How far a neighbour's clock, or a reading's time, may be ahead of this gateway's clock.
    pub max_skew: Span,
    /// That of the link to its uplink. The links to its children go at theirs.
    pub pace: Pace,
    /// The newest version of frames that it speaks.
    pub version: u8,
    /// When a fragment is held back because others already bring its readings.
    pub cover: Cover,
}

impl Config {
    /// The defaults, for the gateway called `node`.
    pub fn new(node: impl Into<String>) -> Self {
        Self {
            node: node.into(),
            history: Span::from_secs(3600),
            max_retained: 1_000_000,
            max_spool: 64 << 20,
            max_skew: Span::from_secs(60),
            pace: Pace::default(),
            version: VERSION,
            cover: Cover::Verified,
        }
    }
}

/// How sparing a link is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pace {
    /// How often an idle link sends a frame. After four missed ones it is down, so shorter notices
    /// an outage sooner and costs more traffic.
    pub heartbeat: Span,
    /// How long readings gather for one frame, unless a query cannot wait so long.
    pub batch: Span,
}

impl Default for Pace {
    fn default() -> Self {
        Self { heartbeat: Span::from_secs(5), batch: Span::from_millis(200) }
    }
}

/// How to decide that the fragments already sent on a link cover a new one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cover {
    /// Only a single fragment may cover another.
    Pairwise,
    /// Several may, if random points find no gap. A gap that they miss loses results.
    Probabilistic {
        /// The chance of missing a gap that is aimed for.
        error: f64,
    },
    /// Several may, if that can be proved within a budget.
    #[default]
    Verified,
}
