//! Reads a sensors file: an id, a position and tags on each row.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::path::Path;

use foldhash::HashMap;
use isotherm_core::text::quoted;
use isotherm_core::{Directory, Position, SensorId};

use crate::coordinate::{Axis, LATITUDE, LONGITUDE};
use crate::header::{Header, place};
use crate::names::{SENSOR, split_note};
use crate::number::{Numbers, Value, is_missing};
use crate::search::Search;
use crate::stray::is_total;
use crate::table::Row;
use crate::writer::unguarded;
use crate::{FileError, Options, Problem, text};

const OTHER_IDS: &[&str] = &["code", "number", "name", "nom"];
const LAT: &[&str] = &["lat", "latitude", "latdeg", "latitudedeg"];
const LON: &[&str] = &["lon", "longitude", "long", "lng", "londeg", "longitudedeg"];
const X: &[&str] = &["x", "xm", "easting"];
const Y: &[&str] = &["y", "ym", "northing"];
const Z: &[&str] = &["z", "zm"];
const METRES: [(&str, f64); 6] =
    [("m", 1.0), ("km", 1000.0), ("cm", 0.01), ("mm", 0.001), ("ft", 0.3048), ("in", 0.0254)];

/// Gives `directory` the position and tags of each sensor in the file at `path`, and returns
/// those sensors in the file's order. Of `options`, only `sensor_column` and `decimal` apply.
pub fn read_sensors(
    path: &Path,
    options: &Options,
    directory: &mut Directory,
) -> Result<Vec<SensorId>, FileError> {
    read(path, options, directory).map_err(|problem| problem.in_file(path))
}

fn read(
    path: &Path,
    options: &Options,
    directory: &mut Directory,
) -> Result<Vec<SensorId>, Problem> {
    let file = text::open(path)?;
    let witness =
        |header: &Header| id_column(header, options).and(header.usual(LAT).or(header.usual(X)));
    let is_data = &|cell: &str| cell.contains(|c: char| c.is_ascii_digit());
    let header =
        Search { line: None, witness: &witness, is_data, telling: &|_| None }.find(&file)?;
    let mut reader = Reader::new(&header, options)?;
    let mut entries = reader.entries(&file, directory)?;
    let decimal = reader.numbers.evidence.verdict()?;
    if decimal != options.decimal {
        reader.numbers = Numbers::new(decimal, header.separator);
        entries = reader.entries(&file, directory)?;
    }
    let describe = |Described { sensor, position, tags, .. }| {
        directory.describe(sensor, position, tags);
        sensor
    };
    Ok(entries.into_iter().map(describe).collect())
}

fn id_column(header: &Header, options: &Options) -> Option<usize> {
    // A place such as `#3` is one in the readings.
    let name = options.sensor_column.as_ref().filter(|name| place(name).is_none());
    let named = name.and_then(|name| header.named(name));
    named.or(header.usual(SENSOR)).or(header.usual(OTHER_IDS))
}

struct Described {
    sensor: SensorId,
    position: Option<Position>,
    tags: BTreeMap<String, String>,
    line: u64,
}

#[derive(Clone, Copy)]
enum Ground {
    Plane([usize; 2]),
    Globe([usize; 2]),
}

struct Reader<'a> {
    header: &'a Header,
    id: usize,
    ground: Option<Ground>,
    height: Option<usize>,
    tags: Vec<usize>,
    numbers: Numbers,
}

impl<'a> Reader<'a> {
    fn new(header: &'a Header, options: &Options) -> Result<Self, Problem> {
        let no_id =
            || header.lacks("id column", "call it `sensor`, or name it with --sensor-column");
        let id = id_column(header, options).ok_or_else(no_id)?;
        let [lat, lon, x, y, height] = [LAT, LON, X, Y, Z].map(|keys| header.usual(keys));
        let (ground, used) = match (lat, lon, x, y) {
            (Some(lat), Some(lon), ..) => (Some(Ground::Globe([lat, lon])), [lat, lon]),
            (.., Some(x), Some(y)) => (Some(Ground::Plane([x, y])), [x, y]),
            (None, None, None, None) => (None, [id, id]),
            _ => {
                return Err(header
                    .lacks("pair of coordinates", "give both `x` and `y`, or `lat` and `lon`"));
            }
        };
        let is_tag = |&column: &usize| {
            column != id
                && Some(column) != height
                && !used.contains(&column)
                && !header.names[column].is_empty()
        };
        let tags = (0..header.names.len()).filter(is_tag).collect();
        Ok(Self {
            header,
            id,
            ground,
            height,
            tags,
            numbers: Numbers::new(options.decimal, header.separator),
        })
    }

