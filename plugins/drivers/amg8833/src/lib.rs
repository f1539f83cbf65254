//! The AMG8833 thermal camera. Each of its 8 x 8 pixels is a sensor with a place of its own.

use std::time::Duration;

use isotherm_sdk::driver::{Cause, Description, Driver, Fault, I2c, Step};
use isotherm_sdk::{Error, Parameters};

const NORMAL_MODE: [u8; 2] = [0x00, 0x00];
const RESET: [u8; 2] = [0x01, 0x3f];
const TEN_FRAMES_A_SECOND: [u8; 2] = [0x02, 0x00];
const STATUS: u8 = 0x04;
const CLEAR_STATUS: u8 = 0x05;
const THERMISTOR: u8 = 0x0e;
const PIXELS: u8 = 0x80;
/// The status bits for an overflow of a pixel or of the thermistor.
const OVERFLOW: u8 = 0b1100;
const FRAME: Duration = Duration::from_millis(100);

enum Stage {
    Asleep,
    Woken,
    Reset,
    Running,
}

struct Amg8833 {
    /// Metres between the spots that neighbouring pixels see.
    pitch: f64,
    stage: Stage,
}

impl Driver for Amg8833 {
    type Device = I2c;

    fn start(parameters: &Parameters) -> Result<Self, Error> {
        Ok(Self { pitch: parameters.number("pitch")?, stage: Stage::Asleep })
    }

    fn describe(&self) -> Description {
        let from_centre = |n: u8| (f64::from(n) - 3.5) * self.pitch;
        (0..64).fold(Description::new(&["chip_temperature"], FRAME), |description, pixel| {
            let (row, column) = (pixel / 8, pixel % 8);
            let offset = [from_centre(column), from_centre(row), 0.0];
            description.with_sensor(&format!("r{row}c{column}"), offset, &["temperature"])
        })
    }

    fn advance(&mut self, chip: &mut I2c) -> Result<Step, Fault> {
        let (command, wait, next) = match self.stage {
            Stage::Asleep => (NORMAL_MODE, Duration::from_millis(50), Stage::Woken),
            Stage::Woken => (RESET, Duration::from_millis(2), Stage::Reset),
            Stage::Reset => (TEN_FRAMES_A_SECOND, 2 * FRAME, Stage::Running),
            Stage::Running => return frame(chip),
        };
        chip.send(&command)?;
        self.stage = next;
        Ok(Step::Wait(wait))
    }
}

fn frame(chip: &mut I2c) -> Result<Step, Fault> {
    let thermistor = u16::from_le_bytes(chip.read_register(THERMISTOR)?);
    let pixels: [u8; 128] = chip.read_register(PIXELS)?;
    let [status] = chip.read_register(STATUS)?;
    if status & OVERFLOW != 0 {
        chip.send(&[CLEAR_STATUS, OVERFLOW])?;
        return Err(Fault::new(Cause::Implausible, "the chip reports an overflow")
            .with_hint("something in view may be too hot for it"));
    }
    if thermistor == 0 && pixels == [0; 128] {
        return Err(Fault::new(Cause::NotMeasured, "the chip has no frame yet")
            .with_hint("if this keeps happening, it is losing power"));
    }
    let pixels = pixels.as_chunks().0.iter().map(|&bytes| pixel_celsius(bytes));
    Ok(Step::done([thermistor_celsius(thermistor)].into_iter().chain(pixels)))
}

/// Twelve bits of two's complement.
fn pixel_celsius(bytes: [u8; 2]) -> f64 {
    f64::from(i16::from_le_bytes(bytes) << 4 >> 4) / 4.0
}

/// Unlike a pixel, a sign bit and eleven bits of magnitude.
fn thermistor_celsius(word: u16) -> f64 {
    let magnitude = f64::from(word & 0x07ff) / 16.0;
    if word & 0x0800 == 0 { magnitude } else { -magnitude }
}

isotherm_sdk::export_driver!(Amg8833);
