//! Each sensor's live readings, and which sensors have any.

use std::time::Duration;

use isotherm_sdk::join::{Arrival, ReadingId, Setting};
use isotherm_sdk::{Point, SensorId, Time};

use crate::slot;

/// A direction of unit length that no row, column or mast of sensors is likely to lie across.
const SLANT: [f64; 3] = [6.0 / 11.0, 7.0 / 11.0, 6.0 / 11.0];

struct Entry {
    key: f64,
    expiry: Time,
    id: ReadingId,
}

#[derive(Default)]
struct Sensor {
    at: Point,
    /// How far along [`SLANT`] it is.
    along: f64,
    /// In order of expiry. Expired ones stay until the next sweep.
    readings: Vec<Entry>,
}

pub(crate) struct Roster {
    /// The radius, a hair too long so that rounding loses no pair.
    reach: f64,
    /// The most partners that one probe gives.
    pub(crate) quota: usize,
    window: Duration,
    sensors: Vec<Sensor>,
    /// Those with readings, in order of `along`, so that all within reach of one are in one run.
    active: Vec<SensorId>,
    next_sweep: Time,
}

impl Roster {
    pub(crate) fn new(Setting { window, radius, .. }: Setting) -> Self {
        let reach = radius.map_or(f64::INFINITY, |radius| radius * (1.0 + 1e-9) + 1e-6);
        let (sensors, active) = Default::default();
        Self { reach, quota: usize::MAX, window, sensors, active, next_sweep: Time(i64::MIN) }
    }

    pub(crate) fn place(&mut self, sensor: SensorId, at: Point) {
        let sensor = slot(&mut self.sensors, sensor);
        if self.reach.is_finite() {
            sensor.at = at;
            sensor.along = at.0.iter().zip(SLANT).map(|(coordinate, part)| coordinate * part).sum();
        }
    }

    pub(crate) fn insert(&mut self, Arrival { id, sensor, expiry, key, .. }: Arrival) {
        if self.sensors[sensor.index()].readings.is_empty() {
            let here = self.along(sensor);
            let place = self.active.partition_point(|&other| self.along(other) <= here);
            self.active.insert(place, sensor);
        }
        let readings = &mut self.sensors[sensor.index()].readings;
        let place = readings.iter().rposition(|it| it.expiry <= expiry).map_or(0, |at| at + 1);
        readings.insert(place, Entry { key: key.key, expiry, id });
    }

    /// Drops what has expired, a few times a window.
    pub(crate) fn expire(&mut self, now: Time) {
        if now < self.next_sweep {
            return;
        }
        self.next_sweep = now + self.window / 8;
        self.active.retain(|sensor| {
            let readings = &mut self.sensors[sensor.index()].readings;
            readings.retain(|entry| entry.expiry > now);
            readings.shrink_to(readings.len() * 4);
            !readings.is_empty()
        });
    }

    /// Sensors with readings, among them all that are within reach of `sensor`.
    pub(crate) fn around(&self, sensor: SensorId) -> &[SensorId] {
        let here = self.along(sensor);
        let start = self.active.partition_point(|&other| self.along(other) < here - self.reach);
        let end = self.active.partition_point(|&other| self.along(other) <= here + self.reach);
        &self.active[start..end]
    }

    /// Whether two sensors could match, going by their places alone.
    pub(crate) fn may_match(&self, a: SensorId, b: SensorId) -> bool {
        // A restored matrix may name a sensor that this instance has not met.
        let Some(there) = self.sensors.get(b.index()).map(|sensor| sensor.at) else { return false };
        a != b && self.sensors[a.index()].at.distance_squared(there) <= self.reach * self.reach
    }

    /// One probe: appends the readings of `target` that match, and says whether there were any.
    pub(crate) fn look(
        &self,
        target: SensorId,
        arrival: Arrival,
        ids: &mut Vec<ReadingId>,
    ) -> bool {
        let readings = &self.sensors[target.index()].readings;
        let (before, range) = (ids.len(), arrival.key.low..=arrival.key.high);
        let live = readings.iter().rev().take_while(|entry| entry.expiry > arrival.now);
        ids.extend(live.filter(|it| range.contains(&it.key)).take(self.quota).map(|it| it.id));
        ids.len() > before
    }

    fn along(&self, sensor: SensorId) -> f64 {
        self.sensors[sensor.index()].along
    }
}
