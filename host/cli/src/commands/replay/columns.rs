//! The lines of a summary or an alarm, whose columns are the query's own, as a table or as CSV.

use std::collections::HashMap;
use std::io::{self, Write};

use isotherm_core::query::Summary;
use isotherm_core::query::summary::{Cover, Type};
use isotherm_core::summary::{Cell, Line};
use isotherm_core::text::visible;
use isotherm_core::{Directory, Time};
use isotherm_csv::text_cell;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};

use super::table::{figure, station_names};
use crate::table::local_time;

/// The keys of a line from a node that are no columns, as CSV has them after those.
const NODE_KEYS: [&str; 4] = ["seq", "epoch", "late", "partial"];
const NUMBER_WIDTH: usize = 8;
const TEXT_WIDTH: usize = 12;

struct Column {
    name: String,
    /// It only ever widens.
    width: usize,
    is_number: bool,
}

/// Prints lines, and a header whenever their columns change.
pub(super) struct Columns {
    /// A table shows times in it. CSV, like JSON, keeps to UTC.
    pub(super) zone: TimeZone,
    is_csv: bool,
    columns: Vec<Column>,
    is_headed: bool,
    /// The `name` tags of sensors, by id.
    names: HashMap<String, String>,
    /// The latest tick, and how its lines begin in CSV.
    tick: Option<Time>,
    times: Vec<u8>,
}

impl Columns {
    pub(super) fn new(is_csv: bool) -> Self {
        Self {
            zone: TimeZone::UTC,
            is_csv,
            columns: Vec::new(),
            is_headed: false,
            names: HashMap::new(),
            tick: None,
            times: Vec::new(),
        }
    }

    /// Fits the columns to `plan`, and gives a CSV its header even if no line follows.
    pub(super) fn prepare(
        &mut self,
        plan: &Summary,
        directory: &Directory,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        self.zone = plan.zone.clone().unwrap_or(self.zone.clone());
        self.names = station_names(directory);
        let sensors = || directory.sensors().map(|sensor| directory.sensor(sensor));
        let widest = |texts: &mut dyn Iterator<Item = &str>| {
            texts.map(|it| it.chars().count().min(40)).max().unwrap_or(0)
        };
        let ids = widest(&mut sensors().map(|sensor| sensor.name));
        let time = self.shown(&Cell::Time(Time::default())).len();
        let has_periods = plan.cover == Cover::Period;

        let own =
            [("time", time, true), ("end", time, has_periods), ("event", 5, plan.alarm.is_some())];
        let own = own
            .into_iter()
            .filter(|it| it.2)
            .map(|(name, width, _)| Column::new(name, width, false));
        let keys = plan.rows.keys().into_iter().map(|key| {
            let values =
                widest(&mut sensors().filter_map(|it| it.tags.get(&key).map(String::as_str)));
            Column::new(&key, if key == "sensor" { ids } else { values }, false)
        });
        let columns = plan.columns.iter().map(|column| match column.kind {
            Type::Number => Column::new(&column.name, NUMBER_WIDTH, true),
            Type::Time => Column::new(&column.name, time, false),
            Type::Text => Column::new(&column.name, ids, false),
            Type::Truth | Type::Null => Column::new(&column.name, 5, false),
        });
        let unfinished = (has_periods && self.is_csv).then(|| Column::new("unfinished", 0, false));
        self.columns = own.chain(keys).chain(columns).chain(unfinished).collect();
        if self.is_csv { self.head(out) } else { Ok(()) }
    }

    /// Prints a line of the plan that it was [prepared](Self::prepare) for.
    pub(super) fn line(&mut self, line: &Line, out: &mut Vec<u8>) -> io::Result<()> {
        if self.is_csv {
            self.record(line, out);
            return Ok(());
        }
        let times = line.period.into_iter().chain([line.tick]).map(Cell::Time);
        let event = line.event.map(|event| Cell::Text(event.to_string().into()));
        let keys = line.key.iter().map(|key| key.clone().map_or(Cell::Null, Cell::Text));
        self.head(out)?;
        self.cells(times.chain(event).chain(keys).chain(line.cells.iter().cloned()), out)?;
        let sensor = line.key.iter().flatten().next().filter(|_| line.heading.keys == ["sensor"]);
        let name = sensor.and_then(|id| self.names.get(&**id));
        let flags = [("partial", line.partial), ("unfinished", line.unfinished)];
        self.remarks(
            name.map(String::as_str)
                .into_iter()
                .chain(flags.into_iter().filter(|it| it.1).map(|it| it.0)),
            out,
        )
    }

