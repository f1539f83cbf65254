//! Where a chip is attached, as a manifest's sensor entry says it.

mod number;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use isotherm_bundles::driver::Fault;
use isotherm_bundles::{Binding, Capability};
use serde::{Deserialize, Serialize};

pub use self::number::header_pin;
use self::number::{chip_address, mux_address, mux_channel};

/// The one device that a sensor's entry lends to its driver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Wiring {
    /// One address on an I2C bus.
    I2c(I2cWiring),
    /// One input pin.
    Gpio(GpioWiring),
    /// One device on the 1-Wire bus.
    W1(W1Wiring),
    /// Nothing is attached, so a driver can have only the processor's own thermometer.
    #[default]
    None,
}

/// `i2c: {bus: 1, address: 0x48, mux: {address: 0x70, channel: 3}}`
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct I2cWiring {
    /// The N of `/dev/i2c-N`. Bus 1, on header pins 3 and 5, unless given.
    #[serde(default = "I2cWiring::header_bus")]
    pub bus: u8,
    /// The chip's 7-bit address.
    #[serde(deserialize_with = "chip_address")]
    pub address: u8,
    /// The multiplexer channel that the chip is behind, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mux: Option<Mux>,
}

/// One channel of a TCA9548A multiplexer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mux {
    /// The multiplexer's own address; 0x70 unless given.
    #[serde(default = "Mux::first_address", deserialize_with = "mux_address")]
    pub address: u8,
    /// 0 to 7.
    #[serde(deserialize_with = "mux_channel")]
    pub channel: u8,
}

/// `gpio: {pin: 27, pull: up}`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GpioWiring {
    /// The GPIO (BCM) number, which is not the pin's place on the header.
    #[serde(deserialize_with = "header_pin")]
    pub pin: u8,
    /// What holds the pin while nothing drives it.
    #[serde(default)]
    pub pull: Pull,
}

/// An input's built-in resistor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pull {
    /// To 3.3 V, for a contact to ground or an open-drain alert pin.
    #[default]
    Up,
    /// To ground, for a contact to 3.3 V.
    Down,
    /// None, for a pin that is always driven.
    #[serde(alias = "none")]
    Off,
}

/// `w1: 28-0316a2797bff`: a device's folder in `/sys/bus/w1/devices`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct W1Wiring(String);

/// Text that is not a 1-Wire id.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a 1-Wire id like 28-0316a2797bff; `isotherm sensor scan` lists them")]
pub struct W1IdError(String);

impl Wiring {
    /// Checks that this grants a kind of device that `driver` asks for, if it asks for any.
    pub fn suits(&self, driver: &Binding) -> Result<(), Fault> {
        let granted = match self {
            Self::I2c(_) => Capability::I2c,
            Self::Gpio(_) => Capability::Gpio,
            Self::W1(_) => Capability::W1,
            Self::None => Capability::Thermal,
        };
        match driver.capabilities().first() {
            Some(&needed) if !driver.capabilities().contains(&granted) => {
                Err(Fault::unwired(needed))
            }
            _ => Ok(()),
        }
    }

    /// Whether two entries would talk to the same chip, or to two that answer at once.
    pub fn clashes_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::I2c(a), Self::I2c(b)) => a.bus == b.bus && (a.hears(b) || b.hears(a)),
            (Self::Gpio(a), Self::Gpio(b)) => a.pin == b.pin,
            (Self::W1(a), Self::W1(b)) => a == b,
            _ => false,
        }
    }
}

impl I2cWiring {
    /// The addresses that I2C does not reserve.
    pub(crate) const ADDRESSES: RangeInclusive<u8> = 0x08..=0x77;

    fn header_bus() -> u8 {
        1
    }

    /// Whether this chip would also answer what is meant for `other` or its multiplexer.
    fn hears(&self, other: &Self) -> bool {
        let connected = self.mux.is_none() || self.mux == other.mux;
        (connected && self.address == other.address)
            || other.mux.is_some_and(|mux| mux.address == self.address)
    }
}

impl Mux {
    /// The addresses that a TCA9548A can have.
    pub(crate) const ADDRESSES: RangeInclusive<u8> = 0x70..=0x77;
    /// Its channels.
    pub(crate) const CHANNELS: RangeInclusive<u8> = 0..=7;

    fn first_address() -> u8 {
        *Self::ADDRESSES.start()
    }
}

impl GpioWiring {
    /// The GPIO numbers on the 40-pin header.
    pub(crate) const PINS: RangeInclusive<u8> = 0..=27;
}

impl W1Wiring {
    /// The id in lower case, as the kernel writes it.
    pub fn id(&self) -> &str {
        &self.0
    }
}

impl FromStr for W1Wiring {
    type Err = W1IdError;

    /// The id becomes part of a path, so nothing but its exact shape gets through.
    fn from_str(text: &str) -> Result<Self, W1IdError> {
        let hex =
            |part: &str, len| part.len() == len && part.bytes().all(|b| b.is_ascii_hexdigit());
        match text.split_once('-') {
            Some((family, serial)) if hex(family, 2) && hex(serial, 12) => {
                Ok(Self(text.to_ascii_lowercase()))
            }
            _ => Err(W1IdError(text.to_owned())),
        }
    }
}

impl TryFrom<String> for W1Wiring {
    type Error = W1IdError;

    fn try_from(text: String) -> Result<Self, W1IdError> {
        text.parse()
    }
}

/// As a manifest has it; `none` for no wiring.
impl fmt::Display for Wiring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::I2c(I2cWiring { bus, address, mux }) => {
                write!(f, "i2c: {{bus: {bus}, address: {address:#04x}")?;
                if let Some(Mux { address, channel }) = mux {
                    write!(f, ", mux: {{address: {address:#04x}, channel: {channel}}}")?;
                }
                write!(f, "}}")
            }
            Self::Gpio(GpioWiring { pin, pull }) => {
                write!(f, "gpio: {{pin: {pin}, pull: {}}}", format!("{pull:?}").to_lowercase())
            }
            Self::W1(device) => write!(f, "w1: {}", device.id()),
            Self::None => write!(f, "none"),
        }
    }
}
