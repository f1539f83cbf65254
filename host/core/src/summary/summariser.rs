//! One running summary or alarm: readings go in, in any order, and lines come out tick by tick.

use std::ops::Range;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::alarm::{self, Tally};
use super::calendar::Calendar;
use super::expected::Expected;
use super::intake::{Ahead, Intake};
use super::judge::Judge;
use super::line::{Cell, Heading, Key, Line};
use super::piece::{Content, Piece};
use super::queue::Queue;
use super::saved::{RowStatus, Saved};
use super::steps;
use super::table::{Limits, Table};
use crate::engine::Growing;
use crate::query::summary::{Cover, Sharing, Summary};
use crate::{Directory, Losses, Reading, SensorId, Span, Step, Time};

/// Where a measure reads several quantities, a reading waits this long for the others of its
/// instant, unless its tick comes first.
const MAX_DISORDER: Span = Span::from_secs(60);

/// A running summary or alarm. It must always be given the same directory.
pub struct Summariser {
    calendar: Calendar,
    queue: Queue,
    limits: Limits,
    /// The bytes that the table's tracks take, with the room that they have left.
    granted: usize,
    intake: Intake,
    table: Table,
    judge: Judge,
    start: Time,
    /// Every tick before this has been judged, or is not to be.
    unjudged: Time,
    expected: Expected,
    /// When its gateway was stopped, if that is still to come.
    stopped: Option<Range<Time>>,
    instant: Vec<Reading>,
    written: u64,
}

impl Summariser {
    /// Judges the ticks from `start` on. `zone` holds unless the plan has its own.
    pub fn new(plan: Arc<Summary>, zone: &TimeZone, start: Time, limits: Limits) -> Self {
        let calendar = Calendar::new(&plan, zone);
        Self {
            expected: Expected::default(),
            stopped: None,
            calendar,
            queue: Queue::default(),
            limits,
            granted: limits.bytes,
            intake: Intake::new(&plan),
            judge: Judge::new(&plan),
            table: Table::new(plan, limits),
            start,
            unjudged: start,
            instant: Vec::new(),
            written: 0,
        }
    }

    /// Takes a reading of any quantity. Nothing comes of it before [`Self::advance`].
    #[inline]
    pub fn push(&mut self, reading: Reading, directory: &Directory) {
        if !self.intake.reads(reading.quantity, &self.table.plan, directory) {
            return;
        }
        match self.queue.len() < self.limits.waiting {
            true => self.queue.push(reading),
            false => self.intake.counts.overflow += 1,
        }
    }

    /// Judges every tick up to and including `until`. Readings that come afterwards with such a
    /// time count from the next tick on.
    pub fn advance(&mut self, until: Time, directory: &Directory, sink: &mut dyn FnMut(Line)) {
        let mut ready = until;
        if self.intake.shared != 0 && !self.is_crowded() {
            ready = (until - MAX_DISORDER).max(self.calendar.tick_before(until + Span::TICK));
        }
        self.take_readings(ready, directory, sink);
        self.judge_ticks(ready, directory, sink);
    }

    /// Judges every tick up to and including `end`, which is the one tick of a summary without
    /// `EVERY`.
    pub fn finish(&mut self, end: Time, directory: &Directory, sink: &mut dyn FnMut(Line)) {
        self.take_readings(end, directory, sink);
        if self.table.plan.timing.is_none() {
            self.table.rows.touch_all();
            self.judge_tick(end, directory, sink);
        }
        self.judge_ticks(end, directory, sink);
    }

    fn take_readings(&mut self, until: Time, directory: &Directory, sink: &mut dyn FnMut(Line)) {
        self.table.follow(directory);
        let mut readings = std::mem::take(&mut self.instant);
        while let Some(time) = self.queue.pop_instant(until, &mut readings) {
            self.judge_ticks(time - Span::TICK, directory, sink);
            self.intake.open((time, &readings), &mut self.table, &self.calendar, directory);
            if self.table.plan.cover == Cover::Period && self.next_tick() == time {
                // The period that ends here holds the sums of periods that do, and no other reading.
                let sums =
                    readings.extract_if(.., |it| self.calendar.sums_up(self.intake.input(it)));
                let sums: Vec<_> = sums.collect();
                self.take_instant(time, &sums, directory);
                self.judge_ticks(time, directory, sink);
                self.intake.turn_over();
                self.take_instant(time + Span::TICK, &readings, directory);
            } else {
                self.take_instant(time, &readings, directory);
            }
            readings.clear();
        }
        self.instant = readings;
    }

    fn take_instant(&mut self, time: Time, readings: &[Reading], directory: &Directory) {
        let tick = if self.table.plan.timing.is_some() { self.next_tick() } else { time };
        let is_late = (self.start..self.unjudged).contains(&time);
        let ahead = Ahead { tick, missed: is_late.then(|| self.calendar.tick_from(time)) };
        self.intake.take((readings, ahead), &mut self.table, &self.calendar, directory);
    }

