//! Modbus devices from pymodbus, over TCP and over a pseudo-terminal.

use std::collections::BTreeSet;
use std::process::Command;

use isotherm_node::api::{Health, Request, SensorView};
use serde_json::{Value, json};

use crate::binary::{Run, isotherm, root};
use crate::gateway::harness::{Process, Rig, wait_for, wait_until};

const FIELDS: &str = "{
    temperature: {input: 1, type: i16, scale: 0.1}, humidity: {input: 2, scale: 0.1, offset: 0.2},
    voltage: {holding: 52, type: f32}, energy: {holding: 54, type: u64, scale: 0.001},
    pump: {coil: 1}, door: {discrete: 0}}";

/// Gives the server, and its address or port.
fn serve(arguments: &[&str]) -> (Process, String) {
    let python = root().join("target/programs/python/bin/python");
    assert!(python.exists(), "these tests need pymodbus, which `cargo xtask test` installs");
    let mut command = Command::new(python);
    command.arg("-u").arg(root().join("tests/sensors/modbus_server.py")).args(arguments);
    let server = Process::spawn(&mut command);
    let place = wait_for("pymodbus", || server.stdout().lines().next().map(str::to_owned));
    (server, place)
}

#[track_caller]
fn sensor_when(rig: &Rig, id: &str, is_awaited: impl Fn(&SensorView) -> bool) -> SensorView {
    wait_for(&format!("a change in `{id}`"), || {
        let sensors: Vec<SensorView> = rig.node.ask(Request::Sensors);
        sensors.into_iter().find(|sensor| sensor.id == id && is_awaited(sensor))
    })
}

fn values(sensor: &SensorView) -> Value {
    sensor.values.iter().map(|(quantity, latest)| (quantity, latest.value)).collect()
}

/// One sound device, one with two bad fields and an operator, and one that is not there.
fn assert_reads(server: &Process, link: &str) -> Rig {
    let rig = Rig::start(&format!(
        "queries: {{log: SELECT * FROM temperature WHERE sensor = 'good'}}
sensors:
  - {{id: dead, modbus: {{{link}, unit: 9, timeout: 200ms, fields: {{t: {{input: 1}}}}}}}}
  - {{id: good, every: 100ms, modbus: {{{link}, timeout: 20s, fields: {FIELDS}}}}}
  - id: mixed
    operators: [{{calibrate: {{offset: 1}}}}]
    modbus:
      {link}
      unit: 2
      timeout: 20s
      fields: {{t: {{input: 1}}, marked: {{input: 3, invalid: [0x7FFF]}}, far: {{holding: 900}}}}"
    ));
    assert!(rig.results("log", 5).iter().all(|result| result["value"] == -12.3));
    let good = sensor_when(&rig, "good", |it| it.health == Health::Ok);
    let expected = json!({"temperature": -12.3, "humidity": 65.7, "voltage": 230.1,
        "energy": 5_000_000.001, "pump": 1.0, "door": 1.0});
    assert_eq!((values(&good), good.source.as_str()), (expected, "modbus"));

    let mixed = sensor_when(&rig, "mixed", |it| it.faults.len() == 2 && !it.values.is_empty());
    assert_eq!((values(&mixed), mixed.health), (json!({"t": 216.0}), Health::Unhealthy));
    assert_eq!(Vec::from_iter(mixed.faults.keys()), ["exception", "not_measured"]);
    let dead = sensor_when(&rig, "dead", |it| it.health == Health::Unhealthy);
    assert!(
        dead.reason.unwrap().contains("does not answer") && dead.hint.unwrap().contains("`unit`")
    );

    let log = server.stdout();
    let asked =
        BTreeSet::from_iter(log.lines().filter_map(|it| it.strip_prefix("unit 1 function ")));
    assert_eq!(
        Vec::from_iter(asked),
        ["1 at 1 for 1", "2 at 0 for 1", "3 at 52 for 6", "4 at 1 for 2"]
    );
    rig
}

#[test]
fn devices_are_read_over_tcp_and_again_once_their_server_is_back() {
    let (server, address) = serve(&["tcp"]);
    let rig = assert_reads(&server, &format!("tcp: '{address}'"));
    drop(server);
    let cut_off = sensor_when(&rig, "good", |it| it.health == Health::Unhealthy);
    assert!(cut_off.faults.contains_key("no_bus"), "{cut_off:?}");
    let _server = serve(&["tcp", address.rsplit(':').next().unwrap()]);
    sensor_when(&rig, "good", |it| it.health == Health::Ok);
}

#[test]
fn devices_are_read_over_a_serial_port_which_is_let_go_with_the_last_of_them() {
    let (server, port) = serve(&["rtu"]);
    let mut rig =
        assert_reads(&server, &format!("serial: {{port: {port}, baud: 9600, parity: none}}"));
    let scan = || {
        isotherm()
            .args(["sensor", "scan", "--serial", &port, "--input", "1", "--timeout", "20s"])
            .run()
    };
    assert!(scan().stderr.contains("stop the gateway"));
    rig.node.reload("");
    wait_until("the port to be free", || scan().stdout.contains("-123"));
}

#[test]
fn adaptive_sampling_slows_a_device_that_is_in_no_phenomenon() {
    let (_server, address) = serve(&["tcp"]);
    let rig = Rig::start(&format!(
        "queries: {{spots: DETECT PHENOMENA IN temperature WHERE value > 30 WINDOW 5 s SAMPLING ADAPTIVE}}
sensors: [{{id: a, every: 20ms, slowest: 500ms, modbus: {{tcp: '{address}', fields: {FIELDS}}}}}]"
    ));
    sensor_when(&rig, "a", |it| it.period_s.is_some_and(|period| (0.45..0.55).contains(&period)));
}

#[test]
fn a_scan_shows_registers_as_each_type_and_says_which_are_refused() {
    let (_server, address) = serve(&["tcp"]);
    let scan = |flags: &str| {
        let mut command = isotherm();
        command.args(["sensor", "scan", "--tcp", &address]).args(flags.split(' '));
        command
    };
    let ran = scan("--timeout 20s --holding 51-53 --input 1").run();
    assert!(ran.stderr.contains("Refused 1") && ran.stderr.contains("`holding: 51`"), "{ran:?}");
    let has = |start, text| ran.stdout.lines().any(|it| it.starts_with(start) && it.contains(text));
    assert!(has("input: 1", " -123") && has("holding: 52", " 230.1 "), "{ran:?}");
    let rows: Value =
        serde_json::from_str(&scan("--timeout 20s --holding 52-53 --format json").ok()).unwrap();
    assert_eq!((&rows[0]["f32"], &rows[1]["f32"]), (&json!(230.1), &Value::Null));
    let silent = scan("--unit 9 --timeout 100ms").run();
    assert!(silent.code == Some(1) && silent.stderr.contains("does not answer"), "{silent:?}");
    isotherm().args(["sensor", "scan", "--input", "1"]).refused();
}
