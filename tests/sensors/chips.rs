//! A whole gateway in this process, with real drivers on simulated buses.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use isotherm_bundles::{Bundle, Capability};
use isotherm_hardware::simulation::{BusState, Simulation};
use isotherm_node::api::State;
use isotherm_node::api::{Done, Health, Packed, QueryView, Request, SensorView, Status};
use isotherm_node::manifest::{Manifest, Source};
use isotherm_node::{Node, Options};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

use crate::gateway::harness::{bundle_folder, wait_for, wait_until};

struct Pi {
    manifest: Manifest,
    board: Simulation,
    node: Option<Node>,
    folder: TempDir,
}

impl Pi {
    fn new(yaml: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let yaml = format!("node: pi\nbroker: {{listen: '127.0.0.1:0'}}\n{yaml}");
        let manifest = Manifest::parse(&yaml, folder.path()).unwrap();
        Self { manifest, board: Simulation::new(), node: None, folder }
    }

    /// Wires up an SHT3x as the manifest's entry `index` says.
    fn attach(&self, index: usize, celsius: impl Fn() -> i32 + Send + 'static) {
        let Source::Driver(driven) = &self.manifest.sensors[index].source else { unreachable!() };
        self.board.attach(&driven.wiring, "sht3x", move |_| celsius().into()).unwrap();
    }

    fn start(&mut self) {
        let options = Options { buses: self.board.buses(), ..Options::new(&self.folder) };
        self.node = Some(Node::start(self.manifest.clone(), options).unwrap());
    }

    #[track_caller]
    fn ask<T: DeserializeOwned>(&self, request: Request) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let reply = runtime.block_on(self.node.as_ref().unwrap().backend().call(request));
        isotherm_node::api::read(&reply.unwrap()).unwrap()
    }

    #[track_caller]
    fn sensor_when(&self, id: &str, is_awaited: impl Fn(&SensorView) -> bool) -> SensorView {
        wait_for(&format!("a change in `{id}`"), || {
            let sensors: Vec<SensorView> = self.ask(Request::Sensors);
            sensors.into_iter().find(|sensor| sensor.id == id && is_awaited(sensor))
        })
    }

    #[track_caller]
    fn reaches(&self, query: &str, state: State) {
        wait_until(&format!("`{query}` to be {state:?}"), || {
            self.ask::<QueryView>(Request::Explain { name: query.into() }).state == Some(state)
        });
    }
}

#[test]
fn a_pin_follows_a_query_and_is_safe_before_and_after() {
    let mut pi = Pi::new(
        "
sensors: [{id: rack, driver: sht3x, i2c: {address: 0x44}, every: 100ms}]
queries:
  hot:
    sql: SELECT * FROM temperature WHERE value > 30 WINDOW 1 s
    outputs: [gpio: {pin: 17, active_low: true}]",
    );
    let celsius = Arc::new(AtomicI32::new(20));
    let felt = celsius.clone();
    pi.attach(0, move || felt.load(Ordering::SeqCst));
    pi.start();
    assert_eq!(pi.board.pin(17), Some(true));
    pi.reaches("hot", State::Clear);

    for (degrees, is_high) in [(40, false), (20, true), (40, false)] {
        celsius.store(degrees, Ordering::SeqCst);
        wait_until("the pin to follow", || pi.board.pin(17) == Some(is_high));
    }
    pi.node.take().unwrap().stop().unwrap();
    assert_eq!(pi.board.pin(17), Some(true));
}

#[test]
fn a_missing_bus_stops_nothing_else_and_is_no_all_clear() {
    let mut pi = Pi::new(
        "
sensors:
  - {id: near, driver: sht3x, i2c: {bus: 1, address: 0x44}, every: 100ms}
  - {id: far, driver: sht3x, i2c: {bus: 3, address: 0x44}, every: 100ms}
queries: {frost: SELECT * FROM temperature WHERE value < 2 WINDOW 1 s}",
    );
    pi.attach(0, || 20);
    pi.attach(1, || 10);
    pi.board.set_bus(1, BusState::Off);
    pi.start();

    let near = pi.sensor_when("near", |near| near.health == Health::Unhealthy);
    assert!(near.hint.unwrap().contains("raspi-config") && near.values.is_empty());
    pi.sensor_when("far", |far| far.health == Health::Ok);
    wait_until("the gateway to be ready", || pi.ask::<Status>(Request::Status).ready);
    pi.reaches("frost", State::Unknown);

    pi.board.set_bus(1, BusState::Working);
    pi.sensor_when("near", |near| near.health == Health::Ok);
    pi.reaches("frost", State::Clear);
}

#[test]
fn no_measurement_is_lost_when_a_driver_is_updated() {
    let mut pi = Pi::new(
        "
sensors: [{id: rack, driver: sht3x, i2c: {address: 0x44}, every: 100ms}]
queries: {log: SELECT * FROM temperature}",
    );
    // Each measurement is a degree above the last, so that a lost one leaves a gap.
    let measurements = AtomicI32::new(0);
    pi.attach(0, move || measurements.fetch_add(1, Ordering::SeqCst) % 100);
    pi.start();
    let log = |at_least: usize| {
        wait_for("more results", || {
            let results: Vec<Value> = pi.ask(Request::Results { name: "log".into(), after: None });
            (results.len() >= at_least).then_some(results)
        })
    };
    log(3);

    let (old, new) = (bundle_folder("sht3x"), pi.folder.path());
    let yaml = fs::read_to_string(old.join("bundle.yaml")).unwrap();
    fs::write(new.join("bundle.yaml"), yaml.replace("version: 1.0.0", "version: 1.1.0")).unwrap();
    fs::copy(old.join("bundle.wasm"), new.join("bundle.wasm")).unwrap();
    let packed = Packed(Bundle::open(new).unwrap().pack().into());
    pi.ask::<Done>(Request::Update { packed, grants: vec![Capability::I2c] });
    pi.sensor_when("rack", |rack| rack.source == "sht3x@1.1.0");

    for result in log(log(0).len() + 3) {
        let degrees = result["value"].as_f64().unwrap().round() as u64;
        assert_eq!(degrees, (result["seq"].as_u64().unwrap() - 1) % 100);
    }
    assert!(pi.sensor_when("rack", |rack| rack.health == Health::Ok).faults.is_empty());
}
