//! What a gateway tells of its archive.

use std::ops::AddAssign;

use isotherm_core::Time;
use isotherm_core::engine::Report;
use serde::{Deserialize, Serialize};

/// How full the archive is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ArchiveView {
    /// The size of all its files.
    pub bytes: u64,
    /// The part of that which is results and states.
    pub result_bytes: u64,
    /// The manifest's `archive.bytes`.
    pub max_bytes: u64,
}

/// What became of the readings of an import.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Imported {
    /// They are new to the archive.
    pub added: u64,
    /// It had a reading of the same sensor, quantity and time.
    pub repeated: u64,
    /// They are dated in the future, and were refused.
    pub future: u64,
    /// Whether readings that were written earlier had to go, for lack of room.
    pub evicted: bool,
}

impl AddAssign for Imported {
    fn add_assign(&mut self, more: Self) {
        self.added += more.added;
        self.repeated += more.repeated;
        self.future += more.future;
        self.evicted |= more.evicted;
    }
}

/// A change of a query's state, as the archive keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateChange {
    /// When the gateway said so.
    pub time: Time,
    /// What it said.
    #[serde(flatten)]
    pub report: Report,
}
