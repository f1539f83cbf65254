//! I2C transfers, through a TCA9548A multiplexer where there is one.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use isotherm_bundles::driver::{Cause, Device, Fault};

use super::{Buses, Hold};
use crate::{I2cWiring, Mux, lock};

/// How Linux's controllers report that nothing acknowledged.
pub(crate) mod errno {
    pub(crate) const ENXIO: i32 = 6;
    pub(crate) const EREMOTEIO: i32 = 121;
}

/// The bus and address of each multiplexer that may have a channel connected. Such a channel's
/// chip would answer along with its twin elsewhere, and the mixture can look like a reading.
pub(super) type OpenMuxes = Mutex<BTreeSet<(u8, u8)>>;

pub(super) fn device(buses: &Buses, wiring: I2cWiring) -> Device {
    // An earlier process may have died between selecting a channel and letting it go.
    lock(&buses.0.open_muxes).extend(wiring.mux.map(|mux| (wiring.bus, mux.address)));
    let buses = buses.clone();
    let transfer = move |write: &[u8], read: &mut [u8]| {
        buses.hold_i2c(wiring.bus)?.transfer(wiring.mux, wiring.address, write, read)
    };
    Device::I2c(wiring.address, Arc::new(transfer))
}

/// A bus that is held, with every multiplexer's channels disconnected between transfers.
pub(crate) struct I2cBus<'a> {
    number: u8,
    hold: Box<dyn Hold + 'a>,
    open_muxes: &'a OpenMuxes,
}

impl Buses {
    pub(crate) fn hold_i2c(&self, number: u8) -> Result<I2cBus<'_>, Fault> {
        let hold = self.board().hold_i2c(number).map_err(|error| unavailable(number, &error))?;
        let mut bus = I2cBus { number, hold, open_muxes: &self.0.open_muxes };
        let open: Vec<_> =
            lock(bus.open_muxes).range((number, 0)..=(number, 0x7f)).copied().collect();
        open.into_iter().try_for_each(|(_, mux)| bus.disconnect(mux))?;
        Ok(bus)
    }
}

impl I2cBus<'_> {
    pub(crate) fn transfer(
        &mut self,
        mux: Option<Mux>,
        address: u8,
        write: &[u8],
        read: &mut [u8],
    ) -> Result<(), Fault> {
        let Some(mux) = mux else {
            return self.send("chip", address, write, read);
        };
        lock(self.open_muxes).insert((self.number, mux.address));
        self.send("multiplexer", mux.address, &[1 << mux.channel], &mut [])?;
        let outcome = self.send("chip", address, write, read);
        // On a stuck bus this would only cost another second; the next hold sees to it.
        if !matches!(&outcome, Err(fault) if fault.cause == Cause::StuckBus) {
            self.disconnect(mux.address)?;
        }
        outcome
    }

    /// A multiplexer that does not answer must not stop the other chips. It is tried again later.
    fn disconnect(&mut self, mux: u8) -> Result<(), Fault> {
        match self.send("multiplexer", mux, &[0], &mut []) {
            Ok(()) => _ = lock(self.open_muxes).remove(&(self.number, mux)),
            Err(fault) if fault.cause == Cause::Absent => {}
            Err(fault) => return Err(fault),
        }
        Ok(())
    }

    fn send(
        &mut self,
        what: &str,
        address: u8,
        write: &[u8],
        read: &mut [u8],
    ) -> Result<(), Fault> {
        let bus = self.number;
        self.hold.transfer(address, write, read).map_err(|error| match error.raw_os_error() {
            Some(errno::ENXIO | errno::EREMOTEIO) => Fault::new(
                Cause::Absent,
                format!("no {what} answers at {address:#04x} on bus {bus}"),
            )
            .with_hint("check its wires and address; `isotherm sensor scan` shows what answers"),
            _ => Fault::new(Cause::StuckBus, format!("I2C bus {bus} is stuck ({error})"))
                .with_hint("look for a short on SDA or SCL, then power the chips off and on"),
        })
    }
}

fn unavailable(bus: u8, error: &io::Error) -> Fault {
    let fault = |reason: &str| Fault::new(Cause::NoBus, format!("/dev/i2c-{bus} {reason}"));
    match error.kind() {
        ErrorKind::NotFound => {
            fault("does not exist").with_hint("I2C is off: enable it in raspi-config")
        }
        ErrorKind::PermissionDenied => fault("is closed to this user")
            .with_hint("add the user to the group `i2c`, and start again"),
        _ => fault(&format!("cannot be opened ({error})")),
    }
}
