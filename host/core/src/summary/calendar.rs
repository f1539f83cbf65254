//! When a query is judged, and for how long each reading is live in it.

use jiff::tz::TimeZone;

use super::ticks::{Ticks, Zone};
use crate::query::Summary;
use crate::query::summary::{Cover, Moment, Timing};
use crate::{Span, Time};

/// The longest that a reading stands in for a quantity that was not read at a later time.
const MAX_LOOK_BACK: Span = Span::from_secs(600);

/// The times of a reading that depend on nothing but its instant and its input.
#[derive(Clone, Copy)]
pub(super) struct Life {
    /// The first tick that it can still count at.
    pub(super) first_tick: Time,
    /// The time from which no tick covers it. Readings that leave together share a pane.
    pub(super) leaves: Time,
    /// What `ts` says of it.
    pub(super) stamp: Time,
}

/// A plan's times, in its zone.
pub(super) struct Calendar {
    cover: Cover,
    since: Time,
    pub(super) zone: Zone,
    /// None if the only tick is at the end.
    ticks: Option<Ticks>,
    /// The same ticks, asked about other times, so that each keeps its last answer.
    expiries: Option<Ticks>,
    /// For each input whose values sum up periods, the ticks that end those.
    periods: Vec<Option<Ticks>>,
}

impl Calendar {
    /// `zone` holds wherever the query names none.
    pub(super) fn new(plan: &Summary, zone: &TimeZone) -> Self {
        let ticks = |timing: &Option<Timing>| {
            let Timing { every, zone: own } = timing.as_ref()?;
            Some(Ticks::new(*every, own.as_ref().unwrap_or(zone).clone()))
        };
        let own = plan.zone.as_ref().unwrap_or(zone);
        let since = match plan.cover {
            Cover::Since(Moment::Exact(time)) => time,
            Cover::Since(Moment::Local(local)) => {
                let beyond = if local.year() < 0 { Time::MIN } else { Time::MAX };
                own.to_timestamp(local).map_or(beyond, Time::from)
            }
            _ => Time::MIN,
        };
        Self {
            cover: plan.cover,
            since,
            zone: Zone::new(own.clone()),
            ticks: ticks(&plan.timing),
            expiries: ticks(&plan.timing),
            periods: plan.slots.inputs.iter().map(|input| ticks(&input.periods)).collect(),
        }
    }

    /// The first tick at or after `time`: [`Time::MAX`] if there is only the one at the end.
    #[inline]
    pub(super) fn tick_from(&self, time: Time) -> Time {
        self.ticks.as_ref().map_or(Time::MAX, |ticks| ticks.from(time))
    }

    /// The last tick before `time`.
    pub(super) fn tick_before(&self, time: Time) -> Time {
        self.ticks.as_ref().map_or(Time::MIN, |ticks| ticks.before(time))
    }

    /// Whether the values of `input` sum up periods.
    pub(super) fn sums_up(&self, input: usize) -> bool {
        self.periods[input].is_some()
    }

    /// The instant that periods, `SINCE`, `during` and `weekday` go by, for a reading at `time`.
    #[inline]
    pub(super) fn counts_at(&self, input: usize, time: Time) -> Time {
        if self.sums_up(input) { time - Span::TICK } else { time }
    }

    /// That of a reading at `time`.
    pub(super) fn life(&self, input: usize, time: Time, first_tick: Time) -> Life {
        let stamp = self.periods[input].as_ref().map_or(time, |periods| periods.before(time));
        Life { first_tick, leaves: self.leaves(input, time), stamp }
    }

    fn leaves(&self, input: usize, time: Time) -> Time {
        match (self.cover, &self.expiries) {
            (Cover::Window(window), Some(ticks)) => ticks.from(time + window),
            (Cover::Window(window), None) => time + window,
            (Cover::Period, Some(ticks)) => ticks.after(self.counts_at(input, time)) + Span::TICK,
            _ if self.counts_at(input, time) < self.since => Time::MIN,
            _ => Time::MAX,
        }
    }

    /// A reading stands in at a later time while it is less than this much older.
    pub(super) fn look_back(&self) -> Span {
        self.patience().min(MAX_LOOK_BACK)
    }

    /// How long a sensor is given to report, after a registration or a restart.
    pub(super) fn patience(&self) -> Span {
        self.cover.window().unwrap_or(MAX_LOOK_BACK)
    }

    /// The earliest time of a reading that is live at a tick from `time` on.
    pub(super) fn earliest_live(&self, time: Time) -> Time {
        match self.cover {
            Cover::Window(window) => time - window + Span::TICK,
            Cover::Period => self.tick_before(time),
            Cover::Since(_) | Cover::All => self.since.min(time),
        }
    }
}
