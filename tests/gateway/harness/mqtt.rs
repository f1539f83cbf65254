//! An MQTT client that publishes readings, and keeps all that gateways publish.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use rumqttc::{Client, Connection, Event, MqttOptions, Packet, QoS};
use serde_json::Value;

use super::wait_until;

/// Its session is persistent, so it misses nothing while the broker is stopped.
#[derive(Clone)]
pub(crate) struct Mqtt {
    client: Client,
    heard: Arc<Mutex<Heard>>,
}

#[derive(Default)]
struct Heard {
    subscribed: bool,
    by_topic: BTreeMap<String, Vec<String>>,
}

impl Mqtt {
    pub(crate) fn connect(port: u16) -> Self {
        static CLIENTS: AtomicUsize = AtomicUsize::new(0);
        let id = format!("test-{}", CLIENTS.fetch_add(1, Ordering::Relaxed));
        let mut options = MqttOptions::new(id, "127.0.0.1", port);
        options.set_clean_session(false).set_max_packet_size(2 << 20, 2 << 20);
        let (client, mut connection) = Client::new(options, 1 << 16);
        connection.eventloop.network_options.set_tcp_nodelay(true);
        let mqtt = Self { client: client.clone(), heard: Arc::default() };
        let heard = Arc::downgrade(&mqtt.heard);
        thread::spawn(move || listen(&client, connection, &heard));
        wait_until("a subscription", || mqtt.heard.lock().unwrap().subscribed);
        mqtt
    }

    pub(crate) fn publish(&self, topic: &str, payload: impl Into<Vec<u8>>) {
        self.client.publish(topic, QoS::AtLeastOnce, false, payload).unwrap();
    }

    /// Publishes a reading of one of [`SENSORS`](super::SENSORS).
    pub(crate) fn sense(&self, sensor: &str, value: f64) {
        self.publish(&format!("field/{sensor}"), value.to_string());
    }

    /// All that has come on a topic under `isotherm/`, in order.
    pub(crate) fn payloads(&self, topic: &str) -> Vec<String> {
        self.heard.lock().unwrap().by_topic.get(topic).cloned().unwrap_or_default()
    }

    pub(crate) fn json(&self, topic: &str) -> Vec<Value> {
        self.payloads(topic).iter().map(|payload| serde_json::from_str(payload).unwrap()).collect()
    }

    /// A query's results as a consumer takes them: without those whose `seq` does not rise. Each
    /// of those has to be an exact repeat, or that consumer would lose something.
    #[track_caller]
    pub(crate) fn results(&self, node: &str, query: &str) -> Vec<Value> {
        let mut taken = BTreeMap::new();
        for result in self.json(&format!("isotherm/{node}/results/{query}")) {
            let seq = result["seq"].as_u64().unwrap();
            if taken.last_key_value().is_some_and(|(&last, _)| seq <= last) {
                assert_eq!(Some(&result), taken.get(&seq), "`seq` went back");
            }
            taken.insert(seq, result);
        }
        taken.into_values().collect()
    }
}

/// Ends once nobody is left to read what it hears, and the broker has gone. Any sooner, and it
/// could lose what was published just before the client was dropped.
fn listen(client: &Client, mut connection: Connection, heard: &Weak<Mutex<Heard>>) {
    for event in connection.iter() {
        if event.is_err() {
            if heard.strong_count() == 0 {
                return;
            }
            thread::sleep(Duration::from_millis(20));
        }
        let Some(heard) = heard.upgrade() else { continue };
        let mut heard = heard.lock().unwrap();
        match event {
            Ok(Event::Incoming(Packet::ConnAck(answer))) if !answer.session_present => {
                client.try_subscribe("isotherm/#", QoS::AtLeastOnce).unwrap();
            }
            Ok(Event::Incoming(Packet::SubAck(_))) => heard.subscribed = true,
            Ok(Event::Incoming(Packet::Publish(message))) => {
                let payload = String::from_utf8_lossy(&message.payload).into_owned();
                heard.by_topic.entry(message.topic).or_default().push(payload);
            }
            _ => {}
        }
    }
}
