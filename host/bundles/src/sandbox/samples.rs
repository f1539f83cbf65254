//! Checks what an operator returns, before anything else sees it.

use std::collections::HashSet;

use isotherm_core::service::{Cause, Fault, Operator, Samples, Service};
use isotherm_core::{Directory, Time};

use crate::text::printable;

/// How many readings a call may return beyond [`MAX_GROWTH`] for each that it was given.
pub(super) const MAX_EXTRA: usize = 10_000;
const MAX_GROWTH: usize = 16;
/// How many quantities of its own an instance may name. The host never forgets a name.
pub(super) const MAX_NEW_QUANTITIES: usize = 64;

/// An operator whose answers are known to make sense.
pub(super) struct Checked<O> {
    operator: O,
    known: Known,
}

/// The names that an instance has met.
#[derive(Default)]
struct Known {
    sensors: HashSet<String>,
    quantities: HashSet<String>,
    invented: usize,
}

impl<O> Checked<O> {
    pub(super) fn new(operator: O) -> Self {
        Self { operator, known: Known::default() }
    }
}

impl<O: Service> Service for Checked<O> {
    fn fault(&self, cause: Cause) -> Fault {
        self.operator.fault(cause)
    }

    fn snapshot(&mut self) -> Result<Vec<u8>, Fault> {
        self.operator.snapshot()
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), Fault> {
        self.operator.restore(snapshot)
    }
}

impl<O: Operator> Operator for Checked<O> {
    fn process(&mut self, now: Time, given: &Samples) -> Result<(Samples, Option<Time>), Fault> {
        self.known.learn(given);
        let (samples, wake) = self.operator.process(now, given)?;
        let nonsense = |problem: String| self.operator.fault(Cause::Nonsense(printable(&problem)));
        self.known.check(&samples, given.value.len()).map_err(nonsense)?;
        // Asking again for the present would have the host call it without end.
        if given.value.is_empty() && wake.is_some_and(|wake| wake <= now) {
            return Err(nonsense("a timer that is already due, when woken by its timer".into()));
        }
        Ok((samples, wake))
    }
}

impl Known {
    fn learn(&mut self, given: &Samples) {
        let columns = [(&given.sensor, &mut self.sensors), (&given.quantity, &mut self.quantities)];
        for (column, known) in columns {
            for name in column.iter().filter_map(|&index| given.names.get(index as usize)) {
                if !known.contains(name) {
                    known.insert(name.clone());
                }
            }
        }
    }

    fn check(&mut self, samples: &Samples, given: usize) -> Result<(), String> {
        let Samples { names, sensor, quantity, time, value } = samples;
        let (rows, most) = (value.len(), MAX_GROWTH * given + MAX_EXTRA);
        if [sensor.len(), quantity.len(), time.len()] != [rows; 3] {
            return Err("columns of different lengths".into());
        }
        if rows > most {
            return Err(format!("{rows} readings for {given}, where {most} is the limit"));
        }
        if let Some(value) = value.iter().find(|value| !value.is_finite()) {
            return Err(format!("the value {value}"));
        }
        let name = |index: u32| {
            let name = names.get(index as usize);
            name.ok_or_else(|| format!("name number {index}, of {} names", names.len()))
        };
        for (&sensor, &quantity) in sensor.iter().zip(quantity) {
            let sensor = name(sensor)?;
            if !self.sensors.contains(sensor) {
                return Err(format!("a reading of `{sensor}`, a sensor that it was never given"));
            }
            self.admit(name(quantity)?)?;
        }
        Ok(())
    }

    fn admit(&mut self, quantity: &str) -> Result<(), String> {
        if self.quantities.contains(quantity) {
            return Ok(());
        }
        if !(1..=Directory::MAX_NAME).contains(&quantity.len()) {
            return Err(format!("a quantity whose name has {} bytes", quantity.len()));
        }
        if self.invented == MAX_NEW_QUANTITIES {
            return Err(format!("more than {MAX_NEW_QUANTITIES} new quantities"));
        }
        self.invented += 1;
        self.quantities.insert(quantity.to_owned());
        Ok(())
    }
}
