//! The real board: I2C and GPIO through rppal, and the rest through sysfs.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;

use rppal::gpio::{self, Gpio};
use rppal::i2c::{self, I2c};

use super::{Board, Hold, Input, Output};
use crate::{GpioWiring, Pull};

/// A sysfs attribute is at most a page.
const MAX_FILE: u64 = 4096;

pub(super) struct Linux {
    pub(super) sysfs: PathBuf,
}

/// Opened for each hold: that costs little beside a transfer, and a bus may come and go.
struct HeldBus {
    bus: I2c,
    _lock: File,
}

impl Board for Linux {
    fn hold_i2c(&self, bus: u8) -> io::Result<Box<dyn Hold + '_>> {
        let lock = File::open(format!("/dev/i2c-{bus}"))?;
        lock.lock()?;
        Ok(Box::new(HeldBus { bus: I2c::with_bus(bus).map_err(i2c_error)?, _lock: lock }))
    }

    fn input(&self, GpioWiring { pin, pull }: GpioWiring) -> io::Result<Input> {
        let pin = match pull {
            Pull::Up => claim(pin)?.into_input_pullup(),
            Pull::Down => claim(pin)?.into_input_pulldown(),
            Pull::Off => claim(pin)?.into_input(),
        };
        Ok(Box::new(move || pin.is_high()))
    }

    fn output(&self, pin: u8, high: bool) -> io::Result<Output> {
        let pin = claim(pin)?;
        let mut pin = if high { pin.into_output_high() } else { pin.into_output_low() };
        // Reset to an input, the pin would fall to its pull, which may switch a relay on.
        pin.set_reset_on_drop(false);
        Ok(Box::new(move |high| pin.write(high.into())))
    }

    fn read(&self, path: &str) -> io::Result<String> {
        let mut bytes = Vec::new();
        File::open(self.sysfs.join(path))?.take(MAX_FILE).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn write(&self, path: &str, text: &str) -> io::Result<()> {
        File::options().write(true).open(self.sysfs.join(path))?.write_all(text.as_bytes())
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(self.sysfs.join(path))?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }
}

impl Hold for HeldBus {
    fn transfer(&mut self, address: u8, write: &[u8], read: &mut [u8]) -> io::Result<()> {
        self.bus.set_slave_address(address.into()).map_err(i2c_error)?;
        // rppal's `write_read` silently does nothing if either buffer is empty.
        let outcome = match (write.is_empty(), read.is_empty()) {
            (_, true) => self.bus.write(write).map(drop),
            (true, false) => self.bus.read(read).map(drop),
            (false, false) => self.bus.write_read(write, read),
        };
        outcome.map_err(i2c_error)
    }
}

fn claim(pin: u8) -> io::Result<gpio::Pin> {
    Gpio::new().and_then(|gpio| gpio.get(pin)).map_err(|error| match error {
        gpio::Error::Io(error) => error,
        gpio::Error::UnknownModel => ErrorKind::Unsupported.into(),
        gpio::Error::PinUsed(_) => ErrorKind::ResourceBusy.into(),
        gpio::Error::PermissionDenied(_) => ErrorKind::PermissionDenied.into(),
        other => io::Error::other(other),
    })
}

fn i2c_error(error: i2c::Error) -> io::Error {
    match error {
        i2c::Error::Io(error) => error,
        other => io::Error::other(other),
    }
}
