//! Samples chips and Modbus devices: one thread for each bus or line, and one that starts drivers.

mod lane;
mod loader;
mod mailbox;
mod modbus;
mod outbox;
mod pace;
mod report;
mod shared;
mod station;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::sync::Arc;
use std::{io, thread};

use isotherm_bundles::driver::Device;
use isotherm_bundles::{Binding, Sandbox};
use isotherm_core::{Position, Span};

use self::lane::Lane;
use self::loader::{Load, Loader};
use self::mailbox::{Mailbox, Serial};
use self::modbus::ModbusLane;
pub use self::report::{Declared, Event, Health, Sample, State};
use self::shared::{Handle, LaneMailbox, Shared};
use crate::modbus::Line;
use crate::{Buses, Wiring, lock};

/// A manifest entry that is sampled.
#[derive(Clone, Debug, PartialEq)]
pub struct Sensor {
    /// The entry's id.
    pub id: String,
    /// Where it is. The parts that its driver declares are placed around this.
    pub position: Option<Position>,
    /// What is read.
    pub source: Source,
    /// The time from one sample to the next, unless the driver cannot go so fast.
    pub period: Span,
}

/// What a sensor's samples come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A driver, and the device that it is lent.
    Driver(Binding, Wiring),
    /// A Modbus device.
    Modbus(crate::modbus::Device),
}

/// Samples a gateway's wired sensors. No method waits for a bus or a compiler.
///
/// Dropping it stops the threads, each when it has finished the transfer in hand.
pub struct Sampler {
    buses: Buses,
    tell: Arc<dyn Fn(Event) + Send + Sync>,
    loader: Arc<Mailbox<Load>>,
    lanes: BTreeMap<Bus, LaneMailbox>,
    entries: BTreeMap<String, Entry>,
    serials: Serial,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Bus {
    I2c(u8),
    W1,
    /// Pins and the processor's thermometer, which never block.
    Local,
    /// By its address or port.
    Modbus(String),
}

struct Entry {
    /// As it was last set, so that only differences are acted on.
    sensor: Sensor,
    /// What its driver is lent.
    device: Option<Device>,
    handle: Handle,
}

impl Sampler {
    /// A sampler with no sensors. `tell` is called on the buses' threads, which wait for it.
    pub fn new(
        buses: Buses,
        sandbox: Sandbox,
        tell: impl Fn(Event) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let loader = Arc::new(Mailbox::new());
        let (loads, board) = (loader.clone(), buses.clone());
        let serve = move || Loader::serve(&loads, &sandbox, board.clock());
        thread::Builder::new().name("driver loader".into()).spawn(serve)?;
        let (lanes, entries) = Default::default();
        Ok(Self { buses, tell: Arc::new(tell), loader, lanes, entries, serials: 0 })
    }

    /// Makes these the sensors, and disturbs only those that differ from the last call.
    ///
    /// A new driver takes over between two samples. If it fails within its first ten, the old one
    /// takes that sample and stays. Events may still come for a moment after an entry is removed.
    /// The only error is that a bus's thread cannot be started, and then nothing has changed.
    pub fn set(&mut self, sensors: Vec<Sensor>) -> io::Result<()> {
        let mut wanted = BTreeMap::new();
        for sensor in sensors {
            wanted.insert(sensor.id.clone(), (self.lane(Bus::of(&sensor.source))?, sensor));
        }
        let gone = |id: &String, entry: &mut Entry| {
            wanted
                .get(id)
                .is_none_or(|(_, sensor)| !sensor.source.is_same_device(&entry.sensor.source))
        };
        for (_, entry) in self.entries.extract_if(.., gone) {
            entry.handle.order(|orders| orders.removed = true);
        }
        let mut loads = Vec::new();
        for (id, (lane, sensor)) in wanted {
            let entry = self.entries.remove(&id);
            let runs_it = entry.as_ref().is_some_and(|entry| entry.sensor.source == sensor.source);
            let mut entry = entry.unwrap_or_else(|| self.entry(&sensor, lane));
            entry.change(sensor);
            loads.extend(entry.load().filter(|_| !runs_it));
            self.entries.insert(id, entry);
        }
        // Only now is every multiplexer known, and so disconnected before the first transfer.
        loads.into_iter().for_each(|load| self.loader.post(load.handle.serial, load));
        // A lane that ends lets go of its connection or port.
        let used = BTreeSet::from_iter(self.sensors().map(|sensor| Bus::of(&sensor.source)));
        let is_idle = |bus: &Bus, _: &mut _| matches!(bus, Bus::Modbus(_)) && !used.contains(bus);
        self.lanes.extract_if(.., is_idle).for_each(|(_, lane)| lane.close());
        Ok(())
    }

