//! I2C, GPIO and 1-Wire buses, real and simulated, and the sampler that runs drivers on them.
//!
//! A [`Sampler`] is given [`Buses`] and a list of [`Sensor`]s, and tells a callback what they
//! measure. [`simulation`] has buses that need no hardware.

mod buses;
mod clock;
pub mod modbus;
mod sampler;
mod scan;
pub mod simulation;
mod wiring;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use buses::{Buses, OutputPin};
pub use isotherm_bundles::driver::{Cause, Fault};
pub use sampler::{Declared, Event, Health, Sample, Sampler, Sensor, Source, State};
pub use scan::{Found, Identity, Scan};
pub use wiring::{GpioWiring, I2cWiring, Mux, Pull, W1IdError, W1Wiring, Wiring, header_pin};

/// Nothing here is left half changed by a panic, so one bus's thread need not take the rest along.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
