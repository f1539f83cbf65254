//! The sensors and quantities that a process knows, numbered so that readings stay small.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use hashbrown::HashTable;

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

    /// Whether one is a clone of the other, and neither has changed since.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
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

/// Names end to end, since a million small strings would take several times the room.
#[derive(Clone, Debug, Default)]
struct Texts {
    text: String,
    ends: Vec<u32>,
}

impl Texts {
    #[inline]
    fn get(&self, number: u32) -> &str {
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.text[start as usize..self.ends[number as usize] as usize]
    }
}

#[derive(Clone, Debug, Default)]
struct Names {
    texts: Texts,
    numbers: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl Names {
    fn count(&self) -> u32 {
        self.texts.ends.len() as u32
    }

    fn find(&self, name: &str) -> Option<u32> {
        self.numbers.find(self.hasher.hash_one(name), |&it| self.texts.get(it) == name).copied()
    }

    fn add(&mut self, name: &str, kind: &'static str, max: usize) -> Result<u32, DirectoryError> {
        if let Some(number) = self.find(name) {
            return Ok(number);
        }
        if !(1..=Directory::MAX_NAME).contains(&name.len()) {
            return Err(DirectoryError::Length(kind));
        }
        let (number, Self { texts, numbers, hasher }) = (self.count(), self);
        if number as usize >= max {
            return Err(DirectoryError::Full(kind, max));
        }
        texts.text.push_str(name);
        texts.ends.push(texts.text.len() as u32);
        numbers.insert_unique(hasher.hash_one(name), number, |&it| hasher.hash_one(texts.get(it)));
        Ok(number)
    }
}

type Tags = BTreeMap<String, String>;

/// Numbers sensors and quantities, and holds positions and tags. A number is never taken back.
#[derive(Clone, Debug, Default)]
pub struct Directory {
    sensors: Names,
    quantities: Names,
    positions: Positions,
    tags: Vec<Option<Arc<Tags>>>,
    /// Sensors with the same tags share them.
    distinct_tags: HashSet<Arc<Tags>>,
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
        self.sensors.add(name, "sensor", Self::MAX_SENSORS).map(SensorId)
    }

    /// The number of the quantity called `name`, which is added if it is new.
    pub fn add_quantity(&mut self, name: &str) -> Result<QuantityId, DirectoryError> {
        self.quantities.add(name, "quantity", Self::MAX_QUANTITIES).map(QuantityId)
    }

    /// Sets a sensor's position and tags.
    pub fn describe(&mut self, sensor: SensorId, position: Option<Position>, tags: Tags) {
        if self.positions.of(sensor) != position {
            *slot(Arc::make_mut(&mut self.positions.0), sensor) = position;
            self.revision += 1;
        }
        if *self.tags(sensor) != tags {
            let new = self.distinct_tags.get(&tags).cloned().unwrap_or_else(|| Arc::new(tags));
            self.distinct_tags.insert(new.clone());
            let old = slot(&mut self.tags, sensor).replace(new);
            old.filter(|it| Arc::strong_count(it) == 2).map(|it| self.distinct_tags.remove(&it));
            self.revision += 1;
        }
    }

    fn tags(&self, sensor: SensorId) -> &Tags {
        static NONE: Tags = Tags::new();
        self.tags.get(sensor.index()).and_then(Option::as_deref).unwrap_or(&NONE)
    }

    /// Rises whenever a position or tag changes, so that what was cached about sensors can go.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// The sensor called `name`, if it is known.
    pub fn find_sensor(&self, name: &str) -> Option<SensorId> {
        self.sensors.find(name).map(SensorId)
    }

    /// The quantity called `name`, if it is known.
    pub fn find_quantity(&self, name: &str) -> Option<QuantityId> {
        self.quantities.find(name).map(QuantityId)
    }

    /// What is known of a sensor of this directory.
    pub fn sensor(&self, sensor: SensorId) -> Sensor<'_> {
        Sensor {
            name: self.name(sensor),
            position: self.positions.of(sensor),
            tags: self.tags(sensor),
        }
    }

    /// The id that users know a sensor by.
    #[inline]
    pub fn name(&self, sensor: SensorId) -> &str {
        self.sensors.texts.get(sensor.0)
    }

    /// The name of a quantity of this directory.
    pub fn quantity(&self, quantity: QuantityId) -> &str {
        self.quantities.texts.get(quantity.0)
    }

    /// Every sensor, in order of number.
    pub fn sensors(&self) -> impl ExactSizeIterator<Item = SensorId> + use<> {
        (0..self.sensors.count()).map(SensorId)
    }

    /// Every quantity's name, in order of number.
    pub fn quantities(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.quantities.count()).map(|number| self.quantities.texts.get(number))
    }

    /// Every sensor's position.
    pub fn positions(&self) -> &Positions {
        &self.positions
    }
}
