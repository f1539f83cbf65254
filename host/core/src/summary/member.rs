//! What a query keeps of one sensor.

use std::collections::VecDeque;

use smallvec::{SmallVec, smallvec};

use super::calendar::{Calendar, Life};
use super::state::{Sample, measured};
use super::track::Track;
use crate::query::summary::Value;
use crate::query::summary::{Measure, Set, Slots, Variable, each};
use crate::{Directory, Reading, SensorId, Span, Time};

/// The most readings of a series that are kept to stand beside a late reading of another quantity.
const MAX_RECENT: usize = 64;

/// A sensor that belongs to the query, or that it pins.
pub(super) struct Member {
    pub(super) sensor: SensorId,
    /// None unless it belongs and passes `WHERE`.
    pub(super) row: Option<usize>,
    /// It has read a named quantity, or is expected to.
    pub(super) belongs: bool,
    /// The inputs that a `quantity['id']` asks it for.
    pub(super) pinned: Set,
    /// It has read one of those.
    pub(super) pin_heard: bool,
    /// The inputs of which it had a live reading when it was last [refreshed](Self::refresh).
    pub(super) live: Set,
    /// Until when a value that there was no room for would have been live.
    pub(super) incomplete_until: Time,
    pub(super) watch: Watch,
    /// One for each measure.
    pub(super) tracks: Vec<Track>,
    /// One for each input.
    series: SmallVec<[Series; 1]>,
    /// A turn, and the measures that have taken their value in it.
    sampled: (u64, Set),
}

/// Why a sensor may hold an alarm's row in doubt.
#[derive(Clone, Copy, Default)]
pub(super) struct Watch {
    /// The inputs that it has had live since its row was raised.
    pub(super) since_raise: Set,
    /// The inputs that it had live when the gateway stopped.
    pub(super) at_stop: Set,
    /// Its gateway is out of reach.
    pub(super) unreachable: bool,
    /// It was so when its row was acknowledged.
    pub(super) excused: bool,
}

#[derive(Clone, Default)]
struct Series {
    latest: Option<Latest>,
    /// In order of time. Kept only for an input that shares a measure with another.
    recent: VecDeque<(Time, f64)>,
}

#[derive(Clone, Copy)]
struct Latest {
    time: Time,
    value: f64,
    leaves: Time,
}

/// What a member needs of its query to take a reading.
pub(super) struct Context<'a> {
    pub(super) slots: &'a Slots,
    pub(super) calendar: &'a Calendar,
    pub(super) directory: &'a Directory,
    /// Readings of one turn have one time, and give a measure one value between them.
    pub(super) turn: u64,
}

impl Member {
    pub(super) fn new(sensor: SensorId, slots: &Slots) -> Self {
        Self {
            sensor,
            row: None,
            belongs: false,
            pinned: 0,
            pin_heard: false,
            live: 0,
            incomplete_until: Time::MIN,
            watch: Watch::default(),
            tracks: slots.measures.iter().map(|measure| Track::new(measure.fold)).collect(),
            series: smallvec![Series::default(); slots.inputs.len()],
            sampled: (0, 0),
        }
    }

    /// Its latest live reading of `input`.
    pub(super) fn latest(&self, input: usize) -> Option<f64> {
        self.series[input].latest.map(|latest| latest.value)
    }

    /// Keeps a reading, live or not, to stand beside those of other quantities.
    pub(super) fn remember(&mut self, input: usize, reading: &Reading, look_back: Span) {
        let recent = &mut self.series[input].recent;
        let too_old = reading.time - look_back - look_back;
        while recent.len() >= MAX_RECENT || recent.front().is_some_and(|it| it.0 < too_old) {
            recent.pop_front();
        }
        let at = recent.partition_point(|&(time, _)| time < reading.time);
        recent.insert(at, (reading.time, reading.value));
    }

