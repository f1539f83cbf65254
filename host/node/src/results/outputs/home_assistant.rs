//! The messages that make queries and sensors appear in Home Assistant.

use std::fmt::Write;

use isotherm_core::query::summary::Type;
use isotherm_core::summary::{Cell, Line};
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
            "availability_topic": self.status_topic(),
        });
        self.announce("binary_sensor", &escape(query), entity)
    }

    /// Announces one quantity of a sensor. The gateway says whether that is available, since a
    /// sound sensor's values may pause for long behind a deadband or under adaptive sampling.
    pub(crate) fn announce_sensor(&self, sensor: &str, quantity: &str) -> Message {
        let mut entity = json!({
            "name": format!("{sensor} {quantity}"),
            "state_topic": self.value_topic(sensor, quantity),
            "state_class": "measurement",
            "availability": [
                {"topic": self.status_topic()},
                {"topic": self.availability(sensor, quantity, true).topic},
            ],
            "availability_mode": "all",
        });
        if let Some((class, unit)) = class_and_unit(quantity) {
            class.inspect(|&class| entity["device_class"] = class.into());
            entity["unit_of_measurement"] = unit.into();
        }
        self.announce("sensor", &format!("{}__{}", escape(sensor), escape(quantity)), entity)
    }

    /// A sensor's value. It is not retained, or a dead sensor would look alive after a restart.
    pub(crate) fn value(&self, sensor: &str, quantity: &str, value: f64) -> Message {
        Message::new(self.value_topic(sensor, quantity), value.to_string())
    }

    /// Announces one column of a summary's row, and gives the topic of its values too.
    pub(crate) fn announce_column(
        &self,
        query: &str,
        line: &Line,
        column: usize,
    ) -> (Message, String) {
        let name = &*line.heading.columns[column];
        let words = Vec::from_iter(
            [query].into_iter().chain(line.key.iter().flatten().map(|it| &**it)).chain([name]),
        );
        // No escaped name is a lone `_`.
        let keys = line
            .key
            .iter()
            .map(|key| key.as_deref().filter(|it| !it.is_empty()).map_or("_".to_owned(), escape));
        let path = Vec::from_iter([escape(query)].into_iter().chain(keys).chain([escape(name)]));
        let topic = format!("isotherm/{}/summaries/{}", self.node, path.join("/"));
        let mut entity = json!({
            "name": words.join(" "),
            "state_topic": topic,
            "availability_topic": self.status_topic(),
        });
        match (line.heading.kinds[column], class_and_unit(name)) {
            (Type::Time, _) => entity["device_class"] = "timestamp".into(),
            (Type::Number, unit) => {
                entity["state_class"] = "measurement".into();
                let keeps_unit =
                    !["count_", "sum_", "slope_", "stddev_"].iter().any(|it| name.starts_with(it));
                if let Some((class, unit)) = unit.filter(|_| keeps_unit) {
                    class.inspect(|&class| entity["device_class"] = class.into());
                    entity["unit_of_measurement"] = unit.into();
                }
            }
            _ => {}
        }
        (self.announce("sensor", &format!("summary___{}", path.join("__")), entity), topic)
    }

    /// The value of a summary's column. It is retained, since the next may be a day away.
    pub(crate) fn cell(topic: &str, cell: &Cell) -> Message {
        let text = match cell {
            Cell::Null => "None".to_owned(),
            Cell::Count(count) => count.to_string(),
            Cell::Number(number) => number.to_string(),
            Cell::Truth(truth) => truth.to_string(),
            Cell::Text(text) => text.to_string(),
            Cell::Time(time) => time.to_string(),
        };
        Message::retained(topic.to_owned(), text)
    }

    pub(crate) fn availability(&self, sensor: &str, quantity: &str, is_available: bool) -> Message {
        let topic = self.value_topic(sensor, quantity) + "/status";
        Message::retained(topic, if is_available { "online" } else { "offline" })
    }

    /// Deletes the entity of one quantity of a sensor.
    pub(crate) fn withdraw_sensor(&self, sensor: &str, quantity: &str) -> [Message; 2] {
        [self.announce_sensor(sensor, quantity), self.availability(sensor, quantity, false)]
            .map(|message| Message::retained(message.topic, ""))
    }

    fn status_topic(&self) -> String {
        format!("isotherm/{}/status", self.node)
    }

    fn value_topic(&self, sensor: &str, quantity: &str) -> String {
        format!("isotherm/{}/sensors/{}/{}", self.node, escape(sensor), escape(quantity))
    }

    fn announce(&self, component: &str, object: &str, mut entity: Value) -> Message {
        let device = format!("isotherm-{}", escape(&self.node));
        let version = env!("CARGO_PKG_VERSION");
        entity["unique_id"] = format!("{device}__{object}").into();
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

fn class_and_unit(quantity: &str) -> Option<(Option<&'static str>, &'static str)> {
    match Vec::from_iter(quantity.split(['_', '-']))[..] {
        [.., "temperature"] => Some((Some("temperature"), "°C")),
        // Older releases of Home Assistant refuse the class that newer ones have for this.
        [.., "absolute" | "abs", "humidity"] => Some((None, "g/m³")),
        [.., "specific", "humidity"] => None,
        [.., "humidity"] => Some((Some("humidity"), "%")),
        [.., "pressure"] => Some((Some("pressure"), "hPa")),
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
