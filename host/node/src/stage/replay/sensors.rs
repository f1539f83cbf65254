//! What each sensor of a recording has lately said.

use std::collections::{BTreeMap, VecDeque};

use isotherm_core::{Arrival, Directory, Reading, SensorId, Time};

use crate::api::{Health, Latest, Sample, SensorView};

/// How many readings are kept, of one sensor and of all.
const MAX_RECENT: usize = 240;
const MAX_RECENT_IN_ALL: usize = 4_000_000;
/// A file states no periods, so silence is judged by a sensor's own habits.
const SILENT_AFTER_PERIODS: f64 = 10.0;

#[derive(Clone, Default)]
struct Heard {
    recent: VecDeque<Reading>,
    /// One for each quantity.
    latest: Vec<Reading>,
    period_s: Option<f64>,
}

impl Heard {
    fn note(&mut self, reading: Reading, kept: usize) {
        if let Some(last) = self.recent.back().filter(|last| last.time < reading.time) {
            let gap = (reading.time - last.time).secs_f64();
            // One gap in the data should not pass for a new period.
            let eased = |period: f64| 0.8 * period + 0.2 * gap.min(2.0 * period);
            self.period_s = Some(self.period_s.map_or(gap, eased));
        }
        if self.recent.len() == kept {
            self.recent.pop_front();
        }
        self.recent.push_back(reading);
        self.latest.retain(|other| other.quantity != reading.quantity);
        self.latest.push(reading);
    }

    fn health(&self, now: Time) -> Health {
        let Some(last) = self.recent.back() else { return Health::Waiting };
        let is_overdue = |period| (now - last.time).secs_f64() > SILENT_AFTER_PERIODS * period;
        if self.period_s.is_some_and(is_overdue) { Health::Silent } else { Health::Ok }
    }
}

pub(super) struct Sensors {
    /// By each sensor's number. A recording names them all before it is played.
    heard: Vec<Heard>,
    kept: usize,
    pub(super) readings: u64,
}

impl Sensors {
    pub(super) fn new(directory: &Directory) -> Self {
        let count = directory.sensors().len();
        let kept = MAX_RECENT.min(MAX_RECENT_IN_ALL / count.max(1));
        Self { heard: vec![Heard::default(); count], kept, readings: 0 }
    }

    pub(super) fn note(&mut self, arrivals: &[Arrival]) {
        self.readings += arrivals.len() as u64;
        for Arrival { reading, .. } in arrivals {
            self.heard[reading.sensor.index()].note(*reading, self.kept);
        }
    }

    pub(super) fn tally(&self, now: Time) -> BTreeMap<Health, usize> {
        let mut tally = BTreeMap::new();
        self.heard.iter().for_each(|heard| *tally.entry(heard.health(now)).or_default() += 1);
        tally
    }

    pub(super) fn recent(&self, sensor: SensorId, directory: &Directory) -> Vec<Sample> {
        let sample = |&Reading { time, quantity, value, .. }| Sample {
            time,
            quantity: directory.quantity(quantity).to_owned(),
            value,
        };
        self.heard[sensor.index()].recent.iter().map(sample).collect()
    }

    pub(super) fn views(&self, node: &str, directory: &Directory, now: Time) -> Vec<SensorView> {
        let latest = |&Reading { quantity, time, value, .. }: &Reading| {
            let age_s = (now - time).secs_f64();
            (directory.quantity(quantity).to_owned(), Latest { value, time, age_s })
        };
        let view = |(id, heard): (SensorId, &Heard)| {
            let (sensor, health) = (directory.sensor(id), heard.health(now));
            SensorView {
                id: directory.name(id).to_owned(),
                node: node.to_owned(),
                source: "file".to_owned(),
                at: sensor.position.map(Into::into),
                tags: sensor.tags.clone(),
                values: heard.latest.iter().map(latest).collect(),
                health,
                reason: (health == Health::Silent).then(|| "its readings have a gap here".into()),
                hint: None,
                faults: BTreeMap::new(),
                period_s: heard.period_s,
            }
        };
        directory.sensors().zip(&self.heard).map(view).collect()
    }
}
