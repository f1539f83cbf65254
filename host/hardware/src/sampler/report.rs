//! What the sampler tells its caller: samples, declarations and health.

use std::collections::BTreeMap;
use std::sync::Arc;

use isotherm_bundles::Binding;
use isotherm_bundles::driver::{Cause, Fault, Part};
use isotherm_core::{Position, Span};
use serde::{Deserialize, Serialize};

/// Along a meridian of the sphere that distances are measured on.
const METRES_PER_DEGREE: f64 = 111_195.08;

/// What the callback gets. The events of one entry come in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// All the sensors that an entry has from now on. It comes before their first samples, even
    /// if the chip is missing, and again whenever any of it changes.
    Declared {
        /// The entry's id.
        entry: Arc<str>,
        /// Most drivers have one, with the entry's id.
        sensors: Vec<Declared>,
    },
    /// Values that have just been measured, all from one bus.
    Samples(Vec<Sample>),
    /// A sample has failed, or the driver would not start.
    Failed {
        /// The entry's id.
        entry: Arc<str>,
        /// The one quantity that has failed, if the others were read.
        quantity: Option<Arc<str>>,
        /// How it failed.
        fault: Fault,
    },
    /// A new driver failed where the old one worked, so the old one goes on.
    UpdateUndone {
        /// The entry's id.
        entry: Arc<str>,
        /// The new driver.
        driver: Binding,
        /// How it failed.
        fault: Fault,
    },
}

/// A sensor that a driver will give samples for.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    /// The entry's id, or that and a dot and the driver's name for a part, as `cam.r0c7`.
    pub id: Arc<str>,
    /// None if the entry has none.
    pub position: Option<Position>,
    /// What it measures.
    pub quantities: Vec<Arc<str>>,
}

/// One value, not yet stamped.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// The entry's id.
    pub entry: Arc<str>,
    /// A declared sensor's id.
    pub sensor: Arc<str>,
    /// One of that sensor's quantities.
    pub quantity: Arc<str>,
    /// Finite.
    pub value: f64,
}

/// How one entry is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// How the latest sample went.
    pub state: State,
    /// Why it is unhealthy, if it is.
    pub fault: Option<Fault>,
    /// The driver that is running, as `tmp102@1.0.0`.
    pub driver: Option<String>,
    /// Why the driver that was last asked for is not the one running.
    pub undone: Option<Fault>,
    /// The period in force.
    pub period: Span,
    /// The shortest period that the driver allows, once it has started.
    pub fastest: Option<Span>,
    /// How many samples have succeeded.
    pub samples: u64,
    /// How many have failed, by cause.
    pub faults: BTreeMap<Cause, u64>,
    /// The driver's latest log lines, oldest first.
    pub log: Vec<String>,
}

/// How an entry's latest sample went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// There has been none yet.
    #[default]
    Starting,
    /// It succeeded.
    Healthy,
    /// It failed, and will be tried again.
    Unhealthy,
}

impl Declared {
    pub(super) fn new(entry: &Arc<str>, position: Option<Position>, part: &Part) -> Self {
        let id = match part.name.as_str() {
            "" => entry.clone(),
            name => format!("{entry}.{name}").into(),
        };
        let quantities = part.quantities.iter().map(|name| name.as_str().into()).collect();
        Self { id, position: position.map(|position| moved(position, part.offset)), quantities }
    }
}

fn moved(position: Position, [east, north, up]: [f64; 3]) -> Position {
    match position {
        Position::Plane { x, y, z } => Position::Plane { x: x + east, y: y + north, z: z + up },
        Position::Globe { lat, lon, z } => {
            let lon = lon + east / (METRES_PER_DEGREE * lat.to_radians().cos());
            let lon = if lon.abs() > 180.0 { (lon + 180.0).rem_euclid(360.0) - 180.0 } else { lon };
            let lat = (lat + north / METRES_PER_DEGREE).clamp(-90.0, 90.0);
            Position::Globe { lat, lon, z: z + up }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_is_in_metres_on_the_globe_too() {
        for lon in [10.0, 180.0] {
            let entry = Position::Globe { lat: 60.0, lon, z: 0.0 };
            let metres = entry.distance(moved(entry, [3.0, 4.0, 12.0])).unwrap();
            assert!((metres - 13.0).abs() < 1e-4, "{metres}");
        }
    }
}
