//! One query's latest results, and those who watch for more.

use std::collections::VecDeque;

use bytes::Bytes;
use isotherm_core::engine::{Engine, Numbered};

use super::watchers::Watchers;
use crate::api::{Lines, Problem};

/// A query's results as lines of JSON.
pub struct ResultLog {
    /// Each with its `seq`.
    recent: VecDeque<(u64, Bytes)>,
    bytes: usize,
    /// The most lines, and the most bytes, that are kept for those who poll.
    most: (usize, usize),
    watchers: Watchers,
}

impl Default for ResultLog {
    fn default() -> Self {
        Self::keeping(1000, 256 << 10)
    }
}

fn line(result: &Numbered<'_>) -> Vec<u8> {
    serde_json::to_vec(result).expect("a result is a map with text for keys")
}

impl ResultLog {
    /// A log that keeps the latest result, and before it up to so many lines and bytes in all.
    pub fn keeping(lines: usize, bytes: usize) -> Self {
        Self {
            recent: VecDeque::new(),
            bytes: 0,
            most: (lines, bytes),
            watchers: Watchers::default(),
        }
    }

    /// Takes a result, and gives its line.
    pub fn add(&mut self, result: &Numbered<'_>) -> Bytes {
        let line = Bytes::from(line(result));
        self.watchers.push(|lines| lines.extend_from_slice(&line));
        self.bytes += line.len();
        self.recent.push_back((result.seq.unwrap_or_default(), line.clone()));
        while self.recent.len() > self.most.0 || (self.bytes > self.most.1 && self.recent.len() > 1)
        {
            self.bytes -= self.recent.pop_front().map_or(0, |(_, line)| line.len());
        }
        line
    }

    /// The latest results with a `seq` above `seen`, oldest first.
    pub fn after(&self, seen: u64) -> impl Iterator<Item = &str> {
        let later = self.recent.iter().filter(move |(seq, _)| *seq > seen);
        later.filter_map(|(_, line)| str::from_utf8(line).ok())
    }

    /// The live pairs or phenomena of `query` as lines, for one who has missed them.
    pub fn restated(engine: &mut Engine, query: &str) -> Vec<u8> {
        let mut lines = Vec::new();
        engine.restate(query, &mut |result| lines.extend(line(&result).into_iter().chain([b'\n'])));
        lines
    }

    /// Adds a watcher, whose stream begins with `first`.
    pub fn watch(&mut self, first: Vec<u8>) -> Result<Lines, Problem> {
        self.watchers.add(first)
    }

    /// Sends the watchers what has been added.
    pub fn flush(&mut self) {
        self.watchers.flush();
    }
}
