//! Numbers a query's rows, and hands them to the spool and to those who watch.

use std::collections::VecDeque;

use bytes::Bytes;
use isotherm_core::Directory;
use isotherm_core::row::{Pair, Row, Sign};
use serde::{Deserialize, Serialize};

use super::watchers::Watchers;
use crate::mqtt::Message;
use crate::store::Spool;

/// Results are published before they are committed, so their numbers come from blocks that are.
const SEQ_BLOCK: u64 = 1_000_000;
const ID_BLOCK: u64 = 1000;

/// How much of the latest results is kept for those who poll.
const RECENT_ROWS: usize = 1000;
const RECENT_BYTES: usize = 256 << 10;

/// The next `seq`, and the next phenomenon id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Counters {
    pub(super) seq: u64,
    pub(super) id: u64,
}

impl Counters {
    pub(super) const FIRST: Self = Self { seq: 1, id: 1 };
}

#[derive(Serialize)]
struct Numbered<R> {
    #[serde(flatten)]
    row: R,
    #[serde(skip_serializing_if = "Option::is_none")]
    seq: Option<u64>,
    epoch: u64,
}

pub(super) struct Outlet {
    topic: String,
    pub(super) epoch: u64,
    pub(super) next: Counters,
    /// Numbers from these on may not be published until a commit has raised them.
    reserved: Counters,
    /// While a query is rebuilt, its rows have been published already.
    pub(super) muted: bool,
    /// Sums up the live pairs, to tell after a restart whether the very same have come back.
    pub(super) pairs_digest: u64,
    pub(super) results: u64,
    recent: VecDeque<(u64, Bytes)>,
    recent_bytes: usize,
    pub(super) watchers: Watchers,
}

impl Outlet {
    pub(super) fn new(node: &str, query: &str, epoch: u64, next: Counters) -> Self {
        Self {
            topic: format!("isotherm/{node}/results/{query}"),
            epoch,
            next,
            reserved: next,
            muted: false,
            pairs_digest: 0,
            results: 0,
            recent: VecDeque::new(),
            recent_bytes: 0,
            watchers: Watchers::default(),
        }
    }

    /// Carries on from the outlet of the same query, whose numbers are exact.
    pub(super) fn take_over(&mut self, before: Self) {
        *self = Self { epoch: self.epoch, pairs_digest: 0, ..before };
    }

    pub(super) fn emit(&mut self, row: &Row, directory: &Directory, spool: &mut Spool) {
        match row {
            Row::Phenomenon(change) => self.next.id = self.next.id.max(change.id + 1),
            Row::Pair(pair) => {
                self.pairs_digest = self.pairs_digest.wrapping_add(digest(pair, directory))
            }
            Row::Reading { .. } => {}
        }
        if self.muted {
            return;
        }
        let line = Bytes::from(self.line(row, Some(self.next.seq), directory));
        self.watchers.push(|lines| lines.extend_from_slice(&line));
        self.recent_bytes += line.len();
        self.recent.push_back((self.next.seq, line.clone()));
        while self.recent.len() > RECENT_ROWS
            || (self.recent_bytes > RECENT_BYTES && self.recent.len() > 1)
        {
            self.recent_bytes -= self.recent.pop_front().map_or(0, |(_, line)| line.len());
        }
        spool.push(Message::new(self.topic.clone(), line));
        self.next.seq += 1;
        self.results += 1;
    }

    pub(super) fn line(&self, row: &Row, seq: Option<u64>, directory: &Directory) -> Vec<u8> {
        let numbered = Numbered { row: row.named(directory), seq, epoch: self.epoch };
        serde_json::to_vec(&numbered).expect("a row is a map with text for keys")
    }

    /// The latest results with a `seq` above `after`.
    pub(super) fn recent(&self, after: u64) -> impl Iterator<Item = &Bytes> {
        self.recent.iter().filter(move |(seq, _)| *seq > after).map(|(_, line)| line)
    }

    /// Whether it has given numbers that a crash could make it give again.
    pub(super) fn is_overdrawn(&self) -> bool {
        self.next.seq > self.reserved.seq || self.next.id > self.reserved.id
    }

    /// Takes new blocks if the present ones are half used, and gives where they end.
    pub(super) fn reserve(&mut self) -> Counters {
        let raise = |reserved: &mut u64, next: u64, block: u64| {
            if *reserved < next + block / 2 {
                *reserved = (next / block + 2) * block + 1;
            }
        };
        raise(&mut self.reserved.seq, self.next.seq, SEQ_BLOCK);
        raise(&mut self.reserved.id, self.next.id, ID_BLOCK);
        self.reserved
    }
}

/// What a tuple adds to the digest; its negative takes the same away. It is stored, so this is
/// FNV-1a written out, which no upgrade of a library can change.
fn digest(Pair { sign, i, j, .. }: &Pair, directory: &Directory) -> u64 {
    let bytes = [i, j].into_iter().flat_map(|reading| {
        directory.name(reading.sensor).bytes().chain(reading.time.micros().to_le_bytes())
    });
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325, step);
    if *sign == Sign::Plus { hash } else { hash.wrapping_neg() }
}
