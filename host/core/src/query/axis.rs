//! The coordinates that a query can name.

use crate::{Position, Sensor};

/// One coordinate of a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the coordinates are named as users write them")]
pub enum Axis {
    X,
    Y,
    Z,
    Lat,
    Lon,
}

impl Axis {
    pub(super) const ALL: [Self; 5] = [Self::X, Self::Y, Self::Z, Self::Lat, Self::Lon];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::X => "x",
            Self::Y => "y",
            Self::Z => "z",
            Self::Lat => "lat",
            Self::Lon => "lon",
        }
    }

    pub(crate) fn of(self, sensor: Sensor<'_>) -> Option<f64> {
        match (self, sensor.position?) {
            (Self::X, Position::Plane { x, .. }) => Some(x),
            (Self::Y, Position::Plane { y, .. }) => Some(y),
            (Self::Z, Position::Plane { z, .. } | Position::Globe { z, .. }) => Some(z),
            (Self::Lat, Position::Globe { lat, .. }) => Some(lat),
            (Self::Lon, Position::Globe { lon, .. }) => Some(lon),
            _ => None,
        }
    }
}
