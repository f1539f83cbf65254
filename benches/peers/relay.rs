//! A JSON filter from MQTT to MQTT, which one message in ten passes.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use isotherm_mosquitto::free_port;
use rumqttc::{AsyncClient, Event, MqttOptions, NetworkOptions, Packet, QoS};
use serde_json::{Value, json};

use crate::mqtt::{Broker, Client};
use crate::process::{Server, wait_until};
use crate::{median, verdict};

/// The argument that makes this program the bare loop.
pub(crate) const BARE_LOOP: &str = "--bare-loop";

/// Names another build of Isotherm, to race in place of the rivals.
const BASELINE: &str = "ISOTHERM_BENCH_BASELINE";

pub(crate) const INPUT: &str = "bench/probe";
pub(crate) const OUTPUT: &str = "isotherm/bench/results/hot";
const PER_SECOND: u32 = 10_000;
const ROUNDS: usize = 3;
const WARM_UP_S: u32 = 3;
const MEASURED_S: u32 = 10;

pub(crate) struct Figures {
    pub(crate) cpu_us: f64,
    p50_ms: f64,
    p99_ms: f64,
    resident_mib: f64,
}

type Contender = fn(&Broker) -> Result<Server>;

/// The middle figures of each, over alternating rounds.
pub(crate) fn race<const N: usize>(contenders: [(&str, Contender); N]) -> Result<[Figures; N]> {
    let mut rounds: [Vec<Figures>; N] = std::array::from_fn(|_| Vec::new());
    for _ in 0..ROUNDS {
        for ((name, start), rounds) in contenders.iter().zip(&mut rounds) {
            rounds.push(measure(*start).with_context(|| name.to_string())?);
        }
    }
    Ok(std::array::from_fn(|n| {
        let of = |figure: fn(&Figures) -> f64| median(rounds[n].iter().map(figure).collect());
        let [cpu_us, p50_ms, p99_ms] = [of(|it| it.cpu_us), of(|it| it.p50_ms), of(|it| it.p99_ms)];
        let (name, resident_mib) = (contenders[n].0, of(|it| it.resident_mib));
        println!(
            "  {name:<10} {cpu_us:5.1} µs a message, p50 {p50_ms:.2} ms, p99 {p99_ms:.2} ms, {resident_mib:.0} MiB"
        );
        Figures { cpu_us, p50_ms, p99_ms, resident_mib }
    }))
}

pub(crate) fn compare() -> Result<()> {
    if std::env::var_os(BASELINE).is_some() {
        let [ours, theirs] = race([("Isotherm", gateway), ("baseline", baseline)])?;
        verdict("CPU over the baseline's", ours.cpu_us / theirs.cpu_us, 1.0);
        return Ok(());
    }
    let [ours, red, bare] =
        race([("Isotherm", gateway), ("Node-RED", built_in_nodes), ("bare loop", bare)])?;
    verdict("CPU over Node-RED's", ours.cpu_us / red.cpu_us, 0.5);
    verdict("CPU over the bare loop's", ours.cpu_us / bare.cpu_us, 1.4);
    verdict("p99 latency over Node-RED's", ours.p99_ms / red.p99_ms, 1.0);
    Ok(())
}

fn measure(start: Contender) -> Result<Figures> {
    let broker = Broker::start()?;
    let server = start(&broker)?;
    let (mut sender, mut receiver) =
        (Client::connect(&broker, "in")?, Client::connect(&broker, "out")?);
    receiver.subscribe(OUTPUT)?;
    wait_until("the filter passes a message", || {
        sender.publish(INPUT, payload(0)).is_ok() && receiver.receive().is_ok()
    })?;
    stream(&mut sender, &mut receiver, WARM_UP_S)?;
    let before = server.cpu()?;
    let mut latencies = stream(&mut sender, &mut receiver, MEASURED_S)?;
    let cpu_us = (server.cpu()? - before) * 1e6 / f64::from(MEASURED_S * PER_SECOND);
    latencies.sort();
    let [p50_ms, p99_ms] =
        [50, 99].map(|share| latencies[latencies.len() * share / 100].as_secs_f64() * 1e3);
    Ok(Figures { cpu_us, p50_ms, p99_ms, resident_mib: server.resident_mib()? })
}