    fn entries(
        &mut self,
        file: &File,
        directory: &mut Directory,
    ) -> Result<Vec<Described>, Problem> {
        let (mut entries, mut places) = (Vec::<Described>::new(), HashMap::default());
        let mut table = self.header.rows(file)?;
        while let Some(row) = table.next_row()? {
            let Some(entry) = self.entry(row, directory)? else { continue };
            match places.entry(entry.sensor) {
                Entry::Vacant(place) => {
                    place.insert(entries.len());
                    entries.push(entry);
                }
                Entry::Occupied(place) => {
                    let first = &entries[*place.get()];
                    if (first.position, &first.tags) != (entry.position, &entry.tags) {
                        let (name, line) = (quoted(directory.name(entry.sensor)), first.line);
                        let message = format!("sensor {name} differs on line {line}; keep one row");
                        return Err(Problem::at(row.line, message));
                    }
                }
            }
        }
        Ok(entries)
    }

    /// None for a row that is not about a sensor.
    fn entry(&mut self, row: Row, directory: &mut Directory) -> Result<Option<Described>, Problem> {
        let (name, label) = (unguarded(row.cell(self.id)), row.filled().next().unwrap_or_default());
        let has_digits = row.cells().any(|cell| cell.contains(|c: char| c.is_ascii_digit()));
        let is_note = row.len() == 1 || label.starts_with("# ");
        let is_aside = is_missing(name) && (!has_digits || row.filled().count() == 1);
        if is_note || is_aside || self.header.repeats(row) {
            return Ok(None);
        }
        row.check_width(self.header.names.len())?;
        let position = match self.position(row) {
            Err(_) if is_total(label) => return Ok(None),
            position => position?,
        };
        if name.is_empty() {
            return Err(Problem::at(row.line, "this row has no id; fill it in, or remove the row"));
        }
        let sensor = directory.add_sensor(name).map_err(|error| Problem::at(row.line, error))?;
        let filled = self.tags.iter().filter(|&&column| !row.cell(column).is_empty());
        let tag = |&column: &usize| {
            (self.header.names[column].clone(), unguarded(row.cell(column)).to_owned())
        };
        Ok(Some(Described { sensor, position, tags: filled.map(tag).collect(), line: row.line }))
    }

    fn position(&mut self, row: Row) -> Result<Option<Position>, Problem> {
        let Some(ground @ (Ground::Plane(columns) | Ground::Globe(columns))) = self.ground else {
            return Ok(None);
        };
        match columns.map(|column| is_missing(row.cell(column))) {
            [true, true] => return Ok(None),
            [false, false] => {}
            _ => {
                return Err(Problem::at(
                    row.line,
                    "this row has half a position; give both parts, or neither",
                ));
            }
        }
        let z = self.height.map_or(Ok(0.0), |column| self.metres(row, column))?;
        Ok(Some(match ground {
            Ground::Plane([x, y]) => {
                Position::Plane { x: self.metres(row, x)?, y: self.metres(row, y)?, z }
            }
            Ground::Globe([lat, lon]) => Position::Globe {
                lat: degrees(row, lat, &LATITUDE)?,
                lon: degrees(row, lon, &LONGITUDE)?,
                z,
            },
        }))
    }

    /// A length, converted from the unit in its cell or its header.
    fn metres(&mut self, row: Row, column: usize) -> Result<f64, Problem> {
        let (cell, header) = (row.cell(column), &self.header.names[column]);
        let metres = match self.numbers.read(cell, Some(row.line)) {
            Value::Missing => Some(0.0),
            Value::Invalid => None,
            Value::Number(number, unit) => {
                match unit.unwrap_or(split_note(header).1).to_lowercase().as_str() {
                    "" | "metres" | "meters" => Some(number),
                    unit => {
                        METRES.iter().find(|(name, _)| *name == unit).map(|(_, size)| number * size)
                    }
                }
            }
        };
        let message = || {
            format!("{} under {} is not a length; give it in metres", quoted(cell), quoted(header))
        };
        metres.filter(|metres| metres.is_finite()).ok_or_else(|| Problem::at(row.line, message()))
    }
}

fn degrees(row: Row, column: usize, axis: &Axis) -> Result<f64, Problem> {
    axis.read(row.cell(column)).ok_or_else(|| {
        let (cell, Axis { name, example, .. }) = (quoted(row.cell(column)), axis);
        let message =
            format!("{cell} is not a {name}; write it like {example}, or swap the columns");
        Problem::at(row.line, message)
    })
}
