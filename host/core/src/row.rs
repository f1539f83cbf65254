//! What queries give, and its shape in JSON.

use serde::{Deserialize, Serialize};

use crate::summary::Line;
use crate::{Directory, Position, Reading, SensorId, Time};

/// One result of a query.
#[derive(Clone, Debug, PartialEq)]
pub enum Row {
    /// A reading that takes part in a subscription's match.
    Reading {
        /// The reading itself.
        reading: Reading,
        /// It was no longer live when it became a result.
        late: bool,
    },
    /// A tuple of a similarity join.
    Pair(Pair),
    /// A change in a phenomenon's members.
    Phenomenon(Change),
    /// A row of a summary, or an event of an alarm.
    Summary(Line),
}

/// Takes rows as they are made, so that a dense join never has to hold them.
pub type Sink<'a> = &'a mut dyn FnMut(Row);

/// Whether a pair has formed or ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Sign {
    /// It has formed.
    #[serde(rename = "+")]
    Plus,
    /// A reading expired, or a swap undid it.
    #[serde(rename = "-")]
    Minus,
}

/// Two matching readings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    /// When the pair formed or ended.
    pub time: Time,
    /// Which of the two.
    pub sign: Sign,
    /// The later reading; on equal times, that of the greater sensor id.
    pub i: Reading,
    /// The other reading.
    pub j: Reading,
}

/// What happened to a phenomenon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// It is new, and shares no member with an older one.
    Appear,
    /// It ended, and no member went on to another.
    Disappear,
    /// It gained members.
    Grow,
    /// It lost members.
    Shrink,
    /// It gained some and lost others.
    Change,
    /// Its episode began with several phenomena.
    Merge,
    /// Its episode began with one phenomenon and ended with several.
    Split,
}

/// One phenomenon, after a change of members.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// When it changed.
    pub time: Time,
    /// How it changed.
    pub event: Event,
    /// Stays with the phenomenon for life, and is never reused.
    pub id: u64,
    /// Sorted by name; none if it ended.
    pub members: Vec<SensorId>,
    /// The other ids of a merge or split, ascending.
    pub related: Vec<u64>,
    /// Over the members' live readings.
    pub figures: Option<Figures>,
    /// The mean of the members' positions.
    pub centre: Option<Centre>,
    /// Over its whole life so far.
    pub extremes: Option<Extremes>,
}

/// A phenomenon's lowest and highest reading. `S` is a sensor's number, or its name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Extremes<S = SensorId> {
    pub lowest: Extreme<S>,
    pub highest: Extreme<S>,
}

/// One of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are a reading's fields")]
pub struct Extreme<S = SensorId> {
    pub value: f64,
    pub sensor: S,
    pub time: Time,
}

impl<S> Extremes<S> {
    /// The same with its sensors called otherwise; none if `rename` has nothing for one.
    pub fn renamed<T>(&self, mut rename: impl FnMut(&S) -> Option<T>) -> Option<Extremes<T>> {
        let mut renamed = |Extreme { value, sensor, time }: &Extreme<S>| {
            Some(Extreme { value: *value, sensor: rename(sensor)?, time: *time })
        };
        Some(Extremes { lowest: renamed(&self.lowest)?, highest: renamed(&self.highest)? })
    }
}

/// A summary of some readings' values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Figures {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

/// The middle of a phenomenon.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[expect(missing_docs, reason = "the coordinates are named as users write them")]
pub enum Centre {
    Plane { x: f64, y: f64 },
    Globe { lat: f64, lon: f64 },
}

impl Row {
    /// What users see as its `time`.
    pub fn time(&self) -> Time {
        match self {
            Self::Reading { reading, .. } => reading.time,
            Self::Pair(pair) => pair.time,
            Self::Phenomenon(change) => change.time,
            Self::Summary(line) => line.period.unwrap_or(line.tick),
        }
    }

    /// The row with names in place of numbers, in the shape that users receive.
    pub fn named<'a>(&'a self, directory: &'a Directory) -> impl Serialize + 'a {
        match self {
            &Self::Reading { reading, late } => Named::Reading {
                time: reading.time,
                sensor: directory.name(reading.sensor),
                quantity: directory.quantity(reading.quantity),
                value: reading.value,
                late,
            },
            &Self::Pair(Pair { time, sign, i, j }) => Named::Pair {
                time,
                sign,
                i: directory.name(i.sensor),
                j: directory.name(j.sensor),
                value: i.value,
                ts: i.time,
                j_value: j.value,
                j_ts: j.time,
            },
            Self::Phenomenon(change) => Named::Phenomenon {
                time: change.time,
                event: change.event,
                id: change.id,
                members: change.members.iter().map(|&member| directory.name(member)).collect(),
                related: &change.related,
                mean: change.figures.map(|figures| figures.mean),
                min: change.figures.map(|figures| figures.min),
                max: change.figures.map(|figures| figures.max),
                centre: change.centre,
                lowest: change.extremes.map(|it| NamedExtreme::of(it.lowest, directory)),
                highest: change.extremes.map(|it| NamedExtreme::of(it.highest, directory)),
            },
            Self::Summary(line) => Named::Summary(line),
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Named<'a> {
    Reading {
        time: Time,
        sensor: &'a str,
        quantity: &'a str,
        value: f64,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        late: bool,
    },
    Pair {
        time: Time,
        sign: Sign,
        i: &'a str,
        j: &'a str,
        value: f64,
        ts: Time,
        j_value: f64,
        j_ts: Time,
    },
    Phenomenon {
        time: Time,
        event: Event,
        id: u64,
        members: Vec<&'a str>,
        related: &'a [u64],
        mean: Option<f64>,
        min: Option<f64>,
        max: Option<f64>,
        centre: Option<Centre>,
        lowest: Option<NamedExtreme<'a>>,
        highest: Option<NamedExtreme<'a>>,
    },
    Summary(&'a Line),
}

#[derive(Serialize)]
struct NamedExtreme<'a> {
    value: f64,
    sensor: &'a str,
    time: Time,
    at: Option<Centre>,
}

impl<'a> NamedExtreme<'a> {
    fn of(Extreme { value, sensor, time }: Extreme, directory: &'a Directory) -> Self {
        let at = directory.positions().of(sensor).map(|position| match position {
            Position::Plane { x, y, .. } => Centre::Plane { x, y },
            Position::Globe { lat, lon, .. } => Centre::Globe { lat, lon },
        });
        Self { value, sensor: directory.name(sensor), time, at }
    }
}
