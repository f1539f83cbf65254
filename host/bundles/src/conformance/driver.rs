//! The rules for a driver. The kit knows no chip, so it plays devices that have gone wrong.

use std::sync::{Arc, Mutex, PoisonError};

use super::{Outcome, Rule, Violation, require};
use crate::driver::{Cause, Device, Driver, Fault, Step};
use crate::{Binding, Capability, Sandbox};

pub(super) const RULES: &[Rule] = &[
    ("describes its sensors", describes_itself),
    ("reports a fault, and no reading, when its device is absent", reports_absence),
    ("copes with a device that gives all zeros or all ones", survives_stuck_lines),
    ("copes with a device that gives noise", survives_noise),
];

const ADDRESS: u8 = 0x48;
const PIN: u8 = 17;
const SAMPLES: usize = 50;

/// Starts the driver on a device of the first kind that it asks for, whose bytes come from `byte`.
fn start(
    sandbox: &Sandbox,
    binding: &Binding,
    byte: impl Fn() -> Result<u8, Fault> + Send + Sync + 'static,
) -> Outcome<Driver> {
    let device = match binding.capabilities().first() {
        Some(Capability::I2c) => {
            let transfer = move |_: &[u8], read: &mut [u8]| {
                // Even a write is acknowledged, or is not.
                byte()?;
                read.iter_mut().try_for_each(|slot| byte().map(|byte| *slot = byte))
            };
            Device::I2c(ADDRESS, Arc::new(transfer))
        }
        Some(Capability::Gpio) => Device::Gpio(PIN, Arc::new(move || Ok(byte()? & 1 == 1))),
        Some(Capability::W1) => Device::W1(Arc::new(move || {
            let pad: String =
                (0..9).map(|_| Ok(format!("{:02x} ", byte()?))).collect::<Result<_, Fault>>()?;
            Ok(format!("{pad}: crc=00 YES\n{pad}t=0\n"))
        })),
        Some(Capability::Thermal) | None => Device::Thermal(Arc::new(move || {
            Ok(i32::from_le_bytes([byte()?, byte()?, byte()?, byte()?]))
        })),
    };
    Ok(sandbox.driver(binding, device)?)
}

/// Takes samples, in no time, and counts those that gave readings.
fn sample(mut driver: Driver) -> Outcome<usize> {
    let (mut taken, mut done) = (0, 0);
    while taken < SAMPLES {
        match driver.advance() {
            Ok(Step::Wait(_)) => continue,
            Ok(Step::Done(values)) => done += usize::from(values.iter().any(Option::is_some)),
            Err(fault) if matches!(fault.cause, Cause::Driver | Cause::Denied) => {
                return Err(Violation { message: fault.reason, log: driver.log() });
            }
            Err(_) => {}
        }
        taken += 1;
    }
    Ok(done)
}

fn describes_itself(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let driver = start(sandbox, binding, || Ok(0))?;
    let parts = &driver.description().parts;
    let mut quantities: Vec<_> = parts.iter().flat_map(|part| part.quantities.clone()).collect();
    quantities.sort();
    quantities.dedup();
    Ok(Some(quantities.join(", ")))
}

fn reports_absence(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let absent = || Err(Fault::new(Cause::Absent, "the device does not answer"));
    let done = sample(start(sandbox, binding, absent)?)?;
    if binding.capabilities().is_empty() {
        return Ok(Some("it asks for no device".into()));
    }
    require!(done == 0, "{done} of {SAMPLES} samples gave readings");
    Ok(None)
}

fn survives_stuck_lines(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    for level in [0x00, 0xff] {
        sample(start(sandbox, binding, move || Ok(level))?)?;
    }
    Ok(None)
}

fn survives_noise(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let random = Mutex::new(fastrand::Rng::with_seed(6));
    let noise = move || Ok(random.lock().unwrap_or_else(PoisonError::into_inner).u8(..));
    let done = sample(start(sandbox, binding, noise)?)?;
    Ok(Some(format!("{done} of {SAMPLES} samples were believed")))
}
