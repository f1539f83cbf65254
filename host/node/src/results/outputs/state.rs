//! A query's state, as it is published.

use std::fmt;

use isotherm_core::Time;
use serde::{Deserialize, Serialize};

use crate::mqtt::Message;

/// Whether what a query looks for is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A state, with when it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Report {
    /// The state.
    pub(crate) state: State,
    /// When the query entered it.
    pub(crate) since: Time,
    /// How many matches, pairs or phenomena are live.
    pub(crate) count: u64,
}

impl Report {
    /// The retained message that tells it.
    pub(crate) fn message(&self, node: &str, query: &str) -> Message {
        Message::retained(topic(node, query), serde_json::json!(self).to_string())
    }

    /// The message that deletes the retained one, for a query that is removed.
    pub(crate) fn withdrawal(node: &str, query: &str) -> Message {
        Message::retained(topic(node, query), "")
    }
}

pub(super) fn topic(node: &str, query: &str) -> String {
    format!("isotherm/{node}/state/{query}")
}

/// A change of one query's state, as webhooks and messages tell it.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Change<'a> {
    pub(crate) node: &'a str,
    pub(crate) query: &'a str,
    #[serde(flatten)]
    pub(crate) report: Report,
}

impl Change<'_> {
    /// Fills in `{node}` and the like. Other braces stay, so a template can be JSON, and no
    /// value holds a character that JSON would need escaped.
    pub(super) fn fill(&self, template: &str) -> String {
        template
            .replace("{node}", self.node)
            .replace("{query}", self.query)
            .replace("{state}", self.report.state.name())
            .replace("{since}", &self.report.since.to_string())
            .replace("{count}", &self.report.count.to_string())
    }
}
