//! One query of a running engine.

use std::collections::BTreeMap;

use super::adaptive::Adaptive;
use super::numbering::Numbering;
use super::strategies::{InUse, Shadow, Successor, pairs_digest};
use crate::engine::clock::Clock;
use crate::engine::output::Results;
use crate::engine::sensors::Sensors;
use crate::engine::state::{Report, Reported, State, UnknownReason};
use crate::engine::stored::{Epochs, QueryRecord};
use crate::engine::ticks::{Beginning, Stride, Ticker, Ticks};
use crate::join::{Candidate, Joiner, Retired};
use crate::overlay::Overlay;
use crate::query::Query;
use crate::query::summary::Rows;
use crate::row::{Row, Sink};
use crate::service::{Configured, Fault};
use crate::summary::{Cell, Key, RowStatus, Tally};
use crate::{Arrival, Directory, Execution, Losses, SensorId, Span, Step, Time};

/// For this long after an edit an alarm keeps its state rather than be unknown, while its first
/// tick is on its way.
const EDIT_TAKES: Span = Span::from_secs(3);

/// What consumers must be told once a rebuilt query has strategies again. Until then its rows
/// were published long ago.
#[derive(Clone, Copy, PartialEq)]
enum Resumption {
    /// Nothing, if its pairs come back with this digest.
    Check(u64),
    /// All that is live, since the epoch is new.
    Restate,
}

/// What a query needs of the engine to give its rows.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Context<'a> {
    pub(in crate::engine) directory: &'a Directory,
    pub(in crate::engine) clock: &'a Clock,
}

/// The rest of the engine, which a query with ticks may change.
pub(in crate::engine) struct Site<'a> {
    pub(in crate::engine) sensors: &'a mut Sensors,
    pub(in crate::engine) overlay: &'a mut Overlay,
    pub(in crate::engine) ticks: &'a mut Ticks,
    pub(in crate::engine) clock: &'a Clock,
}

impl Site<'_> {
    pub(super) fn context(&self) -> Context<'_> {
        Context { directory: &self.sensors.directory, clock: self.clock }
    }
}

/// A query, with its window, its numbers and its state.
pub struct RunningQuery {
    /// As it was last set.
    pub query: Query,
    /// It sees the readings timed from this on.
    pub start: Time,
    /// Its stages.
    pub execution: Execution,
    /// What stands before those, if it has ticks.
    pub ticker: Option<Box<Ticker>>,
    /// The numbers of its results.
    pub numbering: Numbering,
    /// The bundles last put in charge.
    pub in_use: Option<InUse>,
    /// The bundles that run beside those.
    pub shadow: Option<Shadow>,
    /// None unless it asks for `SAMPLING ADAPTIVE`.
    pub adaptive: Option<Box<Adaptive>>,
    pub(in crate::engine) reported: Reported,
    pub(super) shape: String,
    resumption: Option<Resumption>,
}

impl RunningQuery {
    /// A query with no strategies yet, whose window is to be filled. `record` is its own if it goes
    /// on from `start`, and else that of a query that it replaces.
    pub(super) fn new(
        (name, query): (&str, Query),
        (start, record): (Time, Option<&QueryRecord>),
        numbering: Numbering,
        Site { sensors, overlay, ticks, clock }: &mut Site<'_>,
    ) -> Self {
        let resumed = record.filter(|record| record.shape.is_some());
        let (mut execution, ticker) = if query.has_ticks() {
            let beginning = match record.and_then(|record| record.ticks.as_ref()) {
                Some(ticks) if resumed.is_some() => Beginning::Resumed(start, ticks),
                replaced => Beginning::New(replaced),
            };
            let now = if resumed.is_some() { clock.time.max(clock.told.time) } else { start };
            let (mut ticker, execution) =
                Ticker::new(&query, beginning, &ticks.settings, (sensors, overlay), now);
            // After a restart the strategies take over before the archive could answer.
            let is_resumed_join = resumed.is_some() && ticker.memory(&execution).is_some();
            let warm_up = ticks.next_warm_up().filter(|_| !is_resumed_join);
            ticks.warm_ups.extend(warm_up.map(|id| ticker.supply.ask_archive(id)));
            ticks.peers.doubt_marks(clock.now());
            overlay.subscribe(name, &query, ticker.supply.first_needed());
            overlay.pull_only(name, ticker.spread.pulled());
            (execution, Some(Box::new(ticker)))
        } else {
            overlay.subscribe(name, &query, start);
            let settings = (&ticks.settings.zone, ticks.settings.limits);
            (Execution::new(&query, start, overlay.config().history, settings), None)
        };
        if let Some(joiner) = execution.joiner_mut() {
            joiner.resume(BTreeMap::new(), numbering.next.id);
        }
        let mut running = Self {
            start,
            execution,
            ticker,
            numbering,
            in_use: None,
            shadow: None,
            adaptive: Adaptive::new(&query, start),
            reported: Reported::default(),
            shape: query.shape(),
            resumption: None,
            query,
        };
        resumed.inspect(|record| running.resume(record, &mut sensors.directory));
        running
    }

