//! Which sensors a query has, and in which of its rows.

use std::sync::Arc;

use foldhash::HashMap;

use super::line::Key;
use super::member::{Member, Watch};
use super::rows::Rows;
use crate::query::summary::{self, Summary};
use crate::{Directory, Sensor, SensorId};

/// How much one summary or alarm may hold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most sensors, and so the most rows.
    pub sensors: usize,
    /// The most bytes in panes, and in the values that `median` and `percentile` keep.
    pub bytes: usize,
    /// The most readings that wait for their tick.
    pub waiting: usize,
    /// The most ticks in a row, all without a new reading, that are made up for after the clock has
    /// jumped or the gateway has been stopped.
    pub idle_ticks: u32,
}

impl Limits {
    /// For a recording, whose every tick counts.
    pub fn for_recording() -> Self {
        Self { idle_ticks: u32::MAX, ..Self::default() }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { sensors: 250_000, bytes: 512 << 20, waiting: 2_000_000, idle_ticks: 100_000 }
    }
}

/// What became of a sensor that should belong.
#[derive(Clone, Copy)]
pub(super) enum Enrolment {
    Member(usize),
    /// It fails `WHERE`.
    Outside,
    /// The query has as many sensors as it may.
    Refused,
}

/// A query's members and rows.
pub(super) struct Table {
    pub(super) plan: Arc<Summary>,
    pub(super) members: Vec<Member>,
    pub(super) rows: Rows,
    /// The member that each pin names, once the directory has it.
    pub(super) pins: Vec<Option<usize>>,
    /// How many more bytes the members' tracks may take.
    pub(super) room: usize,
    /// Rises whenever a member joins, leaves or is described anew.
    pub(super) layout: u64,
    /// How many of the sensors seen have no position, if the plan asks for one.
    pub(super) unplaced: usize,
    max_members: usize,
    enrolled: HashMap<SensorId, Enrolment>,
    /// The member after the last one that was looked up. Sensors mostly report in one order.
    expected: usize,
    /// The directory's revision and size when it was last followed.
    followed: (u64, usize),
}

impl Table {
    pub(super) fn new(plan: Arc<Summary>, limits: Limits) -> Self {
        Self {
            pins: vec![None; plan.slots.pins.len()],
            plan,
            members: Vec::new(),
            rows: Rows::default(),
            room: limits.bytes,
            layout: 0,
            unplaced: 0,
            max_members: limits.sensors,
            enrolled: HashMap::default(),
            expected: 0,
            followed: (0, 0),
        }
    }

    /// Whether `sensor` passes `WHERE`.
    fn selects(&self, sensor: Sensor<'_>) -> bool {
        self.plan.selection.as_ref().is_none_or(|selection| selection.selects(sensor))
    }

    pub(super) fn find(&self, sensor: SensorId) -> Option<usize> {
        match self.enrolled.get(&sensor) {
            Some(&Enrolment::Member(member)) => Some(member),
            _ => None,
        }
    }

    /// Makes `sensor` belong, if it passes `WHERE` now or once it does.
    #[inline(always)]
    pub(super) fn enrol(&mut self, sensor: SensorId, directory: &Directory) -> Enrolment {
        let known = match self.members.get(self.expected) {
            Some(member) if member.sensor == sensor => Some(Enrolment::Member(self.expected)),
            _ => self.enrolled.get(&sensor).copied(),
        };
        match known {
            Some(Enrolment::Member(member)) if self.members[member].belongs => {
                self.expected = member + 1;
                Enrolment::Member(member)
            }
            Some(Enrolment::Member(_)) | None => self.admit(sensor, directory),
            Some(enrolment) => enrolment,
        }
    }

    #[cold]
    fn admit(&mut self, sensor: SensorId, directory: &Directory) -> Enrolment {
        let is_new = self.find(sensor).is_none();
        self.unplaced += usize::from(is_new && self.lacks_position(sensor, directory));
        let enrolment = if is_new && !self.selects(directory.sensor(sensor)) {
            Enrolment::Outside
        } else if is_new && self.members.len() >= self.max_members {
            Enrolment::Refused
        } else {
            let member = self.add(sensor);
            self.members[member].belongs = true;
            self.place(member, directory);
            Enrolment::Member(member)
        };
        self.enrolled.insert(sensor, enrolment);
        enrolment
    }

    /// The member for `sensor`, whatever `WHERE` says.
    pub(super) fn add(&mut self, sensor: SensorId) -> usize {
        self.find(sensor).unwrap_or_else(|| {
            self.members.push(Member::new(sensor, &self.plan.slots));
            self.enrolled.insert(sensor, Enrolment::Member(self.members.len() - 1));
            self.members.len() - 1
        })
    }

