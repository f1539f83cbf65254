//! What summaries and alarms write.

use std::fmt;
use std::sync::Arc;

use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};

use crate::Time;
use crate::query::summary::{Type, Value};

/// What a row is keyed by: a sensor's id, some tags' values, or nothing. Null sorts first.
pub type Key = Arc<[Option<Arc<str>>]>;

/// The names in a query's lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heading {
    /// One for each part of a [`Key`].
    pub keys: Vec<String>,
    /// One for each cell.
    pub columns: Vec<String>,
    /// What each cell holds, unless it is null.
    pub kinds: Vec<Type>,
}

/// A row of a summary, or an event of an alarm.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// The names of the keys and the cells.
    pub heading: Arc<Heading>,
    /// When it was judged.
    pub tick: Time,
    /// The start of the period that it sums up, if it does.
    pub period: Option<Time>,
    /// What happened to an alarm's row.
    pub event: Option<AlarmEvent>,
    /// Which row it is.
    pub key: Key,
    /// The columns that are not keys.
    pub cells: Vec<Cell>,
    /// It had to wait for a gateway, or its tick passed while its own was stopped.
    pub late: bool,
    /// It lacks some gateway's readings, or some that a limit left no room for.
    pub partial: bool,
    /// Its period ends after the last reading of a replay.
    pub unfinished: bool,
}

/// What happened to a row of an alarm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AlarmEvent {
    /// Its condition has held for long enough.
    Raise,
    /// It is surely over.
    Clear,
}

/// The value of one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    /// Missing, or not finite.
    Null,
    /// What `count` gives, which prints without a fraction.
    Count(u64),
    /// Any other number.
    Number(f64),
    /// A condition's result.
    Truth(bool),
    /// A sensor's id, a tag or a literal.
    Text(Arc<str>),
    /// What `ts` gives.
    Time(Time),
}

impl Cell {
    pub(super) fn new(value: Value<'_>, is_count: bool) -> Self {
        match value {
            Value::Null | Value::NoTag => Self::Null,
            Value::Number(count) if is_count => Self::Count(count as u64),
            // Adding zero turns -0 into 0.
            Value::Number(number) => Self::Number(number + 0.0),
            Value::Truth(truth) => Self::Truth(truth),
            Value::Text(text) => Self::Text(text.into()),
            Value::Time(time) => Self::Time(time),
        }
    }

    /// The number in it, if there is one.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Count(count) => Some(count as f64),
            Self::Number(number) => Some(number),
            _ => None,
        }
    }
}

impl fmt::Display for AlarmEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Raise { "raise" } else { "clear" })
    }
}

impl Serialize for Line {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("time", &self.period.unwrap_or(self.tick))?;
        if self.period.is_some() {
            map.serialize_entry("end", &self.tick)?;
        }
        if let Some(event) = &self.event {
            map.serialize_entry("event", event)?;
        }
        for (name, key) in self.heading.keys.iter().zip(self.key.iter()) {
            map.serialize_entry(name, key)?;
        }
        for (name, cell) in self.heading.columns.iter().zip(&self.cells) {
            match cell {
                Cell::Null => map.serialize_entry(name, &()),
                Cell::Count(count) => map.serialize_entry(name, count),
                Cell::Number(number) => map.serialize_entry(name, number),
                Cell::Truth(truth) => map.serialize_entry(name, truth),
                Cell::Text(text) => map.serialize_entry(name, text),
                Cell::Time(time) => map.serialize_entry(name, time),
            }?;
        }
        let flags =
            [("late", self.late), ("partial", self.partial), ("unfinished", self.unfinished)];
        for (name, _) in flags.into_iter().filter(|&(_, set)| set) {
            map.serialize_entry(name, &true)?;
        }
        map.end()
    }
}
