//! Scores the phenomena that the demo's query reports against the hot spots that there really are.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use isotherm_core::row::{Change, Event};
use isotherm_core::{SensorId, Span, Time};
use isotherm_lab::field::{Score, Scorer};
use serde::Deserialize;
use tokio::sync::mpsc::error::TryRecvError;

use super::field::{self, COLUMNS, ROWS, Spot};
use super::gateways::{MIN_SENSORS, WINDOW_S, sensor_id};
use isotherm_node::api::Lines;

/// What matters of a result.
#[derive(Deserialize)]
struct Reported {
    id: u64,
    members: Vec<String>,
}

pub(super) struct Scoring {
    results: Lines,
    began: Instant,
    scorer: Scorer,
    numbers: HashMap<String, SensorId>,
    /// Each true phenomenon's members, by its spot's id.
    truth: BTreeMap<u64, Vec<SensorId>>,
}

impl Scoring {
    /// `results` must begin with the live phenomena.
    pub(super) fn new(results: Lines) -> Self {
        Self {
            results,
            began: Instant::now(),
            scorer: Scorer::new(Span::from_secs(WINDOW_S)),
            numbers: sensors().map(|(id, column, row)| (sensor_id(column, row), id)).collect(),
            truth: BTreeMap::new(),
        }
    }

    /// The score so far; none once the results have ended. A result is timed as it is heard here,
    /// so the delay is what a subscriber would see.
    pub(super) fn judge(&mut self, spots: &[Spot]) -> Option<Score> {
        let now = Time::from_micros(self.began.elapsed().as_micros() as i64);
        let (reported, truth) = (self.hear(now)?, self.look(spots, now));
        self.scorer.feed(&truth, &reported);
        Some(self.scorer.score(now))
    }

    fn hear(&mut self, now: Time) -> Option<Vec<Change>> {
        let mut changes = Vec::new();
        loop {
            let run = match self.results.try_recv() {
                Ok(run) => run,
                Err(TryRecvError::Empty) => return Some(changes),
                Err(TryRecvError::Disconnected) => return None,
            };
            let lines = serde_json::Deserializer::from_slice(&run).into_iter();
            for Reported { id, members } in lines.map_while(Result::ok) {
                let members = members.iter().filter_map(|name| self.numbers.get(name).copied());
                changes.push(change(now, id, members.collect()));
            }
        }
    }

    /// A spot is a true phenomenon while it covers as many sensors as the query asks for.
    fn look(&mut self, spots: &[Spot], now: Time) -> Vec<Change> {
        let covered = |spot: &Spot| {
            let under =
                sensors().filter(|&(_, column, row)| spot.covers(field::place(column, row)));
            let members = Vec::from_iter(under.map(|(id, ..)| id));
            (members.len() >= MIN_SENSORS).then_some((spot.id, members))
        };
        let before = std::mem::replace(&mut self.truth, spots.iter().filter_map(covered).collect());
        let ended = before.keys().filter(|id| !self.truth.contains_key(id));
        let changed = self.truth.iter().filter(|&(id, members)| before.get(id) != Some(members));
        (ended.map(|&id| change(now, id, Vec::new())))
            .chain(changed.map(|(&id, members)| change(now, id, members.clone())))
            .collect()
    }
}

/// Each sensor's number, column and row.
fn sensors() -> impl Iterator<Item = (SensorId, usize, usize)> {
    (0..COLUMNS * ROWS).map(|index| (SensorId(index as u32), index / ROWS, index % ROWS))
}

/// The scorer reads only the time, the id and the members.
fn change(time: Time, id: u64, members: Vec<SensorId>) -> Change {
    let (event, related) = (Event::Change, Vec::new());
    Change { time, event, id, members, related, figures: None, centre: None, extremes: None }
}
