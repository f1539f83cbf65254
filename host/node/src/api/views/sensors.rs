//! What a gateway tells of its sensors.

use std::collections::BTreeMap;

pub use isotherm_core::engine::Health;
use isotherm_core::{Position, Time};
use serde::{Deserialize, Serialize};

/// One sensor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SensorView {
    /// Its id.
    pub id: String,
    /// The gateway that it belongs to.
    pub node: String,
    /// `mqtt`, its driver as `name@version`, or `remote`.
    pub source: String,
    /// Where it is.
    pub at: Option<Place>,
    /// Its tags.
    pub tags: BTreeMap<String, String>,
    /// Its latest reading of each quantity. Of a remote sensor, only what some query has pulled.
    pub values: BTreeMap<String, Latest>,
    /// How it is doing.
    pub health: Health,
    /// Why it is not well.
    pub reason: Option<String>,
    /// What to do about that.
    pub hint: Option<String>,
    /// Faults that never became readings, by cause.
    pub faults: BTreeMap<String, u64>,
    /// The time between its readings lately.
    pub period_s: Option<f64>,
}

/// A position, as users write it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(untagged)]
#[expect(missing_docs, reason = "the coordinates are named as users write them")]
pub enum Place {
    Plane { x: f64, y: f64, z: f64 },
    Globe { lat: f64, lon: f64, z: f64 },
}

impl From<Position> for Place {
    fn from(position: Position) -> Self {
        match position {
            Position::Plane { x, y, z } => Self::Plane { x, y, z },
            Position::Globe { lat, lon, z } => Self::Globe { lat, lon, z },
        }
    }
}

impl From<Place> for Position {
    fn from(place: Place) -> Self {
        match place {
            Place::Plane { x, y, z } => Self::Plane { x, y, z },
            Place::Globe { lat, lon, z } => Self::Globe { lat, lon, z },
        }
    }
}

/// A sensor's latest reading of one quantity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Latest {
    /// After the sensor's operators.
    pub value: f64,
    /// The reading's time.
    pub time: Time,
    /// How long ago that was.
    pub age_s: f64,
    /// How this one quantity is doing. Release 0.1.0 does not say.
    #[serde(default)]
    pub health: Option<Health>,
}

/// One of a sensor's recent readings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[expect(missing_docs, reason = "as in any reading")]
pub struct Sample {
    pub time: Time,
    pub quantity: String,
    pub value: f64,
}
