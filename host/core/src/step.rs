//! The steps of a query's plan, with what has passed each.

use serde::{Deserialize, Serialize};

/// The kinds of step, in the order that data meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Takes the readings of one quantity. Each term's steps begin with one.
    Scan,
    /// Applies one condition.
    Filter,
    /// Takes in readings that are still live.
    Window,
    /// Gives readings their keys.
    Similarity,
    /// Forms pairs, or a subscription's matches.
    Join,
    /// Joins sensors by edges, which users know as links.
    #[serde(rename = "link")]
    Edge,
    /// Groups connected sensors into phenomena.
    Tracker,
    /// Works out the rows of a summary or an alarm.
    Summary,
    /// Raises and clears rows.
    Alarm,
}

/// One step of a plan. The first with a count of 0 is why a query gives nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Step {
    /// What kind of step it is.
    pub stage: Stage,
    /// The part of the query that it carries out, such as `t.value < 2`.
    pub clause: String,
    /// How many things have come out of it.
    pub count: u64,
    /// What those things are, such as `readings` or `pairs`.
    pub unit: String,
}

impl Step {
    pub(crate) fn new(stage: Stage, clause: impl Into<String>, count: u64, unit: &str) -> Self {
        Self { stage, clause: clause.into(), count, unit: unit.to_owned() }
    }
}