    /// Takes up where `record` left off. The stored arrivals are to be recalled next.
    fn resume(&mut self, record: &QueryRecord, directory: &mut Directory) {
        self.reported.before = record.state;
        let Some(joiner) = self.execution.joiner_mut() else { return };
        let mut members = |names: &[String]| {
            names.iter().filter_map(|name| directory.add_sensor(name).ok()).collect()
        };
        let phenomena = record.phenomena.iter().map(|(&id, names)| (id, members(names)));
        joiner.resume(phenomena.collect(), self.numbering.next.id);
        let extremes = record.extremes.iter().filter_map(|(&id, extremes)| {
            Some((id, extremes.renamed(|name| directory.add_sensor(name).ok())?))
        });
        joiner.resume_extremes(extremes.collect());
        self.resumption = Some(record.pairs_digest.map_or(Resumption::Restate, Resumption::Check));
    }

    /// With `is_last`, for a clean stop: its numbers are then exact.
    pub(super) fn record(&mut self, directory: &Directory, is_last: bool) -> QueryRecord {
        let names = |members: &[_]| members.iter().map(|&m| directory.name(m).to_owned()).collect();
        let phenomena = self.execution.joiner().into_iter().flat_map(Joiner::phenomena);
        let phenomena = phenomena.map(|(id, members)| (id, names(members))).collect();
        let extremes = self.execution.joiner().into_iter().flat_map(Joiner::extremes);
        let extremes = extremes.filter_map(|(&id, extremes)| {
            Some((id, extremes.renamed(|&sensor| Some(directory.name(sensor).to_owned()))?))
        });
        let extremes = extremes.collect();
        let pairs_digest = match (self.resumption, self.execution.joiner_mut()) {
            (None, Some(joiner)) if is_last => Some(pairs_digest(joiner, directory)),
            (Some(Resumption::Check(digest)), _) if is_last => Some(digest),
            _ => None,
        };
        let state = self.reported.state();
        QueryRecord {
            shape: Some(self.shape.clone()),
            start: self.start,
            epoch: self.numbering.epoch,
            next: if is_last { self.numbering.next } else { self.numbering.reserve() },
            phenomena,
            extremes,
            pairs_digest,
            was_active: matches!(state, Some((State::Active, _))),
            state,
            ticks: self
                .ticker
                .as_ref()
                .map(|it| it.record((&self.query, &self.execution), directory, is_last)),
        }
    }

