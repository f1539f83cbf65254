//! Lossless compression of columns of numbers.

use std::borrow::Cow;

use pco::ChunkConfig;
use pco::standalone::{simple_compress, simple_decompress_into};
use serde::{Deserialize, Serialize};

/// The powers of ten by which values are tried as integers.
const SCALES: [f64; 10] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];

/// No block is nearly so long. A count from a file decides what is allocated.
const MAX_COUNT: u32 = 1 << 17;

/// Each number is `base` plus a multiple of `step`, and only the multiples are compressed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Integers<'a> {
    base: i64,
    /// Zero if all are the same.
    step: u64,
    #[serde(borrow)]
    multiples: Cow<'a, [u8]>,
}

impl Integers<'_> {
    pub(crate) fn pack(numbers: impl IntoIterator<Item = i64>) -> Self {
        let numbers = Vec::from_iter(numbers);
        let base = numbers.iter().copied().min().unwrap_or(0);
        let step = numbers.iter().fold(0, |step, number| gcd(number.abs_diff(base), step));
        if step == 0 {
            return Self { base, step, multiples: Cow::default() };
        }
        let multiples = Vec::from_iter(numbers.into_iter().map(|it| it.abs_diff(base) / step));
        let packed = simple_compress(&multiples, &ChunkConfig::default());
        Self { base, step, multiples: packed.expect("the default settings are valid").into() }
    }

    pub(crate) fn unpack(&self, count: u32) -> Option<Vec<i64>> {
        let mut multiples = vec![0_u64; Some(count).filter(|&it| it <= MAX_COUNT)? as usize];
        if self.step != 0 {
            let progress = simple_decompress_into(&self.multiples, &mut multiples).ok()?;
            (progress.n_processed == multiples.len()).then_some(())?;
        }
        let number = |it: u64| self.base.wrapping_add_unsigned(it.wrapping_mul(self.step));
        Some(multiples.into_iter().map(number).collect())
    }

    fn size(&self) -> usize {
        self.multiples.len()
    }
}

fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b > 1 {
        (a, b) = (b, a % b);
    }
    if b == 1 { 1 } else { a }
}

/// Floats, bit for bit.
#[derive(Serialize, Deserialize)]
pub(crate) enum Values<'a> {
    /// Sensors mostly report a few decimals. A correction is what the bits of `digits / 10^places`
    /// lack: nothing as a rule, and little after a calibration's rounding.
    Decimal {
        places: u8,
        #[serde(borrow)]
        digits: Integers<'a>,
        corrections: Integers<'a>,
    },
    Bits(Integers<'a>),
}

impl Values<'_> {
    pub(crate) fn pack(values: &[f64]) -> Self {
        let places = best_places(values);
        let split = |&value: &f64| split(value, SCALES[places]);
        let (digits, corrections): (Vec<_>, Vec<_>) = values.iter().map(split).unzip();
        let (digits, corrections) = (Integers::pack(digits), Integers::pack(corrections));
        if corrections.size() > digits.size() {
            let bits = Integers::pack(values.iter().map(|&value| bits(value)));
            if bits.size() < digits.size() + corrections.size() {
                return Self::Bits(bits);
            }
        }
        Self::Decimal { places: places as u8, digits, corrections }
    }

    pub(crate) fn unpack(&self, count: u32) -> Option<Vec<f64>> {
        let float = |bits: i64| f64::from_bits(bits.cast_unsigned());
        Some(match self {
            Self::Decimal { places, digits, corrections } => {
                let scale = SCALES.get(usize::from(*places))?;
                let join = |(digits, correction): (i64, i64)| {
                    float(bits(digits as f64 / scale).wrapping_add(correction))
                };
                digits
                    .unpack(count)?
                    .into_iter()
                    .zip(corrections.unpack(count)?)
                    .map(join)
                    .collect()
            }
            Self::Bits(bits) => bits.unpack(count)?.into_iter().map(float).collect(),
        })
    }
}

fn bits(value: f64) -> i64 {
    value.to_bits().cast_signed()
}

fn split(value: f64, scale: f64) -> (i64, i64) {
    let digits = (value * scale).round() as i64;
    (digits, bits(value).wrapping_sub(bits(digits as f64 / scale)))
}

/// Weighs a further place, at over three bits for each value, against the corrections that it saves.
fn best_places(values: &[f64]) -> usize {
    let sample = || values.iter().step_by(values.len() / 128 + 1);
    let cost = |&places: &usize| -> usize {
        let correction = |value| split(value, SCALES[places]).1.unsigned_abs();
        let width = |value| (u64::BITS - correction(value).leading_zeros()) as usize;
        sample().map(|&value| 10 * places + 4 * width(value)).sum()
    };
    (0..SCALES.len()).min_by_key(cost).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(values: &[f64]) -> usize {
        let packed = Values::pack(values);
        let back = packed.unpack(values.len() as u32).unwrap();
        assert!(back.iter().map(|it| it.to_bits()).eq(values.iter().map(|it| it.to_bits())));
        postcard::to_stdvec(&packed).unwrap().len()
    }

    #[test]
    fn any_number_comes_back_bit_for_bit() {
        let mut rng = fastrand::Rng::with_seed(1);
        size(&[0.0, -0.0, f64::MAX, f64::MIN, f64::MIN_POSITIVE, 5e-324, 0.1 + 0.2, 1e19, -21.5]);
        size(&Vec::from_iter((0..500).map(|_| f64::from_bits(rng.u64(..)))));
        let extremes = [i64::MAX, i64::MIN, 0, -1];
        assert_eq!(Integers::pack(extremes).unpack(4).unwrap(), extremes);
    }

    #[test]
    fn what_sensors_report_takes_under_a_byte() {
        let (mut rng, mut level) = (fastrand::Rng::with_seed(2), 340);
        let walk = Vec::from_iter((0..4000).map(|_| {
            level += rng.i32(-1..=1);
            f64::from(level)
        }));
        let forms: [fn(f64) -> f64; 3] = [|n| n / 100.0, |n| n / 16.0, |n| n / 10.0 - 0.3];
        for form in forms {
            let values = Vec::from_iter(walk.iter().copied().map(form));
            assert!(size(&values) < values.len() * 2 / 3, "{:?}", &values[..3]);
        }
    }
}
