//! The sensors that a gateway knows: whose each is, where it is, and how it is doing.

mod entries;
mod health;
mod release;
mod series;

use std::sync::Arc;

use foldhash::HashSet;

pub use self::entries::{Entries, EntryState};
use self::health::{CLOCK_HINT, health_of};
pub use self::health::{Diagnosis, Health, SensorHealth};
#[cfg(test)]
pub(super) use self::release::MAX_SILENT;
pub use self::series::Series;
use super::clock::Now;
use super::config::Config;
use super::input::{Declared, Faulty, Trouble};
use super::state::Silence;
use crate::directory::slot;
use crate::{
    Arrival, Directory, Position, Positions, QuantityId, Reading, Sensor, SensorId, Span, Time,
};

/// The most sensors of its own that a gateway has at once, when messages name new ones.
const MAX_OWN: usize = 200_000;

/// Every sensor, of this gateway or another.
#[derive(Default)]
pub struct Sensors {
    /// Their names, positions and tags.
    pub directory: Directory,
    /// Where this gateway's own come from.
    pub entries: Entries,
    /// How many faults all entries have given.
    pub faults: u64,
    /// How many silent ones were forgotten, because there were too many.
    pub crowded_out: u64,
    /// By sensor.
    health: Vec<Option<Box<SensorHealth>>>,
    own_count: usize,
    /// The uptime at which to look for sensors that no gateway has any more.
    next_release: Span,
    /// Something has happened that may change a query's state.
    pub(super) changed: bool,
    /// When a review may next find that a fault was more than a glitch.
    pub(super) next_review: Option<Time>,
    /// The positions as of the last look for moves, and of how many sensors.
    placed: (Positions, usize),
    /// Those that the user has retired, and that have not reported since.
    forgotten: HashSet<SensorId>,
}

impl Sensors {
    pub(super) fn new(directory: Directory) -> Self {
        Self { directory, changed: true, ..Self::default() }
    }

    /// What has been heard of `sensor`, if anything.
    pub fn get(&self, sensor: SensorId) -> Option<&SensorHealth> {
        self.health.get(sensor.index())?.as_deref()
    }

    pub(super) fn get_mut(&mut self, sensor: SensorId) -> &mut SensorHealth {
        slot(&mut self.health, sensor).get_or_insert_default()
    }

