//! The example manifests read their devices' messages, over a real broker.

use std::fs;
use std::process::Command;

use isotherm_node::api::{Health, Request, SensorView};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::binary::{Run, root};
use crate::gateway::harness::{Rig, column, micros, wait_for};

const LOG: &str = "queries: {log: SELECT * FROM temperature}";

/// One manifest with the sensors of these examples, just as they are written.
fn examples(names: &[&str]) -> String {
    let entries = |name: &&str| {
        let text = fs::read_to_string(root().join(format!("manifests/sources/{name}.yaml")));
        text.unwrap().split_once("\nsensors:\n").unwrap().1.to_owned()
    };
    format!("sensors:\n{}", names.iter().map(entries).collect::<String>())
}

/// The first `count` results of `log`, as `sensor value`.
fn logged(rig: &Rig, count: usize) -> Vec<String> {
    let results = rig.results("log", count);
    results.iter().map(|it| format!("{} {}", it["sensor"].as_str().unwrap(), it["value"])).collect()
}

#[track_caller]
fn sensor_when(rig: &Rig, id: &str, is_awaited: impl Fn(&SensorView) -> bool) -> SensorView {
    wait_for(&format!("a change in `{id}`"), || {
        let sensors: Vec<SensorView> = rig.node.ask(Request::Sensors);
        sensors.into_iter().find(|sensor| sensor.id == id && is_awaited(sensor))
    })
}

/// A message of each source, by topic. Those that carry a time have `now`.
fn messages(now: Timestamp) -> Vec<(&'static str, String)> {
    let seconds = now.as_microsecond() as f64 / 1e6;
    let tasmota = json!({"AM2301": {"Temperature": 71.6, "Humidity": 48},
        "DS18B20-1": {"Id": "0316A2797BFF", "Temperature": 50.0}, "TempUnit": "F"});
    let shelly = json!({"method": "NotifyStatus", "params": {"temperature:0": {"tC": 23.4}}});
    let tower = json!({"model": "Acurite-Tower", "id": 11524, "temperature_C": 7.3});
    let pool = json!({"model": "Ambientweather-F007TH", "channel": 2, "temperature_F": 77.0});
    let senml = json!([{"bn": "mote-1", "bt": seconds, "n": "temp", "u": "K", "v": 294.65}]);
    let logger = json!([{"device": "007", "ts": now.as_microsecond(), "kelvin": "274.15"}]);
    vec![
        ("tele/cellar/SENSOR", tasmota.to_string()),
        ("zigbee2mqtt/Küche", json!({"humidity": 55.1, "temperature": 19.84}).to_string()),
        ("attic/sensor/temperature/state", "-3.5".to_owned()),
        ("shellies/shelly1-A4CF12/ext_temperature/0", "58.25".to_owned()),
        ("shellyplusht-08b61f/events/rpc", shelly.to_string()),
        ("rtl_433/pi/events", tower.to_string()),
        ("rtl_433/pi/events", pool.to_string()),
        ("senml/shed", senml.to_string()),
        ("telegraf/pi", format!("climate,room=big\\ hall temp=20.5 {}", now.as_nanosecond())),
        ("loggers/readings", logger.to_string()),
    ]
}

#[test]
fn every_source_reaches_one_query_in_celsius_and_shows_in_the_list() {
    let all = "tasmota zigbee2mqtt esphome shelly rtl_433 senml influx json";
    let rig = Rig::start(&(examples(&Vec::from_iter(all.split(' '))) + LOG));
    for (topic, payload) in messages(Timestamp::now()) {
        rig.mqtt.publish(topic, payload);
    }
    let mut results = logged(&rig, 11);
    results.sort();
    // On a slow machine, a held value may have come again.
    results.dedup();
    let expected = "007 1.0, 0316A2797BFF 10.0, Küche 19.84, attic -3.5, bathroom 23.4, \
        big hall 20.5, boiler 58.25, cellar 22.0, garden 7.3, mote-1 21.5, pool-2 25.0";
    assert_eq!(results.join(", "), expected);

    rig.mqtt.publish("shellies/shelly1-A4CF12/ext_temperature/0", "999");
    sensor_when(&rig, "boiler", |boiler| boiler.faults.get("sentinel") == Some(&1));
    let list = rig.node.cli(&["sensor", "list"]).ok();
    let list = list.split_whitespace().collect::<Vec<_>>().join(" ");
    for row in ["Küche ok humidity 55.1", "boiler unhealthy temperature 58.25", "boiler: ", "999"]
    {
        assert!(list.contains(row), "no `{row}` in {list}");
    }
}

#[test]
fn a_held_value_comes_again_until_its_time_is_up() {
    let manifest =
        examples(&["zigbee2mqtt"]).replace("for: 70min, every: 30s", "for: 3s, every: 100ms");
    let rig = Rig::start(&format!("{manifest}    silent_after: 1s\n{LOG}"));
    rig.mqtt.publish("zigbee2mqtt/porch", r#"{"temperature": 4.5}"#);
    assert_eq!(logged(&rig, 3)[..3], ["porch 4.5"; 3]);

    let porch = sensor_when(&rig, "porch", |porch| porch.health == Health::Silent);
    let first = micros(&rig.results("log", 1)[0]["time"]);
    let held_for = porch.values["temperature"].time.micros() - first;
    assert!(held_for > 0 && porch.faults.is_empty(), "{porch:?}");
}

#[test]
fn a_retained_message_counts_only_if_it_is_known_to_be_fresh() {
    let mut rig = Rig::prepare(&(examples(&["esphome", "zigbee2mqtt", "json"]) + LOG));
    let (now, minute) = (Timestamp::now(), SignedDuration::from_mins(1));
    let old = json!({"last_seen": (now - minute * 600).to_string(), "humidity": 48});
    let fresh = json!({"device": "logger", "ts": (now - minute).as_second(), "kelvin": 283.15});
    for (topic, payload) in [
        ("attic/sensor/temperature/state", "-20".to_owned()),
        ("zigbee2mqtt/cellar", old.to_string()),
        ("loggers/readings", fresh.to_string()),
    ] {
        let mut publish = Command::new("mosquitto_pub");
        publish.args(["-h", "127.0.0.1", "-p", &rig.broker.port.to_string(), "-q", "1", "-r"]);
        publish.args(["-t", topic, "-m", &payload]).ok();
    }
    rig.node.start();

    for stale in ["attic", "cellar"] {
        let sensor = sensor_when(&rig, stale, |it| it.faults.contains_key("stale_retained"));
        assert!(sensor.values.is_empty(), "{sensor:?}");
    }
    let logger = sensor_when(&rig, "logger", |logger| !logger.values.is_empty());
    assert_eq!(logger.values["temperature"].value, 10.0);

    rig.mqtt.publish("attic/sensor/temperature/state", "6");
    assert_eq!(column(&rig.results("log", 1), "value"), [6.0]);
    sensor_when(&rig, "attic", |attic| attic.health == Health::Ok);
}
