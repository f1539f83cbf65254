//! Where an alarm's rows stand, by name. It outlives a restart or an edit, and crosses links.
//! Readings are not in it: they come back from the archive.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::alarm::{Doubt, Status, Tally};
use super::line::Key;
use super::rows::Row;
use super::table::Table;
use crate::query::summary::{Set, each};
use crate::{Directory, Time};

/// An alarm's rows and sensors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// How many rows are clear, and beyond doubt.
    quiet_rows: usize,
    /// The others, in order of key.
    rows: Vec<RowStatus>,
    sensors: Vec<SavedSensor>,
}

/// Where one row of an alarm stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowStatus {
    /// Which row it is.
    pub key: Key,
    /// When it was raised, if it is.
    pub raised: Option<Time>,
    /// Since when it has been waiting on a `FOR`: to clear if it is raised, and else to be raised.
    pub waiting_since: Option<Time>,
    /// Whether its condition was true at the last tick.
    pub holds: bool,
    /// Whether someone has acknowledged it.
    pub acknowledged: bool,
    /// Why it is in doubt, if it is.
    pub doubt: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedSensor {
    id: String,
    row: Option<Key>,
    pin_heard: bool,
    live: Vec<String>,
    since_raise: Vec<String>,
    excused: bool,
}

impl RowStatus {
    pub(super) fn of(row: &Row, directory: &Directory) -> Self {
        let Status { raised, waiting_since, holds, acknowledged, doubt, .. } = row.status;
        let doubt = doubt.map(|doubt| doubt.in_words(directory));
        Self { key: row.key.clone(), raised, waiting_since, holds, acknowledged, doubt }
    }

    /// A row that is clear, and beyond doubt.
    pub(crate) fn quiet(key: Key) -> Self {
        let (raised, waiting_since, holds, acknowledged, doubt) = Default::default();
        Self { key, raised, waiting_since, holds, acknowledged, doubt }
    }

    /// The same, in `doubt` if that is given.
    pub(crate) fn doubted(self, doubt: Option<&String>) -> Self {
        match doubt {
            Some(doubt) => Self { holds: false, doubt: Some(doubt.clone()), ..self },
            None => self,
        }
    }

    fn status(&self) -> Status {
        let &Self { raised, waiting_since, holds, acknowledged, .. } = self;
        let doubt = self.doubt.as_ref().map(|_| Doubt::Unjudged);
        Status { raised, waiting_since, holds, acknowledged, exists: true, doubt }
    }
}

impl Saved {
    pub(super) fn of(table: &Table, is_warming: bool, directory: &Directory) -> Self {
        let rows = table.rows.iter().filter(|row| row.status.exists);
        let rows = rows.map(|row| RowStatus::of(row, directory));
        let is_quiet =
            |it: &RowStatus| it.raised.or(it.waiting_since).is_none() && it.doubt.is_none();
        let (quiet, mut rows): (Vec<_>, Vec<_>) = rows.partition(is_quiet);
        rows.sort_by(|a, b| a.key.cmp(&b.key));

        let names = |set| each(set).map(|at| table.plan.slots.inputs[at].name.clone()).collect();
        let sensors = table.members.iter().filter(|it| it.belongs || it.pin_heard);
        let sensors = sensors.map(|member| SavedSensor {
            id: directory.name(member.sensor).to_owned(),
            row: member.row.map(|row| table.rows[row].key.clone()),
            pin_heard: member.pin_heard,
            live: names(member.live | if is_warming { member.watch.at_stop } else { 0 }),
            since_raise: names(member.watch.since_raise),
            excused: member.watch.excused,
        });
        Self { quiet_rows: quiet.len(), rows, sensors: sensors.collect() }
    }

    /// The rows that are raised, waiting or in doubt, in order of key.
    pub fn rows(&self) -> &[RowStatus] {
        &self.rows
    }

    /// How many rows stand where.
    pub fn tally(&self) -> Tally {
        let mut tally = Tally { rows: self.quiet_rows, ..Tally::default() };
        self.rows.iter().for_each(|row| tally.replace(Status::default(), row.status()));
        tally
    }

