//! One gateway with its broker and its sensors, and the controls of its clock and its disk.

use std::fs;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use isotherm_core::Span;
use isotherm_node::api::{Request, Sample};
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

use super::fault::Fault;
use super::load::{self, Logger};
use super::sabotage::Sabotage;
use super::site::{Gateway, SWAPPED};
use super::usage::Usage;
use crate::gateway::harness::{Mosquitto, Mqtt, Node, wait_until};

const BETWEEN_MESSAGES: Duration = Duration::from_millis(200);
/// How far a wrong clock is ahead, in seconds: three times the skew that a gateway allows.
const JUMP: i64 = 15;

pub(super) struct Station {
    pub(super) gateway: &'static Gateway,
    pub(super) node: Node,
    pub(super) mqtt: Mqtt,
    pub(super) broker: Mosquitto,
    pub(super) logger: Logger,
    pub(super) rng: Rng,
    sabotage: Sabotage,
    pub(super) usage: Usage,
    pub(super) suffered: Vec<Fault>,
    pub(super) swaps: usize,
}

impl Station {
    /// Its uplink is among the `others`.
    pub(super) fn start(
        gateway: &'static Gateway,
        others: &[Self],
        mut rng: Rng,
        sabotage: Sabotage,
    ) -> Self {
        let mut manifest = gateway.manifest() + sabotage.in_manifest(gateway.name);
        if let Some(Self { gateway, broker, .. }) =
            others.iter().find(|other| Some(other.gateway.name) == gateway.uplink)
        {
            manifest +=
                &format!("uplink: {{node: {}, broker: '{}'}}\n", gateway.name, broker.url());
        }
        let broker = Mosquitto::new();
        let mut station = Self {
            gateway,
            node: Node::new(gateway.name, &broker.url(), &manifest),
            mqtt: Mqtt::connect(broker.port),
            broker,
            logger: Logger::new(gateway.name, rng.fork()),
            rng,
            sabotage,
            usage: Usage::default(),
            suffered: Vec::new(),
            swaps: 0,
        };
        station.write_clock(0);
        station.launch();
        wait_until("the gateway to be ready", || station.node.status().ready);
        station
    }

    /// Starts the gateway, on a wall clock that follows a file.
    pub(super) fn launch(&mut self) {
        let (library, clock) = (libfaketime(), self.node.path("clock"));
        self.node.launch(&[
            ("LD_PRELOAD", library.to_str().unwrap()),
            ("FAKETIME_TIMESTAMP_FILE", clock.to_str().unwrap()),
            ("FAKETIME_CACHE_DURATION", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
            ("NO_FAKE_STAT", "1"),
        ]);
    }

    pub(super) fn kill(&mut self) {
        let pid = self.node.process().pid().as_raw_nonzero();
        self.node.kill();
        // libfaketime had no chance to remove these.
        for name in ["faketime_shm", "sem.faketime_sem"] {
            fs::remove_file(format!("/dev/shm/{name}_{pid}")).ok();
        }
        self.sabotage.after_crash(&self.node);
    }

    pub(super) fn write_clock(&self, seconds_ahead: i64) {
        fs::write(self.node.path("clock.new"), format!("+{seconds_ahead}\n")).unwrap();
        fs::rename(self.node.path("clock.new"), self.node.path("clock")).unwrap();
    }

    /// Puts the gateway's clock ahead or right, and waits until it has noticed.
    pub(super) fn set_clock(&self, ahead: bool) {
        self.write_clock(if ahead { JUMP } else { 0 });
        wait_until("the clock to jump", || {
            let before = load::now();
            let lead = self.node.status().now - before;
            let expected = Span::from_secs(if ahead { JUMP } else { 0 });
            (expected..expected + Span::from_secs(JUMP / 3)).contains(&lead)
        });
    }

    /// Makes every write fail or succeed, and waits until the gateway has noticed.
    pub(super) fn set_disk(&mut self, full: bool) {
        let usual = getrlimit(Resource::Fsize);
        let limit = if full { Rlimit { current: Some(0), ..usual } } else { usual };
        prlimit(Some(self.node.process().pid()), Resource::Fsize, limit).unwrap();
        self.send();
        wait_until("the gateway to notice its disk", || {
            self.node.status().problems.concat().contains("the disk is full") == full
        });
    }

    /// Some time, up to `most` seconds.
    pub(super) fn a_while(&mut self, most: u64) -> Duration {
        Duration::from_millis(self.rng.u64(500..most * 1000))
    }

    /// Sends readings for up to `most` seconds.
    pub(super) fn feed(&mut self, most: u64) {
        let end = Instant::now() + self.a_while(most);
        while Instant::now() < end {
            self.send();
            thread::sleep(BETWEEN_MESSAGES.min(end - Instant::now()));
        }
    }

    fn send(&mut self) {
        self.mqtt.publish("readings", self.logger.message());
    }

    /// Sends again what a gateway or a broker may have taken with it.
    pub(super) fn resend(&mut self) {
        wait_until("the gateway to be online", || self.node.status().broker.online);
        self.logger.rewind();
        self.commit();
    }

    /// Brings about a commit of every reading so far. The gateway shows the last, and then answers
    /// a swap, which it may do only once all that came before is on disk.
    pub(super) fn commit(&mut self) {
        self.send();
        let last = self.logger.readings.last().unwrap();
        wait_until("the last reading to arrive", || {
            let recent = self.node.client().call(&Request::Recent { sensor: last.sensor.clone() });
            let samples = recent.map(|it| serde_json::from_value::<Vec<Sample>>(it).unwrap());
            samples.is_ok_and(|samples| samples.iter().any(|sample| sample.time == last.time))
        });
        self.swap();
        self.logger.note_commit();
    }

    pub(super) fn swap(&mut self) {
        let request = self.some_swap();
        self.node.client().call(&request).unwrap();
        self.swaps += 1;
    }

    pub(super) fn some_swap(&mut self) -> Request {
        let epsilon = f64::from(self.rng.u8(1..=100)) / 100.0;
        let strategy = self.rng.choice(["indexed", "probe", "probe(explore = 1)"]).unwrap();
        let clauses = format!("SIMILARITY distance(epsilon = {epsilon}) STRATEGY {strategy}");
        Request::Swap { name: SWAPPED.into(), clauses, shadow: false }
    }

    pub(super) fn is_approximate(&self) -> bool {
        self.node.explain(SWAPPED).sql.ends_with("STRATEGY probe")
    }

    /// The epoch of each query, the swapped one last.
    pub(super) fn epochs(&self) -> Vec<u64> {
        self.gateway.queries().map(|query| self.node.explain(query).epoch).collect()
    }
}

fn libfaketime() -> PathBuf {
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    [&multiarch, "/usr/lib", "/usr/lib64"]
        .map(|folder| PathBuf::from(folder).join("faketime/libfaketimeMT.so.1"))
        .into_iter()
        .find(|path| path.exists())
        .expect("the soak needs libfaketime; on Debian, run `sudo apt-get install libfaketime`")
}
