//! Each case in `fixtures/messages` gives just its results, on a gateway with a real broker.

use std::fs;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::binary::root;
use crate::gateway::harness::{Rig, wait_until};

#[derive(Deserialize)]
struct Case {
    like: String,
    sensors: Vec<Value>,
    messages: Vec<(String, String)>,
    query: String,
    expect: Vec<(String, f64)>,
}

#[test]
fn messages_in_the_shapes_of_real_devices_give_their_values() {
    let files = Vec::from_iter(fs::read_dir(root().join("tests/fixtures/messages")).unwrap());
    assert!(!files.is_empty());
    for file in files {
        let mut case: Case =
            serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        case.sensors.push(json!({"id": "end", "mqtt": {"topic": "end", "quantity": "end"}}));
        let queries = json!({"q": case.query, "end": "SELECT * FROM end"});
        let rig = Rig::start(&format!("sensors: {}\nqueries: {queries}", json!(case.sensors)));
        case.messages.iter().for_each(|(topic, payload)| rig.mqtt.publish(topic, payload.as_str()));
        rig.mqtt.publish("end", "1");
        wait_until("the last message", || rig.node.explain("end").results == 1);
        let results = rig.results("q", rig.node.explain("q").results as usize);
        let pair =
            |it: &Value| (it["sensor"].as_str().unwrap().into(), it["value"].as_f64().unwrap());
        assert_eq!(Vec::from_iter(results.iter().map(pair)), case.expect, "{}", case.like);
        assert_eq!(rig.node.status().dropped["sensor_faults"], 0, "{}", case.like);
    }
}
