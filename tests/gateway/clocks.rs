//! Sensors whose clocks differ from the gateway's.

use std::time::Duration;

use isotherm_core::{Span, Time};
use serde_json::json;

use super::harness::{Mqtt, Repeating, Rig, column, wait_until};
use super::{LOG, SPOTS};

fn start(query: &str) -> Rig {
    let mqtt = "{topic: logger, time: /time, fields: {temperature: /value}}";
    Rig::start(&format!(
        "skew: 1min\nsensors: [{{id: logger, silent_after: 2s, mqtt: {mqtt}}}]\nqueries: {{q: '{query}'}}"
    ))
}

fn report(mqtt: &Mqtt, seconds_ahead: i64, value: f64) {
    let time = Time::from(jiff::Timestamp::now()) + Span::from_secs(seconds_ahead);
    mqtt.publish("logger", json!({"time": time, "value": value}).to_string());
}

#[test]
fn a_reading_that_waits_for_its_time_outlives_a_clean_restart() {
    let mut rig = start(LOG);
    report(&rig.mqtt, 5, 2.5);
    report(&rig.mqtt, 0, 1.5);
    rig.results("q", 1);
    rig.node.stop();
    rig.node.start();
    assert!(column(&rig.results("q", 2), "value").contains(&json!(2.5)));
}

#[test]
fn readings_that_expire_on_the_way_are_no_all_clear() {
    let rig = start(SPOTS);
    let reporting = |seconds_ahead| {
        let mqtt = rig.mqtt.clone();
        Repeating::every(Duration::from_millis(20), move |_| report(&mqtt, seconds_ahead, 20.0))
    };
    let slow = reporting(-7200);
    wait_until("a doubt", || {
        rig.node.explain("q").unknown_reasons.concat().contains("check its clock")
    });
    rig.reaches("q", "unknown");
    drop(slow);
    let _mended = reporting(0);
    rig.reaches("q", "clear");
}
