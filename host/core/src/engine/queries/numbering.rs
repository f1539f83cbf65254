//! Gives each of a query's results its `seq` and `epoch`.

use crate::Directory;
use crate::engine::output::{Numbered, Results};
use crate::engine::stored::Counters;
use crate::row::Row;

/// Results are published before they are committed, so their numbers come from blocks that are.
const SEQ_BLOCK: u64 = 1_000_000;
const ID_BLOCK: u64 = 1000;

/// The numbers of one query's results.
#[derive(Clone, Debug)]
pub struct Numbering {
    name: String,
    /// Of its results from now on.
    pub epoch: u64,
    /// How many results it has given since the gateway started.
    pub results: u64,
    pub(super) next: Counters,
    /// Numbers from these on may not be published until a commit has raised them.
    reserved: Counters,
}

impl Numbering {
    pub(super) fn new(name: &str, epoch: u64, next: Option<Counters>) -> Self {
        let next = next.unwrap_or(Counters { seq: 1, id: 1 });
        Self { name: name.to_owned(), epoch, results: 0, next, reserved: next }
    }

    /// The `seq` of the latest result.
    pub fn last_seq(&self) -> u64 {
        self.next.seq - 1
    }

    /// Numbers a row, and passes it on unless it was published before a restart.
    #[inline]
    pub(super) fn emit(&mut self, row: Row, directory: &Directory, results: Option<Results<'_>>) {
        if let Row::Phenomenon(change) = &row {
            self.next.id = self.next.id.max(change.id + 1);
        }
        if let Some(results) = results {
            results(Numbered { seq: Some(self.next.seq), ..self.restated(row, directory) });
            self.next.seq += 1;
            self.results += 1;
        }
    }

    pub(super) fn restated<'a>(&'a self, row: Row, directory: &'a Directory) -> Numbered<'a> {
        Numbered { query: &self.name, row, seq: None, epoch: self.epoch, directory }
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
