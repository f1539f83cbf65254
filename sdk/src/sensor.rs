//! Sensors, as joins and similarities know them.

use crate::abi::types::Places;

/// A sensor's number. Numbers are dense from 0, and hold for as long as the host runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SensorId(pub u32);

impl SensorId {
    /// The number, for indexing a table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A place in metres. Sensors placed in degrees come as points on the Earth's sphere.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point(pub [f64; 3]);

impl Point {
    /// The square of the straight line to `other`, which is never longer than a query's distance.
    pub fn distance_squared(self, other: Self) -> f64 {
        let [dx, dy, dz] = [0, 1, 2].map(|axis| self.0[axis] - other.0[axis]);
        dx * dx + dy * dy + dz * dz
    }
}

pub(crate) fn rows(places: &Places) -> impl Iterator<Item = (SensorId, Option<Point>)> {
    places.sensor.iter().enumerate().map(|(n, &sensor)| {
        let point = Point([places.x[n], places.y[n], places.z[n]]);
        (SensorId(sensor), (!point.0[0].is_nan()).then_some(point))
    })
}
