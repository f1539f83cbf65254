//! What the sandbox keeps about a bundle, for only as long as someone holds that bundle.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::bundle::Contents;
use crate::{Bundle, Digest};

type Slots<T> = HashMap<Digest, (Weak<Contents>, Arc<T>)>;

/// A shared `T` for each bundle. Years of updates leave nothing behind in it.
#[derive(Default)]
pub(super) struct PerBundle<T>(Mutex<Slots<T>>);

impl<T: Default> PerBundle<T> {
    pub(super) fn of(&self, bundle: &Bundle) -> Arc<T> {
        let mut slots = self.slots();
        slots.retain(|_, (holders, _)| holders.strong_count() > 0);
        let empty = || (bundle.downgrade(), Arc::default());
        slots.entry(bundle.digest()).or_insert_with(empty).1.clone()
    }

    pub(super) fn get(&self, digest: Digest) -> Option<Arc<T>> {
        self.slots().get(&digest).map(|(_, kept)| kept.clone())
    }

    fn slots(&self) -> MutexGuard<'_, Slots<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
