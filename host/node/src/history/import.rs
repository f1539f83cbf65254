//! Takes old readings into the archive. No live query sees them.

use isotherm_core::{Directory, Position, Reading, Time};
use serde::Deserialize;

use super::packed::Unpacker;
use super::text::SensorLine;
use super::{History, Readings, Running};
use crate::api::{Imported, Problem, ProblemKind};

/// The largest body of one request.
pub const MAX_IMPORT_BYTES: usize = 16 << 20;

/// The times that RFC 3339 can print.
const EARLIEST: Time = Time::from_secs(-62_135_596_800);

#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Reading { time: Time, sensor: String, quantity: String, value: f64 },
    Sensor(SensorLine),
}

impl History {
    /// Takes packed readings or JSON lines: all of them or, if any is malformed, none.
    pub fn import(self, body: &[u8], is_packed: bool) -> Result<Imported, Problem> {
        let Some(Running { mut import, skew, .. }) = self.running else {
            return Err(Problem::new(ProblemKind::Conflict, "the gateway is not running"));
        };
        let (directory, mut readings) = if is_packed { unpack(body)? } else { parse(body)? };
        let is_odd = |it: &Reading| !it.value.is_finite() || it.time < EARLIEST;
        if let Some(Reading { sensor, time, value, .. }) = readings.iter().find(|it| is_odd(it)) {
            let sensor = directory.name(*sensor);
            return Err(invalid(format!("`{sensor}` cannot have read {value} at {time}")));
        }
        let future =
            readings.extract_if(.., |it| it.time > self.calendar.now + skew).count() as u64;
        readings.sort_by_key(|reading| reading.time);
        readings.chunks(1024).try_for_each(|readings| import.add(readings, &directory))?;
        let isotherm_archive::Imported { added, repeated, has_evicted } =
            import.finish(&directory)?;
        Ok(Imported { added, repeated, future, evicted: has_evicted })
    }
}

fn unpack(body: &[u8]) -> Result<(Directory, Vec<Reading>), Problem> {
    let as_input = |problem: Problem| Problem { kind: ProblemKind::Invalid, ..problem };
    let (mut unpacker, mut readings) = (Unpacker::new(body).map_err(as_input)?, Vec::new());
    while let Some(batch) = unpacker.next_batch().map_err(as_input)? {
        readings.extend(batch.readings);
    }
    Ok((unpacker.directory().clone(), readings))
}

fn parse(body: &[u8]) -> Result<(Directory, Vec<Reading>), Problem> {
    let (mut directory, mut readings) = (Directory::default(), Vec::new());
    let lines =
        body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).split(|&byte| byte == b'\n');
    for (line, number) in lines.zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty()) {
        let named = |error| invalid(format!("line {number}: {error}"));
        let line = serde_json::from_slice(line).map_err(|_| {
            invalid(format!("line {number} is neither a reading nor a sensor")).with_help(
                r#"write {"time": "2025-01-31T14:30:00Z", "sensor": "a", "quantity": "t", "value": 1.5} or {"id": "a", "at": {"x": 0, "y": 2, "z": 0}, "tags": {}}; for CSV use `isotherm import`"#,
            )
        })?;
        match line {
            Line::Reading { time, sensor, quantity, value } => {
                let sensor = directory.add_sensor(&sensor).map_err(named)?;
                let quantity = directory.add_quantity(&quantity).map_err(named)?;
                readings.push(Reading { sensor, quantity, time, value });
            }
            Line::Sensor(SensorLine { id, at, tags }) => {
                let sensor = directory.add_sensor(&id).map_err(named)?;
                directory.describe(sensor, at.map(Position::from), tags);
            }
        }
    }
    Ok((directory, readings))
}

fn invalid(message: String) -> Problem {
    Problem::new(ProblemKind::Invalid, message)
}
