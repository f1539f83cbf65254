//! What a driver may import, and the checks that keep it to its own device.

use std::collections::BTreeSet;

use isotherm_core::service::Cause::Nonsense;
use wasmtime::component::{HasSelf, Linker};

use super::wit::isotherm::bundle::{faults, gpio, i2c, thermal, w1};
use super::{Cause, Device, Fault};
use crate::sandbox::Host;
use crate::{Binding, Capability};

/// The most bytes that a transfer may write, and the most that it may read.
const MAX_TRANSFER: usize = 4096;
/// The most times that one step may use its device. Other chips wait for as long as it does.
const MAX_USES: u32 = 256;

/// The outer error traps the driver, and the inner one is its answer.
type Answer<T> = wasmtime::Result<Result<T, faults::Fault>>;

/// A device, and the terms on which one instance has it.
pub(super) struct Loan {
    device: Device,
    asked: BTreeSet<Capability>,
    /// Why the device is not to be had just now.
    barred: Option<Fault>,
    uses: u32,
}

pub(super) fn link(linker: &mut Linker<Host<Loan>>) -> wasmtime::Result<()> {
    i2c::add_to_linker::<_, HasSelf<Loan>>(linker, |host| &mut host.devices)?;
    gpio::add_to_linker::<_, HasSelf<Loan>>(linker, |host| &mut host.devices)?;
    w1::add_to_linker::<_, HasSelf<Loan>>(linker, |host| &mut host.devices)?;
    thermal::add_to_linker::<_, HasSelf<Loan>>(linker, |host| &mut host.devices)
}

impl Loan {
    pub(super) fn new(binding: &Binding, device: Device) -> Self {
        let mut loan =
            Self { device, asked: binding.capabilities().clone(), barred: None, uses: 0 };
        loan.close();
        loan
    }

    pub(super) fn device(&self) -> Device {
        self.device.clone()
    }

    /// Lets the driver use the device for one step.
    pub(super) fn open(&mut self) {
        (self.barred, self.uses) = (None, 0);
    }

    /// Other calls may run on another thread than the bus's, so they get no device.
    pub(super) fn close(&mut self) {
        self.barred = Some(denied("a driver may use its device only in `advance`"));
    }

    fn granted(&self, capability: Capability) -> Result<&Device, Fault> {
        if !self.asked.contains(&capability) {
            let reason = format!("the driver's bundle.yaml does not ask for `{capability}`");
            return Err(denied(reason).with_hint("add it to `capabilities`"));
        }
        Ok(&self.device)
    }

    fn lend<T>(
        &mut self,
        capability: Capability,
        action: impl FnOnce(&Device) -> Result<T, Fault>,
    ) -> Answer<T> {
        self.uses += 1;
        if self.uses > MAX_USES {
            return Err(Nonsense(format!("over {MAX_USES} uses of its device in one step")).into());
        }
        if let Some(fault) = &self.barred {
            return Ok(Err(fault.clone().into()));
        }
        let answer = self.granted(capability).and_then(action);
        // Each try on a stuck bus costs a second, so a driver that insists is not allowed to.
        self.barred = answer.as_ref().err().filter(|fault| fault.cause == Cause::StuckBus).cloned();
        Ok(answer.map_err(Into::into))
    }
}

impl i2c::Host for Loan {
    fn address(&mut self) -> Answer<u8> {
        let address = self.granted(Capability::I2c).and_then(|device| match device {
            Device::I2c(address, _) => Ok(*address),
            _ => Err(Fault::unwired(Capability::I2c)),
        });
        Ok(address.map_err(Into::into))
    }

    fn transfer(&mut self, address: u8, write: Vec<u8>, read: u32) -> Answer<Vec<u8>> {
        if write.len().max(read as usize) > MAX_TRANSFER {
            return Err(Nonsense(format!("a transfer of over {MAX_TRANSFER} bytes")).into());
        }
        self.lend(Capability::I2c, |device| match device {
            Device::I2c(granted, transfer) if *granted == address => {
                let mut bytes = vec![0; read as usize];
                transfer(&write, &mut bytes).map(|()| bytes)
            }
            Device::I2c(granted, _) => Err(denied(format!(
                "the driver reached for address {address:#04x}, but was granted {granted:#04x}"
            ))),
            _ => Err(Fault::unwired(Capability::I2c)),
        })
    }
}

impl gpio::Host for Loan {
    fn pin(&mut self) -> Answer<u8> {
        let pin = self.granted(Capability::Gpio).and_then(|device| match device {
            Device::Gpio(pin, _) => Ok(*pin),
            _ => Err(Fault::unwired(Capability::Gpio)),
        });
        Ok(pin.map_err(Into::into))
    }

    fn is_high(&mut self, pin: u8) -> Answer<bool> {
        self.lend(Capability::Gpio, |device| match device {
            Device::Gpio(granted, is_high) if *granted == pin => is_high(),
            Device::Gpio(granted, _) => {
                Err(denied(format!("the driver reached for pin {pin}, but was granted {granted}")))
            }
            _ => Err(Fault::unwired(Capability::Gpio)),
        })
    }
}

impl w1::Host for Loan {
    fn read(&mut self) -> Answer<String> {
        self.lend(Capability::W1, |device| match device {
            Device::W1(read) => read(),
            _ => Err(Fault::unwired(Capability::W1)),
        })
    }
}

impl thermal::Host for Loan {
    fn read(&mut self) -> Answer<i32> {
        self.lend(Capability::Thermal, |device| match device {
            Device::Thermal(read) => read(),
            _ => Err(Fault::unwired(Capability::Thermal)),
        })
    }
}

fn denied(reason: impl Into<String>) -> Fault {
    Fault::new(Cause::Denied, reason)
}
