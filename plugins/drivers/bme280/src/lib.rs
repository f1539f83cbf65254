//! The BME280 (temperature, pressure and humidity) and the BMP280 (no humidity), one forced
//! measurement at a time, which keeps the chip from warming itself.

mod calibration;

use std::time::Duration;

use calibration::Calibration;
use isotherm_sdk::driver::{Cause, Description, Driver, Fault, I2c, Step};
use isotherm_sdk::{Error, Parameters};

const ID: u8 = 0xd0;
const STATUS: u8 = 0xf3;
const DATA: u8 = 0xf7;
const RESET: [u8; 2] = [0xe0, 0xb6];
const HUMIDITY_ONCE: [u8; 2] = [0xf2, 0x01];
/// One forced measurement, with neither temperature nor pressure oversampled.
const MEASURE: [u8; 2] = [0xf4, 0x25];
/// The status bits for measuring and for loading the calibration.
const BUSY: u8 = 0b1001;
/// What the data registers hold after a reset. A real measurement can give it too, but hardly ever
/// for temperature and pressure at once.
const UNMEASURED: u32 = 0x80000;
const PATIENCE: u32 = 5;

#[derive(Clone, Copy)]
enum Stage {
    Unknown,
    Reset,
    Idle(Calibration),
    Measuring(Calibration),
}

struct Bme280 {
    stage: Stage,
    has_humidity: bool,
    /// How many times in a row the chip has been found busy.
    busy: u32,
}

impl Driver for Bme280 {
    type Device = I2c;

    fn start(_: &Parameters) -> Result<Self, Error> {
        Ok(Self { stage: Stage::Unknown, has_humidity: true, busy: 0 })
    }

    fn describe(&self) -> Description {
        let quantities = ["temperature", "pressure", "humidity"];
        let count = if self.has_humidity { 3 } else { 2 };
        Description::new(&quantities[..count], Duration::from_millis(100))
    }

    fn advance(&mut self, chip: &mut I2c) -> Result<Step, Fault> {
        let stage = self.stage;
        match stage {
            Stage::Unknown => self.identify(chip),
            Stage::Reset | Stage::Measuring(_) if self.is_busy(chip)? => {
                Ok(Step::Wait(Duration::from_millis(2)))
            }
            Stage::Reset => {
                let calibration = Calibration::read(chip, self.has_humidity)?;
                self.measure(chip, calibration)
            }
            Stage::Idle(calibration) => self.measure(chip, calibration),
            Stage::Measuring(calibration) => {
                self.stage = Stage::Idle(calibration);
                collect(chip, &calibration)
            }
        }
    }
}

impl Bme280 {
    fn identify(&mut self, chip: &mut I2c) -> Result<Step, Fault> {
        self.has_humidity = match chip.read_register(ID)? {
            [0x60] => true,
            [0x58] => false,
            [id] => {
                let reason = format!("the id {id:#04x} is neither a BME280's nor a BMP280's");
                let hint = "run `isotherm sensor scan`";
                return Err(Fault::new(Cause::WrongChip, reason).with_hint(hint));
            }
        };
        chip.send(&RESET)?;
        self.stage = Stage::Reset;
        Ok(Step::Wait(Duration::from_millis(2)))
    }

    fn is_busy(&mut self, chip: &mut I2c) -> Result<bool, Fault> {
        let [status] = chip.read_register(STATUS)?;
        self.busy = if status & BUSY == 0 { 0 } else { self.busy + 1 };
        if self.busy > PATIENCE {
            return Err(not_measured("the chip stays busy"));
        }
        Ok(self.busy > 0)
    }

    fn measure(&mut self, chip: &mut I2c, calibration: Calibration) -> Result<Step, Fault> {
        if self.has_humidity {
            chip.send(&HUMIDITY_ONCE)?;
        }
        chip.send(&MEASURE)?;
        self.stage = Stage::Measuring(calibration);
        Ok(Step::Wait(Duration::from_millis(10)))
    }
}

fn collect(chip: &mut I2c, calibration: &Calibration) -> Result<Step, Fault> {
    let [p0, p1, p2, t0, t1, t2, h0, h1] = chip.read_register(DATA)?;
    let [pressure, temperature] = [[0, p0, p1, p2], [0, t0, t1, t2]].map(u32::from_be_bytes);
    let (pressure, temperature) = (pressure >> 4, temperature >> 4);
    if [temperature, pressure] == [UNMEASURED; 2] {
        return Err(not_measured("the chip gave its \"not measured\" value"));
    }
    let fine = calibration.fine_temperature(temperature);
    let celsius = fine / 5120.0;
    // Well past the rated -40 to 85 °C, so that only garbage such as all ones or zeros is refused.
    if !(-60.0..=125.0).contains(&celsius) {
        let reason = format!("{celsius:.0} °C is beyond the chip's range");
        return Err(Fault::new(Cause::Implausible, reason).with_hint("check for a loose wire"));
    }
    let percent = calibration.humidity.map(|it| it.percent(u16::from_be_bytes([h0, h1]), fine));
    let values = [celsius, calibration.pascals(pressure, fine) / 100.0].into_iter().chain(percent);
    Ok(Step::Done(values.map(|value| Some((value * 100.0).round() / 100.0)).collect()))
}

fn not_measured(reason: &str) -> Fault {
    Fault::new(Cause::NotMeasured, reason).with_hint("if this keeps happening, it is losing power")
}

isotherm_sdk::export_driver!(Bme280);
