//! The sensors and quantities that a process knows, numbered so that readings stay small.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::Position;

/// A sensor's number in a [`Directory`]. It is never stored or sent, and does not sort as names do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SensorId(pub u32);

/// A quantity's number in a [`Directory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct QuantityId(pub u32);

impl SensorId {
    /// Numbers are dense, so they can index a table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A sensor's place in a table that grows to fit it.
pub(crate) fn slot<T: Default>(table: &mut Vec<T>, sensor: SensorId) -> &mut T {
    if table.len() <= sensor.index() {
        table.resize_with(sensor.index() + 1, T::default);
    }
    &mut table[sensor.index()]
}

impl QuantityId {
    /// Numbers are dense, so they can index a table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What is known of a sensor.
#[derive(Clone, Copy, Debug)]
pub struct Sensor<'a> {
    /// The id that users see.
    pub name: &'a str,
    /// Where it is, if anyone said.
    pub position: Option<Position>,
    /// What `tag.NAME` conditions test.
    pub tags: &'a BTreeMap<String, String>,
}

/// Every sensor's position, as of when this was taken. Cloning it copies nothing.
#[derive(Clone, Debug, Default)]
pub struct Positions(Arc<Vec<Option<Position>>>);

impl Positions {
    /// The position of `sensor`, if it has one.
    pub fn of(&self, sensor: SensorId) -> Option<Position> {
        self.0.get(sensor.index()).copied().flatten()
    }
}

/// Why a name was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DirectoryError {
    /// The name is empty or too long.
    #[error("a {0} name must have 1 to {max} bytes", max = Directory::MAX_NAME)]
    Length(&'static str),
    /// The directory is full.
    #[error("more than {1} different {0} names; check where the name is taken from")]
    Full(&'static str, usize),
}

#[derive(Clone, Debug, Default)]
struct Names {
    names: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, u32>,
}

impl Names {
    fn add(&mut self, name: &str, kind: &'static str, max: usize) -> Result<u32, DirectoryError> {
        if let Some(&number) = self.numbers.get(name) {
            return Ok(number);
        }
        if !(1..=Directory::MAX_NAME).contains(&name.len()) {
            return Err(DirectoryError::Length(kind));
        }
        if self.names.len() >= max {
            return Err(DirectoryError::Full(kind, max));
        }
        let (name, number) = (Arc::<str>::from(name), self.names.len() as u32);
        self.names.push(name.clone());
        self.numbers.insert(name, number);
        Ok(number)
    }
}

/// Numbers sensors and quantities, and holds positions and tags. A number is never taken back.
#[derive(Clone, Debug, Default)]
pub struct Directory {
    sensors: Names,
    quantities: Names,
    positions: Positions,
    tags: Vec<BTreeMap<String, String>>,
    revision: u64,
}

impl Directory {
    /// The longest name, in bytes.
    pub const MAX_NAME: usize = 256;
    /// The most sensors.
    pub const MAX_SENSORS: usize = 1_000_000;
    /// The most quantities.
    pub const MAX_QUANTITIES: usize = 10_000;

    /// The number of the sensor called `name`, which is added if it is new.
    pub fn add_sensor(&mut self, name: &str) -> Result<SensorId, DirectoryError> {
        let sensor = SensorId(self.sensors.add(name, "sensor", Self::MAX_SENSORS)?);
        if sensor.index() == self.tags.len() {
            self.tags.push(BTreeMap::new());
            Arc::make_mut(&mut self.positions.0).push(None);
        }
        Ok(sensor)
    }

    /// The number of the quantity called `name`, which is added if it is new.
    pub fn add_quantity(&mut self, name: &str) -> Result<QuantityId, DirectoryError> {
        self.quantities.add(name, "quantity", Self::MAX_QUANTITIES).map(QuantityId)
    }

    /// Sets a sensor's position and tags.
    pub fn describe(
        &mut self,
        sensor: SensorId,
        position: Option<Position>,
        tags: BTreeMap<String, String>,
    ) {
        if self.positions.of(sensor) != position || self.tags[sensor.index()] != tags {
            Arc::make_mut(&mut self.positions.0)[sensor.index()] = position;
            self.tags[sensor.index()] = tags;
            self.revision += 1;
        }
    }

    /// Rises whenever a position or tag changes, so that what was cached about sensors can go.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The sensor called `name`, if it is known.
    pub fn find_sensor(&self, name: &str) -> Option<SensorId> {
        self.sensors.numbers.get(name).copied().map(SensorId)
    }

    /// The quantity called `name`, if it is known.
    pub fn find_quantity(&self, name: &str) -> Option<QuantityId> {
        self.quantities.numbers.get(name).copied().map(QuantityId)
    }

    /// What is known of a sensor of this directory.
    pub fn sensor(&self, sensor: SensorId) -> Sensor<'_> {
        let (position, tags) = (self.positions.of(sensor), &self.tags[sensor.index()]);
        Sensor { name: self.name(sensor), position, tags }
    }

    /// The id that users know a sensor by.
    pub fn name(&self, sensor: SensorId) -> &str {
        &self.sensors.names[sensor.index()]
    }

    /// The name of a quantity of this directory.
    pub fn quantity(&self, quantity: QuantityId) -> &str {
        &self.quantities.names[quantity.index()]
    }

    /// Every sensor, in order of number.
    pub fn sensors(&self) -> impl ExactSizeIterator<Item = SensorId> + use<> {
        (0..self.sensors.names.len() as u32).map(SensorId)
    }

    /// Every quantity's name, in order of number.
    pub fn quantities(&self) -> impl ExactSizeIterator<Item = &str> {
        self.quantities.names.iter().map(|name| &**name)
    }

    /// Every sensor's position.
    pub fn positions(&self) -> &Positions {
        &self.positions
    }
}
