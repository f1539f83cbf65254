//! Those who follow a stream of lines. One that cannot keep up is let go, never waited for.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::sync::mpsc;

use crate::api::{Lines, Problem, ProblemKind};

/// The most watchers of one stream.
const MAX_WATCHERS: usize = 64;
/// How far a watcher may fall behind: so many runs of lines, and so many bytes.
const MAX_RUNS: usize = 16_384;
const MAX_BYTES: usize = 16 << 20;

struct Watcher {
    runs: mpsc::Sender<Bytes>,
    /// The sizes of the runs that it may not have taken yet, oldest first, and their sum.
    sizes: VecDeque<usize>,
    behind: usize,
}

impl Watcher {
    fn send(&mut self, run: &Bytes) -> bool {
        let untaken = MAX_RUNS - self.runs.capacity();
        self.behind -= self.sizes.drain(..self.sizes.len().saturating_sub(untaken)).sum::<usize>();
        let keeps_up = self.behind <= MAX_BYTES && self.runs.try_send(run.clone()).is_ok();
        self.sizes.push_back(run.len());
        self.behind += run.len();
        keeps_up
    }
}

#[derive(Default)]
pub(super) struct Watchers {
    watchers: Vec<Watcher>,
    unsent: Vec<u8>,
}

impl Watchers {
    /// Adds a watcher, whose stream begins with `first`.
    pub(super) fn add(&mut self, first: Vec<u8>) -> Result<Lines, Problem> {
        self.watchers.retain(|watcher| !watcher.runs.is_closed());
        if self.watchers.len() >= MAX_WATCHERS {
            let message = format!("this stream already has {MAX_WATCHERS} watchers");
            return Err(
                Problem::new(ProblemKind::Unavailable, message).with_help("subscribe over MQTT")
            );
        }
        let (runs, lines) = mpsc::channel(MAX_RUNS);
        let mut watcher = Watcher { runs, sizes: Default::default(), behind: 0 };
        if !first.is_empty() {
            watcher.send(&first.into());
        }
        self.watchers.push(watcher);
        Ok(lines)
    }

    pub(super) fn is_watched(&self) -> bool {
        !self.watchers.is_empty()
    }

    /// Has `write` add a line, if anyone is watching.
    pub(super) fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.unsent.len() > MAX_BYTES {
            (self.watchers, self.unsent) = Default::default();
        }
        if self.is_watched() {
            write(&mut self.unsent);
            self.unsent.push(b'\n');
        }
    }

    pub(super) fn flush(&mut self) {
        if !self.unsent.is_empty() {
            let run = Bytes::from(std::mem::take(&mut self.unsent));
            self.watchers.retain_mut(|watcher| watcher.send(&run));
        }
    }
}
