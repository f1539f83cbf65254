//! Advances an engine's epoch while calls are running, and sleeps when none is.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};

use isotherm_core::Span;
use wasmtime::Engine;

/// The resolution of deadlines.
pub(super) const TICK: Span = Span::from_millis(10);

#[derive(Default)]
struct Shared {
    calls: AtomicUsize,
    closed: AtomicBool,
}

/// The handle of the ticking thread, which ends when this is dropped.
pub(super) struct Ticker {
    shared: Arc<Shared>,
    thread: Thread,
}

/// Keeps the epoch advancing for as long as it lives.
pub(super) struct Ticking<'a>(&'a Shared);

impl Ticker {
    pub(super) fn spawn(engine: Engine) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let theirs = shared.clone();
        let tick = move || {
            while !theirs.closed.load(SeqCst) {
                // Sleeping first means that a burst of short calls wakes this thread once a tick.
                thread::sleep(TICK.into());
                if theirs.calls.load(SeqCst) > 0 {
                    engine.increment_epoch();
                } else {
                    thread::park();
                }
            }
        };
        let thread = thread::Builder::new().name("deadlines".into()).spawn(tick)?;
        Ok(Self { shared, thread: thread.thread().clone() })
    }

    pub(super) fn during_call(&self) -> Ticking<'_> {
        self.shared.calls.fetch_add(1, SeqCst);
        // This is a system call only if the thread is parked.
        self.thread.unpark();
        Ticking(&self.shared)
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        self.thread.unpark();
    }
}