    /// The index of the entry that `sensor` comes from, if it is this gateway's.
    pub fn entry_of(&self, sensor: SensorId) -> Option<usize> {
        self.get(sensor)?.entry
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (SensorId, &SensorHealth)> {
        (0..).zip(&self.health).filter_map(|(number, it)| Some((SensorId(number), it.as_deref()?)))
    }

    /// This gateway's own sensors, each with the index of its entry.
    pub fn own(&self) -> impl Iterator<Item = (SensorId, usize, &SensorHealth)> {
        self.all().filter_map(|(sensor, health)| Some((sensor, health.entry?, health)))
    }

    fn of_entry(&self, entry: usize) -> Vec<SensorId> {
        self.own().filter(|&(_, owner, _)| owner == entry).map(|(sensor, ..)| sensor).collect()
    }

    /// How a sensor of `entry`, or the entry itself, is doing.
    pub fn diagnose(&self, entry: usize, health: &SensorHealth) -> Diagnosis {
        health.diagnose(self.entries.obstacle(entry), &self.directory)
    }

    /// How one quantity of a sensor of `entry` is doing.
    pub fn health_of(&self, entry: usize, series: &Series) -> Health {
        health_of(series, self.entries.obstacle(entry))
    }

    /// Why `series` does not reach a query with this `window`, if it does not.
    pub(super) fn silence(
        &self,
        (entry, series): (usize, &Series),
        window: Option<Span>,
        now: Now,
    ) -> Option<Silence> {
        let patience = self.entries[entry].config.silent_after.unwrap_or_default();
        self.entries.obstacle(entry).or_else(|| series.silence(now, patience, window))
    }

    /// An entry that stays keeps its sensors. Gives the new index of each old entry.
    pub(super) fn configure(&mut self, config: &Config) -> Vec<Option<usize>> {
        let moves = self.entries.configure(config);
        for (sensor, was) in Vec::from_iter(self.own().map(|(sensor, was, _)| (sensor, was))) {
            match moves[was] {
                Some(entry) => self.enrol(sensor, entry, self.directory.positions().of(sensor)),
                None => self.dismiss(sensor),
            }
        }
        self.changed = true;
        moves
    }

    /// Says whether the entries that are pushed can be heard at all.
    pub fn set_broker_down(&mut self, is_down: bool) {
        self.changed |= std::mem::replace(&mut self.entries.is_broker_down, is_down) != is_down;
    }

    /// Makes `sensor` one of `entry`'s, which a driver puts `at`.
    pub(super) fn enrol(&mut self, sensor: SensorId, entry: usize, at: Option<Position>) {
        let placed = self.entries.place(entry, self.directory.name(sensor), at);
        self.directory.describe(sensor, placed.at, placed.tags);
        self.assign(sensor, entry);
    }

    pub(super) fn assign(&mut self, sensor: SensorId, entry: usize) {
        self.own_count += usize::from(self.get_mut(sensor).entry.replace(entry).is_none());
    }

    /// Gives a sensor of an earlier run back to the entry with this id, if there still is one.
    pub(super) fn recall(&mut self, sensor: SensorId, entry: &str) {
        if let (None, Some(entry)) = (self.entry_of(sensor), self.entries.find(entry)) {
            self.enrol(sensor, entry, self.directory.positions().of(sensor));
        }
    }

    fn dismiss(&mut self, sensor: SensorId) {
        self.own_count -= usize::from(self.entry_of(sensor).is_some());
        let health = self.get_mut(sensor);
        *health = SensorHealth { stamped: health.stamped, ..SensorHealth::default() };
        self.changed = true;
    }

    /// Numbers anew some readings that are numbered in `archived`. A sensor that is not known
    /// here gets the position and tags that it has there.
    pub(super) fn adopt(&mut self, readings: &[Reading], archived: &Directory) -> Vec<Reading> {
        let adopted = |reading: &Reading| {
            let Sensor { name, position, tags } = archived.sensor(reading.sensor);
            let quantity = self.directory.add_quantity(archived.quantity(reading.quantity)).ok()?;
            let sensor =
                self.directory.add_sensor(name).ok().filter(|it| !self.forgotten.contains(it))?;
            let known = self.directory.sensor(sensor);
            let is_own = self.entry_of(sensor).is_some();
            if !is_own && known.position.is_none() && known.tags.is_empty() {
                self.directory.describe(sensor, position, tags.clone());
            }
            Some(Reading { sensor, quantity, ..*reading })
        };
        readings.iter().filter_map(adopted).collect()
    }

    /// Expects nothing more of `sensor`, until it reports again.
    pub(super) fn forget(&mut self, sensor: SensorId) {
        self.dismiss(sensor);
        self.forgotten.insert(sensor);
    }

    /// Undoes [`Self::forget`], if `sensor` was forgotten.
    #[inline]
    pub(super) fn remember(&mut self, sensor: SensorId) {
        self.changed |= !self.forgotten.is_empty() && self.forgotten.remove(&sensor);
    }

    /// Whether `sensor` has been forgotten, and has not reported since.
    pub fn is_forgotten(&self, sensor: SensorId) -> bool {
        self.forgotten.contains(&sensor)
    }

    pub(super) fn forgotten(&self) -> impl Iterator<Item = &str> {
        self.forgotten.iter().map(|&sensor| self.directory.name(sensor))
    }

    /// The sensor called `name`, which becomes `entry`'s if it is nobody's.
    pub(super) fn claim(&mut self, entry: usize, name: &str) -> Option<SensorId> {
        let known = self.directory.find_sensor(name).filter(|&it| self.entry_of(it).is_some());
        if known.is_some() || self.own_count >= MAX_OWN && !self.entries.is_listed(entry, name) {
            return known;
        }
        let sensor = self.directory.add_sensor(name).ok()?;
        self.enrol(sensor, entry, self.entries[entry].config.placed.at);
        Some(sensor)
    }

    /// A series, which is expected from now on if it is new.
    pub(super) fn series(
        &mut self,
        sensor: SensorId,
        quantity: QuantityId,
        uptime: Span,
    ) -> &mut Series {
        let all = &mut slot(&mut self.health, sensor).get_or_insert_default().series;
        let place = all.iter().position(|it| it.quantity == quantity).unwrap_or_else(|| {
            all.reserve_exact(1);
            all.push(Series::new(quantity, uptime));
            self.changed = true;
            all.len() - 1
        });
        &mut all[place]
    }

    /// Expects `quantity` of one of an entry's sensors, or of some that are yet to be named.
    pub(super) fn expect(
        &mut self,
        entry: usize,
        (name, quantity): (Option<&str>, &str),
        uptime: Span,
    ) -> Option<&mut Series> {
        let quantity = self.directory.add_quantity(quantity).ok()?;
        let is_forgotten =
            self.directory.find_sensor(name?).is_some_and(|it| self.is_forgotten(it));
        let sensor = self.claim(entry, name.filter(|_| !is_forgotten)?)?;
        Some(self.series(sensor, quantity, uptime))
    }

    /// Takes a driver's word for which sensors its entry has.
    pub(super) fn declare(&mut self, entry: usize, sensors: &[Declared<'_>], uptime: Span) {
        for sensor in self.of_entry(entry) {
            if !sensors.iter().any(|it| it.sensor == self.directory.name(sensor)) {
                self.dismiss(sensor);
            }
        }
        self.entries[entry].health.trouble = None;
        for Declared { sensor: name, position, quantities } in sensors {
            let Ok(sensor) = self.directory.add_sensor(name) else { continue };
            self.enrol(sensor, entry, *position);
            let stays = |it: &Series| quantities.contains(&self.directory.quantity(it.quantity));
            self.health[sensor.index()].iter_mut().for_each(|it| it.series.retain(stays));
            quantities.iter().for_each(|it| _ = self.expect(entry, (Some(name), it), uptime));
        }
    }

    /// Notes a sign of life, whether or not the reading goes on.
    pub(super) fn hear(&mut self, reading: &Reading, uptime: Span) {
        self.changed |= self.series(reading.sensor, reading.quantity, uptime).hear(uptime);
        self.recover(reading.sensor);
    }

    /// Notes a reading that reaches the queries.
    pub(super) fn record(&mut self, arrival: &Arrival, uptime: Span) {
        let Reading { sensor, quantity, .. } = arrival.reading;
        self.changed |= self.series(sensor, quantity, uptime).record(arrival, uptime);
        self.recover(sensor);
    }

    fn recover(&mut self, sensor: SensorId) {
        self.remember(sensor);
        let health = self.get_mut(sensor);
        health.trouble = None;
        health.entry.inspect(|&entry| self.entries[entry].health.trouble = None);
    }

    pub(super) fn lapse(&mut self, entry: usize, (name, quantity): (&str, &str), uptime: Span) {
        self.expect(entry, (Some(name), quantity), uptime).map(Series::lapse);
        self.changed = true;
    }

    pub(super) fn fail(&mut self, entry: usize, faulty: &Faulty<'_>, trouble: Trouble) {
        let (sensors, quantities) = match faulty {
            Faulty::Entry => (Vec::new(), None),
            Faulty::Device => (self.of_entry(entry), None),
            Faulty::Sensor(name, named) => (Vec::from_iter(self.claim(entry, name)), Some(named)),
        };
        let trouble = Arc::new(trouble);
        self.faults += 1;
        if sensors.is_empty() {
            let health = &mut self.entries[entry].health;
            health.count(&trouble);
            health.trouble = Some(trouble.clone());
        }
        for sensor in sensors {
            let health = self.health[sensor.index()].get_or_insert_default();
            health.count(&trouble);
            health.trouble = Some(trouble.clone());
            for series in &mut health.series {
                if quantities
                    .is_none_or(|it| it.contains(&self.directory.quantity(series.quantity)))
                {
                    self.changed |= series.fail(trouble.clone());
                }
            }
        }
    }

    /// Notes a reading that is dated too far ahead. The intake counts it.
    pub(super) fn note_future(&mut self, reading: &Reading, uptime: Span) {
        let trouble = Trouble {
            cause: "future".to_owned(),
            reason: "its readings are dated in the future".to_owned(),
            hint: Some(CLOCK_HINT.to_owned()),
        };
        self.changed |= self.series(reading.sensor, reading.quantity, uptime).fail(trouble.into());
    }

    /// Lets a polled entry's sensors be quiet for `allowance` beyond their usual patience.
    pub(super) fn allow(&mut self, allowance: impl Fn(usize) -> Option<Span>, uptime: Span) {
        for health in self.health.iter_mut().flatten() {
            let Some(allowance) = health.entry.and_then(&allowance) else { continue };
            // Its wait so far was as it should be, and does not count as silence.
            if std::mem::replace(&mut health.allowance, allowance) > allowance {
                health.series.iter_mut().filter(|it| !it.is_quiet).for_each(|it| it.since = uptime);
            }
        }
    }

    /// Finds what time alone has changed. `window` is the shortest that any query has.
    pub(super) fn review(&mut self, now: Now, window: Option<Span>) {
        self.next_review = None;
        for health in self.health.iter_mut().flatten() {
            let Some(entry) = health.entry else { continue };
            let patience = self.entries[entry].config.silent_after.map(|it| it + health.allowance);
            for series in &mut health.series {
                self.changed |= series.review(now, patience, window);
                self.next_review =
                    self.next_review.into_iter().chain(series.fails_at(window)).min();
            }
        }
    }

    /// Whether a sensor has moved since this was last asked.
    pub(super) fn has_moved(&mut self) -> bool {
        let positions = self.directory.positions();
        if positions.is_same(&self.placed.0) {
            self.placed.1 = self.directory.sensors().len();
            return false;
        }
        let placed = (positions.clone(), self.directory.sensors().len());
        let (before, count) = std::mem::replace(&mut self.placed, placed);
        self.directory.sensors().take(count).any(|sensor| before.of(sensor) != positions.of(sensor))
    }

    /// Forgets what is dated after `now`, to which the clock has stepped back.
    pub(super) fn step_back(&mut self, now: Time) {
        for health in self.health.iter_mut().flatten() {
            health.stamped = Time::MIN;
            health.series.iter_mut().for_each(|it| _ = it.latest.take_if(|(time, _)| *time > now));
        }
        self.changed = true;
    }
}
