//! A bound on the bytes that wait for clients who do not read.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Clones share one budget.
#[derive(Clone)]
pub(crate) struct Unsent {
    most: u32,
    free: Arc<Semaphore>,
}

struct Counted {
    bytes: Vec<u8>,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Unsent {
    pub(crate) fn new(most: u32) -> Self {
        Self { most, free: Arc::new(Semaphore::new(most as usize)) }
    }

    /// Counts `bytes` until the last clone is dropped, or gives them back if there is no room.
    /// What is larger than the whole budget has room when nothing else waits.
    pub(crate) fn hold(&self, bytes: Vec<u8>) -> Result<Bytes, Vec<u8>> {
        let share = bytes.capacity().min(self.most as usize) as u32;
        match self.free.clone().try_acquire_many_owned(share) {
            Ok(share) => Ok(Bytes::from_owner(Counted { bytes, _share: share })),
            Err(_) => Err(bytes),
        }
    }
}
