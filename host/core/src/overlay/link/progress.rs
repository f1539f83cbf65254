//! How far a neighbour's batches have come on their way to this gateway's disk.

use std::collections::VecDeque;

use super::frame::BatchId;

/// The most earlier lives of a neighbour whose batches are still known as repeats.
const MAX_LIVES: usize = 64;

/// The last batch to have reached each stage.
#[derive(Debug, Default)]
pub(in crate::overlay) struct Progress {
    received: Option<BatchId>,
    /// The caller has been given its readings.
    polled: Option<BatchId>,
    /// They are in a commit.
    saved: Option<BatchId>,
    pub(super) committed: Option<BatchId>,
    /// The store has its id. That can wait while its readings would be known as repeats anyway.
    noted: Option<BatchId>,
    /// Some that came since are too old for that.
    pub(in crate::overlay) has_old_readings: bool,
    /// The last batch received from each earlier life of the neighbour. Its spool may span several,
    /// and it sends all that is uncommitted again.
    earlier_lives: VecDeque<BatchId>,
}

impl Progress {
    pub(in crate::overlay) fn restored(id: Option<BatchId>) -> Self {
        Self { received: id, polled: id, saved: id, committed: id, noted: id, ..Self::default() }
    }

    /// Says whether `batch` is new.
    pub(super) fn receive(&mut self, batch: BatchId) -> bool {
        if self.received.iter().chain(&self.earlier_lives).any(|&last| batch.is_up_to(last)) {
            return false;
        }
        if let Some(last) = self.received.replace(batch).filter(|it| it.origin != batch.origin) {
            self.earlier_lives.truncate(MAX_LIVES - 1);
            self.earlier_lives.push_front(last);
        }
        true
    }

    pub(in crate::overlay) fn poll(&mut self) {
        self.polled = self.received;
    }

    /// Gives an id to store, if that is needed. It is if the neighbour `may_repeat` much later.
    pub(in crate::overlay) fn save(&mut self, may_repeat: bool) -> Option<BatchId> {
        self.saved = self.polled;
        if self.noted == self.saved || !(may_repeat || self.has_old_readings) {
            return None;
        }
        self.has_old_readings &= self.saved != self.received;
        self.noted = self.saved;
        self.noted
    }

    /// Says whether there is anything new to acknowledge.
    pub(super) fn commit(&mut self) -> bool {
        std::mem::replace(&mut self.committed, self.saved) != self.saved
    }
}