/// A message that passes carries its number in its value.
pub(crate) fn payload(number: u32) -> String {
    let temperature = if number.is_multiple_of(10) { f64::from(100 + number) } else { 21.5 };
    format!(r#"{{"temperature":{temperature:.1},"humidity":48.2,"battery":97,"linkquality":120}}"#)
}

/// Sends messages one by one at an even pace, and gives the latency of each that passes.
fn stream(sender: &mut Client, receiver: &mut Client, seconds: u32) -> Result<Vec<Duration>> {
    let count = seconds * PER_SECOND;
    std::thread::scope(|scope| {
        let sending = scope.spawn(|| {
            let began = Instant::now();
            let send = |number| {
                let due = began + Duration::from_secs(1) * number / PER_SECOND;
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                let sent = Instant::now();
                sender.publish(INPUT, payload(number)).map(|()| sent)
            };
            (1..=count).map(send).collect::<Result<Vec<_>>>()
        });
        let mut received = Vec::new();
        while received.len() < count as usize / 10 {
            let Packet::Publish(message) = receiver.receive().context("a result is missing")?
            else {
                continue;
            };
            let (at, result) = (Instant::now(), serde_json::from_slice::<Value>(&message.payload)?);
            let number = result["value"].as_f64().context("a result has no value")? as usize - 100;
            received.extend(number.checked_sub(1).map(|index| (index, at)));
        }
        let sent = sending.join().ok().context("the sender panicked")??;
        ensure!(received.is_sorted_by(|a, b| a.0 < b.0), "results are repeated or out of order");
        Ok(received.into_iter().map(|(index, at)| at - sent[index]).collect())
    })
}

fn gateway(broker: &Broker) -> Result<Server> {
    broker.gateway(&manifest())
}

fn baseline(broker: &Broker) -> Result<Server> {
    broker.run(Command::new(std::env::var(BASELINE)?), "bench", &manifest())
}

fn manifest() -> String {
    let sensor =
        format!("{{id: probe, mqtt: {{topic: {INPUT}, fields: {{temperature: /temperature}}}}}}");
    format!("sensors: [{sensor}]\nqueries:\n  hot: SELECT * FROM temperature WHERE value > 30")
}

/// These are quicker than a function node.
fn built_in_nodes(broker: &Broker) -> Result<Server> {
    let nodes = [
        json!({"id": "filter", "z": "tab", "type": "switch", "property": "payload.temperature", "propertyType": "msg",
         "rules": [{"t": "gt", "v": "30", "vt": "num"}], "outputs": 1, "wires": [["shape"]]}),
        json!({"id": "shape", "z": "tab", "type": "change", "wires": [["out"]],
         "rules": [{"t": "move", "p": "payload.temperature", "pt": "msg", "to": "payload.value", "tot": "msg"}]}),
    ];
    node_red(broker, &nodes)
}

/// `nodes` begin with one called `filter`, and end with a wire to `out`.
pub(crate) fn node_red(broker: &Broker, nodes: &[Value]) -> Result<Server> {
    let ends = [
        json!({"id": "tab", "type": "tab"}),
        json!({"id": "broker", "type": "mqtt-broker", "broker": "127.0.0.1", "port": broker.port,
         "protocolVersion": 4, "keepalive": 60, "cleansession": true, "autoConnect": true}),
        json!({"id": "in", "z": "tab", "type": "mqtt in", "topic": INPUT, "qos": "0", "datatype": "json",
         "broker": "broker", "wires": [["filter"]]}),
        json!({"id": "out", "z": "tab", "type": "mqtt out", "topic": OUTPUT, "qos": "0", "broker": "broker"}),
    ];
    let flow = json!([&ends, nodes].concat());
    let folder = broker.folder.path();
    std::fs::write(folder.join("flows.json"), flow.to_string())?;
    let settings = json!({"uiHost": "127.0.0.1", "uiPort": free_port(), "httpAdminRoot": false, "telemetry": {"enabled": false}});
    std::fs::write(folder.join("settings.js"), format!("module.exports = {settings};"))?;
    Server::start(
        Command::new("node-red").arg("--userDir").arg(folder).arg(folder.join("flows.json")),
    )
}

fn bare(broker: &Broker) -> Result<Server> {
    Server::start(
        Command::new(std::env::current_exe()?).args([BARE_LOOP, &broker.port.to_string()]),
    )
}

/// The least that the job takes: one thread, QoS 0, nothing stored.
pub(crate) fn bare_loop(port: u16) -> Result<()> {
    #[derive(serde::Deserialize)]
    struct Message {
        temperature: f64,
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (client, mut events) =
            AsyncClient::new(MqttOptions::new("bare", "127.0.0.1", port), 10_000);
        let mut network = NetworkOptions::new();
        network.set_tcp_nodelay(true);
        events.set_network_options(network);
        client.try_subscribe(INPUT, QoS::AtMostOnce)?;
        loop {
            let Event::Incoming(Packet::Publish(message)) = events.poll().await? else { continue };
            let Message { temperature } = serde_json::from_slice(&message.payload)?;
            if temperature > 30.0 {
                client.try_publish(
                    OUTPUT,
                    QoS::AtMostOnce,
                    false,
                    json!({"value": temperature}).to_string(),
                )?;
            }
        }
    })
}
