//! Feedback in virtual time.

mod demands;
mod ranking;
mod shedding;

use std::collections::BTreeMap;

use super::*;
use crate::query::{self, JoinQuery, Query};
use crate::row::{Change, Event, Row};
use crate::{Arrival, Directory, Position, QuantityId, Reading, Span, Time};

const HOT: &str = "DETECT PHENOMENA IN t WHERE value > 30 WINDOW 10 s SAMPLING ADAPTIVE";

fn query(sql: &str) -> JoinQuery {
    match query::parse(sql).unwrap() {
        Query::Join(join) => join,
        _ => panic!("not a join: {sql}"),
    }
}

fn sensors_at(points: impl IntoIterator<Item = (f64, f64)>) -> Directory {
    let mut directory = Directory::default();
    directory.add_quantity("t").unwrap();
    for (n, (x, y)) in points.into_iter().enumerate() {
        let sensor = directory.add_sensor(&format!("s{n}")).unwrap();
        directory.describe(sensor, Some(Position::Plane { x, y, z: 0.0 }), BTreeMap::new());
    }
    directory
}

/// Sensors `s0`, `s1`... a metre apart.
fn line(count: u32) -> Directory {
    sensors_at((0..count).map(|n| (n.into(), 0.0)))
}

fn ids(numbers: impl IntoIterator<Item = u32>) -> Vec<SensorId> {
    numbers.into_iter().map(SensorId).collect()
}

fn secs(secs: i64) -> Time {
    Time::from_secs(secs)
}

fn arrival(sensor: SensorId, time: Time, value: f64) -> Arrival {
    Reading { sensor, quantity: QuantityId(0), time, value }.into()
}

fn phenomenon(id: u64, members: Vec<SensorId>) -> Row {
    let (time, event, related) = (secs(0), Event::Change, Vec::new());
    Row::Phenomenon(Change {
        time,
        event,
        id,
        members,
        related,
        figures: None,
        centre: None,
        extremes: None,
    })
}

/// A ranking that covers every sensor, and has given its first notes.
fn ranking(sql: &str, directory: &Directory) -> Ranking {
    let mut ranking = Ranking::new(&query(sql), secs(0));
    ranking.cover(directory.sensors());
    assert_eq!(ranking.notes(secs(0), directory).len(), directory.sensors().len());
    ranking
}
