//! Hands work to a thread. It holds one item for each sensor, so a stalled thread cannot fill it.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::lock;

/// Numbers a sensor for as long as it keeps its wiring.
pub(super) type Serial = u64;

pub(super) struct Mailbox<T> {
    /// None once it is closed.
    items: Mutex<Option<BTreeMap<Serial, T>>>,
    posted: Condvar,
}

impl<T> Mailbox<T> {
    pub(super) fn new() -> Self {
        Self { items: Mutex::new(Some(BTreeMap::new())), posted: Condvar::new() }
    }

    /// Replaces any item that is waiting for the same sensor.
    pub(super) fn post(&self, serial: Serial, item: T) {
        if let Some(items) = &mut *lock(&self.items) {
            items.insert(serial, item);
            self.posted.notify_one();
        }
    }

    pub(super) fn close(&self) {
        lock(&self.items).take();
        self.posted.notify_one();
    }

    /// Waits up to `patience` for an item, and gives all that there are; none once closed.
    pub(super) fn collect(&self, patience: Duration) -> Option<BTreeMap<Serial, T>> {
        let idle =
            |items: &mut Option<BTreeMap<_, _>>| items.as_ref().is_some_and(BTreeMap::is_empty);
        let waited = self.posted.wait_timeout_while(lock(&self.items), patience, idle);
        let (mut items, _) = waited.unwrap_or_else(PoisonError::into_inner);
        items.as_mut().map(std::mem::take)
    }
}
