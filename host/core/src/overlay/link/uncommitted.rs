//! The batches of readings that a neighbour has yet to commit.
//!
//! Most leave before they are due to be stored, so a healthy link writes nothing to disk.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::frame::{BatchId, Session};
use crate::Time;

/// One batch, as it is held and stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::overlay) struct StoredBatch {
    pub(super) id: BatchId,
    readings: u32,
    pub(super) bytes: Arc<[u8]>,
    /// From when on a save stores it.
    #[serde(skip)]
    due: Time,
}

impl StoredBatch {
    /// With an allowance for its key and bookkeeping, so that tiny batches are bounded too.
    fn size(&self) -> usize {
        self.bytes.len() + 96
    }
}

#[derive(Debug)]
pub(in crate::overlay) struct Uncommitted {
    origin: Session,
    next_number: u64,
    batches: VecDeque<StoredBatch>,
    /// How many of the oldest batches are in the store.
    stored: usize,
    /// The numbers of batches that are in the store and no longer here.
    released: Vec<u64>,
    /// The number and the size of the stored batch that is still being filled.
    draft: Option<(u64, u32)>,
    bytes: usize,
    readings: u64,
}

impl Uncommitted {
    pub(super) fn new(origin: Session) -> Self {
        Self {
            origin,
            next_number: 0,
            batches: VecDeque::new(),
            stored: 0,
            released: Vec::new(),
            draft: None,
            bytes: 0,
            readings: 0,
        }
    }

    /// Takes back stored batches, in any order, before any is pushed.
    pub(in crate::overlay) fn restore(&mut self, mut batches: Vec<StoredBatch>) {
        batches.sort_by_key(|batch| batch.id.number);
        self.stored = batches.len();
        batches.into_iter().for_each(|batch| self.append(batch));
    }

    pub(super) fn push(&mut self, bytes: Arc<[u8]>, readings: u32, due: Time) -> BatchId {
        let id = self.next_id();
        self.append(StoredBatch { id, readings, bytes, due });
        id
    }

    fn next_id(&self) -> BatchId {
        BatchId { origin: self.origin, number: self.next_number }
    }

    fn append(&mut self, batch: StoredBatch) {
        self.next_number = batch.id.number.saturating_add(1);
        self.bytes += batch.size();
        self.readings += u64::from(batch.readings);
        self.batches.push_back(batch);
    }

    /// How many of the oldest batches a neighbour has if it has `last`.
    pub(super) fn count_through(&self, last: BatchId) -> usize {
        let candidates = self.batches.partition_point(|batch| batch.id.number <= last.number);
        let newest = self.batches.range(..candidates).rposition(|batch| batch.id.is_up_to(last));
        newest.map_or(0, |index| index + 1)
    }

    pub(super) fn pop(&mut self) -> Option<BatchId> {
        let batch = self.batches.pop_front()?;
        self.bytes -= batch.size();
        self.readings -= u64::from(batch.readings);
        if self.stored > 0 {
            self.stored -= 1;
            self.released.push(batch.id.number);
        }
        Some(batch.id)
    }

    pub(super) fn batches(&self) -> impl Iterator<Item = &StoredBatch> {
        self.batches.iter()
    }

    pub(in crate::overlay) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(in crate::overlay) fn readings(&self) -> u64 {
        self.readings
    }

    /// Whether any is in the store, or due to be by `now`.
    pub(in crate::overlay) fn is_overdue(&self, now: Time) -> bool {
        self.stored > 0 || self.batches.iter().any(|batch| batch.due <= now)
    }

    /// What to delete from the store and add to it, by number and in order, for it to have all that
    /// is due by `now`. If `drafted` readings are gathering, it is to have their `draft` too.
    pub(in crate::overlay) fn save(
        &mut self,
        now: Time,
        drafted: u32,
        draft: impl FnOnce() -> Vec<u8>,
    ) -> Vec<(u64, Option<StoredBatch>)> {
        let mut changes = Vec::from_iter(self.released.drain(..).map(|number| (number, None)));
        let new = (drafted > 0).then_some((self.next_number, drafted));
        let old = std::mem::replace(&mut self.draft, new);
        changes.extend(old.filter(|_| old != new).map(|(number, _)| (number, None)));

        let unstored = || self.batches.range(self.stored..);
        let due = unstored().rposition(|batch| batch.due <= now).map_or(0, |last| last + 1);
        changes.extend(unstored().take(due).map(|batch| (batch.id.number, Some(batch.clone()))));
        self.stored += due;

        if let Some((number, readings)) = new.filter(|_| old != new) {
            let batch =
                StoredBatch { id: self.next_id(), readings, bytes: draft().into(), due: now };
            changes.push((number, Some(batch)));
        }
        changes
    }

    /// The numbers of all that is in the store, which the caller is to delete.
    pub(in crate::overlay) fn unstore(&mut self) -> impl Iterator<Item = u64> {
        let stored = self.batches.range(..std::mem::take(&mut self.stored));
        let draft = self.draft.take().map(|(number, _)| number);
        self.released.drain(..).chain(stored.map(|batch| batch.id.number)).chain(draft)
    }
}
