//! The records that files hold. This is the stored format: change it only with [`FORMAT`].

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use isotherm_core::{Position, Sensor, Span, Time};
use serde::{Deserialize, Serialize};

use crate::columns::{Integers, Values};
use crate::index::{Head, Period, Piece};

pub(crate) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) enum Record<'a> {
    /// Opens a commit in a journal.
    Begin {
        /// How long the archive had run, over its whole life.
        ran: Span,
        /// Whether the commit counts only together with one to another store.
        is_joint: bool,
    },
    /// Continues a journal's numbering. Since much depends on it, it is written twice.
    Names {
        first_sensor: u32,
        first_quantity: u32,
        names: Names,
    },
    /// The clock stepped back to this time. It is written twice.
    SteppedBack(Time),
    Arrivals(#[serde(borrow)] Arrivals<'a>),
    Readings(Readings<'a>),
    Lines(Lines<'a>),
    /// The first half of a segment's index. Its blocks say the same, so it can be rebuilt.
    Pieces(Vec<Piece>),
    /// The second half, and where the first begins.
    Head(Head, u64),
}

/// A sensor as it was when it took some readings. For results, only a query's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) name: String,
    pub(crate) position: Option<Position>,
    pub(crate) tags: BTreeMap<String, String>,
}

impl Description {
    pub(crate) fn of(Sensor { name, position, tags }: Sensor<'_>) -> Self {
        Self { name: name.to_owned(), position, tags: tags.clone() }
    }

    pub(crate) fn bare(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

/// What the numbers in some arrivals stand for.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Names {
    /// Shared, since a batch, its journal and a rewrite of that all list them.
    pub(crate) sensors: Vec<Arc<NamedSensor>>,
    pub(crate) quantities: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct NamedSensor {
    pub(crate) description: Description,
    /// The manifest entry that it came from; none if it is another gateway's.
    pub(crate) entry: Option<String>,
    /// The time of its first reading under this description.
    pub(crate) since: Time,
}

/// Readings of any sensors, in order of arrival.
#[derive(Serialize, Deserialize)]
pub(crate) struct Arrivals<'a> {
    pub(crate) count: u32,
    /// Of the readings' own times.
    pub(crate) period: Period,
    /// The latest time of arrival.
    pub(crate) latest: Time,
    #[serde(borrow)]
    pub(crate) sensors: Integers<'a>,
    pub(crate) quantities: Integers<'a>,
    pub(crate) arrived: Integers<'a>,
    pub(crate) lateness: Integers<'a>,
    pub(crate) values: Values<'a>,
}

/// A block of one sensor's readings, whose quantities share a column of times.
#[derive(Serialize, Deserialize)]
pub(crate) struct Readings<'a> {
    pub(crate) sensor: Description,
    pub(crate) period: Period,
    pub(crate) rows: u32,
    #[serde(borrow)]
    pub(crate) times: Integers<'a>,
    pub(crate) columns: Vec<Column<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Column<'a> {
    pub(crate) quantity: String,
    pub(crate) low: f64,
    pub(crate) high: f64,
    pub(crate) count: u32,
    /// For each value, how many rows lie empty before it.
    #[serde(borrow)]
    pub(crate) gaps: Integers<'a>,
    pub(crate) values: Values<'a>,
}

/// A block of what one query said.
#[derive(Serialize, Deserialize)]
pub(crate) struct Lines<'a> {
    pub(crate) query: String,
    pub(crate) period: Period,
    pub(crate) count: u32,
    #[serde(borrow)]
    pub(crate) deflated: Cow<'a, [u8]>,
}