    fn judge_ticks(&mut self, until: Time, directory: &Directory, sink: &mut dyn FnMut(Line)) {
        while self.next_busy_tick().is_some_and(|tick| tick <= until) {
            self.skip_idle_ticks(until);
            let Some(tick) = self.next_busy_tick().filter(|&tick| tick <= until) else { break };
            self.judge_tick(tick, directory, sink);
        }
        self.unjudged = self.unjudged.max(until + Span::TICK);
    }

    /// A `SINCE` has rows at every tick, however far the clock jumps.
    pub(super) fn skip_idle_ticks(&mut self, until: Time) {
        let Summary { cover: Cover::Since(_), timing: Some(timing), alarm: None, .. } =
            &*self.table.plan
        else {
            return;
        };
        let idle_until = self.queue.earliest().map_or(until, |time| time.min(until));
        let first = idle_until - timing.every.scaled(self.limits.idle_ticks.into());
        self.unjudged = self.unjudged.max(first);
    }

    fn judge_tick(&mut self, tick: Time, directory: &Directory, sink: &mut dyn FnMut(Line)) {
        if let Some(stopped) = self.stopped.take_if(|stopped| stopped.start < tick) {
            self.table.members.iter_mut().for_each(|member| member.watch.at_stop |= member.live);
            self.table.rows.touch_all();
            self.judge.warming_until = stopped.end + self.calendar.patience();
            self.unjudged = self.unjudged.max(stopped.end);
            return;
        }
        while let Some(sensor) = self.expected.pop(tick) {
            self.table.enrol(sensor, directory);
        }
        for line in self.judge.tick(tick, &mut self.table, &self.calendar, directory) {
            self.written += 1;
            sink(line);
        }
        self.unjudged = tick + Span::TICK;
    }

    /// The first tick that is still to be judged.
    pub fn next_tick(&self) -> Time {
        self.calendar.tick_from(self.unjudged)
    }

    /// The next tick at which something can have changed, given the readings taken so far.
    #[inline]
    fn next_busy_tick(&self) -> Option<Time> {
        let expected = self.expected.earliest();
        let due = Some(self.judge.next_due(&self.table).min(expected)).filter(|&it| it < Time::MAX);
        Some(self.calendar.tick_from(due?.max(self.unjudged))).filter(|&tick| tick < Time::MAX)
    }

    /// The time up to which [`Self::advance`] can give nothing, unless more readings come.
    pub fn deadline(&self) -> Option<Time> {
        let waiting =
            self.queue.earliest().map(|it| self.calendar.tick_from(it.max(self.unjudged)));
        waiting.into_iter().chain(self.next_busy_tick()).min().filter(|&tick| tick < Time::MAX)
    }

    /// Whether so many readings wait that it had better go on without the rest.
    pub fn is_crowded(&self) -> bool {
        self.queue.len() > self.limits.waiting / 2
    }

    /// The earliest time of a reading that matters to the ticks from `time` on.
    pub fn earliest_needed(&self, time: Time) -> Time {
        let look_back =
            if self.intake.shared == 0 { Span::ZERO } else { self.calendar.look_back() };
        self.calendar.earliest_live(self.calendar.tick_from(time)) - look_back
    }

    /// The end of the period that holds `instant`, if its ticks cover periods.
    pub(super) fn end_of_period(&self, instant: Time) -> Option<Time> {
        let has_periods = self.table.plan.cover == Cover::Period;
        has_periods.then(|| self.calendar.tick_from(instant + Span::TICK))
    }

    /// The first tick at or after `time`.
    pub(super) fn tick_from(&self, time: Time) -> Time {
        self.calendar.tick_from(time)
    }

    /// The last tick before `time`.
    pub fn tick_before(&self, time: Time) -> Time {
        self.calendar.tick_before(time)
    }

    /// Has `sensor` belong to an alarm from one window after `now`, even if it never reports.
    pub fn expect(&mut self, sensor: SensorId, now: Time) {
        self.expected.add(sensor, now + self.calendar.patience());
    }

    /// The sensors that belong to it.
    pub fn sensors(&self) -> impl Iterator<Item = SensorId> {
        self.table.members.iter().filter(|it| it.row.is_some()).map(|member| member.sensor)
    }

    /// Takes `sensor` out, until it reports again.
    pub fn forget(&mut self, sensor: SensorId, directory: &Directory) {
        self.expected.remove(sensor);
        self.table.forget(sensor, directory);
    }

