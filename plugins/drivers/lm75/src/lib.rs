//! The LM75 thermometer and its relatives, through the `lm75` crate as it is published.

use std::time::Duration;

use isotherm_sdk::driver::{Cause, Description, Driver, Fault, I2c, Step};
use isotherm_sdk::{Error, Parameters};

const CONVERSION: Duration = Duration::from_millis(300);

struct Lm75 {
    eleven_bits: bool,
    running: bool,
}

impl Driver for Lm75 {
    type Device = I2c;

    fn start(parameters: &Parameters) -> Result<Self, Error> {
        Ok(Self { eleven_bits: parameters.flag("eleven_bits")?, running: false })
    }

    fn describe(&self) -> Description {
        Description::new(&["temperature"], CONVERSION)
    }

    fn advance(&mut self, chip: &mut I2c) -> Result<Step, Fault> {
        let address = chip.address();
        if !self.running {
            lm75::Lm75::new(chip, address).enable().map_err(fault)?;
            self.running = true;
            return Ok(Step::Wait(CONVERSION));
        }
        let celsius = if self.eleven_bits {
            lm75::Lm75::new_pct2075(chip, address).read_temperature()
        } else {
            lm75::Lm75::new(chip, address).read_temperature()
        };
        Ok(Step::done([celsius.map_err(fault)?.into()]))
    }
}

fn fault(error: lm75::Error<Fault>) -> Fault {
    match error {
        lm75::Error::I2C(fault) => fault,
        lm75::Error::InvalidInputData => Fault::new(Cause::Other, "a setting is out of range"),
    }
}

isotherm_sdk::export_driver!(Lm75);
