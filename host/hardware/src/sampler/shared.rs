//! What the threads share of one sensor.

use std::sync::{Arc, Mutex};

use isotherm_bundles::Binding;
use isotherm_bundles::driver::{Driver, Fault};
use isotherm_core::{Position, Span};

use super::mailbox::{Mailbox, Serial};
use super::report::{Event, Health, State};
use crate::lock;
use crate::modbus::Device;

pub(super) type LaneMailbox = Arc<Mailbox<Arc<Shared>>>;

/// Neither lock is held while a bus is in use.
pub(super) struct Shared {
    pub(super) id: Arc<str>,
    pub(super) orders: Mutex<Orders>,
    pub(super) health: Mutex<Health>,
}

/// What is wanted of a sensor.
pub(super) struct Orders {
    pub(super) position: Option<Position>,
    pub(super) period: Span,
    /// A driver to change to, or why it would not start.
    pub(super) loaded: Option<(Binding, Result<Driver, Fault>)>,
    /// The device to read, until its line has taken it up.
    pub(super) modbus: Option<Device>,
    pub(super) removed: bool,
}

/// Changes a sensor's orders from another thread than that of its bus.
#[derive(Clone)]
pub(super) struct Handle {
    pub(super) serial: Serial,
    pub(super) shared: Arc<Shared>,
    pub(super) lane: LaneMailbox,
}

impl Shared {
    pub(super) fn new(id: Arc<str>, position: Option<Position>, period: Span) -> Self {
        let orders =
            Mutex::new(Orders { position, period, loaded: None, modbus: None, removed: false });
        Self { id, orders, health: Mutex::new(Health { period, ..Health::default() }) }
    }

    /// Notes a fault, and gives the event that tells of it.
    pub(super) fn fail(&self, fault: Fault) -> Event {
        let mut health = lock(&self.health);
        if health.fault.as_ref().map(|known| known.cause) != Some(fault.cause) {
            tracing::warn!("sensor {:?} is unhealthy: {fault}", self.id);
        }
        *health.faults.entry(fault.cause).or_default() += 1;
        (health.state, health.fault) = (State::Unhealthy, Some(fault.clone()));
        Event::Failed { entry: self.id.clone(), quantity: None, fault }
    }

    pub(super) fn succeed(&self) {
        let mut health = lock(&self.health);
        if health.fault.take().is_some() {
            tracing::info!("sensor {:?} has recovered", self.id);
        }
        (health.state, health.samples) = (State::Healthy, health.samples + 1);
    }
}

impl Handle {
    pub(super) fn order(&self, change: impl FnOnce(&mut Orders)) {
        change(&mut lock(&self.shared.orders));
        self.lane.post(self.serial, self.shared.clone());
    }
}
