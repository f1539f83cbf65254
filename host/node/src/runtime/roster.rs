//! What has been heard of each sensor, and which have gone silent. It runs on the monotonic clock.

use std::time::{Duration, Instant};

use isotherm_core::{Arrival, QuantityId, Reading, SensorId, Span, Time};

/// One quantity of one sensor.
#[derive(Debug)]
pub(super) struct Series {
    pub(super) quantity: QuantityId,
    /// When it was last heard, or else began to be expected.
    pub(super) since: Instant,
    pub(super) heard: bool,
    /// As of the last [`Roster::review`].
    pub(super) silent: bool,
    /// What last reached the queries.
    pub(super) latest: Option<(Time, f64)>,
    /// How old that was when it came.
    pub(super) lateness: Span,
    /// The least lateness since it was first heard, or last came out of a silence.
    pub(super) least_lateness: Option<Span>,
    /// Since when its readings have been too late for some query.
    pub(super) late_since: Option<Instant>,
    /// Seconds between readings, smoothed.
    pub(super) period: Option<f64>,
    /// Home Assistant has yet to be told of the series, and of its latest value.
    pub(super) unannounced: bool,
    pub(super) untold: bool,
}

#[derive(Debug, Default)]
pub(super) struct Member {
    /// Its entry's index in the manifest; none for another gateway's sensor, or one that is gone.
    pub(super) entry: Option<usize>,
    /// Its last stamp.
    pub(super) stamped: Time,
    /// Its latest sample was dated past the allowed skew.
    pub(super) is_ahead: bool,
    /// How much longer adaptive sampling may keep it quiet.
    pub(super) allowance: Duration,
    pub(super) series: Vec<Series>,
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    members: Vec<Member>,
    /// A series has come, gone, or been heard after a silence.
    pub(super) changed: bool,
    /// Some series was late at the last review, or may have been since.
    had_late: bool,
}

impl Roster {
    pub(super) fn get(&self, sensor: SensorId) -> Option<&Member> {
        self.members.get(sensor.index())
    }

    pub(super) fn member(&mut self, sensor: SensorId) -> &mut Member {
        if self.members.len() <= sensor.index() {
            self.members.resize_with(sensor.index() + 1, Member::default);
        }
        &mut self.members[sensor.index()]
    }

    pub(super) fn entry_of(&self, sensor: SensorId) -> Option<usize> {
        self.get(sensor)?.entry
    }

    /// Every sensor, of this gateway or another.
    pub(super) fn all(&self) -> impl Iterator<Item = (SensorId, &Member)> {
        (0..).map(SensorId).zip(&self.members)
    }

    /// This gateway's own sensors, each with the index of its entry.
    pub(super) fn own(&self) -> impl Iterator<Item = (SensorId, usize, &Member)> {
        self.all().filter_map(|(sensor, member)| Some((sensor, member.entry?, member)))
    }

    pub(super) fn own_mut(&mut self) -> impl Iterator<Item = (SensorId, usize, &mut Member)> {
        let numbered = (0..).map(SensorId).zip(&mut self.members);
        numbered.filter_map(|(sensor, member)| Some((sensor, member.entry?, member)))
    }

    /// A series, which is expected from `now` on if it is new.
    pub(super) fn expect(
        &mut self,
        sensor: SensorId,
        quantity: QuantityId,
        now: Instant,
    ) -> &mut Series {
        let known = self.member(sensor).series.iter().position(|it| it.quantity == quantity);
        self.changed |= known.is_none();
        let series = &mut self.member(sensor).series;
        if known.is_none() {
            series.reserve_exact(1);
            series.push(Series {
                quantity,
                since: now,
                heard: false,
                silent: false,
                latest: None,
                lateness: Span::ZERO,
                least_lateness: None,
                late_since: None,
                period: None,
                unannounced: true,
                untold: false,
            });
        }
        let place = known.unwrap_or(series.len() - 1);
        &mut series[place]
    }

    /// Notes a sign of life, whether or not the reading goes on.
    pub(super) fn hear(&mut self, reading: &Reading, now: Instant) {
        let series = self.expect(reading.sensor, reading.quantity, now);
        let is_news = series.silent || !series.heard;
        (series.since, series.heard, series.silent) = (now, true, false);
        series.least_lateness.take_if(|_| is_news);
        self.changed |= is_news;
        self.had_late |= is_news;
    }

    /// Notes a reading that reaches the queries.
    pub(super) fn record(&mut self, Arrival { at, reading }: &Arrival, now: Instant) {
        self.hear(reading, now);
        let series = self.expect(reading.sensor, reading.quantity, now);
        let lateness = *at - reading.time;
        series.least_lateness = Some(series.least_lateness.map_or(lateness, |it| it.min(lateness)));
        if let Some((before, _)) = series.latest {
            if reading.time <= before {
                return;
            }
            let gap = (reading.time - before).secs_f64();
            series.period = Some(series.period.map_or(gap, |period| (period + gap) / 2.0));
        }
        series.lateness = lateness;
        (series.latest, series.untold) = (Some((reading.time, reading.value)), true);
    }

    /// Makes a sensor no longer this gateway's.
    pub(super) fn dismiss(&mut self, sensor: SensorId) {
        let member = self.member(sensor);
        *member = Member { stamped: member.stamped, ..Member::default() };
        self.changed = true;
    }

    /// Finds the silent series. `patience` gives how long an entry may be quiet.
    pub(super) fn review(&mut self, now: Instant, patience: impl Fn(usize) -> Duration) {
        let mut changed = false;
        for (_, entry, member) in self.own_mut() {
            let patience = patience(entry).saturating_add(member.allowance);
            for series in &mut member.series {
                let silent = now.saturating_duration_since(series.since) > patience;
                changed |= std::mem::replace(&mut series.silent, silent) != silent;
            }
        }
        self.changed |= changed;
    }

    /// Counts it as a change for as long as any series comes later than the shortest `window`.
    pub(super) fn review_lateness(&mut self, now: Instant, window: Option<Span>) {
        let mut has_late = false;
        let is_too_late = |lateness| window.is_some_and(|window| lateness >= window);
        for series in self.own_mut().flat_map(|(.., member)| &mut member.series) {
            let is_late = is_too_late(series.lateness);
            series.late_since = is_late.then(|| series.late_since.unwrap_or(now));
            has_late |= is_late || series.least_lateness.is_some_and(is_too_late);
        }
        self.changed |= std::mem::replace(&mut self.had_late, has_late) || has_late;
    }

    /// Forgets what is dated after `now`, to which the clock has stepped back.
    pub(super) fn step_back(&mut self, now: Time) {
        for member in &mut self.members {
            member.stamped = Time::MIN;
            for series in &mut member.series {
                series.latest = series.latest.filter(|&(time, _)| time <= now);
            }
        }
    }
}
