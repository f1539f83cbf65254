//! One query with ticks on a gateway: which readings it takes, and how far it may be judged.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::TickSettings;
use super::membership::{self, Declared};
use super::peers::Peers;
use super::progress::{Progress, Stride};
use super::spread::{Horizon, Shares, Spread, Work};
use super::warming::{WarmUp, Warming};
use super::wire::Report;
use crate::engine::clock::Now;
use crate::engine::sensors::Sensors;
use crate::overlay::{Config, Overlay};
use crate::query::summary::Cover;
use crate::query::{Query, Term};
use crate::summary::{Line, Saved, Summariser, Tally, With};
use crate::{Arrival, Directory, Execution, Reading, SensorId, Span, Time};

/// A line that waits this much longer than the grace for another gateway is late.
const PROMPT: Span = Span::from_secs(2);
/// The longest that arrivals are stored for the sake of a query with ticks, beyond the history.
const MAX_MEMORY: Span = Span::from_secs(8 * 86_400);

/// What is stored of a query with ticks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::engine) struct TickRecord {
    /// The first instant that it has yet to give results for. An alarm has no use for it.
    next: Time,
    /// Other gateways' readings from before this were never pulled.
    pulled_from: Time,
    /// None unless it is an alarm.
    keys: Option<Vec<String>>,
    saved: Saved,
    shares: Shares,
}

