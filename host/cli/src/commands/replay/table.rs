//! Rows as a table for people. It is printed as the rows come, so columns only ever widen.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use isotherm_core::query::Query;
use isotherm_core::row::Extreme;
use isotherm_core::text::visible;
use isotherm_core::{Directory, Time};

use super::line::{Centre, Change, Line, Shape};

/// How many characters a phenomenon's list of sensors may take before the rest are counted.
const LIST_WIDTH: usize = 36;

pub(super) struct Table {
    time_width: usize,
    sensor_width: usize,
    quantity_width: usize,
    /// The `name` tags of sensors, by id.
    names: HashMap<String, String>,
    /// The members of each live phenomenon, so that a line can say who came and went.
    members: HashMap<u64, BTreeSet<String>>,
}

impl Default for Table {
    fn default() -> Self {
        let (names, members) = Default::default();
        Self { time_width: 20, sensor_width: 12, quantity_width: 12, names, members }
    }
}

impl Table {
    pub(super) fn fit(&mut self, query: &Query, directory: &Directory) {
        let sensors = || directory.sensors().map(|sensor| directory.sensor(sensor));
        let width = |text: &str| text.chars().count().min(40);
        self.sensor_width = sensors().map(|sensor| width(sensor.name)).fold(6, usize::max);
        self.quantity_width =
            query.terms().iter().map(|term| width(&term.quantity)).fold(8, usize::max);
        self.names = station_names(directory);
    }

    /// Live times have microseconds, which the header must allow for.
    pub(super) fn make_room(&mut self, line: &Line) {
        let (Line::Reading { time, .. }
        | Line::Pair { time, .. }
        | Line::Phenomenon(Change { time, .. })) = line;
        if time.micros() % 1_000_000 != 0 {
            self.time_width = self.time_width.max("2025-01-01T00:00:00.000001Z".len());
        }
    }

    pub(super) fn forget(&mut self) {
        self.members.clear();
    }

    pub(super) fn header(&self, shape: Shape, out: &mut Vec<u8>) -> io::Result<()> {
        let Self { time_width: t, sensor_width: s, quantity_width: q, .. } = *self;
        write!(out, "{:t$}  ", "time")?;
        match shape {
            Shape::Reading => writeln!(out, "{:s$}  {:q$}  {:>9}", "sensor", "quantity", "value"),
            Shape::Pair => {
                writeln!(
                    out,
                    "sign  {:s$}  {:s$}  {:>9}  {:t$}  {:>9}  j_ts",
                    "i", "j", "value", "ts", "j_value"
                )
            }
            Shape::Phenomenon => writeln!(
                out,
                "event       id  size    mean     min     max  {:15}  sensors",
                "centre"
            ),
        }
    }

    pub(super) fn write(&mut self, line: &Line, out: &mut Vec<u8>) -> io::Result<()> {
        let Self { sensor_width: s, quantity_width: q, .. } = *self;
        match line {
            Line::Reading { time, sensor, quantity, value } => {
                self.time(*time, out)?;
                write!(out, "{:s$}  {:q$}  {value:>9}", visible(sensor), visible(quantity))
            }
            Line::Pair { time, sign, i, j, value, ts, j_value, j_ts } => {
                self.time(*time, out)?;
                write!(out, "{sign:4}  {:s$}  {:s$}  {value:>9}  ", visible(i), visible(j))?;
                self.time(*ts, out)?;
                write!(out, "{j_value:>9}  {j_ts}")
            }
            Line::Phenomenon(change) => self.change(change, out),
        }
    }

    fn time(&mut self, time: Time, out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        write!(out, "{time}")?;
        self.time_width = self.time_width.max(out.len() - start);
        out.resize(start + self.time_width + 2, b' ');
        Ok(())
    }

    fn change(&mut self, change: &Change, out: &mut Vec<u8>) -> io::Result<()> {
        let Change { time, event, id, members, mean, min, max, centre, .. } = change;
        let [mean, min, max] = [mean, min, max].map(|value| value.map_or_else(String::new, figure));
        let centre = centre.map_or_else(String::new, place);
        let (event, size, moves) = (visible(event), members.len(), self.moves(change));
        self.time(*time, out)?;
        write!(
            out,
            "{event:9} {id:>4}  {size:>4}  {mean:>6}  {min:>6}  {max:>6}  {centre:15}  {}",
            visible(&moves)
        )?;
        // The figures above are of one instant, so the line that ends it tells of its whole life.
        let extremes = [("lowest", &change.lowest), ("highest", &change.highest)];
        for (word, extreme) in extremes.into_iter().filter(|_| members.is_empty()) {
            if let Some(Extreme { value, sensor, time }) = extreme {
                let name = self.names.get(&**sensor).map_or(&**sensor, String::as_str);
                write!(out, "; {word} {} at {}, {time}", figure(*value), visible(name))?;
            }
        }
        Ok(())
    }

    /// Who joined and who left, and with which other phenomena. Of one that began before the
    /// table did, it can only say who the members are.
    fn moves(&mut self, Change { event, id, members, related, .. }: &Change) -> String {
        let is_followed = self.members.contains_key(id) || matches!(&**event, "appear" | "split");
        let before = self.members.remove(id).unwrap_or_default();
        let after: BTreeSet<_> = members.iter().map(|member| member.to_string()).collect();
        let joined: Vec<_> = after.difference(&before).collect();
        let left: Vec<_> = before.difference(&after).collect();
        let width = if joined.is_empty() || left.is_empty() { LIST_WIDTH } else { LIST_WIDTH / 2 };
        let related: Vec<_> = related.iter().map(|id| format!("#{id}")).collect();
        let parts = [
            (!related.is_empty()).then(|| format!("with {}", related.join(" "))),
            self.list(if is_followed { '+' } else { '=' }, &joined, width),
            self.list('-', &left, width),
        ];
        if !after.is_empty() {
            self.members.insert(*id, after);
        }
        parts.into_iter().flatten().collect::<Vec<_>>().join("  ")
    }

    fn list(&self, sign: char, sensors: &[&String], width: usize) -> Option<String> {
        let mut names = sensors.iter().map(|&id| self.names.get(id).unwrap_or(id));
        let mut list = format!("{sign} {}", names.next()?);
        for (shown, name) in (1..).zip(names) {
            if list.len() + name.len() > width {
                return Some(format!("{list} and {} more", sensors.len() - shown));
            }
            list = format!("{list}, {name}");
        }
        Some(list)
    }
}

/// The `name` tags of sensors, by id.
pub(super) fn station_names(directory: &Directory) -> HashMap<String, String> {
    let named = directory.sensors().map(|sensor| directory.sensor(sensor)).filter_map(|sensor| {
        let (_, name) = sensor.tags.iter().find(|(tag, _)| tag.eq_ignore_ascii_case("name"))?;
        Some((sensor.name.to_owned(), name.clone()))
    });
    named.collect()
}

/// About four digits.
pub(super) fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        ..0.001 | 1e9.. => format!("{value:.1e}"),
        ..1.0 => format!("{value:.3}"),
        ..100.0 => format!("{value:.2}"),
        _ => format!("{value:.1}"),
    }
}

fn place(centre: Centre) -> String {
    match centre {
        Centre::Plane { x, y } => format!("{x:.1}, {y:.1}"),
        Centre::Globe { lat, lon } => {
            let (north, east) =
                (if lat < 0.0 { 'S' } else { 'N' }, if lon < 0.0 { 'W' } else { 'E' });
            format!("{:.2}{north} {:.2}{east}", lat.abs(), lon.abs())
        }
    }
}
