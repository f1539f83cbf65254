//! A real mosquitto on a free loopback port, for tests and benchmarks. Dropping it ends it.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

/// A loopback port that nothing listens on. It is below those that the system hands out, so that
/// none takes it during an outage.
pub fn free_port() -> u16 {
    let mut ports = fastrand::Rng::with_seed(RandomState::new().hash_one("port"));
    loop {
        let port = ports.u16(10_000..32_000);
        if std::net::TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

/// A broker that keeps its port when it is stopped and started. Whatever fails, panics.
pub struct Mosquitto {
    /// Where it listens.
    pub port: u16,
    settings: String,
    folder: TempDir,
    process: Option<Child>,
}

impl Mosquitto {
    /// Open to all, with no limit on its queues, and with sessions that outlast [`Self::stop`].
    #[expect(clippy::new_without_default, reason = "it starts a process")]
    pub fn new() -> Self {
        let settings = "allow_anonymous true\npersistence true\nmax_queued_messages 0";
        Self::with(settings, &[])
    }

    /// Runs the `commands` in a new folder, and then mosquitto with these lines in its settings.
    pub fn with(settings: &str, commands: &[&str]) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        for words in commands.iter().map(|command| Vec::from_iter(command.split_whitespace())) {
            let output = Command::new(words[0]).args(&words[1..]).current_dir(&folder).output();
            assert!(output.as_ref().is_ok_and(|o| o.status.success()), "{words:?}: {output:?}");
        }
        let mut broker = Self { port: 0, settings: settings.to_owned(), folder, process: None };
        broker.launch(free_port);
        broker
    }

    /// As a manifest names it.
    pub fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    /// Where its settings and the files of its commands are.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Starts it again.
    pub fn start(&mut self) {
        let port = self.port;
        self.launch(|| port);
    }

    /// Lets it save its sessions and retained messages, and end.
    pub fn stop(&mut self) {
        self.end(Signal::TERM);
    }

    /// Ends it so that it forgets everything.
    pub fn kill(&mut self) {
        self.end(Signal::KILL);
        fs::remove_file(self.folder().join("mosquitto.db")).ok();
    }

    fn end(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take() {
            kill_process(Pid::from_child(&process), signal).ok();
            process.wait().ok();
        }
    }

    /// It ends at once if its port is taken, and then tries the next.
    fn launch(&mut self, mut next_port: impl FnMut() -> u16) {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            if self.process.is_none() {
                self.port = next_port();
                self.process = Some(self.spawn().expect("these tests need mosquitto"));
            }
            thread::sleep(Duration::from_millis(10));
            if self.log().contains(" running") {
                return;
            }
            self.process.take_if(|process| !matches!(process.try_wait(), Ok(None)));
        }
        panic!("mosquitto did not start");
    }

    fn spawn(&self) -> std::io::Result<Child> {
        let Self { port, settings, .. } = self;
        // `user` matters only to root, who would otherwise lose access to the folder.
        let all =
            format!("user root\nset_tcp_nodelay true\nlistener {port} 127.0.0.1\n{settings}\n");
        fs::write(self.folder().join("mosquitto.conf"), all)?;
        let debian = "/usr/sbin/mosquitto";
        Command::new(if Path::new(debian).exists() { debian } else { "mosquitto" })
            .args(["-c", "mosquitto.conf"])
            .current_dir(self.folder())
            .stderr(File::create(self.folder().join("log"))?)
            .spawn()
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder().join("log")).unwrap_or_default()
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            eprintln!("-- mosquitto said:\n{}", self.log());
        }
    }
}
