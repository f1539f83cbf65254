//! Scripts and decoders on a gateway, and what bundles keep over a restart.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use isotherm_node::api::{ProbationView, Request, SensorView, Verdict};

use super::harness::{Mqtt, Node, Process, Repeating, Rig, column, wait_until};
use crate::binary::{Run, root};

/// Writes a script's folder beside the manifest.
pub(crate) fn write_script(node: &Node, (name, kind): (&str, &str), source: &str) {
    let yaml = format!("{{name: {name}, version: 1.0.0, kind: {kind}, script: main.js}}");
    fs::create_dir_all(node.path(name)).unwrap();
    fs::write(node.path(name).join("bundle.yaml"), yaml).unwrap();
    fs::write(node.path(name).join("main.js"), source).unwrap();
}

const UNPACK: (&str, &str) = ("unpack", "decoder");
const COUNT: (&str, &str) = ("count", "operator");
const UNPACKS: &str = "const decode = ({bytes}) => ({n: new DataView(bytes.buffer).getUint32(0)})";
/// Passes each number on, and says how many it has seen.
const COUNTS: &str =
    "const process = (r) => [r, {quantity: 'seen', value: (state.n = (state.n ?? 0) + 1)}]";

fn counting() -> Rig {
    let mut rig = Rig::prepare(
        "
bundles: [unpack, count]
probation: 1h
sensors: [{id: meter, mqtt: {topic: raw, decoder: unpack, fields: {n: /n}}, operators: [count]}]
queries: {n: SELECT * FROM n, seen: SELECT * FROM seen}",
    );
    write_script(&rig.node, UNPACK, UNPACKS);
    write_script(&rig.node, COUNT, COUNTS);
    rig.node.start();
    rig
}

/// Both queries have had each number from 1 to `last`, once and in order.
#[track_caller]
fn has_counted(rig: &Rig, last: u32) {
    for query in ["n", "seen"] {
        let values = column(&rig.results(query, last as usize), "value");
        assert_eq!(values, Vec::from_iter((1..=last).map(f64::from)), "{query}");
    }
}

#[test]
fn a_decoder_and_a_script_are_updated_and_rolled_back_under_load_and_no_reading_is_lost_or_doubled()
{
    let mut rig = counting();
    assert!(rig.node.process().says("the JavaScript engine is being compiled"));
    let (sent, field) = (Arc::new(AtomicU32::new(0)), Arc::new(Mqtt::connect(rig.broker.port)));
    let (counter, client) = (sent.clone(), field.clone());
    let load = Repeating::every(Duration::from_millis(10), move |_| {
        client.publish("raw", (counter.fetch_add(1, Relaxed) + 1).to_be_bytes());
    });
    let flows = || drop(rig.results("seen", sent.load(Relaxed) as usize + 20));
    flows();
    let broken = "function NAME() {\n  return state.no.field;\n}";
    for (script @ (name, _), source, function) in
        [(UNPACK, UNPACKS, "decode"), (COUNT, COUNTS, "process")]
    {
        for source in [format!("{source} // again"), broken.replace("NAME", function)] {
            write_script(&rig.node, script, &source);
            rig.node.cli(&["bundle", "update", name]).ok();
            flows();
        }
        let last = rig.node.ask::<Vec<ProbationView>>(Request::Probations).pop().unwrap();
        assert_eq!(last.verdict, Verdict::Undone);
        assert!(last.reason.unwrap().ends_with("of undefined, at main.js:2"));
    }
    drop(load);
    has_counted(&rig, sent.load(Relaxed));
}

#[test]
fn junk_is_counted_and_undoes_nothing_and_state_outlives_a_stop_and_a_crash() {
    let mut rig = counting();
    let send = |rig: &Rig, number: u32| {
        rig.mqtt.publish("raw", number.to_be_bytes());
        has_counted(rig, number);
    };
    send(&rig, 1);
    write_script(&rig.node, UNPACK, &format!("{UNPACKS} // again"));
    rig.node.cli(&["bundle", "update", "unpack"]).ok();
    rig.mqtt.publish("raw", "?");
    send(&rig, 2);
    let sensors = serde_json::json!(rig.node.ask::<Vec<SensorView>>(Request::Sensors));
    assert_eq!(sensors[0]["faults"]["rejected"], 1, "{sensors}");
    assert_eq!(rig.node.status().incidents, []);

    rig.node.stop();
    rig.node.start();
    send(&rig, 3);
    write_script(&rig.node, COUNT, &format!("{COUNTS} // again"));
    rig.node.cli(&["bundle", "update", "count"]).ok();
    rig.node.kill();
    rig.node.start();
    rig.mqtt.publish("raw", 4_u32.to_be_bytes());
    assert_eq!(rig.results("seen", 4)[3]["value"], 4.0);
}

