//! One query of a running engine.

use std::collections::BTreeMap;

use super::adaptive::Adaptive;
use super::numbering::Numbering;
use super::strategies::{InUse, Shadow, Successor, pairs_digest};
use crate::engine::clock::Clock;
use crate::engine::output::Results;
use crate::engine::state::{Report, Reported, State, UnknownReason};
use crate::engine::stored::{Epochs, QueryRecord};
use crate::join::{Candidate, Joiner, Retired};
use crate::query::Query;
use crate::row::{Row, Sink};
use crate::service::{Configured, Fault};
use crate::{Arrival, Directory, Execution, Span, Time};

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

/// A query, with its window, its numbers and its state.
pub struct RunningQuery {
    /// As it was last set.
    pub query: Query,
    /// It sees the readings timed from this on.
    pub start: Time,
    /// Its stages.
    pub execution: Execution,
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
    /// A query with an empty window and no strategies yet.
    pub(super) fn new(query: Query, start: Time, history: Span, numbering: Numbering) -> Self {
        let mut execution = Execution::new(&query, start, history);
        if let Some(joiner) = execution.joiner_mut() {
            joiner.resume(BTreeMap::new(), numbering.next.id);
        }
        Self {
            start,
            execution,
            numbering,
            in_use: None,
            shadow: None,
            adaptive: Adaptive::new(&query, start),
            reported: Reported::default(),
            shape: query.shape(),
            resumption: None,
            query,
        }
    }

    /// Takes up where `record` left off. The stored arrivals are to be recalled next.
    pub(super) fn resume(&mut self, record: &QueryRecord, directory: &mut Directory) {
        self.reported.before = record.state;
        let Some(joiner) = self.execution.joiner_mut() else { return };
        let mut members = |names: &[String]| {
            names.iter().filter_map(|name| directory.add_sensor(name).ok()).collect()
        };
        let phenomena = record.phenomena.iter().map(|(&id, names)| (id, members(names)));
        joiner.resume(phenomena.collect(), self.numbering.next.id);
        self.resumption = Some(record.pairs_digest.map_or(Resumption::Restate, Resumption::Check));
    }

    /// With `is_last`, for a clean stop: its numbers are then exact.
    pub(super) fn record(&mut self, directory: &Directory, is_last: bool) -> QueryRecord {
        let names = |members: &[_]| members.iter().map(|&m| directory.name(m).to_owned()).collect();
        let phenomena = self.execution.joiner().into_iter().flat_map(Joiner::phenomena);
        let phenomena = phenomena.map(|(id, members)| (id, names(members))).collect();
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
            pairs_digest,
            was_active: matches!(state, Some((State::Active, _))),
            state,
        }
    }

    /// Has `work` make rows, and sends them on.
    fn run<T>(
        &mut self,
        Context { directory, clock }: Context<'_>,
        results: Results<'_>,
        work: impl FnOnce(&mut Execution, Sink<'_>) -> T,
    ) -> T {
        let Self { execution, numbering, adaptive, resumption, in_use, .. } = self;
        let sink = &mut |row: Row| {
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
        cx: Context<'_>,
        results: Results<'_>,
    ) -> Result<(), Fault> {
        let mut kept = Vec::new();
        let batch =
            self.adaptive.as_mut().map_or(batch, |it| it.sift(batch, &mut kept, cx.directory));
        self.run(cx, results, |execution, sink| execution.feed(batch, cx.directory, sink))
    }

    /// Closes every instant up to the present.
    pub(super) fn settle(&mut self, cx: Context<'_>, results: Results<'_>) -> Result<(), Fault> {
        self.run(cx, results, |execution, sink| execution.settle(cx.clock.time, cx.directory, sink))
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
        cx: Context<'_>,
        results: Results<'_>,
    ) -> Result<Option<Retired>, Fault> {
        let retired = self.run(cx, results, |execution, sink| {
            let joiner = execution.joiner_mut();
            joiner.map(|it| it.cut_over(cx.clock.time, candidate, cx.directory, sink)).transpose()
        })?;
        self.in_use = Some(InUse { bundles, busy: self.busy() });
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
            self.settle(cx, results)?;
        }
        // The ranking has to hear of what is live in any case.
        self.resumption.take_if(|_| !is_same);
        self.run(cx, results, |execution, sink| execution.restate(cx.directory, sink));
        self.resumption = None;
        Ok(retired)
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

    /// Only a query with a window is ever active, clear or unknown.
    pub fn has_state(&self) -> bool {
        self.query.window().is_some()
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
    pub fn unknown_reasons(&self) -> &[UnknownReason] {
        &self.reported.reasons
    }

    /// Its state and count; none while only a survey could call it clear.
    pub(super) fn state(&self, is_surveyed: bool) -> Option<(State, u64)> {
        match self.execution.live() as u64 {
            _ if self.is_down() => Some((State::Unknown, 0)),
            0 if self.reported.reasons.is_empty() => is_surveyed.then_some((State::Clear, 0)),
            0 => Some((State::Unknown, 0)),
            count => Some((State::Active, count)),
        }
    }
}