    /// Before late readings at `time` are remembered: notes the measures that already have a value
    /// for that time, so that they do not take a second.
    pub(super) fn reopen(&mut self, time: Time, cx: &Context<'_>) {
        let has_read = |input: &usize| self.series[*input].recent.iter().any(|it| it.0 == time);
        let has_value = |measure: &Measure| {
            let trigger = each(measure.triggers).find(has_read);
            trigger.is_some_and(|input| self.value(measure, input, time, None, cx).is_some())
        };
        let done = cx.slots.measures.iter().enumerate().filter(|(_, it)| has_value(it));
        self.sampled = (cx.turn, done.fold(0, |set, (at, _)| set | 1 << at));
    }

    /// Takes a reading that is live. Returns whether there was room for it.
    #[inline(always)]
    pub(super) fn take(
        &mut self,
        (input, reading): (usize, &Reading),
        life @ &Life { leaves, stamp, .. }: &Life,
        room: &mut usize,
        cx: &Context<'_>,
    ) -> bool {
        let &Reading { sensor, time, value, .. } = reading;
        let latest = &mut self.series[input].latest;
        if latest.is_none_or(|latest| latest.time < time) {
            *latest = Some(Latest { time, value, leaves });
        }
        if self.row.is_none() {
            return true;
        }
        let mut sampled = if self.sampled.0 == cx.turn { self.sampled.1 } else { 0 };
        let (mut sample, mut fits) = (Sample { value, sensor, time, stamp }, true);
        for (at, measure) in cx.slots.measures.iter().enumerate() {
            if measure.triggers & 1 << input == 0 || sampled & 1 << at != 0 {
                continue;
            }
            sampled |= 1 << at;
            let value = match measure.is_bare {
                true => Some(value),
                false => self.value(measure, input, time, Some(value), cx),
            };
            let Some(value) = value else { continue };
            sample.value = value;
            fits &= self.tracks[at].add((measure.fold, &sample), life, room, cx.directory);
        }
        self.sampled = (cx.turn, sampled);
        if !fits {
            self.incomplete_until = self.incomplete_until.max(leaves);
        }
        fits
    }

    /// What `measure` takes at `time`, when `trigger` was read.
    #[inline(never)]
    fn value(
        &self,
        measure: &Measure,
        trigger: usize,
        time: Time,
        read: Option<f64>,
        cx: &Context<'_>,
    ) -> Option<f64> {
        measured(measure, |variable| match *variable {
            Variable::Quantity(input) if input == trigger && read.is_some() => Value::number(read),
            Variable::Quantity(input) => {
                let earlier = self.series[input].recent.iter().rfind(|it| it.0 <= time);
                let fresh = earlier.filter(|it| time - it.0 < cx.calendar.look_back());
                Value::number(fresh.map(|it| it.1))
            }
            _ => cx
                .calendar
                .zone
                .value(variable, cx.calendar.counts_at(trigger, time))
                .unwrap_or_else(|| Value::of_sensor(variable, cx.directory.sensor(self.sensor))),
        })
    }

    /// Lets go of what is not live at `tick`, and says when that must next be done.
    pub(super) fn refresh(&mut self, tick: Time, room: &mut usize, directory: &Directory) -> Time {
        let mut next = if self.incomplete_until > tick { self.incomplete_until } else { Time::MAX };
        self.live = 0;
        for (input, series) in self.series.iter_mut().enumerate() {
            series.latest.take_if(|latest| latest.leaves <= tick);
            if let Some(latest) = series.latest {
                self.live |= 1 << input;
                next = next.min(latest.leaves);
            }
        }
        for track in &mut self.tracks {
            if track.next_expiry() <= tick {
                track.expire(tick, room, directory);
            }
            track.sort();
            next = next.min(track.next_expiry());
        }
        next
    }

    /// Becomes a sensor that has never reported.
    pub(super) fn forget(&mut self, slots: &Slots, room: &mut usize) {
        *room += self.tracks.iter().map(Track::bytes).sum::<usize>();
        *self = Self { row: self.row, pinned: self.pinned, ..Self::new(self.sensor, slots) };
    }
}
