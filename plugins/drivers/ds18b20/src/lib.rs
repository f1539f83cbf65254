//! The DS18B20 thermometer.
//!
//! It decodes the scratchpad itself, because the kernel's `t=` figure is there even after a failed
//! CRC, and cannot tell a true 85 °C from the power-on value.

use std::time::Duration;

use crc::{CRC_8_MAXIM_DOW, Crc, NoTable};
use isotherm_sdk::driver::{Cause, Description, Driver, Fault, OneWire, Step};
use isotherm_sdk::{Error, Parameters};

const CRC: Crc<u8, NoTable> = Crc::<u8, NoTable>::new(&CRC_8_MAXIM_DOW);
/// 85 °C, with the mark in byte 6 that no conversion has replaced it.
const POWER_ON: (i16, u8) = (0x0550, 0x0c);
/// 127.9375 °C, above the chip's range.
const WEAK_SUPPLY: i16 = 0x07ff;
const CHECK_DATA: &str = "check the data wire and its 4.7 kΩ pull-up to 3.3 V";
const CHECK_SUPPLY: &str = "give the probe 3.3 V on its own wire, and check for loose joints";

struct Ds18b20;

impl Driver for Ds18b20 {
    type Device = OneWire;

    fn start(_: &Parameters) -> Result<Self, Error> {
        Ok(Self)
    }

    fn describe(&self) -> Description {
        Description::new(&["temperature"], Duration::from_millis(750))
    }

    fn advance(&mut self, probe: &mut OneWire) -> Result<Step, Fault> {
        let file = probe.read()?;
        // The kernel lists an unplugged probe for a while yet. Its line stays high, so older kernels
        // show all ones, and newer ones leave the file empty once five attempts have failed.
        if file.trim().is_empty() || file.starts_with("ff ff ff ff ff ff ff ff ff") {
            let reason = "the probe does not answer, or cannot be understood at all";
            let hint = format!("see that it is plugged in, and {CHECK_DATA}");
            return Err(Fault::new(Cause::Absent, reason).with_hint(hint));
        }
        let scratchpad = scratchpad(&file).ok_or_else(|| {
            Fault::new(Cause::Checksum, "the measurement failed its CRC").with_hint(CHECK_DATA)
        })?;
        Ok(Step::done([celsius(scratchpad)?]))
    }
}

/// The nine bytes that open the file, if their CRC holds.
fn scratchpad(file: &str) -> Option<[u8; 9]> {
    let (bytes, verdict) = file.lines().next()?.split_once(':')?;
    let bytes = bytes.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).ok());
    let bytes: [u8; 9] = bytes.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    (verdict.trim_end().ends_with("YES") && CRC.checksum(&bytes[..8]) == bytes[8]).then_some(bytes)
}

fn celsius(scratchpad: [u8; 9]) -> Result<f64, Fault> {
    let fault = |cause, reason, hint| Err(Fault::new(cause, reason).with_hint(hint));
    let [low, high, _, _, config, _, mark, ..] = scratchpad;
    let sixteenths = i16::from_le_bytes([low, high]);
    if scratchpad == [0; 9] {
        return fault(Cause::Implausible, "the probe sent nothing but zeros", CHECK_DATA);
    }
    if config & 0x9f != 0x1f {
        return fault(Cause::WrongChip, "the device is not a DS18B20", "its id should begin 28-");
    }
    if (sixteenths, mark) == POWER_ON {
        return fault(Cause::NotMeasured, "the probe gave its power-on 85 °C", CHECK_SUPPLY);
    }
    if sixteenths == WEAK_SUPPLY {
        return fault(Cause::Implausible, "the conversion failed, giving 127.9 °C", CHECK_SUPPLY);
    }
    // Below 12 bits of resolution, the lowest bits are undefined.
    let undefined = 3 - (config >> 5);
    Ok(f64::from(sixteenths >> undefined << undefined) / 16.0)
}

isotherm_sdk::export_driver!(Ds18b20);
