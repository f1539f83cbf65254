//! Holds the values that a WASM instance serves, between the host's calls.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use crate::{Error, log};

thread_local! {
    /// By entry. Only a shared operator has more than one.
    static SERVED: RefCell<BTreeMap<u32, Box<dyn Any>>> = const { RefCell::new(BTreeMap::new()) };
    static SELECTED: Cell<u32> = const { Cell::new(0) };
}

/// Keeps what `make` gives. From here on a panic is logged, so the host can show its message.
pub(crate) fn start<T: Any>(make: impl FnOnce() -> Result<T, Error>) -> Result<(), String> {
    std::panic::set_hook(Box::new(|panic| log::error(&panic.to_string())));
    let value = Box::new(make()?);
    SERVED.with_borrow_mut(|served| served.insert(SELECTED.get(), value));
    Ok(())
}

pub(crate) fn with<T: Any, R>(call: impl FnOnce(&mut T) -> R) -> R {
    SERVED.with_borrow_mut(|served| {
        let started = served.get_mut(&SELECTED.get()).and_then(|value| value.downcast_mut());
        call(started.expect("the host calls `start` first"))
    })
}

pub(crate) fn select(entry: u32) {
    SELECTED.set(entry);
}

pub(crate) fn close(entry: u32) {
    SERVED.with_borrow_mut(|served| served.remove(&entry));
}
