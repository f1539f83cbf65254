//! A query's `outputs`.

use std::path::Path;

use isotherm_core::Span;
use isotherm_core::query::Query;
use serde::Deserialize;
use ureq::http::HeaderName;

use super::secret::{WrittenSecret, web_address};
use super::shape::Entries;
use super::template::{Vocabulary, sketch};
use super::{KeyPath, Mistake, QueryEntry, Secret};
use crate::mqtt::topic;

/// Raised rows are looked at this often.
const MIN_REPEAT: Span = Span::from_secs(1);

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

/// What a pin or a device does while its query's state is unknown.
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

impl OnUnknown {
    /// Whether it is to be on, if it `was_on`.
    pub(crate) fn is_on(self, was_on: bool) -> bool {
        self == Self::On || self == Self::Hold && was_on
    }
}

/// Where and what to POST.
#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    /// A template for an HTTP or HTTPS URL, which is often the only credential.
    pub url: Secret,
    /// Valid names and values.
    pub headers: Vec<(String, Secret)>,
    /// A template for the body; none for JSON.
    pub body: Option<String>,
    /// When it posts.
    pub pace: Pace,
}

/// When a webhook posts. Each is off unless given.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pace {
    /// What happens within this time goes as one post.
    pub gather: Option<Span>,
    /// A raised row is posted again this often, until it is acknowledged.
    pub repeat: Option<Span>,
    /// It waits this long for an acknowledgement.
    pub after: Option<Span>,
    /// News of `unknown` waits this long.
    pub unknown_after: Option<Span>,
}

/// Where and what to publish. With no payload at all, each state is published as its name.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `topic`")]
pub struct MqttOutput {
    /// A template for a valid topic.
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
    /// Once `active` is sent, nothing else is for this long.
    #[serde(default)]
    pub min_on: Span,
    /// Once it is off, `active` is not sent for this long.
    #[serde(default)]
    pub min_off: Span,
    /// What stands in for `unknown`, if anything.
    pub on_unknown: Option<OnUnknown>,
}

impl Output {
    /// Each of its templates, with its key.
    fn templates(&self) -> Vec<(&str, &str)> {
        match self {
            Self::Gpio(_) => Vec::new(),
            Self::Webhook(Webhook { url, headers, body, .. }) => {
                let headers = headers.iter().map(|(name, value)| (&**name, value.expose()));
                let body = body.as_deref().map(|body| ("body", body));
                [("url", url.expose())].into_iter().chain(headers).chain(body).collect()
            }
            Self::Mqtt(MqttOutput { topic, active, clear, unknown, on_stop, .. }) => {
                let keys = ["active", "clear", "unknown", "on_stop"].into_iter();
                let payloads = keys.zip([active, clear, unknown, on_stop]);
                let payloads = payloads.filter_map(|(key, it)| Some((key, it.as_deref()?)));
                [("topic", &**topic)].into_iter().chain(payloads).collect()
            }
        }
    }
}

impl QueryEntry {
    /// What is wrong with the words in its outputs' templates, if they follow `query`.
    pub(crate) fn warnings(&self, query: &Query) -> Vec<String> {
        let (vocabulary, mut warnings) = (Vocabulary::of(query), Vec::new());
        for (output, number) in self.outputs.iter().zip(1..) {
            for (key, template) in output.templates() {
                let place = format!("query `{}`, output {number}, `{key}`", self.name);
                warnings.extend(vocabulary.warnings(template).map(|it| format!("{place}: {it}")));
            }
        }
        warnings.dedup();
        warnings
    }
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
    gather: Option<Span>,
    repeat: Option<Span>,
    after: Option<Span>,
    unknown_after: Option<Span>,
}

impl WrittenOutput {
    pub(super) fn check(self, base: &Path, path: &KeyPath) -> Result<Output, Mistake> {
        match (self.gpio, self.webhook, self.mqtt) {
            (Some(gpio), None, None) => Ok(Output::Gpio(gpio)),
            (None, Some(hook), None) => hook.check(base, &path.key("webhook")).map(Output::Webhook),
            (None, None, Some(mqtt)) => mqtt.check(&path.key("mqtt")).map(Output::Mqtt),
            _ => Err(path.mistake(
                "an output is one of `gpio`, `webhook` and `mqtt`; start each with its own `- `",
            )),
        }
    }
}

impl MqttOutput {
    fn check(self, path: &KeyPath) -> Result<Self, Mistake> {
        topic::check(&self.topic).map_err(|error| path.key("topic").mistake(error))?;
        if self.on_unknown.is_some() && self.unknown.is_some() {
            let said =
                "this and `unknown` both say what to send while the state is unknown; keep one";
            return Err(path.key("on_unknown").mistake(said));
        }
        Ok(self)
    }
}

impl WrittenWebhook {
    fn check(self, base: &Path, path: &KeyPath) -> Result<Webhook, Mistake> {
        let Self { gather, repeat, after, unknown_after, .. } = self;
        if repeat.is_some_and(|repeat| repeat < MIN_REPEAT) {
            let said =
                format!("this must be at least {MIN_REPEAT}; leave it out to post only once");
            return Err(path.key("repeat").mistake(said));
        }
        let url = self.url.read(base, &path.key("url"))?;
        let filled = |with| web_address(&sketch(url.expose(), |_| with), &path.key("url"));
        if filled("a")?.origin() != filled("b")?.origin() {
            let said = "a `{word}` cannot choose the server; put it in the path or after the `?`";
            return Err(path.key("url").mistake(said));
        }
        let path = path.key("headers");
        let mut headers = Vec::new();
        for (name, value) in self.headers.0 {
            if HeaderName::try_from(&name).is_err() {
                let said = "this cannot name a header; use letters, digits and `-`";
                return Err(path.name(&name).mistake(said));
            }
            let value = value.read(base, &path.key(&name))?;
            if value.expose().contains(|it: char| it.is_control() && it != '\t') {
                let said = "a header cannot hold control characters; keep it on one line";
                return Err(path.key(&name).mistake(said));
            }
            headers.push((name, value));
        }
        let pace = Pace { gather, repeat, after, unknown_after };
        Ok(Webhook { url, headers, body: self.body, pace })
    }
}
