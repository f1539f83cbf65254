//! What an instance may take of memory, time and address space.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use isotherm_core::Span;
use isotherm_core::service::Cause;
use wasmtime::{ResourceLimiter, UpdateDeadline};

use super::ticker::TICK;
use crate::Manifest;

/// The most bytes that one call may hand to the host.
pub(super) const MAX_OUTPUT: usize = 64 << 20;
/// Half of a Pi's address space.
pub(super) const MAX_LARGE_RESERVATIONS: usize = 64;
const MAX_TABLE_ELEMENTS: usize = 100_000;
const MAX_TABLES: usize = 8;
const MAX_CORE_INSTANCES: usize = 32;

/// Address space belongs to the process, so the count does too.
static LARGE_RESERVATIONS: AtomicUsize = AtomicUsize::new(0);

/// One instance's limits, and how much of its deadline the running call has used.
pub(super) struct Limits {
    memory: u64,
    deadline: Span,
    /// The engine of scripts ends an overdue call by itself, and is given this long to do so.
    grace: Span,
    spent: Span,
}

impl Limits {
    pub(super) fn of(manifest: &Manifest) -> Self {
        let grace = if manifest.script.is_some() { Span::from_millis(200) } else { Span::ZERO };
        Self { memory: manifest.memory(), deadline: manifest.deadline(), grace, spent: Span::ZERO }
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.spent > self.deadline
    }

    pub(super) fn begin_call(&mut self) {
        self.spent = Span::ZERO;
    }

    /// A guest that is kept off the processor for many ticks sees only one of them, so a stalled
    /// machine does not make a sound bundle overrun.
    pub(super) fn tick(&mut self) -> wasmtime::Result<UpdateDeadline> {
        if self.spent >= self.deadline + self.grace {
            return Err(Cause::Deadline(self.deadline).into());
        }
        self.spent = self.spent + TICK;
        Ok(UpdateDeadline::Continue(1))
    }
}

impl ResourceLimiter for Limits {
    /// Trapping here names the cause; a refusal would come out as the allocator's abort.
    fn memory_growing(
        &mut self,
        _: usize,
        bytes: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if bytes as u64 > self.memory { Err(Cause::Memory(self.memory).into()) } else { Ok(true) }
    }

    fn table_growing(&mut self, _: usize, size: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(size <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        1
    }
}

/// The right to one large reservation.
pub(super) struct LargeReservation(());

impl LargeReservation {
    pub(super) fn take() -> Option<Self> {
        // Under `ulimit -v`, a single one could take all the room there is.
        let limited = rustix::process::getrlimit(rustix::process::Resource::As).current.is_some();
        let one_more = |taken| (!limited && taken < MAX_LARGE_RESERVATIONS).then_some(taken + 1);
        LARGE_RESERVATIONS.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Self(()))
    }
}

impl Drop for LargeReservation {
    fn drop(&mut self) {
        LARGE_RESERVATIONS.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::hollow;

    #[test]
    fn each_call_gets_its_whole_deadline_and_no_more() {
        let mut limits = Limits::of(hollow("near@1.0.0", "limits: {deadline: 30ms}").manifest());
        for _ in 0..2 {
            limits.begin_call();
            // The first tick may come at once, so the fourth is the first that is surely too late.
            assert_eq!([(); 4].map(|()| limits.tick().is_ok()), [true, true, true, false]);
        }
    }
}
