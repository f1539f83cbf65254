//! What neighbours tell each other. Everything is by name, since numbers differ between gateways.

use std::sync::Arc;

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::advert::Advert;
use super::fragment::{Fragment, FragmentId, FragmentTerm};
use crate::query::Query;
use crate::{Directory, DirectoryError, Position, Reading, Span, Time};

/// The name of a gateway, a sensor or a quantity.
pub(super) type Name = Arc<str>;

/// Why bytes from outside were not used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Malformed {
    #[error("it is not an overlay frame")]
    Foreign,
    #[error("it has version {0}")]
    Version(u8),
    #[error("its checksum is wrong")]
    Checksum,
    #[error("it cannot be decoded")]
    Encoding,
    #[error("it is too large")]
    Size,
    #[error("it holds an impossible {0}")]
    Impossible(&'static str),
    #[error("of a name: {0}")]
    Name(#[from] DirectoryError),
}

pub(super) fn encode(value: &impl Serialize, prefix: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, prefix).expect("these types have a size, and a vector grows")
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(Malformed::Encoding),
    }
}

fn require(holds: bool, what: &'static str) -> Result<(), Malformed> {
    if holds { Ok(()) } else { Err(Malformed::Impossible(what)) }
}

fn check_name(name: &str) -> Result<(), Malformed> {
    require((1..=Directory::MAX_NAME).contains(&name.len()), "name")
}

