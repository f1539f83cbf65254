//! The MCP9808 thermometer, left to convert by itself at its finest resolution.

use std::time::Duration;

use isotherm_sdk::driver::{Cause, Description, Driver, Fault, I2c, Step};
use isotherm_sdk::{Error, Parameters};

const CONFIG: u8 = 0x01;
const TEMPERATURE: u8 = 0x05;
const MAKER: u8 = 0x06;
const DEVICE: u8 = 0x07;
const RESOLUTION: u8 = 0x08;
/// In the configuration's first byte.
const SHUTDOWN: u8 = 0x01;
const SIXTEENTHS: u8 = 3;
const CONVERSION: Duration = Duration::from_millis(250);

struct Mcp9808 {
    running: bool,
}

impl Driver for Mcp9808 {
    type Device = I2c;

    fn start(_: &Parameters) -> Result<Self, Error> {
        Ok(Self { running: false })
    }

    fn describe(&self) -> Description {
        Description::new(&["temperature"], CONVERSION)
    }

    fn advance(&mut self, chip: &mut I2c) -> Result<Step, Fault> {
        if !self.running {
            wake(chip)?;
            self.running = true;
            return Ok(Step::Wait(CONVERSION));
        }
        let bytes = chip.read_register(TEMPERATURE)?;
        if bytes == [0xff, 0xff] {
            return Err(Fault::new(Cause::Implausible, "the chip sent nothing but ones")
                .with_hint("check for a loose wire, and shorten the cable"));
        }
        // The shifts drop three alarm flags and extend the sign.
        let sixteenths = i16::from_be_bytes(bytes) << 3 >> 3;
        Ok(Step::done([f64::from(sixteenths) / 16.0]))
    }
}

fn wake(chip: &mut I2c) -> Result<(), Fault> {
    let maker = u16::from_be_bytes(chip.read_register(MAKER)?);
    let [device, _revision] = chip.read_register(DEVICE)?;
    if (maker, device) != (0x0054, 0x04) {
        let reason = format!("maker {maker:#06x} and device {device:#04x} are not an MCP9808's");
        return Err(Fault::new(Cause::WrongChip, reason).with_hint("run `isotherm sensor scan`"));
    }
    let [high, low] = chip.read_register(CONFIG)?;
    chip.send(&[CONFIG, high & !SHUTDOWN, low])?;
    chip.send(&[RESOLUTION, SIXTEENTHS])
}

isotherm_sdk::export_driver!(Mcp9808);
