//! Brokers that come and go, and the states that a gateway publishes.

use std::time::Duration;

use super::harness::{Mosquitto, Mqtt, Node, Repeating, Rig, column, wait_for, wait_until};
use super::{LOG, PAIRS, manifest};
use crate::binary::Run;

const FROST: &str = "SELECT * FROM temperature WHERE value < 2 AND sensor = 'a' WINDOW 300 ms";

#[test]
fn results_wait_on_disk_while_the_broker_is_away_and_then_come_in_order() {
    // A held value gives results with no broker.
    let yaml =
        manifest(&[("log", LOG)], "").replace("id: a,", "id: a, hold: {for: 1h, every: 10ms},");
    let mut rig = Rig::start(&yaml);
    rig.feed(&[("a", 20.0)]);
    rig.results("log", 3);
    rig.broker.stop();
    wait_until("a spool", || rig.node.status().spool.messages >= 30);
    let printed = rig.node.cli(&["status"]).ok();
    assert!(printed.contains("OFFLINE") && printed.contains("problems"), "{printed}");

    rig.node.stop();
    rig.node.launch(&[]);
    let spooled = rig.node.status().spool.messages;
    assert!(spooled >= 30, "{spooled}");
    rig.broker.start();
    wait_until("the gateway to be ready", || rig.node.status().ready);
    rig.mqtt.sense("b", 1.0);
    let results = wait_for("the last result", || {
        Some(rig.results("log", 33)).filter(|results| results.iter().any(|it| it["sensor"] == "b"))
    });
    assert_eq!(column(&results, "seq"), Vec::from_iter(1..=results.len()));
    wait_until("the spool to empty", || rig.node.status().spool.messages == 0);
}

#[test]
fn a_broker_that_has_forgotten_everything_is_subscribed_to_and_told_the_states_again() {
    let mut rig = Rig::start(&manifest(&[("frost", &FROST.replace("300 ms", "1 h"))], ""));
    rig.feed(&[("a", 1.0)]);
    rig.reaches("frost", "active");
    rig.broker.kill();
    wait_until("the outage", || !rig.node.status().broker.online);
    rig.broker.start();
    rig.mqtt = Mqtt::connect(rig.broker.port);
    wait_until("`online`", || rig.mqtt.payloads("isotherm/shed/status") == ["online"]);
    assert_eq!(rig.reaches("frost", "active")["count"], 1);
    rig.feed(&[("a", 0.0)]);
    wait_until("a result", || rig.results("frost", 1).last().unwrap()["value"] == 0.0);
}

#[test]
fn silence_makes_a_query_unknown_and_never_clear() {
    let yaml = manifest(&[("frost", FROST)], "").replace("id: a,", "id: a, silent_after: 500ms,");
    let mut rig = Rig::start(&yaml);
    let reporting = |value| {
        let mqtt = rig.mqtt.clone();
        Repeating::every(Duration::from_millis(20), move |_| mqtt.sense("a", value))
    };
    for (value, state) in [(10.0, "clear"), (1.0, "active"), (10.0, "clear")] {
        let _sensor = reporting(value);
        rig.reaches("frost", state);
    }
    rig.reaches("frost", "unknown");
    assert!(rig.node.explain("frost").unknown_reasons.concat().contains("`a`"));
    assert!(rig.node.cli(&["sensor", "list"]).ok().contains("silent"));

    // So does losing the broker, however patient the gateway is with the sensor.
    rig.node.reload(&manifest(&[("frost", FROST)], ""));
    rig.feed(&[("a", 10.0)]);
    rig.reaches("frost", "clear");
    rig.broker.kill();
    wait_until("`unknown`", || rig.node.explain("frost").state.unwrap().name() == "unknown");
}

#[test]
fn what_is_over_the_brokers_packet_limit_is_counted_and_reported_and_the_rest_go_on() {
    let broker = Mosquitto::with("allow_anonymous true\nmax_packet_size 400", &[]);
    // A pair of these ids is over the limit, and so are Home Assistant's announcements.
    let long = "x".repeat(150);
    let sensors = "sensors: [{id: any, mqtt: {topic: field/+, id: '{1}', quantity: temperature}}]";
    let yaml = format!("{sensors}\nqueries: {{log: {LOG}, pairs: '{PAIRS}'}}");
    let mut rig = Rig {
        node: Node::new("shed", &broker.url(), &yaml),
        mqtt: Mqtt::connect(broker.port),
        broker,
    };
    rig.node.start();
    let (first, second) = (format!("{long}1"), format!("{long}2"));
    rig.feed(&[(&first, 1.0), (&second, 1.0)]);
    wait_until("a drop", || rig.node.status().dropped["oversize_messages"] == 1);
    rig.feed(&[("a", 20.0), ("b", 20.0)]);
    assert_eq!(column(&rig.results("pairs", 1), "seq"), [2]);
    assert_eq!(rig.results("log", 4).len(), 4);
    wait_until("the spool to empty", || rig.node.status().spool.messages == 0);
    let status = rig.node.status();
    assert_eq!((status.dropped["oversize_messages"], status.broker.online), (1, true));
    let said = status.problems.concat();
    assert!(said.contains("results/pairs") && said.contains("`max_packet_size`"), "{said}");

    rig.node.reload(&format!("{yaml}\nhome_assistant: true"));
    wait_until("a report", || rig.node.status().problems.concat().contains("homeassistant/"));
    rig.feed(&[("c", 20.0)]);
    rig.results("pairs", 3);
}

#[test]
fn messages_that_are_no_readings_are_counted_and_harm_nothing() {
    let rig = Rig::start(&manifest(&[("log", LOG)], ""));
    for payload in [b"nan".to_vec(), b"{".to_vec(), vec![0xff; 9], vec![b'1'; 3 << 19]] {
        rig.mqtt.publish("field/a", payload);
    }
    rig.feed(&[("a", 20.0)]);
    assert_eq!(column(&rig.results("log", 1), "value"), [20.0]);
    let dropped = rig.node.status().dropped;
    assert_eq!(dropped.values().sum::<u64>(), 4, "{dropped:?}");
}

#[test]
fn the_state_of_a_query_removed_during_an_outage_is_withdrawn_even_after_a_restart() {
    let mut rig = Rig::start("");
    rig.node.add("frost", FROST);
    rig.reaches("frost", "unknown");
    rig.broker.stop();
    rig.node.cli(&["query", "remove", "frost"]).ok();
    rig.node.stop();
    rig.broker.start();
    rig.mqtt = Mqtt::connect(rig.broker.port);
    rig.reaches("frost", "unknown");
    rig.node.start();
    let state = || rig.mqtt.payloads("isotherm/shed/state/frost").pop();
    wait_until("the withdrawal", || state().is_some_and(|payload| payload.is_empty()));
}
