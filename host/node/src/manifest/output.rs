//! A query's `outputs`.

use std::path::Path;

use isotherm_core::Span;
use serde::Deserialize;
use ureq::http::{HeaderName, HeaderValue};

use super::secret::WrittenSecret;
use super::shape::Entries;
use super::{KeyPath, Mistake, Secret};
use crate::mqtt::topic;

/// Something that follows a query's state.
#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    /// A pin.
    Gpio(GpioOutput),
    /// An HTTP POST on each change.
    Webhook(Webhook),
    /// A message on each change.
    Mqtt(MqttOutput),
}

/// A pin that is on while the query is active.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {pin: 17}")]
pub struct GpioOutput {
    /// The GPIO (BCM) number.
    #[serde(deserialize_with = "isotherm_hardware::header_pin")]
    pub pin: u8,
    /// Whether on is the low level, as with most relay boards.
    #[serde(default)]
    pub active_low: bool,
    /// Once on, it stays on this long.
    #[serde(default)]
    pub min_on: Span,
    /// Once off, it stays off this long.
    #[serde(default)]
    pub min_off: Span,
    /// What it does while the state is unknown.
    #[serde(default)]
    pub on_unknown: OnUnknown,
}

/// What a pin does while its query's state is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnUnknown {
    /// It goes off, so that a dead sensor cannot leave a heater running.
    #[default]
    Off,
    /// It goes on.
    On,
    /// It stays as it is.
    Hold,
}

/// Where and what to POST.
#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    /// An HTTP or HTTPS URL, which is often the only credential.
    pub url: Secret,
    /// Valid names and values.
    pub headers: Vec<(String, Secret)>,
    /// A template for the body; none for JSON.
    pub body: Option<String>,
}

/// Where and what to publish. With no payload at all, each state is published as its name.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `topic`")]
pub struct MqttOutput {
    /// A valid topic.
    pub topic: String,
    /// The payload for `active`.
    pub active: Option<String>,
    /// The payload for `clear`.
    pub clear: Option<String>,
    /// The payload for `unknown`.
    pub unknown: Option<String>,
    /// The payload for when the gateway stops, or the output is removed.
    pub on_stop: Option<String>,
    /// Whether the broker keeps it. Unless this says otherwise, only the embedded one does.
    pub retain: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `gpio`, `webhook` or `mqtt`")]
pub(super) struct WrittenOutput {
    gpio: Option<GpioOutput>,
    webhook: Option<WrittenWebhook>,
    mqtt: Option<MqttOutput>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `url`")]
struct WrittenWebhook {
    url: WrittenSecret,
    #[serde(default)]
    headers: Entries<WrittenSecret>,
    body: Option<String>,
}

impl WrittenOutput {
    pub(super) fn check(self, base: &Path, path: &KeyPath) -> Result<Output, Mistake> {
        match (self.gpio, self.webhook, self.mqtt) {
            (Some(gpio), None, None) => Ok(Output::Gpio(gpio)),
            (None, Some(hook), None) => hook.check(base, &path.key("webhook")).map(Output::Webhook),
            (None, None, Some(mqtt)) => match topic::check(&mqtt.topic) {
                Ok(()) => Ok(Output::Mqtt(mqtt)),
                Err(error) => Err(path.key("mqtt").key("topic").mistake(error)),
            },
            _ => Err(path.mistake(
                "an output is one of `gpio`, `webhook` and `mqtt`; start each with its own `- `",
            )),
        }
    }
}

impl WrittenWebhook {
    fn check(self, base: &Path, path: &KeyPath) -> Result<Webhook, Mistake> {
        let url = self.url.read_url(base, &path.key("url"))?;
        let path = path.key("headers");
        let mut headers = Vec::new();
        for (name, value) in self.headers.0 {
            if HeaderName::try_from(&name).is_err() {
                let said = "this cannot name a header; use letters, digits and `-`";
                return Err(path.name(&name).mistake(said));
            }
            let value = value.read(base, &path.key(&name))?;
            if HeaderValue::try_from(value.expose()).is_err() {
                let said = "a header cannot hold control characters; keep it on one line";
                return Err(path.key(&name).mistake(said));
            }
            headers.push((name, value));
        }
        Ok(Webhook { url: Secret::new(url), headers, body: self.body })
    }
}