    /// Moves a member to the row where it now belongs, if to any.
    pub(super) fn place(&mut self, member: usize, directory: &Directory) {
        let Member { sensor, belongs, row: before, .. } = self.members[member];
        let sensor = directory.sensor(sensor);
        let row = (belongs && self.selects(sensor)).then(|| self.rows.add(self.key_of(sensor)));
        if row == before {
            return;
        }
        if let Some(before) = before {
            self.rows[before].members.retain(|&other| other != member);
            self.rows.touch(before);
            let watch = &mut self.members[member].watch;
            *watch = Watch { unreachable: watch.unreachable, ..Watch::default() };
        }
        if let Some(row) = row {
            self.rows[row].members.push(member);
            self.rows[row].is_sorted = false;
            self.rows.touch(row);
        }
        self.members[member].row = row;
        self.layout += 1;
    }

    fn key_of(&self, sensor: Sensor<'_>) -> Key {
        match &self.plan.rows {
            summary::Rows::EachSensor => Key::from([Some(sensor.name.into())]),
            summary::Rows::ByTags(tags) => {
                tags.iter().map(|tag| sensor.tags.get(tag).map(|it| it.as_str().into())).collect()
            }
            summary::Rows::Together => Key::default(),
        }
    }

    /// Catches up with new sensors, positions and tags.
    pub(super) fn follow(&mut self, directory: &Directory) {
        let now = (directory.revision(), directory.sensors().len());
        let before = std::mem::replace(&mut self.followed, now);
        if now.0 != before.0 {
            (0..self.members.len()).for_each(|member| self.place(member, directory));
            self.unplaced =
                self.members.iter().filter(|it| self.lacks_position(it.sensor, directory)).count();
            let outside = self.enrolled.extract_if(|_, it| matches!(it, Enrolment::Outside));
            for (sensor, _) in outside.collect::<Vec<_>>() {
                self.admit(sensor, directory);
            }
            self.layout += 1;
            self.rows.touch_all();
        }
        if now.1 == before.1 {
            return;
        }
        for (at, pin) in self.plan.clone().slots.pins.iter().enumerate() {
            if let Some(sensor) = directory.find_sensor(&pin.sensor) {
                let member = self.add(sensor);
                self.members[member].pinned |= 1 << pin.input;
                self.pins[at] = Some(member);
            }
        }
    }

    /// Notes that a pinned sensor has reported, which matters to every row.
    pub(super) fn hear_pin(&mut self, member: usize) {
        let is_first = !std::mem::replace(&mut self.members[member].pin_heard, true);
        if is_first && self.plan.rows == summary::Rows::Together {
            self.rows.add(Key::default());
        }
        self.rows.touch_all();
    }

    pub(super) fn pinned(&self) -> impl Iterator<Item = &Member> + Clone {
        self.pins.iter().flatten().map(|&member| &self.members[member])
    }

    pub(super) fn members_of(&self, row: usize) -> impl Iterator<Item = &Member> + Clone {
        self.rows[row].members.iter().map(|&member| &self.members[member])
    }

    /// Whether a sensor belongs to `row`. For the row without keys, a pinned one is enough.
    pub(super) fn is_inhabited(&self, row: usize) -> bool {
        let row = &self.rows[row];
        !row.members.is_empty() || row.key.is_empty() && self.pinned().any(|it| it.pin_heard)
    }

    /// Whether `row` has a live reading.
    pub(super) fn is_live(&self, row: usize) -> bool {
        self.members_of(row).any(|member| member.live & self.plan.slots.named != 0)
            || self.rows[row].key.is_empty() && self.pinned().any(|it| it.live & it.pinned != 0)
    }

    /// Has the rows that `member` matters to judged at the next tick.
    pub(super) fn touch(&mut self, member: usize) {
        match self.members[member] {
            Member { pinned: 1.., .. } => self.rows.touch_all(),
            Member { row: Some(row), .. } => self.rows.touch(row),
            _ => {}
        }
    }

    fn lacks_position(&self, sensor: SensorId, directory: &Directory) -> bool {
        self.plan.slots.needs_positions && directory.positions().of(sensor).is_none()
    }

    /// Takes `sensor` out, until it reports again.
    pub(super) fn forget(&mut self, sensor: SensorId, directory: &Directory) {
        let Some(member) = self.find(sensor) else {
            self.enrolled.remove(&sensor);
            return;
        };
        self.touch(member);
        self.members[member].forget(&self.plan.slots, &mut self.room);
        self.place(member, directory);
    }
}
