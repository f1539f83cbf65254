//! Where a sensor is, and how far it is from another.

use serde::{Deserialize, Serialize};

/// The mean radius of the Earth, in metres.
const EARTH_RADIUS: f64 = 6_371_008.8;

/// A sensor's place. The height `z` is in metres either way.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the coordinates are named as users write them")]
pub enum Position {
    /// In metres.
    Plane { x: f64, y: f64, z: f64 },
    /// In degrees.
    Globe { lat: f64, lon: f64, z: f64 },
}

impl Position {
    /// The distance in metres; none between a place in metres and one in degrees.
    pub fn distance(self, other: Self) -> Option<f64> {
        let (ground_squared, height) = match (self, other) {
            (Self::Plane { x, y, z }, Self::Plane { x: x2, y: y2, z: z2 }) => {
                ((x - x2).powi(2) + (y - y2).powi(2), z - z2)
            }
            (Self::Globe { lat, lon, z }, Self::Globe { lat: lat2, lon: lon2, z: z2 }) => {
                let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
                let cosines = lat.to_radians().cos() * lat2.to_radians().cos();
                let h = haversine(lat - lat2) + cosines * haversine(lon - lon2);
                ((2.0 * EARTH_RADIUS * h.sqrt().min(1.0).asin()).powi(2), z - z2)
            }
            _ => return None,
        };
        Some((ground_squared + height * height).sqrt())
    }

    /// A point in space, in metres. The straight line between two such points is never longer
    /// than [`Self::distance`], so bundles need only one geometry.
    pub fn point(self) -> [f64; 3] {
        match self {
            Self::Plane { x, y, z } => [x, y, z],
            Self::Globe { lat, lon, .. } => {
                let (lat, lon) = (lat.to_radians(), lon.to_radians());
                [lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()].map(|c| c * EARTH_RADIUS)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_degree_across_the_date_line_is_111_km_and_height_counts() {
        let at = |lon, z| Position::Globe { lat: 0.0, lon, z };
        assert_eq!(at(179.5, 0.0).distance(at(-179.5, 0.0)).unwrap().round(), 111_195.0);
        assert_eq!(at(5.0, 3.0).distance(at(5.0, 10.0)), Some(7.0));
        assert_eq!(at(0.0, 0.0).distance(Position::Plane { x: 0.0, y: 0.0, z: 0.0 }), None);
    }
}
