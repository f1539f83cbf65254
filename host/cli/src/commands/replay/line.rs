//! A row with names in place of numbers, whether it came from the engine or from a node.

use std::borrow::Cow;

use isotherm_core::query::Query;
use isotherm_core::row::{self, Event, Extreme, Row, Sign};
use isotherm_core::{Directory, Time, summary};
use serde::Deserialize;

/// Which kind of row a query gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Reading,
    Pair,
    Phenomenon,
}

impl Shape {
    pub(super) fn of(query: &Query) -> Self {
        match query {
            Query::Join(join) if join.detect.is_none() => Self::Pair,
            Query::Join(_) => Self::Phenomenon,
            _ => Self::Reading,
        }
    }
}

/// A row as a node sends it.
#[derive(Deserialize)]
pub(super) struct Received {
    #[serde(flatten)]
    pub(super) line: Line<'static>,
    #[serde(default)]
    pub(super) seq: u64,
    #[serde(default)]
    pub(super) epoch: serde_json::Value,
    #[serde(default)]
    pub(super) late: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Line<'a> {
    Reading {
        time: Time,
        sensor: Cow<'a, str>,
        quantity: Cow<'a, str>,
        value: f64,
    },
    Pair {
        time: Time,
        sign: char,
        i: Cow<'a, str>,
        j: Cow<'a, str>,
        value: f64,
        ts: Time,
        j_value: f64,
        j_ts: Time,
    },
    Phenomenon(Change<'a>),
}

#[derive(Deserialize)]
pub(super) struct Change<'a> {
    pub(super) time: Time,
    pub(super) event: Cow<'a, str>,
    pub(super) id: u64,
    pub(super) members: Vec<Cow<'a, str>>,
    pub(super) related: Cow<'a, [u64]>,
    pub(super) mean: Option<f64>,
    pub(super) min: Option<f64>,
    pub(super) max: Option<f64>,
    pub(super) centre: Option<Centre>,
    #[serde(default)]
    pub(super) lowest: Option<Extreme<Cow<'a, str>>>,
    #[serde(default)]
    pub(super) highest: Option<Extreme<Cow<'a, str>>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub(super) enum Centre {
    Plane { x: f64, y: f64 },
    Globe { lat: f64, lon: f64 },
}

impl<'a> Line<'a> {
    /// Gives back a summary's or an alarm's line, whose columns are not fixed.
    pub(super) fn of(row: &'a Row, directory: &'a Directory) -> Result<Self, &'a summary::Line> {
        let name = |sensor| Cow::from(directory.name(sensor));
        let named = |Extreme { value, sensor, time }| Extreme { value, sensor: name(sensor), time };
        Ok(match row {
            Row::Summary(line) => return Err(line),
            Row::Reading { reading, .. } => Self::Reading {
                time: reading.time,
                sensor: name(reading.sensor),
                quantity: directory.quantity(reading.quantity).into(),
                value: reading.value,
            },
            &Row::Pair(row::Pair { time, sign, i, j }) => Self::Pair {
                time,
                sign: if sign == Sign::Plus { '+' } else { '-' },
                i: name(i.sensor),
                j: name(j.sensor),
                value: i.value,
                ts: i.time,
                j_value: j.value,
                j_ts: j.time,
            },
            Row::Phenomenon(change) => Self::Phenomenon(Change {
                time: change.time,
                event: event_name(change.event).into(),
                id: change.id,
                members: change.members.iter().copied().map(name).collect(),
                related: Cow::from(&change.related),
                mean: change.figures.map(|figures| figures.mean),
                min: change.figures.map(|figures| figures.min),
                max: change.figures.map(|figures| figures.max),
                lowest: change.extremes.map(|extremes| named(extremes.lowest)),
                highest: change.extremes.map(|extremes| named(extremes.highest)),
                centre: change.centre.map(|centre| match centre {
                    row::Centre::Plane { x, y } => Centre::Plane { x, y },
                    row::Centre::Globe { lat, lon } => Centre::Globe { lat, lon },
                }),
            }),
        })
    }

    pub(super) fn shape(&self) -> Shape {
        match self {
            Self::Reading { .. } => Shape::Reading,
            Self::Pair { .. } => Shape::Pair,
            Self::Phenomenon(_) => Shape::Phenomenon,
        }
    }
}

fn event_name(event: Event) -> &'static str {
    match event {
        Event::Appear => "appear",
        Event::Disappear => "disappear",
        Event::Grow => "grow",
        Event::Shrink => "shrink",
        Event::Change => "change",
        Event::Merge => "merge",
        Event::Split => "split",
    }
}
