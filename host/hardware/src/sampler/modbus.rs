//! The Modbus devices of one connection or port, which take turns on it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use isotherm_core::{Position, Time};

use super::mailbox::{Mailbox, Serial};
use super::pace::Pace;
use super::report::{Declared, Event, Sample};
use super::shared::Shared;
use crate::clock::Clock;
use crate::modbus::{Reader, Transport};
use crate::{Fault, lock};

/// After a device has failed, those that are failing wait this many times as long as that took.
/// So their timeouts take a quarter of the line at most, however many there are.
const PENALTY: f64 = 3.0;

/// It has no thread and never waits, so tests drive it in virtual time.
#[derive(Default)]
pub(super) struct ModbusLane {
    units: BTreeMap<Serial, Unit>,
    /// No device that failed last time is tried before this.
    retries_from: Time,
}

struct Unit {
    shared: Arc<Shared>,
    reader: Reader,
    quantities: Vec<Arc<str>>,
    position: Option<Position>,
    pace: Pace,
    is_failing: bool,
}

impl ModbusLane {
    /// The body of a line's thread.
    pub(super) fn serve(
        mailbox: &Mailbox<Arc<Shared>>,
        mut line: impl Transport,
        clock: &dyn Clock,
        tell: &dyn Fn(Event),
    ) {
        let (mut lane, mut patience) = (Self::default(), Duration::MAX);
        while let Some(changed) = mailbox.collect(patience) {
            for (serial, shared) in changed {
                lane.obey(serial, &shared, clock.now()).into_iter().for_each(tell);
            }
            lane.turn(&mut line, clock).into_iter().for_each(tell);
            patience = lane.due().map_or(Duration::MAX, |due| (due - clock.now()).into());
        }
    }

    /// Brings a device into line with its orders, and declares it if it is new or has moved.
    pub(super) fn obey(
        &mut self,
        serial: Serial,
        shared: &Arc<Shared>,
        now: Time,
    ) -> Option<Event> {
        let mut orders = lock(&shared.orders);
        let (position, is_new) = (orders.position, orders.modbus.is_some());
        if let Some(device) = orders.modbus.take() {
            let quantities = device.fields.iter().map(|it| it.quantity.as_str().into()).collect();
            let (shared, reader, pace) =
                (shared.clone(), Reader::new(device), Pace::new(orders.period, now));
            self.units.insert(
                serial,
                Unit { shared, reader, quantities, position, pace, is_failing: false },
            );
        }
        if orders.removed {
            self.units.remove(&serial);
        }
        let unit = self.units.get_mut(&serial)?;
        unit.pace.set_period(orders.period, now);
        lock(&shared.health).period = unit.pace.period();
        (std::mem::replace(&mut unit.position, position) != position || is_new).then(|| {
            let (id, quantities) = (shared.id.clone(), unit.quantities.clone());
            Event::Declared {
                entry: id.clone(),
                sensors: vec![Declared { id, position, quantities }],
            }
        })
    }

    /// When a device next needs the line.
    pub(super) fn due(&self) -> Option<Time> {
        self.units.values().map(|unit| unit.due(self.retries_from)).min()
    }

    /// Samples the device that has been due the longest, if any is.
    pub(super) fn turn(&mut self, line: &mut impl Transport, clock: &dyn Clock) -> Vec<Event> {
        let (began, retries_from) = (clock.now(), self.retries_from);
        let due = self.units.values_mut().filter(|unit| unit.due(retries_from) <= began);
        let Some(unit) = due.min_by_key(|unit| (unit.due(retries_from), unit.pace.due())) else {
            return Vec::new();
        };
        let (outcome, now) = (unit.reader.sample(line), clock.now());
        unit.is_failing = outcome.is_err();
        match outcome {
            Ok(values) => {
                unit.pace.succeed(now);
                unit.events(values)
            }
            Err(fault) => {
                unit.pace.fail(now);
                self.retries_from = now + (now - began).scaled(PENALTY);
                vec![unit.shared.fail(fault)]
            }
        }
    }
}

impl Unit {
    fn due(&self, retries_from: Time) -> Time {
        if self.is_failing { self.pace.due().max(retries_from) } else { self.pace.due() }
    }

    fn events(&self, values: Vec<Result<f64, Fault>>) -> Vec<Event> {
        match values.iter().find_map(|value| value.as_ref().err()) {
            Some(first) => drop(self.shared.fail(first.clone())),
            None => self.shared.succeed(),
        }
        let (mut samples, mut faults) = (Vec::new(), Vec::new());
        for (quantity, value) in self.quantities.iter().cloned().zip(values) {
            let entry = self.shared.id.clone();
            match value {
                Ok(value) => samples.push(Sample { sensor: entry.clone(), entry, quantity, value }),
                Err(fault) => faults.push(Event::Failed { entry, quantity: Some(quantity), fault }),
            }
        }
        [Event::Samples(samples)].into_iter().chain(faults).collect()
    }
}
