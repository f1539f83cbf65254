//! What a gateway must not call clear, and what it must own up to.

use isotherm_node::api::{Health, Request, SensorView};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::harness::{Rig, column, wait_for, wait_until};

fn frost(below: i32) -> String {
    format!(
        "
sensors: [{{id: bed, mqtt: {{topic: bed, time: /at, fields: {{temperature: /t}}}}}}]
queries: {{frost: SELECT * FROM temperature WHERE value < {below} WINDOW 30 min}}"
    )
}

fn report(rig: &Rig, hours_ahead: i64, celsius: f64) {
    let at = Timestamp::now() + SignedDuration::from_hours(hours_ahead);
    rig.mqtt.publish("bed", json!({"at": at.to_string(), "t": celsius}).to_string());
}

#[track_caller]
fn is_unknown_because(rig: &Rig, words: &str) {
    wait_until(words, || rig.node.explain("frost").unknown_reasons.concat().contains(words));
}

fn states(rig: &Rig) -> Vec<serde_json::Value> {
    // An edit withdraws the state with an empty message.
    let payloads = rig.mqtt.payloads("isotherm/shed/state/frost");
    let reports = Vec::from_iter(payloads.iter().flat_map(|it| serde_json::from_str(it)));
    let mut states = column(&reports, "state");
    states.dedup();
    states
}

#[test]
fn an_edit_during_a_frost_is_no_all_clear() {
    let mut rig = Rig::start(&frost(2));
    report(&rig, 0, -3.0);
    rig.reaches("frost", "active");
    rig.node.reload(&frost(3));
    is_unknown_because(&rig, "`bed` has not reported since the query began");
    report(&rig, 0, -3.0);
    wait_until("four states", || states(&rig).len() >= 4);
    assert_eq!(states(&rig), ["unknown", "active", "unknown", "active"]);

    rig.node.reload(&frost(4));
    is_unknown_because(&rig, "since the query began");
    report(&rig, 0, 10.0);
    wait_until("an all-clear", || states(&rig).last().unwrap() == "clear");

    rig.node.reload(&frost(5));
    assert_eq!(
        rig.node.explain("frost").unknown_reasons,
        [""; 0],
        "the warm reading would not pass"
    );
}

#[test]
fn a_sensor_in_the_wrong_time_zone_is_named_and_gives_no_all_clear() {
    let rig = Rig::start(&frost(2));
    let health_for = |reason: &str| {
        wait_for(reason, || {
            let bed = rig.node.ask::<Vec<SensorView>>(Request::Sensors).remove(0);
            bed.reason?.contains(reason).then_some(bed.health)
        })
    };
    report(&rig, 1, -3.0);
    assert_eq!(health_for("dated in the future"), Health::Unhealthy);
    report(&rig, -1, -3.0);
    assert_eq!(health_for("expired on arrival"), Health::Ok);
    is_unknown_because(&rig, "check its clock");
    assert_eq!(states(&rig), ["unknown"]);

    report(&rig, 0, 10.0);
    rig.reaches("frost", "clear");
}

#[test]
fn a_timely_reading_straight_after_a_late_first_one_ends_the_doubt() {
    let rig = Rig::start(&frost(2));
    report(&rig, -1, 10.0);
    is_unknown_because(&rig, "check its clock");
    report(&rig, 0, 10.0);
    rig.reaches("frost", "clear");
}

#[test]
fn status_lists_a_failing_output_a_missing_uplink_a_misspelt_quantity_and_a_refused_reload() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let rude = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let yaml = format!(
        "
uplink: {{node: bran}}
sensors: [{{id: a, mqtt: {{topic: field/a, quantity: temperature}}}}]
queries:
  typo: SELECT * FROM temprature
  frost:
    sql: SELECT * FROM temperature WINDOW 1 h
    outputs: [{{webhook: {{url: 'http://{rude}/secret'}}}}]"
    );
    let mut rig = Rig::start(&yaml);
    rig.mqtt.sense("a", 1.0);
    rig.node.reload("sensros: []");
    let expected = [
        "an output of query `frost` failed",
        "gateway `bran` does not answer",
        "query `typo`: there is no quantity `temprature` yet",
        "node.yaml is not applied",
    ];
    let problems = |rig: &Rig| rig.node.status().problems.concat();
    expected.iter().for_each(|words| wait_until(words, || problems(&rig).contains(words)));
    assert!(!problems(&rig).contains("secret"));
    assert!(rig.node.process().says("did you mean `temperature`?"));

    rig.node.reload("");
    wait_until("no problems", || problems(&rig).is_empty());
}
