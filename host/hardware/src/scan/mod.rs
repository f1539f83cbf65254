//! Finds the chips on a gateway's buses, and tells which drivers they need.

mod probe;
#[cfg(test)]
mod tests;

use isotherm_bundles::driver::Fault;

use self::probe::Probe;
use crate::buses::{THERMAL_ZONE, W1_PHANTOM_FAMILY};
use crate::{Buses, I2cWiring, Mux, W1Wiring, Wiring};

/// What a scan came upon.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scan {
    /// In order of wiring.
    pub found: Vec<Found>,
    /// Why some buses could not be searched.
    pub faults: Vec<Fault>,
}

/// Something that answers.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// Where it is.
    pub wiring: Wiring,
    /// What it is.
    pub identity: Identity,
}

/// What a chip is taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    /// Its id or checksum shows that this driver suits it.
    Certain(&'static str),
    /// It has no id, but its address and registers fit this driver.
    Likely(&'static str),
    /// A kernel driver has it, so it was left alone.
    Kernel,
    /// No standard driver fits.
    Unknown,
}

impl Buses {
    /// Searches these I2C buses with their multiplexers, the 1-Wire bus and the processor.
    ///
    /// It blocks. It writes only register numbers, status commands and channel selections.
    pub fn scan(&self, i2c_buses: &[u8]) -> Scan {
        let mut scan = Scan::default();
        for &bus in i2c_buses {
            scan.faults.extend(self.scan_i2c(bus, &mut scan.found).err());
        }
        scan.faults.extend(self.scan_w1(&mut scan.found).err());
        if self.board().read(THERMAL_ZONE).is_ok() {
            scan.found
                .push(Found { wiring: Wiring::None, identity: Identity::Certain("cpu-thermal") });
        }
        scan
    }

    fn scan_w1(&self, found: &mut Vec<Found>) -> Result<(), Fault> {
        let mut devices: Vec<W1Wiring> =
            self.w1_names()?.iter().flat_map(|name| name.parse()).collect();
        devices.sort();
        for device in devices {
            let identity = match &device.id()[..2] {
                W1_PHANTOM_FAMILY => continue,
                "28" => Identity::Certain("ds18b20"),
                _ => Identity::Unknown,
            };
            found.push(Found { wiring: Wiring::W1(device), identity });
        }
        Ok(())
    }

    fn scan_i2c(&self, bus: u8, found: &mut Vec<Found>) -> Result<(), Fault> {
        let at = |address, mux| I2cWiring { bus, address, mux };
        let mut muxes = Vec::new();
        for address in Mux::ADDRESSES {
            if !self.kernel_has(bus, address) && self.probe(at(address, None), Probe::is_mux)? {
                muxes.push(address);
            }
        }
        // What is on the bus itself answers on every channel too.
        let mut taken = muxes.clone();
        let channels = muxes
            .iter()
            .flat_map(|&address| Mux::CHANNELS.map(move |channel| Some(Mux { address, channel })));
        for mux in [None].into_iter().chain(channels) {
            for address in I2cWiring::ADDRESSES {
                if !taken.contains(&address)
                    && let Some(identity) = self.identify(at(address, mux))?
                {
                    found.push(Found { wiring: Wiring::I2c(at(address, mux)), identity });
                    taken.extend(mux.is_none().then_some(address));
                }
            }
        }
        Ok(())
    }

    fn identify(&self, wiring: I2cWiring) -> Result<Option<Identity>, Fault> {
        if self.kernel_has(wiring.bus, wiring.address) {
            return Ok(Some(Identity::Kernel));
        }
        self.probe(wiring, Probe::identify)
    }

    /// rppal forces its way to an address, so the check that the kernel would make is made here.
    fn kernel_has(&self, bus: u8, address: u8) -> bool {
        self.board().list(&format!("bus/i2c/devices/{bus}-{address:04x}/driver")).is_ok()
    }
}
