//! Simulated buses with register-level chip models, for tests and the demo.
//!
//! They take the place of the operating system only, so the same driver bundles run on them.

mod board;
mod chips;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use self::board::SimulatedBoard;
use self::chips::Socket;
use crate::clock::Clock;
use crate::{Buses, Wiring, lock};

/// One gateway's simulated hardware. Clones share it.
///
/// A bus exists once a chip is attached to it, and so does the multiplexer that a wiring names.
#[derive(Clone)]
pub struct Simulation {
    board: Arc<SimulatedBoard>,
    buses: Buses,
}

/// A handle on an attached chip.
#[derive(Clone)]
pub struct Chip(Arc<Mutex<Socket>>);

/// What can be wrong with a chip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// It is gone. It comes back as from power-on.
    Unplugged,
    /// One bit of each measurement flips on the wire. Only a chip with a checksum shows that.
    Corrupt,
    /// It loses power in each conversion, so a DS18B20 says 85 °C and a BME280 "not measured".
    BrownOut,
    /// Reads after each of these registers or commands begin with the bytes given.
    Answers(Vec<(u8, Vec<u8>)>),
    /// Its file in sysfs holds this.
    File(String),
}

/// The condition of an I2C bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BusState {
    /// All is well.
    Working,
    /// Its device file does not exist.
    Off,
    /// This user may not open its device file.
    Forbidden,
    /// Each transfer times out after a second.
    Stuck,
}

/// A chip that cannot be simulated.
#[derive(Debug, thiserror::Error)]
#[error("there is no model of `{name}` for the wiring `{wiring}`")]
pub struct NoModel {
    name: String,
    wiring: Wiring,
}

impl Simulation {
    /// A gateway with pins, and nothing attached.
    pub fn new() -> Self {
        Self::with_clock(Arc::new(Instant::now()))
    }

    pub(crate) fn with_clock(clock: Arc<dyn Clock>) -> Self {
        let board = Arc::new(SimulatedBoard::new(clock.clone()));
        Self { buses: Buses::new(board.clone(), clock), board }
    }

    /// What to give a sampler, a scan or an output.
    pub fn buses(&self) -> Buses {
        self.buses.clone()
    }

    /// Attaches the chip of the standard driver `name`, or a `bmp280`.
    ///
    /// `celsius` is asked at each measurement, with the pixel's number (8 x row + column) for an
    /// `amg8833` and 0 for any other chip. A `gpio-input` follows [`Self::set_pin`] instead.
    /// Humidity is always 50 %RH, and pressure 1013.25 hPa.
    pub fn attach(
        &self,
        wiring: &Wiring,
        name: &str,
        celsius: impl Fn(usize) -> f64 + Send + 'static,
    ) -> Result<Chip, NoModel> {
        let socket = Socket::new(wiring, name, Box::new(celsius))
            .ok_or_else(|| NoModel { name: name.to_owned(), wiring: wiring.clone() })?;
        let chip = Chip(Arc::new(Mutex::new(socket)));
        self.board.attach(wiring, chip.clone());
        Ok(chip)
    }

    /// Changes the condition of an I2C bus.
    pub fn set_bus(&self, bus: u8, state: BusState) {
        self.board.set_bus(bus, state);
    }

    /// Whether a pin is high; none if nothing drives it.
    pub fn pin(&self, pin: u8) -> Option<bool> {
        lock(&self.board.pins).get(&pin)?.level
    }

    /// Drives a pin from outside.
    pub fn set_pin(&self, pin: u8, high: bool) {
        lock(&self.board.pins).entry(pin).or_default().level = Some(high);
    }
}

impl Default for Simulation {
    fn default() -> Self {
        Self::new()
    }
}

impl Chip {
    /// How many times its measurement has been read.
    pub fn reads(&self) -> u64 {
        lock(&self.0).reads
    }

    /// How many transfers have sent it anything.
    pub fn writes(&self) -> u64 {
        lock(&self.0).writes
    }

    /// Gives it a trouble, in place of any other.
    pub fn inject(&self, trouble: Trouble) {
        lock(&self.0).set_trouble(Some(trouble));
    }

    /// Ends its trouble.
    pub fn mend(&self) {
        lock(&self.0).set_trouble(None);
    }
}
