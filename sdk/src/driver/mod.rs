//! Drivers: bundles that take samples from one chip.
//!
//! A driver never sleeps. It answers [`Step::Wait`], and other chips use the bus meanwhile. Each
//! kind of [`Device`] has a `fake`, so a test needs no hardware:
//!
//! ```
//! use std::time::Duration;
//!
//! use isotherm_sdk::driver::{Description, Driver, Fault, I2c, Step};
//! use isotherm_sdk::{Error, Parameters};
//!
//! /// A chip that keeps whole degrees in register 0.
//! struct Tc74;
//!
//! impl Driver for Tc74 {
//!     type Device = I2c;
//!
//!     fn start(_: &Parameters) -> Result<Self, Error> {
//!         Ok(Self)
//!     }
//!
//!     fn describe(&self) -> Description {
//!         Description::new(&["temperature"], Duration::from_millis(250))
//!     }
//!
//!     fn advance(&mut self, chip: &mut I2c) -> Result<Step, Fault> {
//!         let degrees = i8::from_be_bytes(chip.read_register(0)?);
//!         Ok(Step::done([degrees.into()]))
//!     }
//! }
//!
//! isotherm_sdk::export_driver!(Tc74);
//!
//! let mut chip = I2c::fake(0x4d, |_written, _count| Ok(vec![0xfb]));
//! assert_eq!(Tc74.advance(&mut chip), Ok(Step::done([-5.0])));
//! ```

mod device;
mod fault;
#[doc(hidden)]
pub mod glue;
mod i2c;

use std::time::Duration;

pub use device::{Device, OneWire, Pin, Thermal};
pub use embedded_hal;
pub use fault::{Cause, Fault};
pub use i2c::I2c;

use crate::{Error, Parameters};

/// Takes samples from the device that a sensor's manifest entry grants.
pub trait Driver: Sized + 'static {
    /// What it talks through. `bundle.yaml` must ask for the matching capability.
    type Device: Device;

    /// Makes the driver. After a fault the host makes a new one, since the chip may have lost
    /// power, so a driver needs no recovery code.
    fn start(parameters: &Parameters) -> Result<Self, Error>;

    /// What a sample holds. The host asks again when the first sample is done, so the answer may
    /// depend on which variant of the chip was found.
    fn describe(&self) -> Description;

    /// Begins a sample, or goes on with the one that asked to wait.
    fn advance(&mut self, device: &mut Self::Device) -> Result<Step, Fault>;
}

/// How far a sample has come.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    /// Go on after at least this long.
    Wait(Duration),
    /// An item for each quantity of each sensor, in the order described; `None` leaves one out.
    /// Use °C, %RH and hPa.
    Done(Vec<Option<f64>>),
}

impl Step {
    /// A sample with every value present.
    pub fn done(values: impl IntoIterator<Item = f64>) -> Self {
        Self::Done(values.into_iter().map(Some).collect())
    }
}

/// The sensors and quantities of a chip.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    sensors: Vec<Sensor>,
    fastest: Duration,
}

#[derive(Clone, Debug, PartialEq)]
struct Sensor {
    name: String,
    offset: [f64; 3],
    quantities: Vec<String>,
}

impl Description {
    /// The quantities of the entry's own sensor, and the shortest period that gives fresh values.
    pub fn new(quantities: &[&str], fastest: Duration) -> Self {
        let nothing = Self { sensors: Vec::new(), fastest };
        match quantities {
            [] => nothing,
            _ => nothing.with_sensor("", [0.0; 3], quantities),
        }
    }

    /// Adds a sensor with the id `ENTRY.name`, `offset` metres along x, y and z from the entry.
    #[must_use]
    pub fn with_sensor(mut self, name: &str, offset: [f64; 3], quantities: &[&str]) -> Self {
        let quantities = quantities.iter().map(|&quantity| quantity.to_owned()).collect();
        self.sensors.push(Sensor { name: name.to_owned(), offset, quantities });
        self
    }
}

/// Makes a [`Driver`] this crate's bundle.
#[macro_export]
macro_rules! export_driver {
    ($driver:ty) => {
        const _: () = {
            type Bundle = $crate::driver::glue::Glue<$driver>;
            const _: Option<Bundle> = None;
            #[cfg(target_arch = "wasm32")]
    $crate::driver::glue::export!(Bundle with_types_in $crate::driver::glue);
        };
    };
}
