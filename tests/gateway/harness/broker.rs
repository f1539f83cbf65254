//! A real mosquitto, which keeps its port and its sessions when it is stopped and started.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use super::{Process, wait_for};

pub(crate) struct Mosquitto {
    pub(crate) port: u16,
    process: Option<Process>,
    folder: TempDir,
}

impl Mosquitto {
    pub(crate) fn new() -> Self {
        let mut broker = Self { port: 0, process: None, folder: TempDir::new().unwrap() };
        // Below the ports that the system hands out, so that none takes it during an outage.
        let mut ports = fastrand::Rng::with_seed(RandomState::new().hash_one("port"));
        broker.process = Some(wait_for("a free port", || {
            broker.port = ports.u16(10_000..32_000);
            broker.launch()
        }));
        broker
    }

    pub(crate) fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    pub(crate) fn start(&mut self) {
        self.process = Some(wait_for("mosquitto to start", || self.launch()));
    }

    /// It saves its sessions and retained messages first.
    pub(crate) fn stop(&mut self) {
        let mut process = self.process.take().unwrap();
        process.signal(Signal::TERM);
        process.ends();
    }

    /// It forgets everything.
    pub(crate) fn kill(&mut self) {
        self.process = None;
        fs::remove_file(self.folder.path().join("mosquitto.db")).ok();
    }

    fn launch(&self) -> Option<Process> {
        // `user` matters only to root, who would otherwise lose access to the folder.
        let settings = format!(
            "user root\nlistener {} 127.0.0.1\nallow_anonymous true\npersistence true\n\
             max_queued_messages 0\nset_tcp_nodelay true\n",
            self.port
        );
        fs::write(self.folder.path().join("mosquitto.conf"), settings).unwrap();
        let process = Process::spawn(Self::command().current_dir(&self.folder));
        process.says(" running").then_some(process)
    }

    /// Runs it with the `mosquitto.conf` of its current folder.
    pub(crate) fn command() -> Command {
        let debian = "/usr/sbin/mosquitto";
        let mut command =
            Command::new(if Path::new(debian).exists() { debian } else { "mosquitto" });
        command.args(["-c", "mosquitto.conf"]);
        command
    }
}
