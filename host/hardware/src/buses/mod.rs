//! A gateway's buses, and what their errors mean to a user.
//!
//! A real and a simulated machine differ only in their [`Board`], which fails as Linux does. So
//! multiplexers, bulk conversions, faults and hints are the same code on both.

mod gpio;
mod i2c;
mod linux;
mod sysfs;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use isotherm_bundles::driver::Device;

pub use self::gpio::OutputPin;
pub(crate) use self::i2c::{I2cBus, errno};
use self::linux::Linux;
pub(crate) use self::sysfs::{
    THERMAL_ZONE, W1_BULK_READ, W1_DEVICES, W1_PHANTOM_FAMILY, W1_REMOVE,
};
use crate::clock::Clock;
use crate::{GpioWiring, Wiring};

/// What the operating system offers. Paths are relative to `/sys`.
pub(crate) trait Board: Send + Sync {
    /// Waits for an I2C bus, and keeps other Isotherm processes off it until the hold is dropped.
    fn hold_i2c(&self, bus: u8) -> io::Result<Box<dyn Hold + '_>>;

    /// Claims a pin until the function, which tells whether it is high, is dropped.
    fn input(&self, wiring: GpioWiring) -> io::Result<Input>;

    /// Claims a pin, and drives it. It keeps its last level after the function is dropped.
    fn output(&self, pin: u8, high: bool) -> io::Result<Output>;

    fn read(&self, path: &str) -> io::Result<String>;

    fn write(&self, path: &str, text: &str) -> io::Result<()>;

    /// The names in a folder.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;
}

pub(crate) type Input = Box<dyn Fn() -> bool + Send>;
pub(crate) type Output = Box<dyn FnMut(bool) + Send>;

/// The sole use of an I2C bus.
pub(crate) trait Hold {
    /// Writes, then reads after a repeated start. Either half may be empty.
    fn transfer(&mut self, address: u8, write: &[u8], read: &mut [u8]) -> io::Result<()>;
}

/// The I2C buses, GPIO pins and 1-Wire bus of one gateway. Clones share them.
///
/// Nothing is opened until it is used, so a missing bus is a fault of its sensors alone.
#[derive(Clone)]
pub struct Buses(Arc<Shared>);

struct Shared {
    board: Arc<dyn Board>,
    clock: Arc<dyn Clock>,
    open_muxes: i2c::OpenMuxes,
    conversion: Mutex<sysfs::Conversion>,
}

impl Buses {
    /// This machine's own.
    pub fn real() -> Self {
        Self::with_sysfs("/sys")
    }

    /// This machine's own, but with the 1-Wire and thermal files under `root` rather than `/sys`.
    pub(crate) fn with_sysfs(root: impl Into<PathBuf>) -> Self {
        Self::new(Arc::new(Linux { sysfs: root.into() }), Arc::new(Instant::now()))
    }

    pub(crate) fn new(board: Arc<dyn Board>, clock: Arc<dyn Clock>) -> Self {
        let (open_muxes, conversion) = Default::default();
        Self(Arc::new(Shared { board, clock, open_muxes, conversion }))
    }

    pub(crate) fn board(&self) -> &dyn Board {
        &*self.0.board
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.0.clock
    }

    /// What a driver is lent for this wiring.
    pub(crate) fn device(&self, wiring: &Wiring) -> Device {
        match wiring {
            Wiring::I2c(wiring) => i2c::device(self, *wiring),
            Wiring::Gpio(wiring) => gpio::device(self.clone(), *wiring),
            Wiring::W1(wiring) => sysfs::w1_device(self.clone(), wiring.clone()),
            Wiring::None => sysfs::thermal_device(self.clone()),
        }
    }
}

impl std::fmt::Debug for Buses {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Buses").finish_non_exhaustive()
    }
}
