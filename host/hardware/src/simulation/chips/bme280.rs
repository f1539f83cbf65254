//! The BME280 and BMP280. It finds its counts by searching the datasheet's integer formulas, so it
//! is a check on the driver, which uses floating point.

use isotherm_core::{Span, Time};

use super::{Model, Moment};

pub(super) const BME280: u8 = 0x60;
pub(super) const BMP280: u8 = 0x58;
const DATA: u8 = 0xf7;
const NOT_MEASURED: [u8; 8] = [0x80, 0, 0, 0x80, 0, 0, 0x80, 0];

/// The coefficients of the BMP280 datasheet's worked example, and typical ones for humidity.
const T: [i64; 3] = [27504, 26435, -1000];
const P: [i64; 9] = [36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000];
const H: [i64; 6] = [75, 362, 0, 313, 50, 30];

pub(super) struct Bme280 {
    id: u8,
    humidity_on: bool,
    data: [u8; 8],
    /// When the measurement in hand ends, and its result.
    measuring: Option<(Time, [u8; 8])>,
}

impl Bme280 {
    pub(super) fn new(id: u8) -> Self {
        Self { id, humidity_on: false, data: NOT_MEASURED, measuring: None }
    }

    fn measure(&self, celsius: f64) -> [u8; 8] {
        let temperature = least(1 << 20, |count| fine(count) as f64 >= celsius * 5120.0);
        let fine = fine(temperature);
        let pressure = least(1 << 20, |count| pascals_x256(count, fine) <= 101_325 * 256);
        let humidity = least(1 << 16, |count| percent_x1024(count, fine) >= 50 * 1024);
        let humidity = if self.humidity_on { humidity } else { 0x8000 };
        (pressure << 44 | temperature << 20 | humidity).to_be_bytes()
    }
}

impl Model for Bme280 {
    fn measurement(&self) -> u8 {
        DATA
    }

    fn write(&mut self, bytes: &[u8], moment: &Moment) {
        match (moment.pointer, bytes) {
            (0xe0, [0xb6]) => *self = Self::new(self.id),
            (0xf2, [oversampling]) => self.humidity_on = self.id == BME280 && *oversampling != 0,
            (0xf4, [_]) if moment.brown_out => *self = Self::new(self.id),
            (0xf4, [control]) if control & 3 != 0 => {
                let result = self.measure((moment.celsius)(0));
                self.measuring = Some((moment.now + Span::from_micros(9300), result));
            }
            _ => {}
        }
    }

    fn read(&mut self, moment: &Moment) -> Option<Vec<u8>> {
        if let Some((_, result)) = self.measuring.take_if(|(ends, _)| *ends <= moment.now) {
            self.data = result;
        }
        let [h1, h2, h3, h4, h5, h6] = H;
        let bytes = match moment.pointer {
            0x88 => T.iter().chain(&P).flat_map(|&word| [word, word >> 8]).collect(),
            0xa1 => vec![h1],
            0xd0 => vec![self.id.into()],
            0xe1 => vec![h2, h2 >> 8, h3, h4 >> 4, h5 << 4 | h4 & 0xf, h5 >> 4, h6],
            0xf3 if self.measuring.is_some() => vec![0b1000],
            DATA => return Some(self.data.into()),
            _ => vec![0],
        };
        Some(bytes.into_iter().map(|byte| byte as u8).collect())
    }
}

/// The least count below `limit` that is `enough`, or else the greatest.
fn least(limit: i64, enough: impl Fn(i64) -> bool) -> i64 {
    let (mut low, mut high) = (0, limit - 1);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if enough(middle) { (low, middle) } else { (middle + 1, high) };
    }
    low
}

fn fine(count: i64) -> i64 {
    let [t1, t2, t3] = T;
    let x = (count >> 4) - t1;
    ((((count >> 3) - 2 * t1) * t2) >> 11) + ((((x * x) >> 12) * t3) >> 14)
}

fn pascals_x256(count: i64, fine: i64) -> i128 {
    let [p1, p2, p3, p4, p5, p6, p7, p8, p9] = P.map(i128::from);
    let t = i128::from(fine) - 128_000;
    let offset = t * t * p6 + ((t * p5) << 17) + (p4 << 35);
    let sensitivity = (((1 << 47) + ((t * t * p3) >> 8) + ((t * p2) << 12)) * p1) >> 33;
    let p = ((((1 << 20) - i128::from(count)) << 31) - offset) * 3125 / sensitivity;
    ((p + ((p9 * (p >> 13).pow(2)) >> 25) + ((p8 * p) >> 19)) >> 8) + (p7 << 4)
}

fn percent_x1024(count: i64, fine: i64) -> i64 {
    let [h1, h2, h3, h4, h5, h6] = H;
    let t = fine - 76_800;
    let above_offset = ((count << 14) - (h4 << 20) - h5 * t + (1 << 14)) >> 15;
    let drift = (((t * h6) >> 10) * (((t * h3) >> 11) + (1 << 15))) >> 10;
    let h = above_offset * (((drift + (1 << 21)) * h2 + (1 << 13)) >> 14);
    (h - ((((h >> 15).pow(2) >> 7) * h1) >> 4)) >> 12
}