    /// Leaves out the sensors that their live readings would bring back, if their rows are quiet.
    #[must_use]
    pub fn without_quiet_sensors(mut self) -> Self {
        let keys: HashSet<_> = self.rows.iter().map(|row| &row.key).collect();
        self.sensors
            .retain(|it| it.live.is_empty() || it.row.as_ref().is_some_and(|it| keys.contains(it)));
        self
    }

    /// What an edited alarm keeps: the raised rows and their sensors, and no running `FOR`.
    #[must_use]
    pub fn only_raised(mut self) -> Self {
        self.rows.retain(|row| row.raised.is_some());
        self.rows.iter_mut().for_each(|row| row.waiting_since = None);
        let keys: HashSet<_> = self.rows.iter().map(|row| &row.key).collect();
        self.sensors
            .retain(|it| it.pin_heard || it.row.as_ref().is_some_and(|it| keys.contains(it)));
        Self { quiet_rows: 0, ..self }
    }

    /// Acknowledges a row, and says whether it is raised.
    pub(crate) fn acknowledge(&mut self, key: &Key) -> bool {
        let row = self.rows.iter_mut().find(|row| row.key == *key && row.raised.is_some());
        row.map(|row| row.acknowledged = true).is_some()
    }

    /// Takes in the rows that another gateway judges.
    pub fn absorb(&mut self, other: Self) {
        self.quiet_rows = self.quiet_rows.saturating_add(other.quiet_rows);
        self.rows.extend(other.rows);
        self.rows.sort_by(|a, b| a.key.cmp(&b.key));
        self.sensors.extend(other.sensors);
    }

    /// For an alarm with a row for each sensor: takes out those that `owner` gives a gateway for.
    pub fn split_off<'a>(
        &mut self,
        owner: impl Fn(&str) -> Option<&'a str>,
    ) -> BTreeMap<&'a str, Self> {
        let mut shares = BTreeMap::<_, Self>::new();
        for row in std::mem::take(&mut self.rows) {
            let node = row.key.iter().flatten().next().and_then(|id| owner(id));
            node.map_or(&mut *self, |node| shares.entry(node).or_default()).rows.push(row);
        }
        for sensor in std::mem::take(&mut self.sensors) {
            owner(&sensor.id)
                .map_or(&mut *self, |it| shares.entry(it).or_default())
                .sensors
                .push(sensor);
        }
        shares
    }

    /// Takes out a sensor, as [`Summariser::forget`](super::Summariser::forget) would have.
    pub fn forget(&mut self, id: &str) {
        self.sensors.retain(|sensor| sensor.id != id);
    }

    /// Puts it all into a table that has no raised rows yet.
    pub(super) fn restore(&self, table: &mut Table, tally: &mut Tally, directory: &mut Directory) {
        let plan = table.plan.clone();
        let set = |names: &[String]| -> Set {
            let inputs = plan.slots.inputs.iter().enumerate();
            inputs.filter(|(_, it)| names.contains(&it.name)).fold(0, |set, (at, _)| set | 1 << at)
        };
        let (reads, keys) =
            (plan.alarm.as_ref().map_or(0, |alarm| alarm.reads), plan.rows.keys().len());
        for saved in &self.sensors {
            let Ok(sensor) = directory.add_sensor(&saved.id) else { continue };
            let at = table.add(sensor);
            let member = &mut table.members[at];
            (member.belongs, member.pin_heard) = (saved.row.is_some(), saved.pin_heard);
            member.watch.at_stop = set(&saved.live);
            member.watch.since_raise = set(&saved.since_raise) & reads;
            member.watch.excused = saved.excused;
            table.place(at, directory);
        }
        table.follow(directory);
        for saved in self.rows.iter().filter(|row| row.key.len() == keys) {
            let (row, mut status) = (table.rows.add(saved.key.clone()), saved.status());
            status.doubt = status.doubt.or((!table.is_inhabited(row)).then_some(Doubt::Unjudged));
            tally.replace(std::mem::replace(&mut table.rows[row].status, status), status);
        }
        if keys == 0 && self.sensors.iter().any(|sensor| sensor.pin_heard) {
            table.rows.add(Key::default());
        }
        table.rows.touch_all();
    }
}
