//! Past readings and their sensors, as JSON lines or CSV.

use std::collections::BTreeMap;
use std::io::{self, Write};

use isotherm_core::engine::Report;
use isotherm_core::{Directory, Reading};
use isotherm_csv::ReadingsWriter;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::{Place, StateChange};

/// How an answer is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One JSON object a line.
    Jsonl,
    /// With a header.
    Csv,
}

/// Writes readings as a subscription's results, or as a file that `replay` reads.
pub struct Writer<W>(Inner<W>);

enum Inner<W> {
    /// With every sensor's and every quantity's name in JSON.
    Jsonl(W, Vec<String>, Vec<String>),
    Csv(ReadingsWriter<W>),
}

impl<W: Write> Writer<W> {
    /// For readings that are numbered in `directory`.
    pub fn new(format: Format, out: W, directory: &Directory) -> io::Result<Self> {
        let sensors = directory.sensors().map(|it| json!(directory.name(it)).to_string());
        let quantities = directory.quantities().map(|it| json!(it).to_string());
        Ok(Self(match format {
            Format::Jsonl => Inner::Jsonl(out, sensors.collect(), quantities.collect()),
            Format::Csv => Inner::Csv(ReadingsWriter::new(out)?),
        }))
    }

    /// Writes some readings, and flushes.
    pub fn write(&mut self, readings: &[Reading], directory: &Directory) -> io::Result<()> {
        match &mut self.0 {
            Inner::Jsonl(out, sensors, quantities) => {
                let mut lines = Vec::new();
                for Reading { sensor, quantity, time, value } in readings {
                    lines.extend_from_slice(br#"{"time":""#);
                    time.write(&mut lines);
                    let (sensor, quantity) =
                        (&sensors[sensor.index()], &quantities[quantity.index()]);
                    for text in
                        [r#"","sensor":"#, sensor, r#","quantity":"#, quantity, r#","value":"#]
                    {
                        lines.extend_from_slice(text.as_bytes());
                    }
                    serde_json::to_writer(&mut lines, value)?;
                    lines.extend_from_slice(b"}\n");
                }
                out.write_all(&lines).and_then(|()| out.flush())
            }
            Inner::Csv(out) => {
                for &Reading { sensor, quantity, time, value } in readings {
                    out.write(time, directory.name(sensor), directory.quantity(quantity), value)?;
                }
                out.flush()
            }
        }
    }
}

/// A sensor, as a line of JSON has it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SensorLine {
    pub(super) id: String,
    #[serde(default)]
    pub(super) at: Option<Place>,
    #[serde(default)]
    pub(super) tags: BTreeMap<String, String>,
}

/// Every sensor's position and tags. The CSV is what `--sensors` reads.
pub fn sensors(directory: &Directory, format: Format) -> String {
    let sensors = Vec::from_iter(directory.sensors().map(|sensor| directory.sensor(sensor)));
    if format == Format::Csv {
        return isotherm_csv::sensors_file(&sensors);
    }
    let lines = sensors.into_iter().map(|it| SensorLine {
        id: it.name.to_owned(),
        at: it.position.map(Place::from),
        tags: it.tags.clone(),
    });
    lines.map(|line| format!("{}\n", json!(line))).collect()
}

/// The last lines of an answer that has gaps.
pub(crate) fn write_gaps(gaps: &[String], format: Format, out: &mut impl Write) -> io::Result<()> {
    gaps.iter().try_for_each(|gap| match format {
        Format::Jsonl => writeln!(out, "{}", json!({"gap": gap})),
        Format::Csv => writeln!(out, "{}", isotherm_csv::text_cell(&format!("# gap: {gap}"))),
    })
}

/// What a line of JSON says, if it is one that tells of a gap. No result begins as such a one does.
pub(crate) fn gap_in(line: &str) -> Option<String> {
    serde_json::from_str(line.strip_prefix(r#"{"gap":"#)?.strip_suffix('}')?).ok()
}

/// Writes the JSON of [`StateChange`]s.
pub fn write_states(
    mut lines: impl Iterator<Item = String>,
    format: Format,
    out: &mut impl Write,
) -> io::Result<()> {
    if format == Format::Jsonl {
        return lines.try_for_each(|line| writeln!(out, "{line}"));
    }
    writeln!(out, "time,state,since,count")?;
    lines.try_for_each(|line| {
        let StateChange { time, report: Report { state, since, count } } =
            serde_json::from_str(&line)?;
        writeln!(out, "{time},{state},{since},{count}")
    })
}
