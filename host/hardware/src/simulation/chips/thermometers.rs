//! The plain I2C thermometers, which convert by themselves: TMP102, LM75 and MCP9808.

use super::{Model, Moment, steps};

pub(super) struct Tmp102 {
    config: [u8; 2],
}

impl Default for Tmp102 {
    fn default() -> Self {
        Self { config: [0x60, 0xa0] }
    }
}

impl Model for Tmp102 {
    fn measurement(&self) -> u8 {
        0
    }

    fn write(&mut self, bytes: &[u8], moment: &Moment) {
        if let (1, &[high, low]) = (moment.pointer, bytes) {
            self.config = [high | 0x60, low & 0xf0];
        }
    }

    fn read(&mut self, moment: &Moment) -> Option<Vec<u8>> {
        let word = match moment.pointer & 3 {
            0 if self.config[1] & 0x10 != 0 => steps((moment.celsius)(0), 16.0, 13) << 3 | 1,
            0 => steps((moment.celsius)(0), 16.0, 12) << 4,
            1 => i16::from_be_bytes(self.config),
            2 => 75 << 8,
            _ => 80 << 8,
        };
        Some(word.to_be_bytes().into())
    }
}

#[derive(Default)]
pub(super) struct Lm75 {
    config: u8,
}

impl Model for Lm75 {
    fn measurement(&self) -> u8 {
        0
    }

    fn write(&mut self, bytes: &[u8], moment: &Moment) {
        if let (1, &[config, ..]) = (moment.pointer, bytes) {
            self.config = config & 0x1f;
        }
    }

    fn read(&mut self, moment: &Moment) -> Option<Vec<u8>> {
        Some(match moment.pointer & 3 {
            0 => (steps((moment.celsius)(0), 2.0, 9) << 7).to_be_bytes().into(),
            1 => vec![self.config],
            2 => vec![75, 0],
            _ => vec![80, 0],
        })
    }
}

#[derive(Default)]
pub(super) struct Mcp9808 {
    config: [u8; 2],
}

impl Model for Mcp9808 {
    fn measurement(&self) -> u8 {
        0x05
    }

    fn write(&mut self, bytes: &[u8], moment: &Moment) {
        if let (0x01, &[high, low]) = (moment.pointer, bytes) {
            self.config = [high, low];
        }
    }

    fn read(&mut self, moment: &Moment) -> Option<Vec<u8>> {
        let word = match moment.pointer {
            0x01 => u16::from_be_bytes(self.config),
            0x05 => {
                let sixteenths = steps((moment.celsius)(0), 16.0, 13);
                // The alarm limits are all 0 °C from power-on.
                let alarms = if sixteenths < 0 { 0x2000 } else { 0xc000 };
                alarms | sixteenths.cast_unsigned() & 0x1fff
            }
            0x06 => 0x0054,
            0x07 => 0x0400,
            _ => 0,
        };
        Some(word.to_be_bytes().into())
    }
}