    /// Changes one entry's period, until [`Self::set`] is given a different one for it.
    ///
    /// Gives the period in force, which is no shorter than [`Self::fastest`]; none for an unknown id.
    pub fn set_period(&mut self, id: &str, period: Span) -> Option<Span> {
        let handle = &self.entries.get(id)?.handle;
        if lock(&handle.shared.orders).period != period {
            handle.order(|orders| orders.period = period);
        }
        Some(period.max(self.fastest(id).unwrap_or_default()))
    }

    /// The shortest period that an entry's driver allows, once it has started.
    pub fn fastest(&self, id: &str) -> Option<Span> {
        lock(&self.entries.get(id)?.handle.shared.health).fastest
    }

    /// How one entry is doing.
    pub fn health(&self, id: &str) -> Option<Health> {
        Some(lock(&self.entries.get(id)?.handle.shared.health).clone())
    }

    /// Every entry as it was last set, in order of id.
    pub fn sensors(&self) -> impl Iterator<Item = &Sensor> {
        self.entries.values().map(|entry| &entry.sensor)
    }

    fn entry(&mut self, sensor: &Sensor, lane: LaneMailbox) -> Entry {
        self.serials += 1;
        let shared =
            Arc::new(Shared::new(sensor.id.as_str().into(), sensor.position, sensor.period));
        let handle = Handle { serial: self.serials, shared, lane };
        let device = match &sensor.source {
            Source::Driver(_, wiring) => Some(self.buses.device(wiring)),
            Source::Modbus(device) => {
                handle.order(|orders| orders.modbus = Some(device.clone()));
                None
            }
        };
        Entry { sensor: sensor.clone(), device, handle }
    }

    fn lane(&mut self, bus: Bus) -> io::Result<LaneMailbox> {
        let place = match self.lanes.entry(bus) {
            btree_map::Entry::Occupied(lane) => return Ok(lane.get().clone()),
            btree_map::Entry::Vacant(place) => place,
        };
        let mailbox = Arc::new(Mailbox::new());
        let (changed, buses, tell) = (mailbox.clone(), self.buses.clone(), self.tell.clone());
        let is_modbus = matches!(place.key(), Bus::Modbus(_));
        let serve = move || match is_modbus {
            true => ModbusLane::serve(&changed, Line::default(), buses.clock(), &*tell),
            false => Lane::serve(&changed, buses.clock(), &*tell),
        };
        thread::Builder::new().name(format!("bus {:?}", place.key())).spawn(serve)?;
        Ok(place.insert(mailbox).clone())
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.loader.close();
        self.lanes.values().for_each(|lane| lane.close());
    }
}

impl Source {
    /// A driver can be updated while its device stays. Any other change starts afresh.
    fn is_same_device(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Driver(_, this), Self::Driver(_, other)) => this == other,
            _ => self == other,
        }
    }
}

impl Bus {
    fn of(source: &Source) -> Self {
        match source {
            Source::Driver(_, Wiring::I2c(wiring)) => Self::I2c(wiring.bus),
            Source::Driver(_, Wiring::W1(_)) => Self::W1,
            Source::Driver(_, Wiring::Gpio(_) | Wiring::None) => Self::Local,
            Source::Modbus(device) => Self::Modbus(device.link.to_string()),
        }
    }
}

impl Entry {
    fn change(&mut self, sensor: Sensor) {
        if sensor.position != self.sensor.position {
            self.handle.order(|orders| orders.position = sensor.position);
        }
        if sensor.period != self.sensor.period {
            self.handle.order(|orders| orders.period = sensor.period);
        }
        self.sensor = sensor;
    }

    fn load(&self) -> Option<Load> {
        let Source::Driver(binding, _) = self.sensor.source.clone() else { return None };
        Some(Load { binding, device: self.device.clone()?, handle: self.handle.clone() })
    }
}
