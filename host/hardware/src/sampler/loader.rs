//! Starts drivers. Compiling one on its bus's thread would hold up the samples there.

use std::collections::BTreeMap;
use std::time::Duration;

use isotherm_bundles::driver::{Device, Driver, Fault};
use isotherm_bundles::{Binding, Sandbox};
use isotherm_core::Time;

use super::mailbox::{Mailbox, Serial};
use super::pace::{FIRST_RETRY, Pace};
use super::shared::Handle;
use crate::clock::Clock;
use crate::lock;

/// A driver to start.
pub(super) struct Load {
    pub(super) binding: Binding,
    pub(super) device: Device,
    pub(super) handle: Handle,
}

/// It has no thread and never waits, so tests drive it in virtual time.
#[derive(Default)]
pub(super) struct Loader {
    /// Starts that failed. The cause may pass, as when a booting Pi is too busy to meet a deadline.
    failed: BTreeMap<Serial, (Load, Pace)>,
}

impl Loader {
    /// The body of the loader's thread.
    pub(super) fn serve(mailbox: &Mailbox<Load>, sandbox: &Sandbox, clock: &dyn Clock) {
        let start = |load: &Load| Ok(sandbox.driver(&load.binding, load.device.clone())?);
        let (mut loader, mut patience) = (Self::default(), Duration::MAX);
        while let Some(loads) = mailbox.collect(patience) {
            loader.turn(loads, clock, start);
            patience = loader.due().map_or(Duration::MAX, |due| (due - clock.now()).into());
        }
    }

    /// When a driver is next tried again.
    pub(super) fn due(&self) -> Option<Time> {
        self.failed.values().map(|(_, pace)| pace.due()).min()
    }

    /// Starts `loads`, and tries again those that are due and whose sensors still have no driver.
    pub(super) fn turn(
        &mut self,
        loads: BTreeMap<Serial, Load>,
        clock: &dyn Clock,
        start: impl Fn(&Load) -> Result<Driver, Fault>,
    ) {
        let now = clock.now();
        self.failed.retain(|serial, (load, _)| !loads.contains_key(serial) && load.is_needed());
        let again: Vec<_> = self.failed.extract_if(.., |_, (_, pace)| pace.due() <= now).collect();
        let new = loads.into_iter().map(|(serial, it)| (serial, (it, Pace::new(FIRST_RETRY, now))));
        for (serial, (load, mut pace)) in new.chain(again) {
            let driver = start(&load);
            let has_failed = driver.is_err();
            load.handle.order(|orders| orders.loaded = Some((load.binding.clone(), driver)));
            if has_failed {
                pace.fail(clock.now());
                self.failed.insert(serial, (load, pace));
            }
        }
    }
}

impl Load {
    /// An update that would not start is undone instead, since the old driver goes on.
    fn is_needed(&self) -> bool {
        let shared = &self.handle.shared;
        let is_removed = lock(&shared.orders).removed;
        !is_removed && lock(&shared.health).driver.is_none()
    }
}
