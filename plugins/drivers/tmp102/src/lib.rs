//! The TMP102 thermometer, left to convert by itself.

use std::time::Duration;

use isotherm_sdk::driver::{Cause, Description, Driver, Fault, I2c, Step};
use isotherm_sdk::{Error, Parameters};

const TEMPERATURE: u8 = 0;
const CONFIG: u8 = 1;
/// Bits of the configuration that a TMP102 always has set.
const FIXED: u16 = 0x6000;
const SHUTDOWN: u16 = 0x0100;
const RATE: u16 = 0x00c0;
const FOUR_HERTZ: u16 = 0x0080;
const CONVERSION: Duration = Duration::from_millis(35);

struct Tmp102 {
    running: bool,
}

impl Driver for Tmp102 {
    type Device = I2c;

    fn start(_: &Parameters) -> Result<Self, Error> {
        Ok(Self { running: false })
    }

    fn describe(&self) -> Description {
        Description::new(&["temperature"], Duration::from_millis(250))
    }

    fn advance(&mut self, chip: &mut I2c) -> Result<Step, Fault> {
        if !self.running {
            wake(chip)?;
            self.running = true;
            return Ok(Step::Wait(CONVERSION));
        }
        Ok(Step::done([celsius(i16::from_be_bytes(chip.read_register(TEMPERATURE)?))?]))
    }
}

/// Leaves the alert settings and extended mode as another program may have set them.
fn wake(chip: &mut I2c) -> Result<(), Fault> {
    let config = u16::from_be_bytes(chip.read_register(CONFIG)?);
    if config & FIXED != FIXED {
        let reason = format!("the configuration reads {config:#06x}, which no TMP102 has");
        return Err(Fault::new(Cause::WrongChip, reason).with_hint("try `driver: lm75`"));
    }
    let [high, low] = (config & !(SHUTDOWN | RATE) | FOUR_HERTZ).to_be_bytes();
    chip.send(&[CONFIG, high, low])
}

/// Bit 0 marks extended mode, which has one bit more. The bits in between are always clear.
fn celsius(word: i16) -> Result<f64, Fault> {
    match word & 0b1111 {
        0b0000 => Ok(f64::from(word >> 4) / 16.0),
        0b0001 | 0b1001 => Ok(f64::from(word >> 3) / 16.0),
        _ => Err(Fault::new(Cause::Implausible, format!("{word:#06x} is not a temperature"))
            .with_hint("check for a loose wire, and shorten the cable")),
    }
}

isotherm_sdk::export_driver!(Tmp102);
