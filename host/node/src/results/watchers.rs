//! Those who follow a stream of lines. One that cannot keep up is let go, never waited for.

use std::collections::VecDeque;
use std::sync::LazyLock;

use bytes::Bytes;
use tokio::sync::mpsc;

use crate::api::{Lines, Problem, ProblemKind, Unsent};

/// The most watchers of one stream.
const MAX_WATCHERS: usize = 64;
/// How far a watcher may fall behind: so many runs of lines, and so many bytes.
const MAX_RUNS: usize = 16_384;
const MAX_BYTES: usize = 16 << 20;
/// How far one may be behind, once all streams together hold more than [`UNSENT`] allows.
const MAX_BYTES_IF_CROWDED: usize = 1 << 20;

/// Memory belongs to the process, so the count does too.
static UNSENT: LazyLock<Unsent> = LazyLock::new(|| Unsent::new(64 << 20));

struct Watcher {
    runs: mpsc::Sender<Bytes>,
    /// The sizes of the runs that it may not have taken yet, oldest first, and their sum.
    sizes: VecDeque<usize>,
    behind: usize,
}

impl Watcher {
    fn send(&mut self, run: &Bytes, most: usize) -> bool {
        let untaken = MAX_RUNS - self.runs.capacity();
        self.behind -= self.sizes.drain(..self.sizes.len().saturating_sub(untaken)).sum::<usize>();
        let keeps_up = self.behind <= most && self.runs.try_send(run.clone()).is_ok();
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
            let busy = |_| {
                Problem::new(
                    ProblemKind::Unavailable,
                    "too much waits for watchers that do not read",
                )
                .with_help("try again in a minute")
            };
            watcher.send(&UNSENT.hold(first).map_err(busy)?, MAX_BYTES);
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
            let (run, most) = match UNSENT.hold(std::mem::take(&mut self.unsent)) {
                Ok(run) => (run, MAX_BYTES),
                Err(run) => (run.into(), MAX_BYTES_IF_CROWDED),
            };
            self.watchers.retain_mut(|watcher| watcher.send(&run, most));
        }
    }
}
