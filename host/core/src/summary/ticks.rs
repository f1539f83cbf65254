//! Local time, and the instants at which a query is judged.

use std::cell::Cell;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::query::summary::{Value, Variable};
use crate::{Span, Time};

const DAY: i64 = Span::DAY.micros();
const SECOND: i64 = 1_000_000;

/// 1970-01-05, from which whole days are counted.
const FIRST_MONDAY: i64 = 4;

/// Some time during which a zone's clocks are not changed.
#[derive(Clone, Copy, Default)]
struct Stretch {
    from: i64,
    until: i64,
    offset: i64,
}

/// A time zone that remembers its last answer, since times mostly come in order.
pub(super) struct Zone {
    rules: TimeZone,
    known: Cell<Stretch>,
}

impl Zone {
    pub(super) fn new(rules: TimeZone) -> Self {
        Self { rules, known: Cell::default() }
    }

    fn stretch(&self, time: i64) -> Stretch {
        if !(self.known.get().from..self.known.get().until).contains(&time) {
            self.known.set(self.look_up(time));
        }
        self.known.get()
    }

    #[cold]
    fn look_up(&self, time: i64) -> Stretch {
        let second = |later| Timestamp::from_second(time.div_euclid(SECOND) + later);
        let (Ok(this), Ok(next)) = (second(0), second(1)) else {
            // The calendar does not reach so far, and so has no changes there.
            return Stretch { from: time.saturating_sub(DAY), until: i64::MAX, offset: 0 };
        };
        let from = self.rules.preceding(next).next().map(|it| it.timestamp().as_microsecond());
        let until = self.rules.following(this).next().map(|it| it.timestamp().as_microsecond());
        Stretch {
            from: from.unwrap_or(i64::MIN),
            until: until.unwrap_or(i64::MAX),
            offset: i64::from(self.rules.to_offset(this).seconds()) * SECOND,
        }
    }

    fn local(&self, time: Time) -> i64 {
        time.micros().saturating_add(self.stretch(time.micros()).offset)
    }

    fn time_of_day(&self, time: Time) -> Span {
        Span::from_micros(self.local(time).rem_euclid(DAY))
    }

    /// From 1 for Monday to 7 for Sunday.
    fn weekday(&self, time: Time) -> i64 {
        (self.local(time).div_euclid(DAY) - FIRST_MONDAY).rem_euclid(7) + 1
    }

    /// A variable that depends only on the time; none for any other.
    pub(super) fn value(&self, variable: &Variable, time: Time) -> Option<Value<'static>> {
        match *variable {
            Variable::During(from, until) => {
                let now = self.time_of_day(time);
                let (begun, unended) = (from <= now, now < until);
                Some(Value::Truth(if from <= until { begun && unended } else { begun || unended }))
            }
            Variable::Weekday => Some(Value::Number(self.weekday(time) as f64)),
            _ => None,
        }
    }

    /// The first instant after `time` at which the clocks show one of `edges`, or are changed.
    pub(super) fn next_edge(&self, time: Time, edges: &[Span]) -> Time {
        let now = self.time_of_day(time).micros();
        let wait = edges.iter().map(|edge| (edge.micros() - now - 1).rem_euclid(DAY) + 1).min();
        wait.map_or(Time::MAX, |wait| {
            let change = Time::from_micros(self.stretch(time.micros()).until);
            change.min(time + Span::from_micros(wait))
        })
    }

    /// The first instant of a local day, or of the next one if the zone skipped it.
    fn start_of(&self, day: i64) -> i64 {
        let midnight = day.saturating_mul(DAY);
        let mut time = midnight.saturating_sub(2 * DAY);
        loop {
            let Stretch { until, offset, .. } = self.stretch(time);
            time = time.max(midnight.saturating_sub(offset));
            if time < until || until == i64::MAX {
                return time;
            }
            time = until;
        }
    }
}

/// The ticks of one `EVERY` in one zone.
pub(super) struct Ticks {
    every: i64,
    zone: Zone,
    /// A time, and the first tick from it on.
    known: Cell<(Time, Time)>,
}

impl Ticks {
    /// `every` is whole days, or divides a day.
    pub(super) fn new(every: Span, zone: TimeZone) -> Self {
        let known = Cell::new((Time::MAX, Time::MAX));
        Self { every: every.micros(), zone: Zone::new(zone), known }
    }

    /// The first tick at or after `time`.
    #[inline]
    pub(super) fn from(&self, time: Time) -> Time {
        let (asked, tick) = self.known.get();
        if (asked..=tick).contains(&time) {
            return tick;
        }
        let tick = Time::from_micros(self.search_forward(time));
        self.known.set((time, tick));
        tick
    }

    /// The first tick after `time`.
    pub(super) fn after(&self, time: Time) -> Time {
        self.from(time + Span::TICK)
    }

    fn search_forward(&self, time: Time) -> i64 {
        if self.every >= DAY {
            let mut starts = (0..).map(|later| self.start_of_period(time, later));
            return starts.find(|&start| start >= time.micros()).unwrap_or(i64::MAX);
        }
        let mut time = time.micros();
        loop {
            let Stretch { until, offset, .. } = self.zone.stretch(time);
            let past = time.saturating_add(offset).rem_euclid(self.every);
            let tick = time.saturating_add((self.every - past) % self.every);
            if tick < until || until == i64::MAX {
                return tick;
            }
            time = until;
        }
    }

    /// The last tick before `time`.
    pub(super) fn before(&self, time: Time) -> Time {
        if self.every >= DAY {
            // Clocks that go back over midnight show the old date in the new period.
            let mut starts = (-2..=1).rev().map(|later| self.start_of_period(time, later));
            return starts.find(|&it| it < time.micros()).map_or(Time::MIN, Time::from_micros);
        }
        let mut end = time.micros();
        loop {
            let time = end.saturating_sub(1);
            let Stretch { from, offset, .. } = self.zone.stretch(time);
            let tick = time.saturating_sub(time.saturating_add(offset).rem_euclid(self.every));
            if tick >= from {
                return Time::from_micros(tick);
            }
            end = from;
        }
    }

    /// The start of the run of whole days that comes so many `later` than the one of `time`.
    fn start_of_period(&self, time: Time, later: i64) -> i64 {
        let days = self.every / DAY;
        let period = (self.zone.local(time).div_euclid(DAY) - FIRST_MONDAY).div_euclid(days);
        self.zone.start_of((period + later) * days + FIRST_MONDAY)
    }
}
