//! Reads addresses, channels and pins, so that one out of range is an error at its own line.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserializer, de};

use super::{GpioWiring, I2cWiring, Mux};

/// Reads a small number in a range, bare or quoted, decimal or hexadecimal.
struct Bounded(RangeInclusive<u8>, &'static str);

impl de::Visitor<'_> for Bounded {
    type Value = u8;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.1)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<u8, E> {
        let allowed = u8::try_from(number).ok().filter(|number| self.0.contains(number));
        allowed.ok_or_else(|| E::invalid_value(de::Unexpected::Unsigned(number), &self))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<u8, E> {
        let number = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        match number {
            Ok(number) => self.visit_u64(number),
            Err(_) => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }
}

pub(super) fn chip_address<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    input.deserialize_any(Bounded(I2cWiring::ADDRESSES, "a 7-bit I2C address, 0x08 to 0x77"))
}

pub(super) fn mux_address<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    input.deserialize_any(Bounded(Mux::ADDRESSES, "a multiplexer's address, 0x70 to 0x77"))
}

pub(super) fn mux_channel<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    input.deserialize_any(Bounded(Mux::CHANNELS, "a multiplexer's channel, 0 to 7"))
}

/// Reads a GPIO number, for use with `#[serde(deserialize_with)]`.
pub fn header_pin<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    let expected = "a GPIO (BCM) number, 0 to 27, rather than a place on the header";
    input.deserialize_any(Bounded(GpioWiring::PINS, expected))
}
