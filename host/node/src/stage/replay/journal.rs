//! A replay's latest results, and those who follow them.

use std::collections::VecDeque;

use bytes::Bytes;
use isotherm_core::Directory;
use isotherm_core::row::Row;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::api::Lines;

const MAX_KEPT: usize = 5000;
/// A watcher is let go if it falls this many turns behind, or if one turn gives this many bytes.
const MAX_RUNS: usize = 64;
const MAX_RUN_BYTES: usize = 4 << 20;

#[derive(Serialize)]
struct Line<R> {
    #[serde(flatten)]
    row: R,
    #[serde(skip_serializing_if = "Option::is_none")]
    seq: Option<u64>,
    epoch: u64,
}

#[derive(Default)]
pub(super) struct Journal {
    /// How many times the recording has been played before.
    pub(super) epoch: u64,
    /// How many results there have been, which is also the `seq` of the latest.
    pub(super) count: u64,
    kept: VecDeque<(u64, Row)>,
    watchers: Vec<mpsc::Sender<Bytes>>,
    unsent: Vec<u8>,
}

impl Journal {
    pub(super) fn record(&mut self, row: Row, directory: &Directory) {
        self.count += 1;
        if self.unsent.len() > MAX_RUN_BYTES {
            (self.watchers, self.unsent) = Default::default();
        }
        if !self.watchers.is_empty() {
            let line = self.line(&row, Some(self.count), directory);
            self.unsent.extend(line);
        }
        if self.kept.len() == MAX_KEPT {
            self.kept.pop_front();
        }
        self.kept.push_back((self.count, row));
    }

    /// A restated row has no `seq`.
    pub(super) fn line(&self, row: &Row, seq: Option<u64>, directory: &Directory) -> Vec<u8> {
        let line = Line { row: row.named(directory), seq, epoch: self.epoch };
        let mut text = serde_json::to_vec(&line).unwrap_or_default();
        text.push(b'\n');
        text
    }

    pub(super) fn flush(&mut self) {
        let run = Bytes::from(std::mem::take(&mut self.unsent));
        self.watchers.retain(|watcher| match run.is_empty() {
            true => !watcher.is_closed(),
            false => watcher.try_send(run.clone()).is_ok(),
        });
    }

    /// Adds a watcher, whose stream begins with `first`.
    pub(super) fn watch(&mut self, first: Vec<u8>) -> Lines {
        let (watcher, lines) = mpsc::channel(MAX_RUNS);
        if first.is_empty() || watcher.try_send(first.into()).is_ok() {
            self.watchers.push(watcher);
        }
        lines
    }

    pub(super) fn after(&self, seen: u64, directory: &Directory) -> serde_json::Value {
        let later = self.kept.iter().filter(|&&(seq, _)| seq > seen);
        let lines = later.map(|(seq, row)| Line {
            row: row.named(directory),
            seq: Some(*seq),
            epoch: self.epoch,
        });
        serde_json::json!(Vec::from_iter(lines))
    }
}
