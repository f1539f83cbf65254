//! A whole gateway under a clock that jumps, which no end-to-end test can arrange.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use isotherm_core::{Span, Time};
use isotherm_hardware::simulation::Simulation;
use serde_json::Value;

use crate::api::Request;
use crate::manifest::{Manifest, Source};
use crate::{Node, Options};

const MANIFEST: &str = "
node: shed
broker: {listen: '127.0.0.1:0'}
sensors:
  - {id: a, driver: tmp102, i2c: {bus: 1, address: 0x48}, every: 250ms}
  - {id: b, driver: tmp102, i2c: {bus: 1, address: 0x49}, every: 250ms}
queries:
  hot: DETECT PHENOMENA IN temperature WINDOW 10 min
";

struct Shed {
    folder: tempfile::TempDir,
    /// How far its clock is off, in seconds.
    offset: Arc<AtomicI64>,
}

impl Shed {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), offset: Arc::default() }
    }

    fn start(&self) -> Node {
        let manifest = Manifest::parse(MANIFEST, self.folder.path()).unwrap();
        let simulation = Simulation::new();
        for entry in &manifest.sensors {
            let Source::Driver(driven) = &entry.source else { unreachable!() };
            simulation.attach(&driven.wiring, "tmp102", |_| 30.0).unwrap();
        }
        let offset = self.offset.clone();
        let wall = move || {
            Time::from(jiff::Timestamp::now()) + Span::from_secs(offset.load(Ordering::SeqCst))
        };
        let options = Options { buses: simulation.buses(), ..Options::new(self.folder.path()) };
        Node::start_by(Arc::new(wall), manifest, options).unwrap()
    }

    fn jump(&self, seconds: i64) {
        self.offset.fetch_add(seconds, Ordering::SeqCst);
    }
}

fn ask(node: &Node, request: Request) -> Value {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    crate::api::read(&runtime.block_on(node.backend().call(request)).unwrap()).unwrap()
}

/// The results so far, once the last of them is an `appear` that `is_awaited`.
#[track_caller]
fn results_when(node: &Node, is_awaited: impl Fn(&Value) -> bool) -> Vec<Value> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let results = ask(node, Request::Results { name: "hot".into(), after: None });
        let results: Vec<Value> = serde_json::from_value(results).unwrap();
        if results.last().is_some_and(|last| last["event"] == "appear" && is_awaited(last)) {
            return results;
        }
        assert!(Instant::now() < deadline, "{results:?}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_jump_forwards_expires_the_window_and_sampling_goes_on() {
    let shed = Shed::new();
    let node = shed.start();
    results_when(&node, |_| true);
    shed.jump(86_400);
    let results = results_when(&node, |last| last["id"] == 2);
    assert_eq!(
        Vec::from_iter(results.iter().map(|row| &row["event"])),
        ["appear", "disappear", "appear"]
    );
    assert_eq!(results[0]["epoch"], results[2]["epoch"]);
}

#[test]
fn a_step_back_drops_the_future_and_starts_a_new_epoch() {
    let shed = Shed::new();
    let node = shed.start();
    let first = results_when(&node, |_| true).remove(0);
    shed.jump(-86_400);
    let last = results_when(&node, |last| last["epoch"] != first["epoch"]).pop().unwrap();
    assert!(last["seq"].as_u64() > first["seq"].as_u64());
    assert!(last["time"].as_str() < first["time"].as_str());
    assert!(ask(&node, Request::Status)["dropped"]["future"].as_u64() >= Some(2));
}

#[test]
fn a_boot_with_yesterdays_time_does_the_same() {
    let shed = Shed::new();
    let first = results_when(&shed.start(), |_| true).remove(0);
    shed.jump(-86_400);
    let node = shed.start();
    let last = results_when(&node, |_| true).pop().unwrap();
    assert_ne!(last["epoch"], first["epoch"]);
    assert!(last["seq"].as_u64() > first["seq"].as_u64());
    assert!(ask(&node, Request::Status)["dropped"]["future"].as_u64() >= Some(2));
}
