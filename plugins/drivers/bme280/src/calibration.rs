//! A chip's factory coefficients, and the datasheet's curves that turn its counts into units.

use isotherm_sdk::driver::{Cause, Fault, I2c};

/// The datasheet's T1 to T3 and P1 to P9.
#[derive(Clone, Copy)]
pub(crate) struct Calibration {
    temperature: [f64; 3],
    pressure: [f64; 9],
    pub(crate) humidity: Option<Humidity>,
}

/// The datasheet's H1 to H6.
#[derive(Clone, Copy)]
pub(crate) struct Humidity([f64; 6]);

impl Calibration {
    pub(crate) fn read(chip: &mut I2c, has_humidity: bool) -> Result<Self, Fault> {
        let bytes: [u8; 24] = chip.read_register(0x88)?;
        let words: &[[u8; 2]] = bytes.as_chunks().0;
        // T1 and P1 alone are unsigned.
        let coefficient = |n: usize| match n {
            0 | 3 => f64::from(u16::from_le_bytes(words[n])),
            _ => f64::from(i16::from_le_bytes(words[n])),
        };
        if [words[0], words[3]].iter().any(|word| matches!(word, [0, 0] | [0xff, 0xff])) {
            return Err(Fault::new(Cause::Implausible, "the chip's calibration is blank")
                .with_hint("check for a loose wire, then power it off and on"));
        }
        Ok(Self {
            temperature: std::array::from_fn(coefficient),
            pressure: std::array::from_fn(|n| coefficient(3 + n)),
            humidity: has_humidity.then(|| Humidity::read(chip)).transpose()?,
        })
    }

    /// The temperature in 5120ths of a degree, on which the other two curves depend.
    pub(crate) fn fine_temperature(&self, count: u32) -> f64 {
        let [t1, t2, t3] = self.temperature;
        let x = f64::from(count) / 16.0 - t1;
        x * t2 / two_to(10) + x * x * t3 / two_to(26)
    }

    pub(crate) fn pascals(&self, count: u32, fine: f64) -> f64 {
        let [p1, p2, p3, p4, p5, p6, p7, p8, p9] = self.pressure;
        let t = fine / 2.0 - 64_000.0;
        let offset = 16.0 * p4 + t * p5 / two_to(13) + t * t * p6 / two_to(29);
        let sensitivity = p1 * (1.0 + t * p2 / two_to(34) + t * t * p3 / two_to(53));
        let p = (two_to(20) - f64::from(count) - offset) * 6250.0 / sensitivity;
        p + p7 / 16.0 + p * p8 / two_to(19) + p * p * p9 / two_to(35)
    }
}

impl Humidity {
    fn read(chip: &mut I2c) -> Result<Self, Fault> {
        let [h1] = chip.read_register(0xa1)?;
        let [h2_low, h2_high, h3, h4_high, nibbles, h5_high, h6] = chip.read_register(0xe1)?;
        let twelve_bits = |high: u8, low: u8| i16::from(high.cast_signed()) << 4 | i16::from(low);
        Ok(Self([
            h1.into(),
            i16::from_le_bytes([h2_low, h2_high]).into(),
            h3.into(),
            twelve_bits(h4_high, nibbles & 0x0f).into(),
            twelve_bits(h5_high, nibbles >> 4).into(),
            h6.cast_signed().into(),
        ]))
    }

    pub(crate) fn percent(self, count: u16, fine: f64) -> f64 {
        let [h1, h2, h3, h4, h5, h6] = self.0;
        let t = fine - 76_800.0;
        let offset = 64.0 * h4 + t * h5 / two_to(14);
        let sensitivity =
            h2 / two_to(16) * (1.0 + t * h6 / two_to(26) * (1.0 + t * h3 / two_to(26)));
        let h = (f64::from(count) - offset) * sensitivity;
        // Dew takes the curve a little past 100, which is a true reading of saturation.
        (h * (1.0 - h * h1 / two_to(19))).clamp(0.0, 100.0)
    }
}

fn two_to(power: i32) -> f64 {
    2_f64.powi(power)
}
