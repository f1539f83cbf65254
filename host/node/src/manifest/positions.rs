//! Where sensors are: a sensor's `at`, and the `positions` file.

use std::collections::BTreeMap;
use std::path::Path;

use isotherm_core::engine::Placed;
use isotherm_core::{Directory, Position, Sensor};
use isotherm_csv::{Options, read_sensors};
use serde::Deserialize;

use super::{KeyPath, Mistake};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {x: 0, y: 2} or {lat: 48.4, lon: -4.5}")]
pub(super) struct Coordinates {
    x: Option<f64>,
    y: Option<f64>,
    lat: Option<f64>,
    lon: Option<f64>,
    #[serde(default)]
    z: f64,
}

impl Coordinates {
    pub(super) fn check(self, path: &KeyPath) -> Result<Position, Mistake> {
        let within = |key: &str, value: f64, limit: f64| match value.abs() <= limit {
            true => Ok(value),
            false => Err(path
                .key(key)
                .mistake(format!("`{key}` is out of range; keep it from -{limit} to {limit}"))),
        };
        let metres = |key, value| within(key, value, 1e9);
        let z = metres("z", self.z)?;
        match (self.x, self.y, self.lat, self.lon) {
            (Some(x), Some(y), None, None) => {
                Ok(Position::Plane { x: metres("x", x)?, y: metres("y", y)?, z })
            }
            (None, None, Some(lat), Some(lon)) => {
                let (lat, lon) = (within("lat", lat, 90.0)?, within("lon", lon, 180.0)?);
                Ok(Position::Globe { lat, lon, z })
            }
            _ => Err(path.mistake("this is no position; give `x` and `y`, or `lat` and `lon`")),
        }
    }
}

pub(super) fn read(base: &Path, file: &Path) -> Result<BTreeMap<String, Placed>, Mistake> {
    let mut directory = Directory::default();
    let listed = read_sensors(&base.join(file), &Options::default(), &mut directory)
        .map_err(|error| KeyPath::from("positions").mistake(error))?;
    let placed = |id| {
        let Sensor { name, position, tags } = directory.sensor(id);
        (name.to_owned(), Placed { at: position, tags: tags.clone() })
    };
    Ok(listed.into_iter().map(placed).collect())
}
