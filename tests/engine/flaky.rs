//! A real join that dies in the middle of its work.

use isotherm_core::Time;
use isotherm_core::service::{Arrivals, Cause, Fault, Join, Note, Pairs, Pass, Places, Service};

pub(super) struct Flaky {
    pub(super) join: Box<dyn Join>,
    /// How many pulls it has left. Each is of one arrival or a few, so it dies inside batches too.
    pub(super) pulls: usize,
}

impl Service for Flaky {
    fn fault(&self, cause: Cause) -> Fault {
        self.join.fault(cause)
    }
    fn snapshot(&mut self) -> Result<Vec<u8>, Fault> {
        self.join.snapshot()
    }
    fn restore(&mut self, snapshot: &[u8]) -> Result<(), Fault> {
        self.join.restore(snapshot)
    }
}

impl Join for Flaky {
    fn place(&mut self, places: &Places) -> Result<(), Fault> {
        self.join.place(places)
    }
    fn push(&mut self, arrivals: &Arrivals, pass: Pass) -> Result<(), Fault> {
        self.join.push(arrivals, pass)
    }
    fn pull(&mut self, _: u32) -> Result<Pairs, Fault> {
        let dead = || self.join.fault(Cause::Trap("worn out".to_owned()));
        self.pulls = self.pulls.checked_sub(1).ok_or_else(dead)?;
        self.join.pull(1)
    }
    fn wants_notes(&self) -> bool {
        self.join.wants_notes()
    }
    fn notify(&mut self, now: Time, notes: &[Note]) -> Result<(), Fault> {
        self.join.notify(now, notes)
    }
}
