//! The messages of an MQTT output.

use super::state::Change;
use super::{Counts, State};
use crate::manifest::MqttOutput;
use crate::mqtt::Message;

pub(super) struct Sender {
    pub(super) settings: MqttOutput,
    /// The embedded broker starts with the gateway, so the first message is sent before any device
    /// is back. It has to be retained there.
    pub(super) is_embedded: bool,
    pub(super) counts: Counts,
}

impl Sender {
    pub(super) fn message(&self, change: Change) -> Option<Message> {
        let MqttOutput { active, clear, unknown, .. } = &self.settings;
        let template = match change.report.state {
            _ if active.is_none() && clear.is_none() && unknown.is_none() => "{state}",
            State::Active => active.as_ref()?,
            State::Clear => clear.as_ref()?,
            State::Unknown => unknown.as_ref()?,
        };
        Some(self.with(change.fill(template)))
    }

    pub(super) fn on_stop(&self, last: Change) -> Option<Message> {
        Some(self.with(last.fill(self.settings.on_stop.as_ref()?)))
    }

    /// What was retained unasked must not go on switching a device once the output has gone.
    pub(super) fn on_removal(&self, last: Change) -> Option<Message> {
        let is_unasked = self.is_embedded && self.settings.retain.is_none();
        self.on_stop(last).or_else(|| is_unasked.then(|| self.with(String::new())))
    }

    fn with(&self, payload: String) -> Message {
        let retained = self.settings.retain.unwrap_or(self.is_embedded);
        Message { retained, ..Message::new(&self.settings.topic, payload) }
    }
}