    fn record(&mut self, line: &Line, out: &mut Vec<u8>) {
        if self.tick.replace(line.tick) != Some(line.tick) {
            self.times.clear();
            if let Some(start) = line.period {
                start.write(&mut self.times);
                self.times.push(b',');
            }
            line.tick.write(&mut self.times);
        }
        out.extend(&self.times);
        if let Some(event) = line.event {
            out.extend(format!(",{event}").as_bytes());
        }
        for key in line.key.iter() {
            out.push(b',');
            out.extend(text_cell(key.as_deref().unwrap_or_default()).as_bytes());
        }
        let unfinished = line.period.map(|_| Cell::Truth(line.unfinished));
        for cell in line.cells.iter().chain(&unfinished) {
            out.push(b',');
            write_csv(cell, out);
        }
    }

    /// Prints a line that a node sent.
    pub(super) fn received(
        &mut self,
        mut line: Map<String, Value>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let extras =
            NODE_KEYS.map(|key| (key, line.shift_remove(key).unwrap_or(Value::Bool(false))));
        if self.is_csv {
            line.extend(extras.iter().map(|(key, value)| (key.to_string(), value.clone())));
        }
        let cells = Vec::from_iter(line.values().map(cell));
        if !self.columns.iter().map(|column| &column.name).eq(line.keys()) {
            let column = |(name, cell): (&String, &Cell)| match cell {
                Cell::Null | Cell::Count(_) | Cell::Number(_) => {
                    Column::new(name, NUMBER_WIDTH, true)
                }
                _ if name == "event" => Column::new(name, 5, false),
                _ => Column::new(name, self.shown(cell).chars().count().max(TEXT_WIDTH), false),
            };
            (self.columns, self.is_headed) = (line.keys().zip(&cells).map(column).collect(), false);
        }
        self.head(out)?;
        self.cells(cells.into_iter(), out)?;
        self.remarks(extras.iter().filter(|(_, value)| *value == true).map(|(key, _)| *key), out)
    }

    fn head(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        if std::mem::replace(&mut self.is_headed, true) {
            return Ok(());
        }
        let names =
            Vec::from_iter(self.columns.iter().map(|it| Cell::Text(it.name.as_str().into())));
        self.cells(names.into_iter(), out)?;
        self.remarks([].into_iter(), out)?;
        writeln!(out)
    }

    fn cells(&mut self, cells: impl Iterator<Item = Cell>, out: &mut Vec<u8>) -> io::Result<()> {
        for (at, cell) in cells.enumerate() {
            if self.is_csv {
                out.extend((at > 0).then_some(b','));
                write_csv(&cell, out);
                continue;
            }
            let text = self.shown(&cell);
            let Column { width, is_number, .. } = &mut self.columns[at];
            *width = text.chars().count().max(*width);
            if *is_number {
                write!(out, "{text:>width$}  ")
            } else {
                write!(out, "{text:width$}  ")
            }?;
        }
        Ok(())
    }

    /// Ends a line of a table with some words.
    fn remarks<'a>(
        &self,
        words: impl Iterator<Item = &'a str>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        if !self.is_csv {
            write!(out, "{}", visible(&words.collect::<Vec<_>>().join("  ")))?;
            out.truncate(out.trim_ascii_end().len());
        }
        Ok(())
    }

    fn shown(&self, cell: &Cell) -> String {
        match cell {
            Cell::Null => "-".to_owned(),
            Cell::Count(count) => count.to_string(),
            Cell::Number(number) => figure(*number),
            Cell::Truth(truth) => truth.to_string(),
            Cell::Text(text) => visible(text).into_owned(),
            Cell::Time(time) => local_time(*time, &self.zone),
        }
    }
}

impl Column {
    fn new(name: &str, width: usize, is_number: bool) -> Self {
        Self { name: name.to_owned(), width: width.max(name.chars().count()), is_number }
    }
}

fn write_csv(cell: &Cell, out: &mut Vec<u8>) {
    match cell {
        Cell::Null => {}
        Cell::Count(count) => out.extend(itoa::Buffer::new().format(*count).as_bytes()),
        Cell::Number(number) => {
            let mut buffer = zmij::Buffer::new();
            let text = buffer.format(*number);
            out.extend(text.strip_suffix(".0").unwrap_or(text).as_bytes());
        }
        Cell::Truth(truth) => out.extend(if *truth { &b"true"[..] } else { b"false" }),
        Cell::Text(text) => out.extend(text_cell(text).as_bytes()),
        Cell::Time(time) => time.write(out),
    }
}

/// Text is a time only if it is just as a gateway prints one.
fn cell(value: &Value) -> Cell {
    match value {
        Value::Bool(truth) => Cell::Truth(*truth),
        Value::Number(number) => number
            .as_u64()
            .map(Cell::Count)
            .or(number.as_f64().map(Cell::Number))
            .unwrap_or(Cell::Null),
        Value::String(text) => {
            let time = text.parse::<Time>().ok().filter(|time| time.to_string() == *text);
            time.map_or_else(|| Cell::Text(text.as_str().into()), Cell::Time)
        }
        _ => Cell::Null,
    }
}
