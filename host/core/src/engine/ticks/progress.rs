//! How far a query with ticks has come, and its `WITH` on the way.

use crate::query::Query;
use crate::summary::With;
use crate::{Arrival, Directory, Execution, Reading, Span, Time};

/// Runs a query's `WITH` one tick at a time, so that what follows keeps up with it.
pub(super) struct Progress {
    pub(super) with: Option<With>,
    /// Every instant up to this is done.
    pub(super) reached: Time,
    /// What follows `WITH` gave its results up to this in an earlier run.
    given: Time,
    /// What follows `WITH` takes no arrival before this.
    floor: Time,
    /// The latest time at which `WITH` gave anything.
    pub(super) fed: Time,
    readings: Vec<Reading>,
}

/// What the query that follows `WITH` is to do next.
pub(in crate::engine) struct Stride {
    /// To take first.
    pub(in crate::engine) arrivals: Vec<Arrival>,
    /// The instant to close then, if any.
    pub(in crate::engine) until: Option<Time>,
    /// Its results were given in an earlier run.
    pub(in crate::engine) is_repeat: bool,
}

impl Progress {
    pub(super) fn new(with: Option<With>, given: Time) -> Self {
        Self { with, reached: Time::MIN, given, floor: Time::MIN, fed: given, readings: Vec::new() }
    }

    /// The earliest time of a reading that matters to the results from `time` on.
    pub(super) fn earliest_needed(
        &self,
        (query, execution): (&Query, &Execution),
        time: Time,
    ) -> Time {
        let window = query.window().unwrap_or_default();
        let own = execution.summariser().map_or(time - window, |it| it.earliest_needed(time));
        self.with.as_ref().map_or(own, |with| with.earliest_needed(own))
    }

    /// Hands a reading to the first stage that has ticks.
    #[inline]
    pub(super) fn push(
        &mut self,
        reading: Reading,
        execution: &mut Execution,
        directory: &Directory,
    ) {
        match (&mut self.with, execution) {
            (Some(with), _) => with.push(reading, directory),
            (None, Execution::Summary(summariser)) => summariser.push(reading, directory),
            (None, _) => {}
        }
    }

    /// Goes some way towards `until`; none once it is there.
    pub(super) fn stride(&mut self, mut until: Time, directory: &mut Directory) -> Option<Stride> {
        let is_repeat = self.reached < self.given;
        if is_repeat {
            until = until.min(self.given);
        }
        if until <= self.reached {
            return None;
        }
        self.floor = self.floor.max(self.reached + Span::TICK);
        self.reached =
            self.with.as_mut().map_or(until, |it| it.step(until, directory, &mut self.readings));
        let arrival = |reading: Reading| Arrival { at: reading.time.max(self.floor), reading };
        let arrivals = Vec::from_iter(self.readings.drain(..).map(arrival));
        self.fed = if arrivals.is_empty() { self.fed } else { self.fed.max(self.reached) };
        Some(Stride {
            arrivals,
            until: (self.floor <= self.reached).then_some(self.reached),
            is_repeat,
        })
    }

    /// The instant at which new strategies take over. Nothing will arrive before it.
    pub(super) fn cut_over(&mut self) -> Time {
        self.floor = self.floor.max(self.reached.max(self.given) + Span::TICK);
        self.given = self.given.min(self.reached);
        self.floor
    }
}
