//! Input pins for drivers, and output pins for queries.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use isotherm_bundles::driver::{Cause, Device, Fault};

use super::{Buses, Output};
use crate::{GpioWiring, lock};

/// A driven pin. Dropping it drives the safe level, where the pin then stays.
pub struct OutputPin {
    drive: Output,
    safe_high: bool,
}

impl Buses {
    /// Claims a pin, and drives it to its safe level with no glitch on the way.
    pub fn output(&self, pin: u8, safe_high: bool) -> Result<OutputPin, Fault> {
        let drive =
            self.board().output(pin, safe_high).map_err(|error| unavailable(pin, &error))?;
        Ok(OutputPin { drive, safe_high })
    }
}

impl OutputPin {
    /// Drives the pin. It never blocks.
    pub fn set(&mut self, high: bool) {
        (self.drive)(high);
    }
}

impl Drop for OutputPin {
    fn drop(&mut self) {
        self.set(self.safe_high);
    }
}

impl std::fmt::Debug for OutputPin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OutputPin").field("safe_high", &self.safe_high).finish_non_exhaustive()
    }
}

/// The pin is claimed at its first use and then kept, so that its pull holds between samples.
pub(super) fn device(buses: Buses, wiring: GpioWiring) -> Device {
    let claimed = Mutex::new(None);
    let is_high = move || {
        let mut claimed = lock(&claimed);
        let input = claimed.take().map_or_else(|| buses.board().input(wiring), Ok);
        Ok(claimed.insert(input.map_err(|error| unavailable(wiring.pin, &error))?)())
    };
    Device::Gpio(wiring.pin, Arc::new(is_high))
}

fn unavailable(pin: u8, error: &io::Error) -> Fault {
    let fault = |cause, reason: &str| Fault::new(cause, format!("GPIO {pin} {reason}"));
    match error.kind() {
        ErrorKind::ResourceBusy => fault(Cause::Denied, "is already in use")
            .with_hint("give each sensor and output its own pin"),
        ErrorKind::Unsupported => {
            fault(Cause::NoBus, "does not exist here").with_hint("pins need a Raspberry Pi")
        }
        ErrorKind::PermissionDenied => fault(Cause::NoBus, "is closed to this user")
            .with_hint("add the user to the group `gpio`, and start again"),
        _ => fault(Cause::NoBus, &format!("cannot be opened ({error})")),
    }
}

#[cfg(test)]
mod tests {
    use crate::simulation::Simulation;

    #[test]
    fn an_output_is_safe_from_its_opening_and_again_when_dropped() {
        for safe in [false, true] {
            let simulation = Simulation::new();
            let mut pin = simulation.buses().output(17, safe).unwrap();
            assert_eq!(simulation.pin(17), Some(safe));
            pin.set(!safe);
            assert!(simulation.buses().output(17, safe).is_err(), "a pin has one user");
            assert_eq!(simulation.pin(17), Some(!safe));
            drop(pin);
            assert_eq!(simulation.pin(17), Some(safe));
        }
    }
}