    /// Says which sensors' gateways are out of reach.
    pub fn set_unreachable(&mut self, is_unreachable: impl Fn(SensorId) -> bool) {
        for at in 0..self.table.members.len() {
            let member = &mut self.table.members[at];
            if member.watch.unreachable != is_unreachable(member.sensor) {
                (member.watch.unreachable, member.watch.excused) =
                    (!member.watch.unreachable, false);
                self.table.touch(at);
            }
        }
    }

    /// Acknowledges a row, and says whether it is raised.
    pub fn acknowledge(&mut self, key: &Key) -> bool {
        let row =
            self.table.rows.find(key).filter(|&it| self.table.rows[it].status.raised.is_some());
        row.inspect(|&row| alarm::acknowledge(&mut self.table, row)).is_some()
    }

    /// Each row of an alarm, with its present columns if it is raised.
    pub fn rows(&self, directory: &Directory) -> impl Iterator<Item = (RowStatus, &[Cell])> {
        let rows = self.table.rows.iter().filter(|row| row.status.exists);
        rows.map(|row| (RowStatus::of(row, directory), &*row.cells))
    }

    /// The sensors that a row is about: its own or, if it has none, those that are pinned.
    pub fn sensors_of(&self, key: &Key) -> Vec<SensorId> {
        let own = self.table.rows.find(key).into_iter().flat_map(|row| self.table.members_of(row));
        let mut sensors = Vec::from_iter(own.map(|member| member.sensor));
        if sensors.is_empty() {
            sensors.extend(self.table.pinned().map(|member| member.sensor));
        }
        sensors
    }

    /// Where an alarm's rows stand.
    pub fn save(&self, directory: &Directory) -> Saved {
        if self.table.plan.alarm.is_none() {
            return Saved::default();
        }
        let is_warming = self.stopped.is_some() || self.unjudged <= self.judge.warming_until;
        Saved::of(&self.table, is_warming, directory)
    }

    /// Takes over an alarm's rows, before any tick is judged.
    pub fn restore(&mut self, saved: &Saved, directory: &mut Directory) {
        if self.table.plan.alarm.is_some() {
            saved.restore(&mut self.table, &mut self.judge.tally, directory);
        }
    }

    /// Has an alarm skip the ticks at which its gateway was `stopped`. For one window afterwards a
    /// row waits for the sensors that were live before.
    pub fn skip(&mut self, stopped: Range<Time>) {
        self.stopped = self.table.plan.alarm.is_some().then_some(stopped);
    }

    /// From now on gives states for another gateway to merge, and no lines, if that is how its plan
    /// is shared. They come from [`Self::shares`].
    pub fn give_shares(&mut self) {
        self.judge.shares = (self.table.plan.sharing() == Sharing::States).then(Vec::new);
    }

    /// The states that it has given since this was last called.
    pub fn shares(&mut self) -> Vec<Piece> {
        self.judge.shares.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Takes what another gateway has worked out. An alarm's event comes straight back, and all
    /// else waits for its tick.
    pub fn merge(&mut self, piece: Piece, directory: &mut Directory) -> Option<Line> {
        let has_room = self.judge.pieces.len() < self.limits.waiting
            && (self.table.rows.iter().len() < self.limits.sensors
                || self.table.rows.find(&piece.key).is_some());
        match piece.content {
            _ if !piece.suits(&self.table.plan) || !has_room => self.intake.counts.overflow += 1,
            Content::Finished(event @ Some(_), cells) => {
                self.written += 1;
                return Some(self.judge.line((piece.tick, None), piece.key, event, cells));
            }
            _ if piece.tick < self.unjudged => self.intake.counts.late += 1,
            _ => self.judge.pieces.add(piece, directory),
        }
        None
    }

    /// What it runs.
    pub fn plan(&self) -> &Arc<Summary> {
        &self.table.plan
    }

    /// The names in its lines.
    pub fn heading(&self) -> &Arc<Heading> {
        &self.judge.heading
    }

    /// How many of an alarm's rows stand where.
    pub fn tally(&self) -> Tally {
        self.judge.tally
    }

    /// How many rows it has judged. While this stays the same, so does [`Self::save`].
    pub fn judged(&self) -> u64 {
        self.judge.judged
    }

    /// The plan, with what has passed each step.
    pub fn steps(&self) -> Vec<Step> {
        steps::steps(&self.table.plan, &self.intake.counts, self.judge.judged, self.written)
    }

    /// What it could not take into account.
    pub fn losses(&self) -> Losses {
        let (late, overflow) = (self.intake.counts.late, self.intake.counts.overflow);
        Losses { late, overflow, unplaced: self.table.unplaced }
    }
}

impl Growing for Summariser {
    fn bytes(&self) -> usize {
        self.granted - self.table.room
    }

    fn allow(&mut self, bytes: usize) {
        let taken = self.bytes();
        self.granted = bytes.min(self.limits.bytes).max(taken);
        self.table.room = self.granted - taken;
    }
}
