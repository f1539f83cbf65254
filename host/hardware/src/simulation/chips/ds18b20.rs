//! The DS18B20, as the kernel shows it in `w1_slave`.

use crc::{CRC_8_MAXIM_DOW, Crc};

use super::{Trouble, steps};

const CRC: Crc<u8> = Crc::<u8>::new(&CRC_8_MAXIM_DOW);

pub(super) fn file(celsius: f64, trouble: Option<&Trouble>) -> String {
    let sixteenths = steps(celsius.clamp(-55.0, 125.0), 16.0, 12);
    let (sixteenths, mark) = match trouble {
        Some(Trouble::BrownOut) => (85 * 16, 0x0c),
        _ => (sixteenths, 0x10 - (sixteenths & 0x0f) as u8),
    };
    let [low, high] = sixteenths.to_le_bytes();
    let scratchpad = [low, high, 0x4b, 0x46, 0x7f, 0xff, mark, 0x10];
    let crc = CRC.checksum(&scratchpad);
    let (crc, verdict) =
        if trouble == Some(&Trouble::Corrupt) { (!crc, "NO") } else { (crc, "YES") };
    let bytes = scratchpad.map(|byte| format!("{byte:02x}")).join(" ");
    let millidegrees = i32::from(sixteenths) * 1000 / 16;
    format!("{bytes} {crc:02x} : crc={crc:02x} {verdict}\n{bytes} {crc:02x} t={millidegrees}\n")
}
