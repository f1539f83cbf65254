//! Real gateways and brokers as processes on loopback, for any test. Dropping one ends it.

mod mqtt;
mod node;
mod process;
mod receiver;

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use isotherm_core::Time;
pub(crate) use isotherm_mosquitto::Mosquitto;
use serde_json::Value;

pub(crate) use self::mqtt::Mqtt;
pub(crate) use self::node::Node;
pub(crate) use self::process::Process;
pub(crate) use self::receiver::Receiver;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Four sensors in a row, which take bare numbers on `field/ID`.
pub(crate) const SENSORS: &str = "
sensors:
  - {id: a, at: {x: 0, y: 0}, mqtt: {topic: field/a, quantity: temperature}}
  - {id: b, at: {x: 1, y: 0}, mqtt: {topic: field/b, quantity: temperature}}
  - {id: c, at: {x: 2, y: 0}, mqtt: {topic: field/c, quantity: temperature}}
  - {id: d, at: {x: 3, y: 0}, mqtt: {topic: field/d, quantity: temperature}}
";

/// The variables that set a process's clock to the start of 2025.
pub(crate) const IN_2025: [(&str, &str); 3] = [
    ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"),
    ("FAKETIME", "@2025-01-01 00:00:00"),
    ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
];

/// One gateway, called `shed`, with its broker and a client of that.
pub(crate) struct Rig {
    pub(crate) node: Node,
    pub(crate) mqtt: Mqtt,
    pub(crate) broker: Mosquitto,
}

impl Rig {
    /// `yaml` is the manifest, but for `node`, `http` and `broker`.
    pub(crate) fn start(yaml: &str) -> Self {
        let mut rig = Self::prepare(yaml);
        rig.node.start();
        rig
    }

    /// The same, with the gateway yet to be started.
    pub(crate) fn prepare(yaml: &str) -> Self {
        let broker = Mosquitto::new();
        let node = Node::new("shed", &broker.url(), yaml);
        Self { node, mqtt: Mqtt::connect(broker.port), broker }
    }

    /// Publishes readings of [`SENSORS`], and waits until the gateway has taken them all.
    #[track_caller]
    pub(crate) fn feed(&self, readings: &[(&str, f64)]) {
        let expected = self.node.status().readings + readings.len() as u64;
        readings.iter().for_each(|&(sensor, value)| self.mqtt.sense(sensor, value));
        wait_until("the readings to arrive", || self.node.status().readings >= expected);
    }

    /// A query's results without repeats, once there are at least `count`.
    #[track_caller]
    pub(crate) fn results(&self, query: &str, count: usize) -> Vec<Value> {
        wait_for(&format!("{count} results of `{query}`"), || {
            Some(self.mqtt.results("shed", query)).filter(|results| results.len() >= count)
        })
    }

    /// Waits until this is the latest state that a query has published.
    #[track_caller]
    pub(crate) fn reaches(&self, query: &str, state: &str) -> Value {
        wait_for(&format!("`{query}` to be {state}"), || {
            let latest = self.mqtt.json(&format!("isotherm/shed/state/{query}")).pop();
            latest.filter(|latest| latest["state"] == state)
        })
    }
}

/// A job done over and over, with its count, until this is dropped.
pub(crate) struct Repeating(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Repeating {
    pub(crate) fn every(pause: Duration, mut job: impl FnMut(usize) + Send + 'static) -> Self {
        let (stop, stopped) = mpsc::channel();
        let goes_on =
            move |_: &usize| stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
        Self(Some((stop, thread::spawn(move || (0..).take_while(goes_on).for_each(&mut job)))))
    }
}

impl Drop for Repeating {
    fn drop(&mut self) {
        let (stop, thread) = self.0.take().unwrap();
        drop(stop);
        thread.join().ok();
    }
}

#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// A time as results print it.
pub(crate) fn micros(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<Time>().unwrap().micros()
}

/// One field of each result.
pub(crate) fn column(results: &[Value], key: &str) -> Vec<Value> {
    results.iter().map(|result| result[key].clone()).collect()
}

/// The folder of a misbehaving bundle, or else of a standard one.
pub(crate) fn bundle_folder(name: &str) -> PathBuf {
    let root = crate::binary::root();
    let folders = ["tests/fixtures", "host/bundles/standard"].map(|it| root.join(it).join(name));
    folders.into_iter().find(|folder| folder.exists()).unwrap()
}

impl Node {
    /// Copies a bundle beside the manifest as `version`, with these edits to its `bundle.yaml`,
    /// and gives the copy's name.
    pub(crate) fn variant(&self, name: &str, version: &str, edits: &[(&str, &str)]) -> String {
        let (original, copy) = (bundle_folder(name), format!("{name}-{version}"));
        let mut yaml = fs::read_to_string(original.join("bundle.yaml")).unwrap();
        for (old, new) in [("version: 1.0.0", &*format!("version: {version}"))].iter().chain(edits)
        {
            assert!(yaml.contains(old), "{name} has no `{old}`");
            yaml = yaml.replacen(old, new, 1);
        }
        fs::create_dir_all(self.path(&copy)).unwrap();
        fs::write(self.path(&copy).join("bundle.yaml"), yaml).unwrap();
        fs::copy(original.join("bundle.wasm"), self.path(&copy).join("bundle.wasm")).unwrap();
        copy
    }
}