pub(super) fn check_node_name(name: &str) -> Result<(), Malformed> {
    check_name(name)?;
    require(!name.contains(char::is_control), "name")
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Message {
    Update(Update),
    Readings(Batch),
    Direct(Envelope),
}

/// Changes in what lies behind the sender, and in what it asks for. They apply together, so a
/// fragment is never cancelled before those that it covered are in place.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Update {
    /// Whatever is not listed is gone.
    pub(super) whole: bool,
    pub(super) nodes: Vec<(Name, Option<Node>)>,
    pub(super) adverts: Vec<(Claim, Option<Arc<Advert>>)>,
    pub(super) fragments: Vec<(FragmentId, Option<NamedFragment>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Node {
    pub(super) uplink: Option<Name>,
    /// When it started, which tells it from another of the same name.
    pub(super) started: Time,
    /// How often it has changed uplink since, which tells new word of it from old.
    pub(super) moves: u32,
    /// From the sender.
    pub(super) reachable: bool,
}

/// That a gateway has a sensor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Claim {
    pub(super) sensor: Name,
    pub(super) node: Name,
}

impl Update {
    pub(super) fn is_empty(&self) -> bool {
        !self.whole && self.nodes.is_empty() && self.adverts.is_empty() && self.fragments.is_empty()
    }

    pub(super) fn fragments_added(&self) -> u64 {
        self.fragments.iter().filter(|(_, fragment)| fragment.is_some()).count() as u64
    }

    /// Checks the nodes and adverts; fragments are checked as they are numbered.
    pub(super) fn check(&self) -> Result<(), Malformed> {
        for (name, node) in &self.nodes {
            check_node_name(name)?;
            node.iter().flat_map(|node| &node.uplink).try_for_each(|name| check_node_name(name))?;
        }
        for (claim, advert) in &self.adverts {
            check_name(&claim.sensor)?;
            check_node_name(&claim.node)?;
            let Some(advert) = advert else { continue };
            advert.quantities.keys().try_for_each(|name| check_name(name))?;
            let coordinates = advert.position.map_or([0.0; 3], |position| match position {
                Position::Plane { x, y, z } => [x, y, z],
                Position::Globe { lat, lon, z } => [lat, lon, z],
            });
            require(coordinates.iter().all(|coordinate| coordinate.is_finite()), "position")?;
        }
        Ok(())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct NamedFragment {
    window: Span,
    terms: Vec<NamedTerm>,
}

#[derive(Debug, Serialize, Deserialize)]
struct NamedTerm {
    quantity: String,
    values: (f64, f64),
    times: (Time, Time),
    sensors: Vec<String>,
}

impl NamedFragment {
    pub(super) fn new(fragment: &Fragment, directory: &Directory) -> Self {
        let named = |term: &FragmentTerm| NamedTerm {
            quantity: directory.quantity(term.quantity).to_owned(),
            values: term.values.clone().into_inner(),
            times: term.times.clone().into_inner(),
            sensors: term.sensors.iter().map(|&sensor| directory.name(sensor).to_owned()).collect(),
        };
        Self { window: fragment.window, terms: fragment.terms.iter().map(named).collect() }
    }

    pub(super) fn numbered(&self, directory: &mut Directory) -> Result<Fragment, Malformed> {
        require((1..=Query::MAX_TERMS).contains(&self.terms.len()), "number of terms")?;
        let shortest = if self.terms.len() == 1 { Span::ZERO } else { Span::TICK };
        require(self.window >= shortest, "window")?;
        let terms = self.terms.iter().map(|term| term.numbered(directory));
        Ok(Fragment { terms: terms.collect::<Result<_, _>>()?, window: self.window })
    }
}

impl NamedTerm {
    fn numbered(&self, directory: &mut Directory) -> Result<FragmentTerm, Malformed> {
        let (low, high) = self.values;
        require(low.is_finite() && high.is_finite() && low <= high, "range of values")?;
        let sensors = self.sensors.iter().map(|name| directory.add_sensor(name));
        let mut sensors = sensors.collect::<Result<Vec<_>, _>>()?;
        sensors.sort_unstable();
        sensors.dedup();
        let quantity = directory.add_quantity(&self.quantity)?;
        Ok(FragmentTerm {
            quantity,
            values: low..=high,
            times: self.times.0..=self.times.1,
            sensors,
        })
    }
}

/// Whether readings may have been sent before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Pass {
    /// They are on their way for the first time.
    First,
    /// They come from running a fragment over retained readings.
    Rerun,
}

/// Readings, with all the names that they need, so that they can outlast a session in the spool.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Batch {
    pub(super) pass: Pass,
    /// Sensors and quantities.
    sources: Vec<(String, String)>,
    /// An index into `sources`, microseconds since the previous reading, and the value.
    readings: Vec<(usize, i64, f64)>,
}

impl Batch {
    pub(super) const MAX_READINGS: usize = 1024;

    pub(super) fn new(readings: &[Reading], pass: Pass, directory: &Directory) -> Self {
        let mut batch = Self { pass, sources: Vec::new(), readings: Vec::new() };
        let mut indices = HashMap::default();
        let mut previous = 0;
        for &Reading { sensor, quantity, time, value } in readings {
            let source = *indices.entry((sensor, quantity)).or_insert_with(|| {
                let (sensor, quantity) = (directory.name(sensor), directory.quantity(quantity));
                batch.sources.push((sensor.to_owned(), quantity.to_owned()));
                batch.sources.len() - 1
            });
            batch.readings.push((source, time.micros().wrapping_sub(previous), value));
            previous = time.micros();
        }
        batch
    }

    pub(super) fn numbered(&self, directory: &mut Directory) -> Result<Vec<Reading>, Malformed> {
        let sound = |&(source, _, value): &(usize, i64, f64)| {
            source < self.sources.len() && value.is_finite()
        };
        require(self.readings.iter().all(sound), "reading")?;
        require(self.sources.len().max(self.readings.len()) <= Self::MAX_READINGS, "batch")?;
        let mut sources = Vec::with_capacity(self.sources.len());
        for (sensor, quantity) in &self.sources {
            sources.push((directory.add_sensor(sensor)?, directory.add_quantity(quantity)?));
        }
        let mut micros = 0_i64;
        let readings = self.readings.iter().map(|&(source, step, value)| {
            micros = micros.wrapping_add(step);
            let (sensor, quantity) = sources[source];
            Reading { sensor, quantity, time: Time::from_micros(micros), value }
        });
        Ok(readings.collect())
    }
}

/// A direct message on its way.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Envelope {
    pub(super) from: Name,
    pub(super) to: Name,
    /// How many more links it may cross, so that it cannot circle while the tree changes.
    pub(super) hops_left: u8,
    pub(super) payload: Vec<u8>,
}
