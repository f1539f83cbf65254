//! One query with ticks on a gateway: which readings it takes, and how far it may be judged.

use super::TickSettings;
use super::beginning::{Beginning, TickRecord, alarm_keys};
use super::membership::{self, Declared};
use super::peers::Peers;
use super::progress::{Progress, Stride};
use super::spread::{Horizon, Spread, Work};
use super::supply::Supply;
use super::wire::Report;
use crate::engine::clock::Now;
use crate::engine::sensors::Sensors;
use crate::overlay::{Config, Overlay};
use crate::query::Query;
use crate::query::summary::Cover;
use crate::summary::{Cell, Key, Line, RowStatus, Summariser, Tally, With};
use crate::{Arrival, Directory, Execution, Reading, SensorId, Span, Time};

/// A line that waits this much longer than the grace for another gateway is late.
const PROMPT: Span = Span::from_secs(2);
/// The longest that arrivals are stored for the sake of a query with ticks, beyond the history.
const MAX_MEMORY: Span = Span::from_secs(8 * 86_400);

/// What stands between a gateway's arrivals and a query with ticks.
pub struct Ticker {
    /// The other gateways that have its sensors.
    pub spread: Spread,
    progress: Progress,
    /// Its readings.
    pub(in crate::engine) supply: Supply,
    /// For how long arrivals have to be stored to rebuild it, if that is not too long.
    memory: Option<Span>,
    pulled_from: Time,
    /// When this run of it began.
    began: Time,
    /// Up to this time it waits for no other gateway.
    free_until: Time,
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

/// For how long arrivals have to be stored to rebuild `query`, if that is not too long.
fn memory(query: &Query) -> Option<Span> {
    let reaches = query.with().iter().map(|part| part.summary.reach());
    let own = query.summary().map_or(Some(query.window().unwrap_or_default()), |it| it.reach());
    let all = reaches.chain([own]).try_fold(Span::ZERO, |sum, it| Some(sum + it?));
    all.filter(|&memory| memory <= MAX_MEMORY)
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
        let ((start, next), history) = (beginning.times(now), overlay.config().history);
        let (is_summary, directory) = (query.summary().is_some(), &mut sensors.directory);
        let TickSettings { zone, limits, is_recording, .. } = settings;
        let mut execution =
            Execution::new(query, if is_summary { next } else { start }, history, (zone, *limits));
        let with =
            (!query.with().is_empty()).then(|| With::new(query.with(), zone, *limits, directory));
        let (mut spread, mut first) = (beginning.spread(query), next);
        if let Some(summariser) = execution.summariser_mut() {
            beginning.restore((summariser, &mut spread), (directory, overlay), now);
            if spread.is_share && query.has_state() {
                // The sensors that were live at the tick before its first belong to it too.
                first = summariser.tick_before(next);
            }
        }
        let first_values =
            with.as_ref().filter(|_| !is_summary).and_then(|it| it.first_tick(start));
        let progress = Progress::new(with, if is_summary { Time::MIN } else { next - Span::TICK });
        let (memory, record) = (memory(query), beginning.record());
        let free_before =
            if record.is_some() && !is_summary { next } else { next.min(now - history) };
        let mut ticker = Self {
            spread,
            supply: Supply::new(
                query.sources(),
                progress.earliest_needed((query, &execution), first)..=now,
            ),
            progress,
            memory,
            pulled_from: memory.and(record).map_or(now - history, |record| record.pulled_from),
            began: now,
            free_until: free_before - Span::TICK,
            first_values: first_values.unwrap_or(Time::MIN),
            horizon: is_recording.then_some(Horizon { until: Time::MIN, complete: Time::MAX }),
            last: Time::MAX,
            is_short: false,
            events: Vec::new(),
        };
        ticker.feed(&ticker.supply.retained(sensors, overlay), &mut execution, (sensors, overlay));
        (ticker, execution)
    }

    /// Takes the next archived readings, in order of time; none once there are no more.
    pub(super) fn warm(
        &mut self,
        readings: Option<&[Reading]>,
        execution: &mut Execution,
        directory: &Directory,
    ) {
        self.supply.warm(readings, |reading| self.progress.push(reading, execution, directory));
    }

    /// Takes arrivals of any quantity, and says whether it reads some.
    pub(in crate::engine) fn feed(
        &mut self,
        batch: &[Arrival],
        execution: &mut Execution,
        (sensors, overlay): (&Sensors, &Overlay),
    ) -> bool {
        let take = |reading| self.progress.push(reading, execution, &sensors.directory);
        self.supply.pick(batch, (&self.spread, sensors, overlay), take)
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
            if let Some(summariser) =
                execution.summariser_mut().filter(|_| !orphans.rows().is_empty())
            {
                summariser.restore(&orphans, &mut sensors.directory);
            }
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
        if let Some(summariser) = execution.summariser_mut() {
            summariser.restore(&saved, &mut sensors.directory);
        }
        overlay.pull_only(name, self.spread.pulled());
        peers.doubt_marks(now);
        self.supply.renew(now.time);
        let mut theirs = self.supply.retained(sensors, overlay);
        theirs.retain(|it| {
            overlay.far_owner(sensors.directory.name(it.reading.sensor)) == Some(node)
        });
        self.feed(&theirs, execution, (sensors, overlay));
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
        let pieces = self.spread.hear(node, report, now);
        let events = pieces.into_iter().filter_map(|piece| summariser.merge(piece, directory));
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

    /// Goes some way towards its horizon; none once it is there.
    pub(in crate::engine) fn stride(
        &mut self,
        (query, execution): (&Query, &Execution),
        directory: &mut Directory,
        now: Time,
    ) -> Option<Stride> {
        let until = self.horizon.map_or(Time::MIN, |it| it.until).max(self.free_until);
        let next = execution.summariser().filter(|_| self.pulls()).map(Summariser::next_tick);
        self.is_short = next.is_some_and(|next| {
            self.progress.earliest_needed((query, execution), next) < self.pulled_from
        });
        let until = self.supply.limit(until, now);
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
        self.supply.awaited().is_none() && self.progress.reached >= self.first_values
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

    pub(in crate::engine) fn parts_mut(&mut self) -> impl Iterator<Item = &mut Summariser> {
        self.progress.with.iter_mut().flat_map(With::summarisers_mut)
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

    /// Each row of an alarm, here and elsewhere, with its present columns if it is raised.
    pub(in crate::engine) fn rows<'a>(
        &'a self,
        summariser: &'a Summariser,
        directory: &Directory,
    ) -> impl Iterator<Item = (RowStatus, &'a [Cell])> {
        summariser.rows(directory).chain(self.spread.rows())
    }

    /// Acknowledges a raised row, wherever it is judged.
    pub(in crate::engine) fn acknowledge(
        &mut self,
        key: &Key,
        execution: &mut Execution,
        overlay: &mut Overlay,
    ) {
        if !execution.summariser_mut().is_some_and(|it| it.acknowledge(key)) {
            self.spread.acknowledge(key, overlay);
        }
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
