//! What follows a query's state: webhooks, messages, Home Assistant and Prometheus.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::binary::Run;
use crate::gateway::harness::{Receiver, Rig, column, micros, wait_for, wait_until};

/// The test's client hears only topics under `isotherm/`.
const HEATER: &str = "isotherm/heater/POWER";

/// A gateway whose query `frost` has a webhook and a message, once that query is clear.
fn frost_watch(receiver: &Receiver) -> Rig {
    let url = receiver.url();
    let rig = Rig::start(&format!(
        "
sensors:
  - {{id: bed, mqtt: {{topic: timed, time: /at, fields: {{temperature: /t}}}}}}
  - {{id: lawn, mqtt: {{topic: field/lawn, quantity: temperature}}}}
queries:
  frost:
    sql: SELECT * FROM temperature WHERE value < 2 WINDOW 1 s
    outputs:
      - webhook: {{url: '{url}/frost'}}
      - mqtt: {{topic: {HEATER}, active: 'ON', clear: 'OFF'}}"
    ));
    report(&rig, Timestamp::now(), 10.0);
    rig.mqtt.sense("lawn", 10.0);
    heater_is_told(&rig, &["OFF"]);
    rig
}

fn report(rig: &Rig, at: Timestamp, celsius: f64) {
    rig.mqtt.publish("timed", json!({"at": at.to_string(), "t": celsius}).to_string());
}

#[track_caller]
fn heater_is_told(rig: &Rig, expected: &[&str]) {
    wait_until("the heater's messages", || rig.mqtt.payloads(HEATER).len() >= expected.len());
    assert_eq!(rig.mqtt.payloads(HEATER), expected);
}

#[test]
fn a_webhook_and_a_message_follow_the_state_and_a_failed_post_is_tried_again() {
    let receiver = Receiver::new();
    let rig = frost_watch(&receiver);
    rig.mqtt.sense("lawn", -1.0);
    let posts = ["503 Unavailable", "200 OK", "200 OK"].map(|status| receiver.answer(status));
    assert_eq!(column(&posts, "state"), ["active", "active", "clear"]);
    assert_eq!(posts[0], posts[1]);
    assert_eq!((&posts[0]["node"], &posts[0]["query"]), (&json!("shed"), &json!("frost")));
    heater_is_told(&rig, &["OFF", "ON", "OFF"]);
    assert_eq!(rig.node.explain("frost").outputs[0].failures, 1);
}

#[test]
fn a_late_result_is_published_and_switches_nothing() {
    let receiver = Receiver::new();
    let rig = frost_watch(&receiver);
    let frozen = Timestamp::now();
    wait_until("the window to pass", || Timestamp::now() > frozen + SignedDuration::from_secs(1));
    report(&rig, frozen, -5.0);
    assert_eq!(rig.results("frost", 1)[0]["late"], true);

    // Outputs keep their order, so anything that the late one caused would come before these.
    rig.mqtt.sense("lawn", -1.0);
    let live = rig.results("frost", 2).remove(1);
    let post = receiver.answer("200 OK");
    assert_eq!(post["state"], "active");
    assert!(micros(&post["since"]) >= micros(&live["time"]));
    heater_is_told(&rig, &["OFF", "ON", "OFF"]);
}

const PORCH: &str = "
sensors: [{id: front porch, mqtt: {topic: field/porch, quantity: temperature}}]
queries: {frost: SELECT * FROM temperature WHERE value < 2 WINDOW 1 h}
";

#[test]
fn home_assistant_is_told_of_topics_that_then_carry_the_values() {
    let rig = Rig::start(&format!("{PORCH}home_assistant: isotherm/home"));
    let announced = |entity: &str, times: usize| {
        let (component, object) = entity.split_once('.').unwrap();
        let topic = format!("isotherm/home/{component}/isotherm-shed/{object}/config");
        wait_for(&topic, || rig.mqtt.json(&topic).into_iter().nth(times - 1))
    };
    let latest = |entity: &Value, key: &str| rig.mqtt.payloads(entity[key].as_str().unwrap()).pop();

    rig.mqtt.sense("porch", -1.5);
    let porch = announced("sensor.front_20porch__temperature", 1);
    assert_eq!(porch["unit_of_measurement"], "°C");
    wait_until("the value", || latest(&porch, "state_topic").as_deref() == Some("-1.5"));
    let frost = announced("binary_sensor.frost", 1);
    wait_until("the state", || {
        latest(&frost, "state_topic").is_some_and(|it| it.contains("active"))
    });
    assert_eq!(latest(&frost, "availability_topic").as_deref(), Some("online"));

    let so_far = rig.mqtt.payloads("isotherm/home/binary_sensor/isotherm-shed/frost/config").len();
    rig.mqtt.publish("isotherm/home/status", "online");
    assert_eq!(announced("binary_sensor.frost", so_far + 1), frost);
}

#[test]
fn a_sensor_is_available_to_home_assistant_until_it_is_silent_and_goes_with_its_entry() {
    let yaml = |id: &str, more: &str| {
        let mqtt = "mqtt: {topic: field/a, quantity: temperature}";
        format!("home_assistant: isotherm/home\nsensors: [{{id: {id}, {mqtt}, {more}}}]")
    };
    let mut rig = Rig::start(&yaml("a", "operators: [deadband]"));
    let config = |id| format!("isotherm/home/sensor/isotherm-shed/{id}__temperature/config");
    let latest = |rig: &Rig, topic: &str, payload: &str| {
        wait_until(payload, || rig.mqtt.payloads(topic).last().is_some_and(|it| it == payload));
    };
    let entity = wait_for("an announcement", || rig.mqtt.json(&config("a")).pop());
    assert_eq!(entity.get("expire_after"), None);
    let availability = entity["availability"][1]["topic"].as_str().unwrap();
    rig.feed(&[("a", 20.0)]);
    latest(&rig, availability, "online");
    rig.node.reload(&yaml("a", "silent_after: 100ms"));
    latest(&rig, availability, "offline");

    rig.node.reload(&yaml("b", ""));
    latest(&rig, &config("a"), "");
    latest(&rig, availability, "");
    wait_until("an announcement", || !rig.mqtt.payloads(&config("b")).is_empty());
    rig.node.stop();
    rig.node.write("node.yaml", &yaml("c", ""));
    rig.node.start();
    latest(&rig, &config("b"), "");
    wait_until("an announcement", || !rig.mqtt.payloads(&config("c")).is_empty());
    rig.node.cli(&["sensor", "forget", "c"]).ok();
    latest(&rig, &config("c"), "");
}

#[test]
fn values_are_gauges_only_once_the_manifest_asks() {
    let mut rig = Rig::start(PORCH);
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let url = format!("{}/metrics", rig.node.access().url);
    let metrics = || agent.get(&url).call().unwrap().body_mut().read_to_string().unwrap();
    rig.feed(&[("porch", -1.5)]);
    assert!(!metrics().contains("front porch"));

    rig.node.reload(&format!("{PORCH}metrics: {{sensor_values: true}}"));
    let gauge = "isotherm_sensor_value{sensor=\"front porch\",quantity=\"temperature\"} -1.5\n";
    assert!(metrics().contains(gauge), "{}", metrics());
}
