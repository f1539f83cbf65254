//! The MLX90614 infrared thermometer: the temperature of what it faces, and its own.

use std::time::Duration;

use crc::{CRC_8_SMBUS, Crc, NoTable};
use isotherm_sdk::driver::{Cause, Description, Driver, Fault, I2c, Step};
use isotherm_sdk::{Error, Parameters};

const AMBIENT: u8 = 0x06;
const OBJECT: u8 = 0x07;
const ERROR_FLAG: u16 = 0x8000;
/// -70.01 °C, the bottom of the chip's range.
const COLDEST: u16 = 0x27ad;
/// From power-on to the first data.
const WAKING: Duration = Duration::from_millis(250);
const PEC: Crc<u8, NoTable> = Crc::<u8, NoTable>::new(&CRC_8_SMBUS);

struct Mlx90614 {
    awake: bool,
}

impl Driver for Mlx90614 {
    type Device = I2c;

    fn start(_: &Parameters) -> Result<Self, Error> {
        Ok(Self { awake: false })
    }

    fn describe(&self) -> Description {
        Description::new(&["temperature", "chip_temperature"], Duration::from_millis(250))
    }

    fn advance(&mut self, chip: &mut I2c) -> Result<Step, Fault> {
        if !self.awake {
            self.awake = true;
            return Ok(Step::Wait(WAKING));
        }
        Ok(Step::done([celsius(chip, OBJECT)?, celsius(chip, AMBIENT)?]))
    }
}

fn celsius(chip: &mut I2c, command: u8) -> Result<f64, Fault> {
    let [low, high, pec] = chip.read_register(command)?;
    // The check covers the whole transfer, both address bytes included.
    let address = chip.address() << 1;
    if PEC.checksum(&[address, command, address | 1, low, high]) != pec {
        return Err(Fault::new(Cause::Checksum, "the measurement failed its packet error check")
            .with_hint("keep the I2C clock at 100 kHz or less, and shorten the cable"));
    }
    match u16::from_le_bytes([low, high]) {
        ERROR_FLAG.. => Err(Fault::new(Cause::Implausible, "the chip flags its value as wrong")
            .with_hint("check its supply, and that the target is within its range")),
        ..COLDEST => Err(Fault::new(Cause::Implausible, "the value is below the chip's range")),
        fiftieths_of_a_kelvin => Ok((2.0 * f64::from(fiftieths_of_a_kelvin) - 27_315.0) / 100.0),
    }
}

isotherm_sdk::export_driver!(Mlx90614);
