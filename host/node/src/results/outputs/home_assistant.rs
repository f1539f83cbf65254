//! The messages that make queries and sensors appear in Home Assistant.

use std::fmt::Write;

use isotherm_core::Span;
use serde_json::{Value, json};

use super::state;
use crate::manifest::Manifest;
use crate::mqtt::Message;

/// Home Assistant takes `None` for an unknown state.
const STATE_TEMPLATE: &str = "{{ {'active': 'ON', 'clear': 'OFF'}.get(value_json.state, 'None') }}";

/// Builds one node's messages. To delete an entity, send its announcement with an empty payload.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HomeAssistant {
    prefix: String,
    node: String,
}

impl HomeAssistant {
    /// None unless the manifest opts in.
    pub(crate) fn new(manifest: &Manifest) -> Option<Self> {
        Some(Self { prefix: manifest.home_assistant.clone()?, node: manifest.node.clone() })
    }

    /// The topic on which Home Assistant says that it has started.
    pub(crate) fn filter(&self) -> String {
        format!("{}/status", self.prefix)
    }

    /// Whether `message` asks for every announcement to be sent again.
    pub(crate) fn has_started(&self, message: &Message) -> bool {
        message.payload == "online" && message.topic.strip_prefix(&self.prefix) == Some("/status")
    }

    /// Announces a query that has a state, as a binary sensor.
    pub(crate) fn announce_query(&self, query: &str) -> Message {
        let topic = state::topic(&self.node, query);
        let entity = json!({
            "name": query,
            "state_topic": topic,
            "value_template": STATE_TEMPLATE,
            "json_attributes_topic": topic,
        });
        self.announce("binary_sensor", &escape(query), entity)
    }

    /// Announces one quantity of a sensor, which shows as unavailable once it is silent.
    pub(crate) fn announce_sensor(
        &self,
        sensor: &str,
        quantity: &str,
        silent_after: Span,
    ) -> Message {
        let mut entity = json!({
            "name": format!("{sensor} {quantity}"),
            "state_topic": self.value_topic(sensor, quantity),
            "state_class": "measurement",
            "expire_after": silent_after.secs_f64().ceil() as u64,
        });
        if let Some((class, unit)) = class_and_unit(quantity) {
            entity["device_class"] = class.into();
            entity["unit_of_measurement"] = unit.into();
        }
        self.announce("sensor", &format!("{}__{}", escape(sensor), escape(quantity)), entity)
    }

    /// A sensor's value. It is not retained, or a dead sensor would look alive after a restart.
    pub(crate) fn value(&self, sensor: &str, quantity: &str, value: f64) -> Message {
        Message::new(self.value_topic(sensor, quantity), value.to_string())
    }

    fn value_topic(&self, sensor: &str, quantity: &str) -> String {
        format!("isotherm/{}/sensors/{}/{}", self.node, escape(sensor), escape(quantity))
    }

    fn announce(&self, component: &str, object: &str, mut entity: Value) -> Message {
        let device = format!("isotherm-{}", escape(&self.node));
        let version = env!("CARGO_PKG_VERSION");
        entity["unique_id"] = format!("{device}__{object}").into();
        entity["availability_topic"] = format!("isotherm/{}/status", self.node).into();
        entity["origin"] = json!({"name": "Isotherm", "sw_version": version});
        entity["device"] = json!({
            "identifiers": [device],
            "name": self.node,
            "model": "Isotherm gateway",
            "sw_version": version,
        });
        let topic = format!("{}/{component}/{device}/{object}/config", self.prefix);
        Message::retained(topic, entity.to_string())
    }
}

fn class_and_unit(quantity: &str) -> Option<(&'static str, &'static str)> {
    match quantity.rsplit(['_', '-']).next()? {
        "temperature" => Some(("temperature", "°C")),
        "humidity" => Some(("humidity", "%")),
        "pressure" => Some(("pressure", "hPa")),
        _ => None,
    }
}

/// Home Assistant allows only letters, digits, `-` and `_` in ids. Every other byte becomes `_`
/// and two hex digits, so different names stay different, and `__` is free to join them.
fn escape(name: &str) -> String {
    name.bytes().fold(String::new(), |mut id, byte| {
        match byte.is_ascii_alphanumeric() || byte == b'-' {
            true => id.push(byte.into()),
            false => write!(id, "_{byte:02x}").unwrap_or_default(),
        }
        id
    })
}
