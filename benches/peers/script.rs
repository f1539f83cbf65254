//! The relay's filter as a script, beside a function node of Node-RED.

use std::fs;
use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use crate::mqtt::{Broker, Client};
use crate::process::{Server, wait_until};
use crate::relay::{INPUT, OUTPUT, node_red, payload, race};
use crate::verdict;

pub(crate) fn compare() -> Result<()> {
    let [ours, red] =
        race([("Isotherm", |broker| gateway(broker, 1, "[hot]")), ("Node-RED", function_node)])?;
    verdict("CPU over a function node's", ours.cpu_us / red.cpu_us, 1.0);

    let broker = Broker::start()?;
    let mut client = Client::connect(&broker, "both")?;
    client.subscribe(OUTPUT)?;
    for (what, sensors, operators) in [
        ("100 sensors, and no script", 100, "[]"),
        ("1 with a script, at its first start", 1, "[hot]"),
        ("1 with a script, compiled before", 1, "[hot]"),
        ("100 with that script", 100, "[hot]"),
    ] {
        let began = Instant::now();
        let server = gateway(&broker, sensors, operators)?;
        let ready = began.elapsed().as_secs_f64();
        client.publish(INPUT, payload(0))?;
        wait_until("the message has passed", || {
            matches!(client.receive(), Ok(rumqttc::Packet::Publish(_)))
        })?;
        let (passed, resident) = (began.elapsed().as_secs_f64(), server.resident_mib()?);
        println!("  {what}: ready in {ready:.2} s, a result in {passed:.2} s, {resident:.1} MiB");
    }
    Ok(())
}

/// Only the first of its `sensors` is sent anything.
fn gateway(broker: &Broker, sensors: usize, operators: &str) -> Result<Server> {
    let folder = broker.folder.path().join("hot");
    fs::create_dir_all(&folder)?;
    fs::write(
        folder.join("bundle.yaml"),
        "{name: hot, version: 1.0.0, kind: operator, script: main.js}",
    )?;
    fs::write(
        folder.join("main.js"),
        "function process(reading) { if (reading.value > 30) return reading; }",
    )?;
    let sensor = |number: usize| {
        let topic = if number == 0 { INPUT.to_owned() } else { format!("other/{number}") };
        let mqtt = format!("{{topic: {topic}, fields: {{temperature: /temperature}}}}");
        format!("  - {{id: s{number}, mqtt: {mqtt}, operators: {operators}}}\n")
    };
    let sensors = String::from_iter((0..sensors).map(sensor));
    broker.gateway(&format!(
        "bundles: [hot]\nsensors:\n{sensors}queries:\n  hot: SELECT * FROM temperature"
    ))
}

fn function_node(broker: &Broker) -> Result<Server> {
    let code = "const value = msg.payload.temperature; if (value > 30) return {payload: {value}};";
    let node = json!({"id": "filter", "z": "tab", "type": "function", "func": code, "outputs": 1, "wires": [["out"]]});
    node_red(broker, &[node])
}
