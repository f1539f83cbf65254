//! A chip in its socket: its model, its surroundings, and any trouble that it has been given.

mod bme280;
mod ds18b20;
mod infrared;
mod sht3x;
mod thermometers;

use isotherm_core::Time;

use super::Trouble;
use crate::Wiring;

/// The temperature of each pixel.
type Celsius = Box<dyn Fn(usize) -> f64 + Send>;

/// What a chip experiences during a transfer.
struct Moment<'a> {
    now: Time,
    address: u8,
    /// The first byte of the latest write: a register or a command.
    pointer: u8,
    celsius: &'a dyn Fn(usize) -> f64,
    brown_out: bool,
}

/// An I2C chip, from power-on.
trait Model: Send {
    /// The pointer after which a read fetches the measurement.
    fn measurement(&self) -> u8;

    /// Takes the bytes that follow the pointer.
    fn write(&mut self, _bytes: &[u8], _moment: &Moment) {}

    /// What it would send; none if it does not acknowledge. Past the end, the lines stay high.
    fn read(&mut self, moment: &Moment) -> Option<Vec<u8>>;
}

type PowerOn = fn() -> Box<dyn Model>;

enum Kind {
    I2c { power_on: PowerOn, model: Box<dyn Model>, pointer: u8 },
    Ds18b20,
    CpuThermal,
    Contact,
}

pub(super) struct Socket {
    kind: Kind,
    celsius: Celsius,
    trouble: Option<Trouble>,
    pub(super) reads: u64,
    pub(super) writes: u64,
}

fn i2c_model(name: &str) -> Option<PowerOn> {
    Some(match name {
        "amg8833" => || Box::new(infrared::Amg8833::default()),
        "bme280" => || Box::new(bme280::Bme280::new(bme280::BME280)),
        "bmp280" => || Box::new(bme280::Bme280::new(bme280::BMP280)),
        "lm75" => || Box::new(thermometers::Lm75::default()),
        "mcp9808" => || Box::new(thermometers::Mcp9808::default()),
        "mlx90614" => || Box::new(infrared::Mlx90614),
        "sht3x" => || Box::new(sht3x::Sht3x::default()),
        "tmp102" => || Box::new(thermometers::Tmp102::default()),
        _ => return None,
    })
}

impl Socket {
    pub(super) fn new(wiring: &Wiring, name: &str, celsius: Celsius) -> Option<Self> {
        let kind = match (wiring, name) {
            (Wiring::I2c(_), _) => {
                let power_on = i2c_model(name)?;
                Kind::I2c { power_on, model: power_on(), pointer: 0 }
            }
            (Wiring::W1(_), "ds18b20") => Kind::Ds18b20,
            (Wiring::Gpio(_), "gpio-input") => Kind::Contact,
            (Wiring::None, "cpu-thermal") => Kind::CpuThermal,
            _ => return None,
        };
        Some(Self { kind, celsius, trouble: None, reads: 0, writes: 0 })
    }

    pub(super) fn is_plugged(&self) -> bool {
        self.trouble != Some(Trouble::Unplugged)
    }

    pub(super) fn set_trouble(&mut self, trouble: Option<Trouble>) {
        if let (false, Kind::I2c { power_on, model, pointer }) = (self.is_plugged(), &mut self.kind)
        {
            (*model, *pointer) = (power_on(), 0);
        }
        self.trouble = trouble;
    }

    /// The bytes read; none if the chip does not acknowledge.
    pub(super) fn transfer(
        &mut self,
        address: u8,
        write: &[u8],
        count: usize,
        now: Time,
    ) -> Option<Vec<u8>> {
        let (true, Kind::I2c { model, pointer, .. }) = (self.is_plugged(), &mut self.kind) else {
            return None;
        };
        self.writes += u64::from(!write.is_empty());
        *pointer = write.first().copied().unwrap_or(*pointer);
        let brown_out = self.trouble == Some(Trouble::BrownOut);
        let moment = Moment { now, address, pointer: *pointer, celsius: &self.celsius, brown_out };
        if let [_, bytes @ ..] = write {
            model.write(bytes, &moment);
        }
        if count == 0 {
            return Some(Vec::new());
        }
        let mut bytes = model.read(&moment)?;
        bytes.resize(count, 0xff);
        let is_measurement = *pointer == model.measurement();
        self.reads += u64::from(is_measurement);
        match &self.trouble {
            Some(Trouble::Corrupt) if is_measurement => bytes[0] ^= 0x10,
            Some(Trouble::Answers(answers)) => {
                let given =
                    answers.iter().filter(|(after, _)| after == pointer).flat_map(|it| &it.1);
                bytes.iter_mut().zip(given).for_each(|(byte, given)| *byte = *given);
            }
            _ => {}
        }
        Some(bytes)
    }

    /// What its file in sysfs holds.
    pub(super) fn file(&mut self) -> String {
        self.reads += 1;
        match (&self.trouble, &self.kind) {
            (Some(Trouble::File(text)), _) => text.clone(),
            (trouble, Kind::Ds18b20) => ds18b20::file((self.celsius)(0), trouble.as_ref()),
            _ => format!("{:.0}\n", (self.celsius)(0) * 1000.0),
        }
    }
}

/// `celsius` in steps of 1/`per_degree`, held to what a two's complement number of `bits` can be.
fn steps(celsius: f64, per_degree: f64, bits: i32) -> i16 {
    let limit = 2_f64.powi(bits - 1);
    (celsius * per_degree).round().clamp(-limit, limit - 1.0) as i16
}
