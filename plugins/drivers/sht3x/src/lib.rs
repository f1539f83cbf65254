//! The SHT3x temperature and humidity sensors, one measurement at a time.

use std::time::Duration;

use crc::{CRC_8_NRSC_5, Crc, NoTable};
use isotherm_sdk::driver::{Cause, Description, Driver, Fault, I2c, Step};
use isotherm_sdk::{Error, Parameters};

/// High repeatability without clock stretching, which a Pi's controller gets wrong.
const MEASURE: [u8; 2] = [0x24, 0x00];
const CONVERSION: Duration = Duration::from_millis(16);
const CRC: Crc<u8, NoTable> = Crc::<u8, NoTable>::new(&CRC_8_NRSC_5);

struct Sht3x {
    measuring: bool,
}

impl Driver for Sht3x {
    type Device = I2c;

    fn start(_: &Parameters) -> Result<Self, Error> {
        Ok(Self { measuring: false })
    }

    fn describe(&self) -> Description {
        Description::new(&["temperature", "humidity"], Duration::from_millis(100))
    }

    fn advance(&mut self, chip: &mut I2c) -> Result<Step, Fault> {
        self.measuring = !self.measuring;
        if self.measuring {
            chip.send(&MEASURE)?;
            return Ok(Step::Wait(CONVERSION));
        }
        let [t0, t1, t_crc, h0, h1, h_crc] = chip.receive()?;
        let celsius = 175.0 * share([t0, t1], t_crc)? - 45.0;
        let humidity = 100.0 * share([h0, h1], h_crc)?;
        Ok(Step::done([celsius, humidity].map(|value| (value * 1e3).round() / 1e3)))
    }
}

/// A word as a share of its full scale.
fn share(word: [u8; 2], crc: u8) -> Result<f64, Fault> {
    if CRC.checksum(&word) != crc {
        return Err(Fault::new(Cause::Checksum, "the measurement failed its CRC")
            .with_hint("shorten the cable, or slow the I2C clock"));
    }
    Ok(f64::from(u16::from_be_bytes(word)) / f64::from(u16::MAX))
}

isotherm_sdk::export_driver!(Sht3x);
