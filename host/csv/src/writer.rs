//! Writes CSV that a spreadsheet will not run, and that reads back exactly.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

use isotherm_core::{Position, Sensor, Time};

/// Writes `time,sensor,quantity,value` rows.
pub struct ReadingsWriter<W> {
    out: W,
    row: Vec<u8>,
}

impl<W: Write> ReadingsWriter<W> {
    /// Writes the header. Rows are not buffered.
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(b"time,sensor,quantity,value\n")?;
        Ok(Self { out, row: Vec::new() })
    }

    /// Writes one row, in one piece, so that an interruption leaves no half of it.
    pub fn write(
        &mut self,
        time: Time,
        sensor: &str,
        quantity: &str,
        value: f64,
    ) -> io::Result<()> {
        self.row.clear();
        time.write(&mut self.row);
        for text in [sensor, quantity] {
            self.row.push(b',');
            self.row.extend_from_slice(text_cell(text).as_bytes());
        }
        writeln!(self.row, ",{value}")?;
        self.out.write_all(&self.row)
    }

    /// Flushes the writer underneath.
    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// The file that [`read_sensors`](crate::read_sensors) reads. It has room for positions in metres
/// or in degrees, so beside any in degrees those in metres are left out.
pub fn sensors_file(sensors: &[Sensor<'_>]) -> String {
    let on_globe = sensors.iter().any(|it| matches!(it.position, Some(Position::Globe { .. })));
    let tags: BTreeSet<_> = sensors.iter().flat_map(|sensor| sensor.tags.keys()).collect();
    let mut file = String::from(if on_globe { "id,lat,lon,z" } else { "id,x,y,z" });
    file.extend(tags.iter().map(|tag| format!(",{}", text_cell(tag))));
    for sensor in sensors {
        let place = match sensor.position {
            Some(Position::Globe { lat, lon, z }) => format!("{lat},{lon},{z}"),
            Some(Position::Plane { x, y, z }) if !on_globe => format!("{x},{y},{z}"),
            _ => ",,".to_owned(),
        };
        file += &format!("\n{},{place}", text_cell(sensor.name));
        let value = |tag| sensor.tags.get(tag).map_or("", String::as_str);
        file.extend(tags.iter().map(|&tag| format!(",{}", text_cell(value(tag)))));
    }
    file + "\n"
}

/// `text` as a CSV cell: quoted if need be, and behind an apostrophe if it looks like a formula.
pub fn text_cell(text: &str) -> Cow<'_, str> {
    let guard = if looks_like_formula(text) { "'" } else { "" };
    let is_plain =
        |c: char| c.is_ascii_graphic() && !matches!(c, '"' | ',' | ';') || c.is_alphanumeric();
    match (text.chars().all(is_plain), guard) {
        (true, "") => text.into(),
        (true, _) => format!("{guard}{text}").into(),
        (false, _) => format!("\"{guard}{}\"", text.replace('"', "\"\"")).into(),
    }
}

/// Text that already starts like a guarded formula is guarded too, so that no two cells collide.
fn looks_like_formula(text: &str) -> bool {
    text.trim_start_matches(['\'', ' ']).starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
}

/// The text that [`text_cell`] was given. It also unwraps `="007"`, by which exports keep zeros.
#[inline]
pub(crate) fn unguarded(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'\'', ..] if looks_like_formula(cell) => &cell[1..],
        [b'=', b'"', .., b'"'] => &cell[2..cell.len() - 1],
        _ => cell,
    }
}
