//! Holds the one value that a WASM instance serves, between the host's calls.

use std::any::Any;
use std::cell::RefCell;

use crate::{Error, log};

thread_local! {
    static INSTANCE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

/// Keeps what `make` gives. From here on a panic is logged, so the host can show its message.
pub(crate) fn start<T: Any>(make: impl FnOnce() -> Result<T, Error>) -> Result<(), String> {
    std::panic::set_hook(Box::new(|panic| log::error(&panic.to_string())));
    INSTANCE.set(Some(Box::new(make()?)));
    Ok(())
}

pub(crate) fn with<T: Any, R>(call: impl FnOnce(&mut T) -> R) -> R {
    INSTANCE.with_borrow_mut(|instance| {
        let started = instance.as_mut().and_then(|instance| instance.downcast_mut());
        call(started.expect("the host calls `start` first"))
    })
}
