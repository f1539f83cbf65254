//! A query's state, as it is published.

use isotherm_core::engine::Report;

use crate::mqtt::Message;

/// The retained message that tells a query's state or, without one, deletes that message.
pub(crate) fn state_message(node: &str, query: &str, report: Option<Report>) -> Message {
    let payload = report.map(|report| serde_json::json!(report).to_string());
    Message::retained(topic(node, query), payload.unwrap_or_default())
}

pub(super) fn topic(node: &str, query: &str) -> String {
    format!("isotherm/{node}/state/{query}")
}
