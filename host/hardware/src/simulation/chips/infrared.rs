//! The infrared sensors: the MLX90614 and the AMG8833. Both are themselves at 25 °C.

use crc::{CRC_8_SMBUS, Crc};
use isotherm_core::{Span, Time};

use super::{Model, Moment, steps};

const PEC: Crc<u8> = Crc::<u8>::new(&CRC_8_SMBUS);
const OWN_CELSIUS: f64 = 25.0;

pub(super) struct Mlx90614;

impl Model for Mlx90614 {
    fn measurement(&self) -> u8 {
        0x07
    }

    fn read(&mut self, moment: &Moment) -> Option<Vec<u8>> {
        let celsius = match moment.pointer {
            0x06 => OWN_CELSIUS,
            0x07 => (moment.celsius)(0),
            _ => return None,
        };
        let [low, high] = steps(celsius + 273.15, 50.0, 16).to_le_bytes();
        let address = moment.address << 1;
        Some(vec![low, high, PEC.checksum(&[address, moment.pointer, address | 1, low, high])])
    }
}

#[derive(Default)]
pub(super) struct Amg8833 {
    /// After a reset, its registers are blank until this.
    first_frame: Time,
}

impl Model for Amg8833 {
    fn measurement(&self) -> u8 {
        0x80
    }

    fn write(&mut self, bytes: &[u8], moment: &Moment) {
        if (moment.pointer, bytes) == (0x01, &[0x3f]) {
            self.first_frame = moment.now + Span::from_millis(200);
        }
    }

    fn read(&mut self, moment: &Moment) -> Option<Vec<u8>> {
        let pixel = |n| (steps((moment.celsius)(n), 4.0, 12) & 0x0fff).to_le_bytes();
        let has_frame = moment.now >= self.first_frame && !moment.brown_out;
        Some(match moment.pointer {
            0x0e if has_frame => steps(OWN_CELSIUS, 16.0, 12).to_le_bytes().into(),
            0x80 if has_frame => (0..64).flat_map(pixel).collect(),
            _ => vec![0; 128],
        })
    }
}
