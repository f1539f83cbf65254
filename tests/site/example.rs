//! The site that the manual sets up, on the gateways' own brokers.

use std::fs;

use isotherm_node::api::State;

use super::reaches;
use crate::binary::root;
use crate::gateway::harness::{Mqtt, Node, wait_until};

/// Runs a shipped manifest on free ports, with `known` for the broker that it expects on `port`.
/// Gives the port of its own broker.
fn start(name: &str, (port, known): (u16, u16)) -> (Node, u16) {
    let shipped = fs::read_to_string(root().join(format!("manifests/site/{name}.yaml"))).unwrap();
    let is_kept = |line: &&str| !line.starts_with("http:") && !line.starts_with("data:");
    let edited = |line: &str| match line.starts_with("broker: {listen:") {
        true => "broker: {listen: '127.0.0.1:0'}\n".to_owned(),
        false => line.replace(&format!(":{port}"), &format!(":{known}")) + "\n",
    };
    let yaml = String::from_iter(shipped.lines().filter(is_kept).map(edited));
    let mut node = Node::new(name, "", "");
    fs::write(node.path("node.yaml"), yaml + "http: 0\n").unwrap();
    node.start();
    let port = node.status().broker.url.rsplit(':').next().unwrap().parse().unwrap();
    (node, port)
}

#[test]
fn the_shipped_site_joins_the_barns_wind_with_the_sheds_temperature() {
    let (barn, upper) = start("barn", (0, 0));
    let (_orchard, lower) = start("orchard", (1883, upper));
    let _shed = start("shed", (1884, lower));
    reaches(&barn, &["barn", "orchard", "shed"]);
    let [weather, field] = [upper, lower].map(Mqtt::connect);
    weather.publish("weather/mast", r#"{"wind": 0.4}"#);
    field.publish("shed/crates", "1.5");
    wait_until("a frost", || barn.explain("still-frost").state == Some(State::Active));
}
