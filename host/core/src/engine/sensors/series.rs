//! What has been heard of one quantity of one sensor.

use std::sync::Arc;

use crate::engine::clock::Now;
use crate::engine::input::Trouble;
use crate::engine::state::Silence;
use crate::{Arrival, QuantityId, Span, Time};

/// Where nobody states a period, this many of the usual one make a silence.
const SILENT_AFTER_PERIODS: f64 = 10.0;

/// One quantity of one sensor.
#[derive(Debug, Default)]
pub struct Series {
    /// What it measures.
    pub quantity: QuantityId,
    /// What last reached the queries.
    pub latest: Option<(Time, f64)>,
    /// The time between its readings, smoothed.
    pub period: Option<Span>,
    /// The uptime at which it was last heard, or else began to be expected.
    pub(super) since: Span,
    pub(super) is_heard: bool,
    /// As `since`, which a lapse and adaptive sampling also move.
    pub(super) heard_at: Span,
    /// As of the last review.
    pub(super) is_quiet: bool,
    /// What has come since the last value.
    pub(super) trouble: Option<Arc<Trouble>>,
    /// That is more than a glitch.
    is_failing: bool,
    /// How old the latest reading was when it came.
    lateness: Span,
    /// The least lateness since it was first heard, or last came out of a silence.
    least_lateness: Option<Span>,
    /// The uptime since which its readings have been too late for some query.
    pub(super) late_since: Option<Span>,
}

impl Series {
    pub(super) fn new(quantity: QuantityId, uptime: Span) -> Self {
        Self { quantity, since: uptime, heard_at: uptime, ..Self::default() }
    }

    /// Whether a value has ever come.
    pub fn is_heard(&self) -> bool {
        self.is_heard
    }

    /// Notes a sign of life, and says whether that may change a query's state.
    pub(super) fn hear(&mut self, uptime: Span) -> bool {
        let is_back = self.is_quiet || !self.is_heard;
        self.least_lateness.take_if(|_| is_back);
        (self.since, self.heard_at) = (uptime, uptime);
        (self.is_heard, self.is_quiet, self.trouble) = (true, false, None);
        std::mem::take(&mut self.is_failing) || is_back
    }

    /// The same, for a reading that reaches the queries.
    pub(super) fn record(&mut self, &Arrival { at, reading }: &Arrival, uptime: Span) -> bool {
        let (was_quiet, is_news, lateness) = (self.is_quiet, self.hear(uptime), at - reading.time);
        let least = self.least_lateness.map_or(lateness, |it| it.min(lateness));
        // A timely reading ends a silence that came of lateness.
        let is_news = is_news || (self.late_since.is_some() && lateness < self.lateness);
        self.least_lateness = Some(least);
        if let Some((before, _)) = self.latest {
            if reading.time <= before {
                return is_news;
            }
            let gap = reading.time - before;
            // One outage should not pass for a new period.
            let gap = self.period.filter(|_| was_quiet).map_or(gap, |it| gap.min(it + it));
            self.period = Some(self.period.map_or(gap, |period| (period + gap).scaled(0.5)));
        }
        (self.latest, self.lateness) = (Some((reading.time, reading.value)), lateness);
        is_news
    }

    /// Notes a fault, and says whether that may change a query's state.
    pub(super) fn fail(&mut self, trouble: Arc<Trouble>) -> bool {
        let was_failing = self.is_failing;
        self.is_failing = self.trouble.replace(trouble).is_some();
        !was_failing
    }

    /// Has it count as quiet until it is next heard.
    pub(super) fn lapse(&mut self) {
        (self.since, self.is_quiet) = (Span::from_micros(i64::MIN), true);
    }

    /// When one fault stops being a glitch: well before the last good value leaves `window`.
    pub(super) fn fails_at(&self, window: Option<Span>) -> Option<Time> {
        let half = window.filter(|_| self.trouble.is_some() && !self.is_failing)?.scaled(0.5);
        Some(self.latest.map_or(Time::MIN, |(time, _)| time + half))
    }

    /// Acts on the time that has passed, and says whether that may change a query's state.
    /// `window` is the shortest that any query has.
    pub(super) fn review(
        &mut self,
        now: Now,
        patience: Option<Span>,
        window: Option<Span>,
    ) -> bool {
        let patience = patience.or(self.period.map(|period| period.scaled(SILENT_AFTER_PERIODS)));
        let before = (self.is_quiet, self.is_failing, self.late_since);
        self.is_quiet = patience.is_some_and(|patience| now.uptime - self.since > patience);
        self.is_failing |= self.fails_at(window).is_some_and(|due| due <= now.time);
        let is_late = window.is_some_and(|window| self.lateness >= window);
        self.late_since = is_late.then(|| self.late_since.unwrap_or(now.uptime));
        // While it is late, each query's own window and time decide whether it is silent.
        is_late || before != (self.is_quiet, self.is_failing, self.late_since)
    }

    /// Why it does not reach a query with this `window`, if it does not.
    pub(super) fn silence(
        &self,
        now: Now,
        patience: Span,
        window: Option<Span>,
    ) -> Option<Silence> {
        // Lateness counts as silence and no sooner, so one late reading switches nothing.
        let is_too_late = |lateness| window.is_some_and(|window| lateness >= window);
        let has_lasted = self.late_since.is_some_and(|since| now.uptime - since > patience);
        let is_late = self.least_lateness.is_some_and(is_too_late)
            || is_too_late(self.lateness) && has_lasted;
        (self.is_failing.then_some(Silence::Faults))
            .or(self.is_quiet.then_some(Silence::Quiet))
            .or(is_late.then_some(Silence::Late))
    }
}