#[test]
fn watch_sends_each_saved_change_and_outlasts_a_mistake() {
    let rig = counting();
    let watch = Process::spawn(&mut rig.node.cli(&["bundle", "update", "count", "--watch"]));
    wait_until("the first version", || watch.stdout().lines().count() == 1);
    write_script(&rig.node, COUNT, "const process = (r) => ({value: -r.value");
    assert!(watch.says("SyntaxError"));
    write_script(&rig.node, COUNT, "const process = (r) => ({value: -r.value})");
    wait_until("the mended version", || watch.stdout().lines().count() == 2);
    rig.mqtt.publish("raw", 7_u32.to_be_bytes());
    assert_eq!(rig.results("n", 1)[0]["value"], -7.0);

    write_script(&rig.node, COUNT, "const process = (r) => { throw new Error('no good') }");
    wait_until("the version that throws", || watch.stdout().lines().count() == 3);
    rig.mqtt.publish("raw", 8_u32.to_be_bytes());
    assert!(watch.says("is undone, because") && watch.says("no good"));
}

#[test]
fn the_standard_decoder_and_a_lorawan_codec_behind_the_manuals_lines_give_readings() {
    let page = fs::read_to_string(root().join("docs/scripts.md")).unwrap();
    let lines = page.split("```js\n").find(|it| it.contains("decodeUplink(")).unwrap();
    let codec = "function decodeUplink(input) {
        if (input.fPort !== 2) return {errors: ['wrong port']};
        return {data: {t: input.bytes.concat([0]).reduce((a, b) => a + b) / 10}};
    }\n";
    let mut rig = Rig::prepare(
        "
bundles: [codec]
sensors:
  - {id: tags, mqtt: {topic: ruuvi, decoder: ruuvi, id: '{/mac}', fields: {temperature: /temperature}}}
  - {id: far, mqtt: {topic: up, decoder: codec, fields: {temperature: /t}}}
queries: {all: SELECT * FROM temperature}",
    );
    write_script(
        &rig.node,
        ("codec", "decoder"),
        &format!("{codec}{}", lines.split_once("```").unwrap().0),
    );
    rig.node.start();
    rig.mqtt.publish(
        "ruuvi",
        r#"{"data": "0201061BFF99040512FC5394C37C0004FFFC040CAC364200CDCBB8334C884F"}"#,
    );
    rig.mqtt.publish("up", r#"{"uplink_message": {"f_port": 1, "frm_payload": "ZGU="}}"#);
    rig.mqtt.publish("up", r#"{"uplink_message": {"f_port": 2, "frm_payload": "ZGU="}}"#);
    rig.mqtt.publish("up", r#"{"fPort": 2, "data": "ZGY="}"#);
    let results = rig.results("all", 3);
    assert_eq!(column(&results, "sensor"), ["CB:B8:33:4C:88:4F", "far", "far"]);
    assert_eq!(column(&results, "value"), [24.3, 20.1, 20.2]);
}

#[test]
fn an_average_and_a_held_value_outlive_a_restart() {
    let mut rig = Rig::start(
        "
sensors:
  - {id: a, mqtt: {topic: field/a, quantity: smoothed}, operators: [{smooth: {alpha: 0.5}}]}
  - {id: b, mqtt: {topic: field/b, quantity: held}, hold: {for: 1h, every: 10min}}
queries: {smoothed: SELECT * FROM smoothed, held: SELECT * FROM held}",
    );
    rig.feed(&[("a", 10.0), ("b", 7.0)]);
    rig.node.stop();
    rig.node.start();
    assert_eq!(column(&rig.results("held", 2), "value"), [7.0; 2]);
    rig.mqtt.sense("a", 20.0);
    assert_eq!(column(&rig.results("smoothed", 2), "value"), [10.0, 15.0]);
}
