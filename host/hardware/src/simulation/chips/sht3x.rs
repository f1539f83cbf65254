//! The SHT3x, which refuses a read until its measurement is ready.

use crc::{CRC_8_NRSC_5, Crc};
use isotherm_core::{Span, Time};

use super::{Model, Moment};

const CRC: Crc<u8> = Crc::<u8>::new(&CRC_8_NRSC_5);
const MEASURE: u8 = 0x24;
const STATUS: u8 = 0xf3;

#[derive(Default)]
pub(super) struct Sht3x {
    /// When it can be read, and its words.
    answer: Option<(Time, Vec<u16>)>,
}

impl Model for Sht3x {
    fn measurement(&self) -> u8 {
        MEASURE
    }

    fn write(&mut self, bytes: &[u8], moment: &Moment) {
        let word = |share: f64| (share * 65535.0).round() as u16;
        self.answer = match (moment.pointer, bytes) {
            (MEASURE, [0x00]) if !moment.brown_out => {
                let words = vec![word(((moment.celsius)(0) + 45.0) / 175.0), word(0.5)];
                Some((moment.now + Span::from_millis(15), words))
            }
            (STATUS, [0x2d]) => Some((moment.now, vec![0x8010])),
            _ => None,
        };
    }

    fn read(&mut self, moment: &Moment) -> Option<Vec<u8>> {
        let (_, words) = self.answer.take_if(|(ready, _)| *ready <= moment.now)?;
        let with_crc = |[high, low]: [u8; 2]| [high, low, CRC.checksum(&[high, low])];
        Some(words.into_iter().map(u16::to_be_bytes).flat_map(with_crc).collect())
    }
}
