//! An instance that several entries share, to save memory. A fault of it is a fault of them all.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use isotherm_core::service::Fault;

use super::{Instance, StartError};

/// The instance of one bundle that the next entry may join, while any entry is left in it.
pub(super) struct Vacancy<G>(Mutex<Weak<Mutex<Shared<G>>>>);

struct Shared<G> {
    instance: Instance<G>,
    /// Why it must not be called again.
    ruin: Option<Fault>,
    /// How many entries it has had.
    opened: u32,
}

/// One entry's share of an instance.
pub(super) struct Share<G> {
    shared: Arc<Mutex<Shared<G>>>,
    /// What the instance knows it by.
    pub(super) entry: u32,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<G> Default for Vacancy<G> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<G> Vacancy<G> {
    /// A share of the present instance, or of a new one if that is ruined or has `most` entries.
    pub(super) fn take(
        &self,
        most: usize,
        start: impl FnOnce() -> Result<Instance<G>, StartError>,
    ) -> Result<Share<G>, StartError> {
        let mut present = lock(&self.0);
        let has_room = present.strong_count() < most;
        let shared = match present.upgrade().filter(|it| has_room && lock(it).ruin.is_none()) {
            Some(shared) => shared,
            None => Arc::new(Mutex::new(Shared { instance: start()?, ruin: None, opened: 0 })),
        };
        *present = Arc::downgrade(&shared);
        let entry = {
            let mut shared = lock(&shared);
            shared.opened += 1;
            shared.opened
        };
        Ok(Share { shared, entry })
    }
}

impl<G> Share<G> {
    /// Makes calls that no other entry's come between. After a fault, every entry gets that fault.
    pub(super) fn call<R>(
        &self,
        calls: impl FnOnce(&mut Instance<G>) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        let Shared { instance, ruin, .. } = &mut *lock(&self.shared);
        ruin.clone().map_or_else(|| calls(instance), Err).inspect_err(|it| *ruin = Some(it.clone()))
    }

    /// For what needs no call, such as the log.
    pub(super) fn with<R>(&self, look: impl FnOnce(&mut Instance<G>) -> R) -> R {
        look(&mut lock(&self.shared).instance)
    }
}
