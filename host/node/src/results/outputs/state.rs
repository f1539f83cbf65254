//! A query's state, as it is published.

use isotherm_core::engine::Report;
use serde::Serialize;

use crate::mqtt::Message;

/// The retained message that tells a query's state or, without one, deletes that message.
pub(crate) fn state_message(node: &str, query: &str, report: Option<Report>) -> Message {
    let payload = report.map(|report| serde_json::json!(report).to_string());
    Message::retained(topic(node, query), payload.unwrap_or_default())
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
