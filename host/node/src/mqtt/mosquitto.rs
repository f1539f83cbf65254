//! A real mosquitto on a free loopback port, for tests.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::manifest::{Broker, BrokerChoice, Manifest};

pub(super) struct Mosquitto {
    folder: TempDir,
    pub(crate) port: u16,
    process: Option<Child>,
}

impl Mosquitto {
    pub(super) fn open() -> Self {
        Self::with("allow_anonymous true\nallow_duplicate_messages true", &[])
    }

    /// Runs the `commands` in a new folder, and then mosquitto with these lines in its settings.
    pub(super) fn with(settings: &str, commands: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        for words in commands.iter().map(|command| Vec::from_iter(command.split_whitespace())) {
            let output = Command::new(words[0]).args(&words[1..]).current_dir(&folder).output();
            assert!(output.as_ref().is_ok_and(|o| o.status.success()), "{words:?}: {output:?}");
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        // `user` matters only to root, who would otherwise lose access to the folder.
        let settings = format!("user root\nlistener {port} 127.0.0.1\n{settings}\n");
        std::fs::write(folder.path().join("mosquitto.conf"), settings).unwrap();
        let mut mosquitto = Self { folder, port, process: None };
        mosquitto.start();
        mosquitto
    }

    pub(super) fn start(&mut self) {
        let debian = "/usr/sbin/mosquitto";
        let mut command =
            Command::new(if Path::new(debian).exists() { debian } else { "mosquitto" });
        command.args(["-c", "mosquitto.conf"]).current_dir(&self.folder).stderr(Stdio::null());
        self.process = Some(command.spawn().expect("these tests need mosquitto"));
        let start = Instant::now();
        while TcpStream::connect(("127.0.0.1", self.port)).is_err() {
            assert!(start.elapsed() < Duration::from_secs(60), "mosquitto did not start");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Stops it so abruptly that it forgets every session.
    pub(super) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// The broker that a manifest in its folder gets from `broker: {url: ..., KEYS}`.
    pub(super) fn broker(&self, scheme: &str, keys: &str) -> Broker {
        let text =
            format!("node: n\nbroker: {{url: '{scheme}://127.0.0.1:{}', {keys}}}", self.port);
        match Manifest::parse(&text, self.folder.path()).unwrap().broker {
            BrokerChoice::External(broker) => broker,
            BrokerChoice::Embedded(_) => unreachable!("it has a URL"),
        }
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        self.kill();
    }
}
