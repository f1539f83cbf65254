//! The simulated operating system: I2C adapters, multiplexers, pins and sysfs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use isotherm_core::Span;

use super::{BusState, Chip};
use crate::buses::{
    Board, Hold, Input, Output, THERMAL_ZONE, W1_BULK_READ, W1_DEVICES, W1_REMOVE, errno,
};
use crate::clock::Clock;
use crate::{GpioWiring, Mux, Pull, W1Wiring, Wiring, lock};

const TIMEOUT: Span = Span::from_secs(1);
const W1_CONVERSION: Span = Span::from_millis(750);
const W1_MASTER: &str = "w1_bus_master1";

type Pins = Arc<Mutex<BTreeMap<u8, Pin>>>;

pub(super) struct SimulatedBoard {
    clock: Arc<dyn Clock>,
    adapters: Mutex<BTreeMap<u8, Adapter>>,
    /// The chips that are not on I2C.
    chips: Mutex<HashMap<Wiring, Chip>>,
    /// The probes with a result of a bulk conversion waiting.
    converted: Mutex<BTreeSet<W1Wiring>>,
    pub(super) pins: Pins,
}

struct Adapter {
    state: BusState,
    /// By address, and the channel that they are behind.
    chips: BTreeMap<(u8, Option<Mux>), Chip>,
    /// Each multiplexer's control byte.
    muxes: BTreeMap<u8, u8>,
}

#[derive(Default)]
pub(super) struct Pin {
    pub(super) level: Option<bool>,
    claimed: bool,
}

impl SimulatedBoard {
    pub(super) fn new(clock: Arc<dyn Clock>) -> Self {
        let (adapters, chips, converted, pins) = Default::default();
        Self { clock, adapters, chips, converted, pins }
    }

    pub(super) fn attach(&self, wiring: &Wiring, chip: Chip) {
        let Wiring::I2c(wiring) = wiring else {
            lock(&self.chips).insert(wiring.clone(), chip);
            return;
        };
        let mut adapters = lock(&self.adapters);
        let adapter = adapters.entry(wiring.bus).or_insert_with(Adapter::new);
        adapter.chips.insert((wiring.address, wiring.mux), chip);
        adapter.muxes.extend(wiring.mux.map(|mux| (mux.address, 0)));
    }

    pub(super) fn set_bus(&self, bus: u8, state: BusState) {
        lock(&self.adapters).entry(bus).or_insert_with(Adapter::new).state = state;
    }

    fn chip(&self, wiring: &Wiring) -> Option<Chip> {
        lock(&self.chips).get(wiring).filter(|chip| lock(&chip.0).is_plugged()).cloned()
    }

    /// Every probe, plugged in or not.
    fn probes(&self) -> Vec<W1Wiring> {
        let probe = |wiring: &Wiring| match wiring {
            Wiring::W1(probe) => Some(probe.clone()),
            _ => None,
        };
        lock(&self.chips).keys().filter_map(probe).collect()
    }

    fn claim(&self, number: u8) -> io::Result<Claim> {
        if std::mem::replace(&mut lock(&self.pins).entry(number).or_default().claimed, true) {
            return Err(ErrorKind::ResourceBusy.into());
        }
        Ok(Claim { pins: self.pins.clone(), number })
    }
}

