//! Reads the registers of Modbus devices, over TCP or a serial line. It never writes one.
//!
//! A [`Reader`] turns a [`Device`]'s fields into requests, and sends them over a [`Line`].

mod field;
mod line;
mod reader;
#[cfg(test)]
pub(crate) mod tests;

use std::fmt;
use std::path::PathBuf;

use isotherm_core::Span;
use serde::Deserialize;

pub use self::field::{Field, Order, Table, Type};
pub use self::line::{Block, Line, Transport};
pub use self::reader::Reader;

/// One device, and what to read from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    /// The way to it, which other devices may share.
    pub link: Link,
    /// Its address on that link.
    pub unit: u8,
    /// How long it has to begin each answer.
    pub timeout: Span,
    /// At least one, each within the address space.
    pub fields: Vec<Field>,
}

/// The way to some devices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    /// Modbus TCP, to `HOST:PORT`.
    Tcp(String),
    /// Modbus RTU.
    Serial(Serial),
}

/// `serial: {port: /dev/ttyUSB0, baud: 9600, parity: none}`. Characters have eight bits.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {port: /dev/ttyUSB0, baud: 9600}")]
pub struct Serial {
    /// The device file.
    pub port: PathBuf,
    /// Bits a second.
    #[serde(default = "Serial::usual_baud")]
    pub baud: u32,
    /// None unless given, as most cheap probes have it.
    #[serde(default)]
    pub parity: Parity,
    /// 1 or 2.
    #[serde(default = "Serial::one")]
    pub stop_bits: u8,
}

/// A serial character's check bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is its name")]
pub enum Parity {
    #[default]
    None,
    Even,
    Odd,
}

impl Device {
    /// The timeout, unless another is given.
    pub const USUAL_TIMEOUT: Span = Span::from_secs(1);
}

impl Serial {
    /// The rate, unless another is given.
    pub const fn usual_baud() -> u32 {
        9600
    }

    /// Says what is wrong with reaching `unit` in this way, and how to mend it.
    pub fn check(&self, unit: u8) -> Result<(), &'static str> {
        match self {
            _ if !self.port.is_absolute() => {
                Err("`port` is no full path; write it like /dev/ttyUSB0")
            }
            Self { baud: ..50, .. } => Err("no line is so slow; `baud` is often 4800 or 9600"),
            Self { stop_bits: 0 | 3.., .. } => {
                Err("there is no such framing; make `stop_bits` 1 or 2")
            }
            _ if unit == 0 => {
                Err("unit 0 is a broadcast, which nothing answers; give the device's own `unit`")
            }
            _ => Ok(()),
        }
    }

    fn one() -> u8 {
        1
    }
}

impl Link {
    /// From `HOST:PORT`, or from a host alone for port 502.
    pub fn tcp(address: &str) -> Result<Self, String> {
        let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|&port: &u16| port > 0)),
            None => (address, Some(502)),
        };
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let ipv6 = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let is_host = ipv6.is_some_and(|it| it.parse::<std::net::Ipv6Addr>().is_ok())
            || !host.is_empty() && host.chars().all(is_name);
        let link = port.filter(|_| is_host).map(|port| Self::Tcp(format!("{host}:{port}")));
        link.ok_or_else(|| format!("{address:?} is no address; write it like `192.168.1.20:502`"))
    }
}

/// Its address or its port. Devices for which this is the same take turns.
impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Serial(serial) => serial.port.display().fmt(f),
        }
    }
}
