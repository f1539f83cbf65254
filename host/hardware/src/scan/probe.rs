//! Tells chips apart by what they answer.

use crc::{CRC_8_NRSC_5, CRC_8_SMBUS, Crc};
use isotherm_bundles::driver::{Cause, Fault};

use super::Identity;
use crate::buses::I2cBus;
use crate::{Buses, I2cWiring};

impl Buses {
    /// Holds the bus for one address at a time, so that a running gateway goes on sampling.
    pub(super) fn probe<'a, T>(
        &'a self,
        wiring: I2cWiring,
        test: impl FnOnce(&mut Probe<'a>) -> T,
    ) -> Result<T, Fault> {
        let mut probe = Probe { bus: self.hold_i2c(wiring.bus)?, wiring, fault: None };
        let outcome = test(&mut probe);
        probe.fault.map_or(Ok(outcome), Err)
    }
}

/// Questions for whatever is at one address.
pub(super) struct Probe<'a> {
    bus: I2cBus<'a>,
    wiring: I2cWiring,
    /// A fault of the bus, after which nothing more is asked.
    fault: Option<Fault>,
}

impl Probe<'_> {
    fn ask<const N: usize>(&mut self, write: &[u8]) -> Option<[u8; N]> {
        let (mut bytes, I2cWiring { mux, address, .. }) = ([0; N], self.wiring);
        if self.fault.is_none() {
            match self.bus.transfer(mux, address, write, &mut bytes) {
                Ok(()) => return Some(bytes),
                Err(fault) => self.fault = Some(fault).filter(|it| it.cause != Cause::Absent),
            }
        }
        None
    }

    /// A multiplexer reads back what was written, where a BME280 takes it for a register's number.
    pub(super) fn is_mux(&mut self) -> bool {
        let mut echoes = |byte| self.ask::<0>(&[byte]).and_then(|[]| self.ask(&[])) == Some([byte]);
        [1, 2, 0].map(&mut echoes) == [true; 3]
    }

    pub(super) fn identify(&mut self) -> Option<Identity> {
        let known = match self.wiring.address {
            0x18..=0x1f => self.mcp9808(),
            0x44..=0x45 => self.sht3x(),
            0x48..=0x4f => self.tmp102_or_lm75(),
            0x5a..=0x5b => self.mlx90614(),
            0x68..=0x69 => self.amg8833(),
            0x76..=0x77 => self.bme280(),
            _ => None,
        };
        known.or_else(|| self.ask::<1>(&[]).map(|_| Identity::Unknown))
    }

    fn mcp9808(&mut self) -> Option<Identity> {
        let ids = (self.ask(&[0x06])?, self.ask(&[0x07])?);
        matches!(ids, ([0x00, 0x54], [0x04, _])).then_some(Identity::Certain("mcp9808"))
    }

    fn sht3x(&mut self) -> Option<Identity> {
        let [] = self.ask(&[0xf3, 0x2d])?;
        let [high, low, crc] = self.ask(&[])?;
        let sound = Crc::<u8>::new(&CRC_8_NRSC_5).checksum(&[high, low]) == crc;
        sound.then_some(Identity::Certain("sht3x"))
    }

    /// What a chip sends unasked. The first read clears what is left of an earlier conversion.
    fn listen(&mut self) -> Option<[u8; 8]> {
        self.ask::<4>(&[]).and_then(|_| self.ask(&[]))
    }

    /// A PCF8591 shares these addresses, and takes any byte for its settings. It sends one
    /// conversion after another, where a thermometer sends two bytes and then only repeats itself.
    fn tmp102_or_lm75(&mut self) -> Option<Identity> {
        const NOISE: u8 = 8;
        let bytes = self.listen()?;
        let varies = bytes.iter().any(|byte| byte.abs_diff(bytes[0]) > NOISE);
        if !varies || bytes[2..6] != bytes[4..] {
            return None;
        }
        let config = self.ask(&[0x01])?;
        // Other programs count on finding it at the temperature.
        let [] = self.ask(&[0x00])?;
        match config {
            [high, low] if high & 0x60 == 0x60 && low & 0x0f == 0 => {
                Some(Identity::Likely("tmp102"))
            }
            [..0x80, _] => Some(Identity::Likely("lm75")),
            _ => None,
        }
    }

    fn mlx90614(&mut self) -> Option<Identity> {
        let ([low, high, pec], address) = (self.ask(&[0x06])?, self.wiring.address << 1);
        let expected =
            Crc::<u8>::new(&CRC_8_SMBUS).checksum(&[address, 0x06, address | 1, low, high]);
        (pec == expected).then_some(Identity::Certain("mlx90614"))
    }

    /// Clocks and motion sensors share these addresses, so it must show a likely temperature. So
    /// does an MCP342x, which takes any byte for its settings, and sends them over and over after
    /// its result. They have a bit set for a result that has been read, or for continuous mode.
    fn amg8833(&mut self) -> Option<Identity> {
        let [_, _, _, settings, rest @ ..] = self.listen()?;
        if settings & 0x90 != 0 && rest.iter().all(|byte| byte & 0x7f == settings & 0x7f) {
            return None;
        }
        let (mode, thermistor) = (self.ask(&[0x00])?, u16::from_le_bytes(self.ask(&[0x0e])?));
        let fits =
            mode == [0] && thermistor < 0x1000 && (1..=80 * 16).contains(&(thermistor & 0x07ff));
        fits.then_some(Identity::Likely("amg8833"))
    }

    fn bme280(&mut self) -> Option<Identity> {
        matches!(self.ask(&[0xd0])?, [0x58 | 0x60]).then_some(Identity::Certain("bme280"))
    }
}
