//! A child process whose output is kept, and shown if the test fails.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process};

use super::wait_for;

pub(crate) struct Process {
    child: Child,
    stdout: Captured,
    stderr: Captured,
}

struct Captured {
    text: Arc<Mutex<String>>,
    reader: JoinHandle<()>,
}

impl Captured {
    fn new(pipe: impl Read + Send + 'static) -> Self {
        let text = Arc::new(Mutex::new(String::new()));
        let shared = text.clone();
        let keep = move |line: String| shared.lock().unwrap().push_str(&(line + "\n"));
        let reader =
            thread::spawn(|| BufReader::new(pipe).lines().map_while(Result::ok).for_each(keep));
        Self { text, reader }
    }

    fn text(&self) -> String {
        self.text.lock().unwrap().clone()
    }
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let stdout = Captured::new(child.stdout.take().unwrap());
        let stderr = Captured::new(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub(crate) fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub(crate) fn stderr(&self) -> String {
        self.stderr.text()
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub(crate) fn signal(&mut self, signal: Signal) {
        // The id of a process that has been waited for may be another's by now.
        assert!(self.is_running(), "it has ended already");
        kill_process(self.pid(), signal).unwrap();
    }

    /// Waits for `text` on standard error; false if the process ends without saying it.
    #[track_caller]
    pub(crate) fn says(&self, text: &str) -> bool {
        wait_for(text, || {
            let ended = self.stderr.reader.is_finished();
            let said = self.stderr().contains(text);
            (said || ended).then_some(said)
        })
    }

    /// Waits for its end, and gives its exit code.
    #[track_caller]
    pub(crate) fn ends(&mut self) -> Option<i32> {
        wait_for("a process to end", || {
            let is_read = self.stdout.reader.is_finished() && self.stderr.reader.is_finished();
            self.child.try_wait().unwrap().filter(|_| is_read)
        })
        .code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if thread::panicking() {
            eprintln!("-- process {} said:\n{}", self.child.id(), self.stderr());
        }
    }
}