    /// Has `work` make rows, and sends them on.
    fn run<T>(
        &mut self,
        Context { directory, clock }: Context<'_>,
        results: Results<'_>,
        work: impl FnOnce(&mut Execution, Sink<'_>) -> T,
    ) -> T {
        let Self { execution, ticker, numbering, adaptive, resumption, in_use, .. } = self;
        let sink = &mut |mut row: Row| {
            if let (Row::Summary(line), Some(ticker)) = (&mut row, &ticker) {
                ticker.flag(line, clock.time);
            }
            adaptive.iter_mut().for_each(|adaptive| adaptive.ranking.hear(&row));
            numbering.emit(row, directory, resumption.is_none().then_some(&mut *results));
        };
        match in_use {
            Some(InUse { busy, .. }) => clock.timed(busy, || work(execution, sink)),
            None => work(execution, sink),
        }
    }

    /// Takes a batch, and leaves its last instant open.
    pub(super) fn feed(
        &mut self,
        batch: &[Arrival],
        site: &Site<'_>,
        results: Results<'_>,
    ) -> Result<(), Fault> {
        let Some(ticker) = &mut self.ticker else {
            return self.execute(batch, site.context(), results);
        };
        ticker.feed(batch, &mut self.execution, (site.sensors, site.overlay));
        Ok(())
    }

    fn execute(
        &mut self,
        batch: &[Arrival],
        cx: Context<'_>,
        results: Results<'_>,
    ) -> Result<(), Fault> {
        let mut kept = Vec::new();
        let batch =
            self.adaptive.as_mut().map_or(batch, |it| it.sift(batch, &mut kept, cx.directory));
        self.run(cx, results, |execution, sink| execution.feed(batch, cx.directory, sink))
    }

    /// Closes every instant up to the present or, if it has ticks, as far as readings are complete.
    pub(super) fn settle(
        &mut self,
        site: &mut Site<'_>,
        results: Results<'_>,
    ) -> Result<(), Fault> {
        let now = site.clock.now();
        let Some(ticker) = &mut self.ticker else {
            return self.close(now.time, site.context(), results);
        };
        let own = site.ticks.own(now.time);
        ticker.pace(own, &self.execution, (&mut site.ticks.peers, site.overlay.config()), now);
        let outcome = self.tick(site, results);
        // What is due now may have come to light only on the way.
        if let Some(ticker) = &mut self.ticker {
            ticker.pace(own, &self.execution, (&mut site.ticks.peers, site.overlay.config()), now);
        }
        outcome
    }

    fn close(&mut self, until: Time, cx: Context<'_>, results: Results<'_>) -> Result<(), Fault> {
        self.run(cx, results, |execution, sink| execution.settle(until, cx.directory, sink))
    }

    /// Judges the ticks up to its ticker's horizon.
    pub(super) fn tick(&mut self, site: &mut Site<'_>, results: Results<'_>) -> Result<(), Fault> {
        let events = self.ticker.as_mut().map(|ticker| ticker.events()).unwrap_or_default();
        self.run(site.context(), results, |_, sink| {
            events.into_iter().map(Row::Summary).for_each(sink)
        });
        let mut outcome = Ok(());
        while let Some(ticker) = &mut self.ticker
            && let Some(Stride { arrivals, until, is_repeat }) = ticker.stride(
                (&self.query, &self.execution),
                &mut site.sensors.directory,
                site.clock.time,
            )
        {
            let cx = site.context();
            if is_repeat && !self.execution.joiner().is_some_and(Joiner::is_running) {
                // No bundle runs, so none can fault.
                self.execution.feed(&arrivals, cx.directory, &mut drop).ok();
                until.map(|until| self.execution.settle(until, cx.directory, &mut drop));
                continue;
            }
            outcome = outcome.and(self.execute(&arrivals, cx, results));
            outcome = outcome.and(until.map_or(Ok(()), |until| self.close(until, cx, results)));
        }
        outcome
    }

    /// Ends a recording whose `last` reading has been played.
    pub(super) fn finish(
        &mut self,
        last: Time,
        site: &mut Site<'_>,
        results: Results<'_>,
    ) -> Result<(), Fault> {
        let Some(end) = self.ticker.as_mut().and_then(|it| it.end(last, &self.execution)) else {
            return Ok(());
        };
        self.tick(site, results)?;
        self.run(site.context(), results, |execution, sink| {
            let sink = &mut |line| sink(Row::Summary(line));
            execution
                .summariser_mut()
                .into_iter()
                .for_each(|it| it.finish(end, &site.sensors.directory, sink));
        });
        Ok(())
    }

    /// Keeps the shadow level with the query. After a fault it is gone.
    pub(super) fn run_shadow(&mut self, cx: Context<'_>) -> Result<(), Fault> {
        let (Some(Shadow { candidate, in_use, .. }), Some(joiner)) =
            (&mut self.shadow, self.execution.joiner())
        else {
            return Ok(());
        };
        let outcome = cx.clock.timed(&mut in_use.busy, || {
            joiner.brief(candidate, cx.directory);
            candidate.warm()
        });
        outcome.inspect_err(|_| self.shadow = None)
    }

    /// See [`Engine::brief`](crate::engine::Engine::brief).
    pub(super) fn brief(
        &mut self,
        successor: Successor,
        as_shadow: bool,
        directory: &Directory,
    ) -> (Successor, usize) {
        // A shadow keeps its own keys, since the similarity in charge may change under it.
        let similarity = self.in_use.as_ref().filter(|_| !as_shadow).map(|it| &it.bundles[0]);
        match self.execution.joiner_mut() {
            Some(joiner) => successor.briefed(joiner, similarity, directory),
            None => (successor, 0),
        }
    }

    pub(super) fn begin_shadow(&mut self, candidate: Box<Candidate>, bundles: [Configured; 2]) {
        let baseline =
            (self.execution.joiner().map(Joiner::counts).unwrap_or_default(), self.busy());
        self.shadow =
            Some(Shadow { candidate, in_use: InUse { bundles, busy: Span::ZERO }, baseline });
    }

    /// Puts `candidate` in charge from the present instant on.
    pub(super) fn cut_over(
        &mut self,
        (candidate, bundles): (Candidate, [Configured; 2]),
        epochs: &mut Epochs,
        site: &Site<'_>,
        results: Results<'_>,
    ) -> Result<Option<Retired>, Fault> {
        let cx = site.context();
        let at = self.ticker.as_mut().map_or(cx.clock.time, |ticker| ticker.cut_over());
        let retired = self.run(cx, results, |execution, sink| {
            let joiner = execution.joiner_mut();
            joiner.map(|it| it.cut_over(at, candidate, cx.directory, sink)).transpose()
        })?;
        self.in_use = Some(InUse { bundles, busy: self.busy() });
        // Only a query that is settled at every turn can spread its difference over several.
        if site.ticks.settings.is_recording || self.ticker.is_some() || self.resumption.is_some() {
            self.finish_swap(cx, results);
        }
        let (Some(resumption), Some(joiner)) = (self.resumption, self.execution.joiner_mut())
        else {
            return Ok(retired);
        };
        let is_same = resumption == Resumption::Check(pairs_digest(joiner, cx.directory));
        if !is_same {
            if resumption != Resumption::Restate {
                self.numbering.epoch = epochs.next(cx.clock.told.time);
                self.resumption = Some(Resumption::Restate);
            }
            self.close(at, cx, results)?;
        }
        // The ranking has to hear of what is live in any case.
        self.resumption.take_if(|_| !is_same);
        self.run(cx, results, |execution, sink| execution.restate(cx.directory, sink));
        self.resumption = None;
        Ok(retired)
    }

    pub(super) fn finish_swap(&mut self, cx: Context<'_>, results: Results<'_>) {
        self.run(cx, results, |execution, sink| {
            execution.joiner_mut().map(|joiner| joiner.finish_swap(cx.directory, sink))
        });
    }

    pub(super) fn restate(&mut self, directory: &Directory, results: Results<'_>) {
        if self.resumption.is_none() {
            let sink = &mut |row| results(self.numbering.restated(row, directory));
            self.execution.restate(directory, sink);
        }
    }

    /// The time that its bundles have taken.
    pub fn busy(&self) -> Span {
        self.in_use.as_ref().map_or(Span::ZERO, |it| it.busy)
    }

    /// Whether it is ever active, clear or unknown.
    pub fn has_state(&self) -> bool {
        self.query.has_state()
    }

    /// Whether it needs strategies and has none, so that what it last reported may be stale.
    pub fn is_down(&self) -> bool {
        self.execution.joiner().is_some_and(|joiner| !joiner.is_running())
    }

    /// Its state, as last handed out.
    pub fn report(&self) -> Option<Report> {
        self.reported.report
    }

    /// Why it would be `unknown` if it were not `active`.
    pub fn unknown_reasons(&self) -> Vec<UnknownReason> {
        self.reported.reasons.iter().cloned().chain(self.own_reason()).collect()
    }

    /// The one that needs no survey.
    fn own_reason(&self) -> Option<UnknownReason> {
        let ticker = self.ticker.as_ref().filter(|_| self.has_state())?;
        match self.tally() {
            _ if !ticker.is_ready() => Some(UnknownReason::Warming),
            Some(Tally { rows: 0, .. }) => Some(UnknownReason::NoRow),
            Some(Tally { in_doubt: rows @ 1.., .. }) => Some(UnknownReason::Rows(rows)),
            _ => None,
        }
    }

    /// How many of a summary's or an alarm's rows stand where, on all gateways.
    pub fn tally(&self) -> Option<Tally> {
        Some(self.ticker.as_ref()?.tally(self.execution.summariser()?))
    }

    /// Each row of an alarm, on all gateways, with its present columns if it is raised.
    pub fn rows(&self, directory: &Directory) -> impl Iterator<Item = (RowStatus, &[Cell])> {
        let alarm = self.ticker.as_ref().zip(self.execution.summariser());
        alarm.into_iter().flat_map(|(ticker, summariser)| ticker.rows(summariser, directory))
    }

    /// The sensors that a row of an alarm is about.
    pub fn sensors_of(&self, key: &Key, directory: &Directory) -> Vec<SensorId> {
        match self.execution.summariser() {
            Some(it) if it.plan().rows != Rows::EachSensor => it.sensors_of(key),
            _ => key.iter().flatten().filter_map(|id| directory.find_sensor(id)).collect(),
        }
    }

    /// How many matching readings, pairs or phenomena are live, or rows raised.
    pub fn count(&self) -> usize {
        self.tally().map_or_else(|| self.execution.live(), |tally| tally.raised)
    }

    /// Its plan, `WITH` first, with what has passed each step.
    pub fn steps(&self) -> Vec<Step> {
        let parts = self.ticker.iter().flat_map(|ticker| ticker.parts());
        parts.flat_map(|part| part.steps()).chain(self.execution.steps()).collect()
    }

    /// What it could not take into account.
    pub fn losses(&self) -> Losses {
        let mut all = self.execution.losses();
        if let Some(ticker) = &self.ticker {
            all.overflow += ticker.overflow();
            for Losses { late, overflow, unplaced } in ticker.parts().map(|part| part.losses()) {
                (all.late, all.overflow) = (all.late + late, all.overflow + overflow);
                all.unplaced = all.unplaced.max(unplaced);
            }
        }
        all
    }

    /// For how long it needs arrivals to be stored, beyond the history.
    pub(super) fn memory(&self) -> Option<Span> {
        match (&self.ticker, self.query.window()) {
            (Some(ticker), _) => ticker.memory(&self.execution),
            // A reading is held for a window, and may have matched one from the window before.
            (None, Some(window)) if self.query.terms().len() > 1 => Some(window + window),
            (None, window) => window,
        }
    }

    /// Its state and count; none while only a survey, or an edited alarm's first tick, can tell.
    pub(super) fn state(&self, is_surveyed: bool, now: Time) -> Option<(State, u64)> {
        let (count, tally) = (self.count() as u64, self.tally());
        let is_settling =
            tally.is_some() && self.reported.is_edited && now < self.start + EDIT_TAKES;
        if self.is_down() {
            Some((State::Unknown, 0))
        } else if tally.map_or(count > 0, |tally| tally.active > 0) {
            Some((State::Active, count))
        } else if self.reported.reasons.is_empty() && self.own_reason().is_none() {
            is_surveyed.then_some((State::Clear, 0))
        } else {
            (!is_settling).then_some((State::Unknown, count))
        }
    }
}
