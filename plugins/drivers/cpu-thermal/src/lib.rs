//! The processor's own temperature, as a quantity apart so that it joins no field of real sensors.

use std::time::Duration;

use isotherm_sdk::driver::{Description, Driver, Fault, Step, Thermal};
use isotherm_sdk::{Error, Parameters};

struct CpuThermal;

impl Driver for CpuThermal {
    type Device = Thermal;

    fn start(_: &Parameters) -> Result<Self, Error> {
        Ok(Self)
    }

    fn describe(&self) -> Description {
        Description::new(&["cpu_temperature"], Duration::from_millis(100))
    }

    fn advance(&mut self, zone: &mut Thermal) -> Result<Step, Fault> {
        Ok(Step::done([f64::from(zone.millidegrees()?) / 1000.0]))
    }
}

isotherm_sdk::export_driver!(CpuThermal);
