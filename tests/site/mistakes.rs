//! What can be wrong with a site, and how each gateway says so.

use std::fs;

use super::{complains, reaches, sensors, uplink};
use crate::binary::Run;
use crate::gateway::harness::{Mosquitto, Mqtt, Node, wait_until};

fn start(name: &str, broker: &Mosquitto, yaml: &str) -> Node {
    let mut node = Node::new(name, &broker.url(), yaml);
    node.start();
    node
}

#[test]
fn a_cycle_is_named_and_the_site_goes_on_as_a_tree() {
    let broker = Mosquitto::new();
    let site = [("a", "b"), ("b", "c"), ("c", "a")]
        .map(|(name, parent)| start(name, &broker, &uplink(parent)));
    for gateway in &site {
        complains(gateway, &["cycle", "\"a\"", "\"b\"", "\"c\""]);
        reaches(gateway, &["a", "b", "c"]);
    }
}

#[test]
fn a_sensor_id_on_two_gateways_is_named() {
    let (broker, porch) = (Mosquitto::new(), sensors(&[("porch", "temperature")]));
    let barn = start("barn", &broker, &porch);
    let mut shed = start("shed", &broker, &(uplink("barn") + &porch));
    complains(&barn, &["\"barn\"", "\"shed\"", "each have a sensor \"porch\""]);
    assert!(shed.process().says("each have a sensor"));
}

#[test]
fn two_gateways_of_one_name_on_one_broker_are_named() {
    let broker = Mosquitto::new();
    let barn = start("barn", &broker, "");
    let _twins = [(); 2].map(|()| start("shed", &broker, &uplink("barn")));
    complains(&barn, &["two gateways are called \"shed\""]);
}

#[test]
fn two_gateways_of_one_name_in_different_branches_are_named() {
    let [upper, lower] = [(); 2].map(|()| Mosquitto::new());
    let barn = start("barn", &upper, "");
    let over_upper = format!("uplink: {{node: barn, broker: '{}'}}", upper.url());
    let _orchard = start("orchard", &lower, &over_upper);
    let _twins =
        [start("shed", &upper, &uplink("barn")), start("shed", &lower, &uplink("orchard"))];
    complains(&barn, &["two gateways are called \"shed\""]);
}

#[test]
fn frames_that_cannot_be_read_are_named_and_harm_nothing() {
    let broker = Mosquitto::new();
    let barn = start("barn", &broker, "queries: {log: SELECT * FROM temperature}");
    let _shed = start("shed", &broker, &(uplink("barn") + &sensors(&[("crate", "temperature")])));
    reaches(&barn, &["barn", "shed"]);
    let mqtt = Mqtt::connect(broker.port);
    for frame in [&b""[..], b"hello", b"ISO\x01 cut short", &[0xff; 100_000], b"ISO\x07 and so on"]
    {
        mqtt.publish("isotherm/barn/link/shed", frame);
    }
    complains(&barn, &["a frame from \"shed\" was ignored"]);
    complains(&barn, &["\"shed\" speaks version 7"]);
    assert_eq!(barn.status().dropped["link_malformed"], 5);
    mqtt.sense("crate", 1.0);
    wait_until("a result", || mqtt.results("barn", "log").len() == 1);
}

#[test]
fn a_trusted_file_that_is_no_public_key_is_refused_by_check_and_by_a_reload() {
    let broker = Mosquitto::new();
    let mut node = start("shed", &broker, "");
    node.cli(&["key", "new"]).ok();
    fs::write(node.path("notes.pub"), "ssh-ed25519 AAAA").unwrap();
    for (file, cause) in [("operator.key", "a secret key"), ("notes.pub", "not an Isotherm key")] {
        let verdict = node.reload(&format!("trust: [operator.pub, {file}]"));
        assert!(verdict.contains("not applied") && verdict.contains(cause), "{verdict}");
        let said = node.cli(&["check", "node.yaml"]).refused();
        assert!(said.contains("trust: [operator.pub") && !said.contains("secret-1"), "{said}");
    }
    node.write("node.yaml", "trust: [operator.pub]");
    node.cli(&["check", "node.yaml"]).ok();
}
