//! Hands the readings of one instant to the members that read them.

use super::calendar::Calendar;
use super::member::Context;
use super::table::{Enrolment, Table};
use crate::query::summary::{Set, Summary};
use crate::{Directory, QuantityId, Reading, Time};

/// What has become of the readings that reached a query.
#[derive(Clone, Debug, Default)]
pub(super) struct Counts {
    /// For each input.
    pub(super) scanned: Vec<u64>,
    /// From sensors that pass `WHERE`, or are pinned.
    pub(super) selected: u64,
    /// Live at some tick.
    pub(super) covered: u64,
    /// They came after every tick that covers them.
    pub(super) late: u64,
    /// A limit left no room.
    pub(super) overflow: u64,
}

pub(super) struct Intake {
    pub(super) counts: Counts,
    /// For each of the directory's quantities, its place among the plan's inputs.
    inputs: Vec<Option<usize>>,
    /// The inputs that share a measure with another, so that one may stand in at the other's time.
    pub(super) shared: Set,
    turn: u64,
    /// The latest instant taken.
    latest: Time,
}

/// The ticks that a reading can still count at.
#[derive(Clone, Copy)]
pub(super) struct Ahead {
    /// The first of them.
    pub(super) tick: Time,
    /// For a late reading, the first that it could have counted at.
    pub(super) missed: Option<Time>,
}

impl Intake {
    pub(super) fn new(plan: &Summary) -> Self {
        let reads = plan.slots.measures.iter().map(|measure| measure.reads);
        Self {
            counts: Counts { scanned: vec![0; plan.slots.inputs.len()], ..Counts::default() },
            inputs: Vec::new(),
            shared: reads.filter(|reads| reads.count_ones() > 1).fold(0, |all, reads| all | reads),
            turn: 0,
            latest: Time::MIN,
        }
    }

    /// Whether the plan reads `quantity`.
    #[inline]
    pub(super) fn reads(
        &mut self,
        quantity: QuantityId,
        plan: &Summary,
        directory: &Directory,
    ) -> bool {
        if quantity.index() >= self.inputs.len() {
            let place = |name| plan.slots.inputs.iter().position(|input| input.name == name);
            self.inputs.extend(directory.quantities().skip(self.inputs.len()).map(place));
        }
        self.inputs[quantity.index()].is_some()
    }

    /// The input of a reading that the plan [reads](Self::reads).
    #[inline]
    pub(super) fn input(&self, reading: &Reading) -> usize {
        self.inputs[reading.quantity.index()].unwrap_or_default()
    }

    /// Begins an instant. All its readings are known before any gives a value.
    pub(super) fn open(
        &mut self,
        (time, readings): (Time, &[Reading]),
        table: &mut Table,
        calendar: &Calendar,
        directory: &Directory,
    ) {
        self.turn += 1;
        let is_reopened = time <= self.latest;
        self.latest = self.latest.max(time);
        if self.shared == 0 {
            return;
        }
        let shared = || readings.iter().filter(|it| self.shared & 1 << self.input(it) != 0);
        for reading in shared().filter(|_| is_reopened) {
            if let Some(member) = table.find(reading.sensor) {
                let cx = Context { slots: &table.plan.slots, calendar, directory, turn: self.turn };
                table.members[member].reopen(time, &cx);
            }
        }
        for reading in shared() {
            if let Enrolment::Member(member) = table.enrol(reading.sensor, directory) {
                table.members[member].remember(self.input(reading), reading, calendar.look_back());
            }
        }
    }

    /// Begins the part of an instant that belongs to the next period.
    pub(super) fn turn_over(&mut self) {
        self.turn += 1;
    }

    /// Takes some readings of the open instant.
    pub(super) fn take(
        &mut self,
        (readings, ahead): (&[Reading], Ahead),
        table: &mut Table,
        calendar: &Calendar,
        directory: &Directory,
    ) {
        let plan = table.plan.clone();
        let cx = Context { slots: &plan.slots, calendar, directory, turn: self.turn };
        for readings in readings.chunk_by(|a, b| a.quantity == b.quantity) {
            let input = self.input(&readings[0]);
            let life = calendar.life(input, readings[0].time, ahead.tick);
            self.counts.scanned[input] += readings.len() as u64;
            for reading in readings {
                let Some((at, row)) = self.select((input, reading), table, &cx) else { continue };
                self.counts.selected += 1;
                if life.leaves <= ahead.tick {
                    self.counts.late += u64::from(ahead.missed.is_some_and(|it| it < life.leaves));
                    continue;
                }
                self.counts.covered += 1;
                row.inspect(|&row| table.rows.touch(row));
                let fits = table.members[at].take((input, reading), &life, &mut table.room, &cx);
                self.counts.overflow += u64::from(!fits);
            }
        }
    }

    /// The member that wants a reading, and its row unless it is only pinned.
    #[inline(always)]
    fn select(
        &mut self,
        (input, reading): (usize, &Reading),
        table: &mut Table,
        cx: &Context<'_>,
    ) -> Option<(usize, Option<usize>)> {
        let is_named = cx.slots.named & 1 << input != 0;
        let at = match is_named.then(|| table.enrol(reading.sensor, cx.directory)) {
            Some(Enrolment::Member(member)) => member,
            Some(Enrolment::Outside) => return None,
            Some(Enrolment::Refused) => {
                self.counts.overflow += 1;
                return None;
            }
            None => table.find(reading.sensor)?,
        };
        let row = table.members[at].row.filter(|_| is_named);
        let is_pinned = table.members[at].pinned & 1 << input != 0;
        if is_pinned {
            table.hear_pin(at);
        }
        (is_pinned || row.is_some()).then_some((at, row))
    }
}