/// How a query comes to run.
#[derive(Clone, Copy)]
pub(in crate::engine) enum Beginning<'a> {
    /// It is registered now, perhaps in place of one that was as the record says.
    New(Option<&'a TickRecord>),
    /// It was registered at this time, and the gateway has started again.
    Resumed(Time, &'a TickRecord),
    /// It is another gateway's, which wants the ticks from this time on.
    Share(Time, &'a Saved),
}

/// What stands between a gateway's arrivals and a query with ticks.
pub struct Ticker {
    /// The other gateways that have its sensors.
    pub spread: Spread,
    progress: Progress,
    warming: Warming,
    /// The real readings that it may use.
    sources: Vec<Term>,
    /// For each quantity, whether it is among those.
    reads: Vec<bool>,
    /// For how long arrivals have to be stored to rebuild it, if that is not too long.
    memory: Option<Span>,
    pulled_from: Time,
    /// When this run of it began.
    began: Time,
    /// Up to this time it waits for no other gateway.
    free_until: Time,
    /// Up to this time the archive has given its readings.
    warmed: Time,
    /// It knows nothing before this has been judged.
    first_values: Time,
    /// None before the first survey.
    horizon: Option<Horizon>,
    /// The last reading of a recording that has ended.
    last: Time,
    /// The tick being judged needs more of the past than was pulled.
    is_short: bool,
    /// Events that other gateways have judged.
    events: Vec<Line>,
}

impl TickRecord {
    /// Whether an edit to `query` keeps the raised rows.
    pub(in crate::engine) fn suits(&self, query: &Query) -> bool {
        self.keys.is_some() && self.keys == alarm_keys(query)
    }
}

fn alarm_keys(query: &Query) -> Option<Vec<String>> {
    query.summary().filter(|plan| plan.alarm.is_some()).map(|plan| plan.rows.keys())
}

impl Ticker {
    /// Starts `query`, with what the overlay remembers of its past.
    pub(in crate::engine) fn new(
        query: &Query,
        beginning: Beginning<'_>,
        settings: &TickSettings,
        (sensors, overlay): (&mut Sensors, &Overlay),
        now: Time,
    ) -> (Self, Execution) {
        let (history, is_alarm) = (overlay.config().history, alarm_keys(query).is_some());
        let (start, next, record) = match beginning {
            Beginning::New(_) => (now, now, None),
            Beginning::Resumed(start, record) if is_alarm => (start, now, Some(record)),
            // The clock may have stepped back, and a summary's next tick is ahead of it in any case.
            Beginning::Resumed(start, record) => (start, record.next.min(now), Some(record)),
            Beginning::Share(from, _) => (from, from, None),
        };
        let TickSettings { zone, limits, .. } = settings;
        let first = if query.summary().is_some() { next } else { start };
        let mut execution = Execution::new(query, first, history, (zone, *limits));
        let with = (!query.with().is_empty())
            .then(|| With::new(query.with(), zone, *limits, &mut sensors.directory));
        let mut spread = Spread::new(query, record.map(|it| it.shares.clone()).unwrap_or_default());
        if let Some(summariser) = execution.summariser_mut() {
            let saved = match beginning {
                Beginning::New(old) => {
                    let old = old.filter(|old| old.suits(query));
                    let mut saved = old.map(|old| old.all_rows().only_raised()).unwrap_or_default();
                    spread.hand_out(&mut saved, now, overlay);
                    saved
                }
                Beginning::Resumed(_, record) => {
                    summariser.skip(Time::MIN..now);
                    record.saved.clone()
                }
                Beginning::Share(_, saved) => {
                    spread.is_share = true;
                    saved.clone()
                }
            };
            summariser.restore(&saved, &mut sensors.directory);
        }
        let reaches = query.with().iter().map(|part| part.summary.reach());
        let own =
            query.summary().map_or(Some(query.window().unwrap_or_default()), |plan| plan.reach());
        let memory = reaches.chain([own]).try_fold(Span::ZERO, |sum, it| Some(sum + it?));
        let memory = memory.filter(|&memory| memory <= MAX_MEMORY);
        let is_older_form = query.summary().is_none();
        let first_values =
            with.as_ref().filter(|_| is_older_form).and_then(|it| it.first_tick(start));
        let mut ticker = Self {
            spread,
            progress: Progress::new(
                with,
                if is_older_form { next - Span::TICK } else { Time::MIN },
            ),
            warming: Warming::new(Time::MIN..=now),
            sources: query.sources(),
            reads: Vec::new(),
            memory,
            pulled_from: record
                .filter(|_| memory.is_some())
                .map_or(now - history, |it| it.pulled_from),
            began: now,
            free_until: if is_older_form && record.is_some() {
                next
            } else {
                next.min(now - history)
            } - Span::TICK,
            warmed: Time::MIN,
            first_values: first_values.unwrap_or(Time::MIN),
            horizon: settings
                .is_recording
                .then_some(Horizon { until: Time::MIN, complete: Time::MAX }),
            last: Time::MAX,
            is_short: false,
            events: Vec::new(),
        };
        // A share's sensors that were live at the tick before its first belong to it too.
        let before = execution.summariser().filter(|_| is_alarm && ticker.spread.is_share);
        let first = before.map_or(next, |summariser| summariser.tick_before(next));
        ticker.warming.times = ticker.earliest_needed(query, &execution, first)..=now;
        ticker.take_retained(&mut execution, (sensors, overlay), |_| true);
        (ticker, execution)
    }

    /// The earliest time of a reading that matters to the results from `time` on.
    fn earliest_needed(&self, query: &Query, execution: &Execution, time: Time) -> Time {
        let window = query.window().unwrap_or_default();
        let own = execution.summariser().map_or(time - window, |it| it.earliest_needed(time));
        self.progress.with.as_ref().map_or(own, |with| with.earliest_needed(own))
    }

    /// The earliest time of a reading that it has any use for.
    pub(in crate::engine) fn first_needed(&self) -> Time {
        *self.warming.times.start()
    }

    fn take_retained(
        &mut self,
        execution: &mut Execution,
        (sensors, overlay): (&Sensors, &Overlay),
        is_wanted: impl Fn(SensorId) -> bool,
    ) {
        let quantities = BTreeSet::from_iter(
            self.sources.iter().filter_map(|it| sensors.directory.find_quantity(&it.quantity)),
        );
        let mut readings = overlay.retained(&quantities, self.warming.times.clone());
        readings.retain(|it| is_wanted(it.sensor) && !sensors.is_forgotten(it.sensor));
        readings.sort_by_key(|reading| reading.time);
        readings.into_iter().for_each(|reading| self.take(reading, execution, (sensors, overlay)));
    }

    /// Asks for archived readings, under `id`. Strategies take over before those could come, so a
    /// query that has any is rebuilt from the stored arrivals, if those reach far enough.
    pub(in crate::engine) fn warm_up(&mut self, id: u64, is_resumed_join: bool) -> Option<WarmUp> {
        let is_needed = !(is_resumed_join && self.memory.is_some());
        self.warming.awaited = is_needed.then_some(id);
        is_needed.then(|| WarmUp {
            id,
            times: self.warming.times.clone(),
            terms: self.sources.clone(),
        })
    }

    /// Whether it waits for the archived readings that were asked for under `id`.
    pub(in crate::engine) fn awaits(&self, id: u64) -> bool {
        self.warming.awaited == Some(id)
    }

    /// Takes the next archived readings, in order of time; none once there are no more.
    pub(in crate::engine) fn warm(
        &mut self,
        readings: Option<&[Reading]>,
        execution: &mut Execution,
        directory: &Directory,
    ) {
        self.warming.awaited.take_if(|_| readings.is_none());
        for reading in readings.unwrap_or_default() {
            self.warmed = reading.time - Span::TICK;
            if self.warming.lacks(reading) {
                self.pass_on(*reading, execution, directory);
            }
        }
    }

    /// Takes arrivals of any quantity, and says whether it reads some.
    pub(in crate::engine) fn feed(
        &mut self,
        batch: &[Arrival],
        execution: &mut Execution,
        site: (&Sensors, &Overlay),
    ) -> bool {
        let new = site.0.directory.quantities().skip(self.reads.len());
        self.reads.extend(new.map(|name| self.sources.iter().any(|term| term.quantity == name)));
        let mut is_fed = false;
        for &Arrival { reading, .. } in batch {
            if self.reads[reading.quantity.index()] {
                self.take(reading, execution, site);
                is_fed = true;
            }
        }
        is_fed
    }

    #[inline]
    fn take(
        &mut self,
        reading: Reading,
        execution: &mut Execution,
        (sensors, overlay): (&Sensors, &Overlay),
    ) {
        let is_elsewhere = || {
            let owner = overlay.far_owner(sensors.directory.name(reading.sensor));
            owner.is_some_and(|node| !self.spread.takes_from(node))
        };
        let is_its_own = !overlay.has_neighbours()
            || sensors.entry_of(reading.sensor).is_some()
            || !is_elsewhere();
        if is_its_own && reading.time >= self.first_needed() && self.warming.admits(&reading) {
            self.pass_on(reading, execution, &sensors.directory);
        }
    }

    #[inline]
    fn pass_on(&mut self, reading: Reading, execution: &mut Execution, directory: &Directory) {
        match (&mut self.progress.with, execution) {
            (Some(with), _) => with.push(reading, directory),
            (None, Execution::Summary(summariser)) => summariser.push(reading, directory),
            (None, _) => {}
        }
    }

    /// Looks at which gateways have its sensors, and at who should be reporting.
    pub(in crate::engine) fn survey(
        &mut self,
        (name, execution): (&str, &mut Execution),
        (peers, declared): (&mut Peers, &Declared),
        (sensors, overlay): (&mut Sensors, &mut Overlay),
        now: Now,
    ) {
        self.horizon.get_or_insert(Horizon { until: Time::MIN, complete: Time::MAX });
        if !self.spread.is_share {
            let nodes = overlay.far_nodes(name, &sensors.directory);
            let from = execution.summariser().map_or(now.time, Summariser::next_tick);
            // They stay in doubt here until they report again, or are forgotten.
            let orphans = self.spread.set_nodes(&nodes, from, (peers, overlay), now);
            execution
                .summariser_mut()
                .into_iter()
                .for_each(|it| it.restore(&orphans, &mut sensors.directory));
            for node in &nodes {
                if peers.get(node, now).is_able == Some(false) {
                    self.pull(node, (name, execution), peers, (sensors, overlay), now);
                }
            }
        }
        if let Some(summariser) = execution.summariser_mut() {
            membership::survey(summariser, (&self.spread, declared), (sensors, overlay), now.time);
        }
    }

    /// Pulls the readings of `node`, which cannot run its share.
    pub(in crate::engine) fn pull(
        &mut self,
        node: &str,
        (name, execution): (&str, &mut Execution),
        peers: &mut Peers,
        (sensors, overlay): (&mut Sensors, &mut Overlay),
        now: Now,
    ) {
        let Some(saved) = self.spread.pull(node) else { return };
        execution
            .summariser_mut()
            .into_iter()
            .for_each(|it| it.restore(&saved, &mut sensors.directory));
        overlay.pull_only(name, self.spread.pulled());
        peers.doubt_marks(now);
        self.warming.renew(now.time);
        let is_theirs = |sensor| overlay.far_owner(sensors.directory.name(sensor)) == Some(node);
        self.take_retained(execution, (sensors, overlay), is_theirs);
    }

    /// Takes a report from the gateway that runs a share.
    pub(in crate::engine) fn hear(
        &mut self,
        (node, report): (&str, Report),
        execution: &mut Execution,
        directory: &mut Directory,
        now: Now,
    ) {
        let Some(summariser) = execution.summariser_mut() else { return };
        let events = self
            .spread
            .hear(node, report, now)
            .into_iter()
            .filter_map(|it| summariser.merge(it, directory));
        self.events.extend(events.map(|line| Line { late: now.time - line.tick > PROMPT, ..line }));
    }

    /// Works out how far it can be judged, if this gateway's own readings are complete up to `own`.
    pub(in crate::engine) fn pace(
        &mut self,
        own: Time,
        execution: &Execution,
        site: (&mut Peers, &Config),
        now: Now,
    ) {
        let is_crowded = self.summarisers(execution).any(Summariser::is_crowded);
        let due = self.due(execution);
        if let Some(horizon) = &mut self.horizon {
            *horizon = self.spread.horizon((own, due), (self.began, is_crowded), site, now);
        }
    }

    /// Lets a recording be judged up to `until`.
    pub(in crate::engine) fn play_until(&mut self, until: Time) {
        self.horizon = Some(Horizon { until, complete: Time::MAX });
    }

    /// Ends a recording at its `last` reading, and gives the time of the last tick.
    pub(in crate::engine) fn end(&mut self, last: Time, execution: &Execution) -> Option<Time> {
        if std::mem::replace(&mut self.last, last) != Time::MAX {
            return None;
        }
        let runs_on = execution
            .summariser()
            .filter(|it| matches!(it.plan().cover, Cover::Period | Cover::All));
        let end =
            runs_on.map_or(last, |it| With::end_of_periods(self.progress.with.as_ref(), it, last));
        self.play_until(end);
        Some(end)
    }

    /// How much of the way to `until` the archive lets it go.
    pub(in crate::engine) fn limit(&mut self, until: Time, now: Time) -> Time {
        self.warming.tidy(now);
        if self.warming.awaited.is_some() { until.min(self.warmed) } else { until }
    }

    /// Goes some way towards its horizon; none once it is there.
    pub(in crate::engine) fn stride(
        &mut self,
        (query, execution): (&Query, &Execution),
        directory: &mut Directory,
        now: Time,
    ) -> Option<Stride> {
        let until = self.horizon.map_or(Time::MIN, |it| it.until).max(self.free_until);
        let next = execution.summariser().filter(|_| self.pulls()).map(Summariser::next_tick);
        self.is_short = next
            .is_some_and(|next| self.earliest_needed(query, execution, next) < self.pulled_from);
        let until = self.limit(until, now);
        self.progress.stride(until, directory)
    }

    /// Gives a summary's row the flags that it has earned by `now`.
    pub(in crate::engine) fn flag(&self, line: &mut Line, now: Time) {
        if line.event.is_none() {
            let has_waited = self.spread.work().next().is_some() && now - line.tick > PROMPT;
            line.late = has_waited || line.tick < self.began;
            line.partial |= self.is_short || self.horizon.is_some_and(|it| line.tick > it.complete);
            line.unfinished = line.period.is_some() && line.tick > self.last;
        }
    }

    /// The events that other gateways have judged since this was last called.
    pub(in crate::engine) fn events(&mut self) -> Vec<Line> {
        std::mem::take(&mut self.events)
    }

    /// The instant at which new strategies take over.
    pub(in crate::engine) fn cut_over(&mut self) -> Time {
        self.progress.cut_over()
    }

    /// The next instant at which it has something to do, once readings are complete up to it.
    pub(in crate::engine) fn due(&self, execution: &Execution) -> Option<Time> {
        let due =
            self.progress.with.iter().filter_map(With::deadline).chain(execution.deadline()).min();
        due.map(|due| due.max(self.progress.reached + Span::TICK))
    }

    /// Whether it has all the past that it needs, so that its state can be trusted.
    pub fn is_ready(&self) -> bool {
        self.warming.awaited.is_none() && self.progress.reached >= self.first_values
    }

    fn pulls(&self) -> bool {
        self.spread.work().any(|(_, work)| work == Work::Readings)
    }

    /// For how long arrivals must be stored for it, beyond the history. The archive has only this
    /// gateway's own readings, and is too slow for a join.
    pub(in crate::engine) fn memory(&self, execution: &Execution) -> Option<Span> {
        self.memory.filter(|_| self.pulls() || execution.summariser().is_none())
    }

    /// The summaries in its `WITH`, in order.
    pub fn parts(&self) -> impl Iterator<Item = &Summariser> {
        self.progress.with.iter().flat_map(With::summarisers)
    }

    fn summarisers<'a>(&'a self, execution: &'a Execution) -> impl Iterator<Item = &'a Summariser> {
        self.parts().chain(execution.summariser())
    }

    /// How many readings and values there was no room for between the summaries in its `WITH`.
    pub(in crate::engine) fn overflow(&self) -> u64 {
        self.progress.with.as_ref().map_or(0, With::overflow)
    }

    /// How many of an alarm's rows stand where, here and elsewhere.
    pub(in crate::engine) fn tally(&self, summariser: &Summariser) -> Tally {
        let mut tally = summariser.tally();
        self.spread.count(&mut tally);
        tally
    }

    /// Where an alarm's rows stand, here and elsewhere.
    pub(in crate::engine) fn rows(&self, summariser: &Summariser, directory: &Directory) -> Saved {
        let mut saved = summariser.save(directory);
        self.spread.add_rows(&mut saved);
        saved
    }

    /// Takes `sensor` out, until it reports again.
    pub(in crate::engine) fn forget(
        &mut self,
        sensor: SensorId,
        execution: &mut Execution,
        (directory, overlay): (&Directory, &mut Overlay),
    ) {
        self.progress.with.iter_mut().for_each(|with| with.forget(sensor, directory));
        execution.summariser_mut().into_iter().for_each(|it| it.forget(sensor, directory));
        self.spread.forget(directory.name(sensor), overlay);
    }

    /// What must outlive a restart. Unless it `is_last`, it changes only when there is cause.
    pub(in crate::engine) fn record(
        &self,
        (query, execution): (&Query, &Execution),
        directory: &Directory,
        is_last: bool,
    ) -> TickRecord {
        let Progress { reached, fed, .. } = self.progress;
        let (keys, summariser) = (alarm_keys(query), execution.summariser());
        let next = match summariser {
            Some(_) if keys.is_some() => Time::default(),
            Some(summariser) => summariser.next_tick(),
            None => (if is_last { reached.max(fed) } else { fed }) + Span::TICK,
        };
        let saved = summariser.map(|it| it.save(directory)).unwrap_or_default();
        TickRecord {
            next,
            pulled_from: self.pulled_from,
            keys,
            saved,
            shares: self.spread.record(),
        }
    }
}

impl TickRecord {
    fn all_rows(&self) -> Saved {
        let mut saved = self.saved.clone();
        self.shares.values().flatten().for_each(|share| saved.absorb(share.saved.clone()));
        saved
    }
}
