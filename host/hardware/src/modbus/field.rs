//! Where a quantity is among a device's registers, and how its value is written there.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Cause, Fault};

/// One quantity of a device.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// What queries call it.
    pub quantity: String,
    /// Which of the four tables it is in.
    pub table: Table,
    /// Its first address, as on the wire: from 0.
    pub address: u16,
    /// A bit counts as a [`Type::U16`] that is 0 or 1.
    pub kind: Type,
    /// How its bytes are arranged.
    pub order: Order,
    /// Its value is the number there, times this.
    pub scale: f64,
    /// And plus this.
    pub offset: f64,
    /// Numbers that the device sends when it has no value, before scaling.
    pub invalid: Vec<f64>,
}

/// A device's four address spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Table {
    /// Bits, read by function 1.
    Coil,
    /// Bits, read by function 2.
    Discrete,
    /// Registers, read by function 3.
    Holding,
    /// Registers, read by function 4.
    Input,
}

/// How a number is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is as in Rust")]
pub enum Type {
    #[default]
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

/// The order of a number's bytes on the wire. In data sheets, A is the most significant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The most significant first.
    #[default]
    #[serde(alias = "ABCD", alias = "abcd")]
    Big,
    /// The least significant first.
    #[serde(alias = "DCBA", alias = "dcba")]
    Little,
    /// The least significant register first.
    #[serde(alias = "CDAB", alias = "cdab")]
    WordSwap,
    /// The less significant byte of each register first.
    #[serde(alias = "BADC", alias = "badc")]
    ByteSwap,
}

impl Table {
    /// Whether an address holds one bit, rather than sixteen.
    pub fn has_bits(self) -> bool {
        matches!(self, Self::Coil | Self::Discrete)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Type {
    /// How many addresses it takes.
    pub fn width(self) -> u16 {
        match self {
            Self::U16 | Self::I16 => 1,
            Self::U32 | Self::I32 | Self::F32 => 2,
            Self::U64 | Self::I64 | Self::F64 => 4,
        }
    }
}

impl Field {
    /// One register or bit as it is, named after its place.
    pub fn plain(table: Table, address: u16) -> Self {
        let (kind, order, invalid) = Default::default();
        let quantity = format!("{table} {address}");
        Self { quantity, table, address, kind, order, scale: 1.0, offset: 0.0, invalid }
    }

    /// Its value in `words`, which are as many as its type takes.
    pub fn decode(&self, words: &[u16]) -> Result<f64, Fault> {
        let swaps_bytes = matches!(self.order, Order::Little | Order::ByteSwap);
        let append = |bits: u64, word: &u16| {
            bits << 16 | u64::from(if swaps_bytes { word.swap_bytes() } else { *word })
        };
        let bits = match self.order {
            Order::Big | Order::ByteSwap => words.iter().fold(0, append),
            Order::Little | Order::WordSwap => words.iter().rev().fold(0, append),
        };
        // As text, a float is the shortest decimal that gives it: 230.1, not 230.100006.
        let text = match self.kind {
            Type::U16 | Type::U32 | Type::U64 => format!("{bits:e}"),
            Type::I16 => format!("{:e}", bits as i16),
            Type::I32 => format!("{:e}", bits as i32),
            Type::I64 => format!("{:e}", bits as i64),
            Type::F32 => format!("{:e}", f32::from_bits(bits as u32)),
            Type::F64 => format!("{:e}", f64::from_bits(bits)),
        };
        let number = text.parse().unwrap_or(f64::NAN);
        let exact = || {
            let [scale, offset] =
                [self.scale, self.offset].map(|it| Decimal::of(&format!("{it:e}")));
            Decimal::of(&text)?.times(scale?)?.plus(offset?)?.rounded()
        };
        let value = exact().unwrap_or(number * self.scale + self.offset);
        // Data sheets write a signed type's marker in hex, as 0x8000.
        let is_signed = matches!(self.kind, Type::I16 | Type::I32 | Type::I64);
        if self.invalid.contains(&number) || is_signed && self.invalid.contains(&(bits as f64)) {
            let reason = format!("{} is {number}, which is listed as `invalid`", self.quantity);
            let hint = "the device could not measure it; check its probe and wiring";
            return Err(Fault::new(Cause::NotMeasured, reason).with_hint(hint));
        }
        if !value.is_finite() {
            let hint = "if the device does measure it, check the address, `type` and `order`";
            let reason = format!("{} is {value}", self.quantity);
            return Err(Fault::new(Cause::Implausible, reason).with_hint(hint));
        }
        Ok(value)
    }
}

/// `digits` times ten to the `exponent`. In these, -123 times 0.1 is exactly -12.3.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    /// From text such as `-1.23e2`.
    fn of(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once('e')?;
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        let digits = mantissa.replace('.', "").parse().ok()?;
        Some(Self { digits, exponent: exponent.parse::<i32>().ok()? - places })
    }

    fn times(self, other: Self) -> Option<Self> {
        let digits = self.digits.checked_mul(other.digits)?;
        Some(Self { digits, exponent: self.exponent + other.exponent })
    }

    fn plus(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let aligned =
            |it: Self| it.digits.checked_mul(10_i128.checked_pow(it.exponent.abs_diff(exponent))?);
        Some(Self { digits: aligned(self)?.checked_add(aligned(other)?)?, exponent })
    }

    fn rounded(self) -> Option<f64> {
        format!("{}e{}", self.digits, self.exponent).parse().ok()
    }
}