impl Board for SimulatedBoard {
    fn hold_i2c(&self, bus: u8) -> io::Result<Box<dyn Hold + '_>> {
        match lock(&self.adapters).get(&bus).map(|adapter| adapter.state) {
            None | Some(BusState::Off) => Err(ErrorKind::NotFound.into()),
            Some(BusState::Forbidden) => Err(ErrorKind::PermissionDenied.into()),
            Some(_) => Ok(Box::new(HeldAdapter { board: self, bus })),
        }
    }

    fn input(&self, wiring: GpioWiring) -> io::Result<Input> {
        let (claim, chip) = (self.claim(wiring.pin)?, self.chip(&Wiring::Gpio(wiring)));
        Ok(Box::new(move || {
            chip.iter().for_each(|chip| lock(&chip.0).reads += 1);
            claim.with(|pin| pin.level).unwrap_or(wiring.pull == Pull::Up)
        }))
    }

    fn output(&self, pin: u8, high: bool) -> io::Result<Output> {
        let claim = self.claim(pin)?;
        let drive = move |high| claim.with(|pin| pin.level = Some(high));
        drive(high);
        Ok(Box::new(drive))
    }

    fn read(&self, path: &str) -> io::Result<String> {
        if path.ends_with(W1_BULK_READ) {
            return Ok(format!("{}\n", u8::from(!lock(&self.converted).is_empty())));
        }
        let wiring = match path {
            THERMAL_ZONE => Some(Wiring::None),
            _ => probe_at(path).map(Wiring::W1),
        };
        let chip =
            wiring.as_ref().and_then(|wiring| self.chip(wiring)).ok_or(ErrorKind::NotFound)?;
        if matches!(wiring, Some(Wiring::W1(probe)) if !lock(&self.converted).remove(&probe)) {
            self.clock.sleep(W1_CONVERSION);
        }
        Ok(lock(&chip.0).file())
    }

    fn write(&self, path: &str, text: &str) -> io::Result<()> {
        if let (true, Ok(device)) = (path.ends_with(W1_REMOVE), text.parse()) {
            lock(&self.chips).remove(&Wiring::W1(device));
            return Ok(());
        }
        if path != format!("{W1_DEVICES}/{W1_MASTER}/{W1_BULK_READ}") || text != "trigger\n" {
            return Err(ErrorKind::InvalidInput.into());
        }
        // As in Linux, any device but a thermometer makes it do nothing, and say nothing.
        if self.probes().iter().all(|device| device.id().starts_with("28")) {
            self.clock.sleep(W1_CONVERSION);
            *lock(&self.converted) = self.probes().into_iter().collect();
        }
        Ok(())
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let mut probes = self.probes();
        if path != W1_DEVICES || probes.is_empty() {
            return Err(ErrorKind::NotFound.into());
        }
        probes.retain(|probe| self.chip(&Wiring::W1(probe.clone())).is_some());
        Ok(probes.iter().map(W1Wiring::id).chain([W1_MASTER]).map(str::to_owned).collect())
    }
}

fn probe_at(path: &str) -> Option<W1Wiring> {
    path.strip_prefix(W1_DEVICES)?.strip_prefix('/')?.strip_suffix("/w1_slave")?.parse().ok()
}

struct HeldAdapter<'a> {
    board: &'a SimulatedBoard,
    bus: u8,
}

impl Hold for HeldAdapter<'_> {
    fn transfer(&mut self, address: u8, write: &[u8], read: &mut [u8]) -> io::Result<()> {
        let mut adapters = lock(&self.board.adapters);
        let Some(adapter) = adapters.get_mut(&self.bus).filter(|it| it.state == BusState::Working)
        else {
            drop(adapters);
            self.board.clock.sleep(TIMEOUT);
            return Err(ErrorKind::TimedOut.into());
        };
        if let Some(control) = adapter.muxes.get_mut(&address) {
            *control = write.last().copied().unwrap_or(*control);
            read.fill(*control);
            return Ok(());
        }
        // The lines are open-drain: of several chips that answer at once, any can pull a bit low.
        read.fill(0xff);
        let mut outcome = Err(io::Error::from_raw_os_error(errno::EREMOTEIO));
        for chip in adapter.connected(address) {
            let now = self.board.clock.now();
            if let Some(answer) = lock(&chip.0).transfer(address, write, read.len(), now) {
                read.iter_mut().zip(answer).for_each(|(line, byte)| *line &= byte);
                outcome = Ok(());
            }
        }
        outcome
    }
}

impl Adapter {
    fn new() -> Self {
        Self { state: BusState::Working, chips: BTreeMap::new(), muxes: BTreeMap::new() }
    }

    fn connected(&self, address: u8) -> impl Iterator<Item = &Chip> {
        let selected =
            |mux: Mux| self.muxes.get(&mux.address).is_some_and(|it| it >> mux.channel & 1 == 1);
        let chips =
            self.chips.range((address, None)..).take_while(move |((at, _), _)| *at == address);
        chips.filter(move |((_, mux), _)| mux.is_none_or(selected)).map(|(_, chip)| chip)
    }
}

/// The use of a pin, until it is dropped.
struct Claim {
    pins: Pins,
    number: u8,
}

impl Claim {
    fn with<T>(&self, action: impl FnOnce(&mut Pin) -> T) -> T {
        action(lock(&self.pins).entry(self.number).or_default())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.with(|pin| pin.claimed = false);
    }
}
