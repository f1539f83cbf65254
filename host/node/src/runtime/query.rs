//! One query of a running gateway.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use isotherm_bundles::Binding;
use isotherm_core::join::{Candidate, Counts, Joiner, Keying, Retired};
use isotherm_core::query::Query;
use isotherm_core::row::Row;
use isotherm_core::service::{Fault, Strategies};
use isotherm_core::{Arrival, Directory, Execution, Span, Time};
use serde::{Deserialize, Serialize};

use super::outlet::{Counters, Outlet};
use super::steering::Adaptive;
use crate::api::Incident;
use crate::control::setup::Statement;
use crate::results::outputs::{Report, State};
use crate::store::Spool;

/// What is stored of a query. It outlives the query, so that its name never repeats a number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    /// See [`Statement::shape`]; none once the query is removed.
    pub(super) shape: Option<String>,
    pub(super) start: Time,
    pub(super) epoch: u64,
    pub(super) next: Counters,
    pub(super) phenomena: BTreeMap<u64, Vec<String>>,
    /// Only after a clean stop.
    pub(super) pairs_digest: Option<u64>,
    pub(super) was_active: bool,
}

/// What consumers must be told once a rebuilt query has strategies again.
#[derive(Clone, Copy, PartialEq)]
enum Resumption {
    /// Nothing, if its pairs come back with this digest.
    Check(u64),
    /// All that is live, since the epoch is new.
    Restate,
}

/// A similarity and a join, and the time that they have taken.
pub(super) struct Employed {
    pub(super) bindings: Vec<Binding>,
    pub(super) busy: Duration,
}

pub(super) struct Shadow {
    pub(super) candidate: Box<Candidate>,
    pub(super) employed: Employed,
    /// The work of the strategies in charge, as of when the shadow began.
    pub(super) baseline: (Counts, Duration),
}

/// Readings that queries have dropped.
#[derive(Clone, Copy, Default)]
pub(super) struct Dropped {
    pub(super) late: u64,
    pub(super) overflow: u64,
    pub(super) shed: u64,
}

/// What a query needs of the gateway to give its rows.
pub(super) struct Context<'a> {
    pub(super) directory: &'a Directory,
    pub(super) spool: &'a mut Spool,
}

pub(super) struct Running {
    pub(super) statement: Statement,
    shape: String,
    pub(super) start: Time,
    pub(super) execution: Execution,
    pub(super) outlet: Outlet,
    pub(super) employed: Option<Employed>,
    pub(super) shadow: Option<Shadow>,
    pub(super) adaptive: Option<Box<Adaptive>>,
    resumption: Option<Resumption>,
    /// Why its strategies are down.
    pub(super) fault: Option<Incident>,
    /// As last published.
    pub(super) report: Option<Report>,
    /// Why it cannot be called clear.
    pub(super) doubts: Vec<String>,
}

impl Running {
    /// A query with an empty window and no strategies yet.
    pub(super) fn new(statement: &Statement, start: Time, history: Span, outlet: Outlet) -> Self {
        let execution = match &statement.query {
            Query::Subscription(query) => Execution::subscription(query, start, history),
            Query::Join(query) => {
                let mut joiner = Joiner::new(query, start);
                joiner.resume(BTreeMap::new(), outlet.next.id);
                Execution::Join(Box::new(joiner))
            }
        };
        Self {
            statement: statement.clone(),
            shape: statement.shape(),
            start,
            execution,
            outlet,
            employed: None,
            shadow: None,
            adaptive: statement.join().and_then(|query| Adaptive::new(query, start)),
            resumption: None,
            fault: None,
            report: None,
            doubts: Vec::new(),
        }
    }

    pub(super) fn has_shape_of(&self, statement: &Statement) -> bool {
        self.shape == statement.shape()
    }

    /// Takes up where `record` left off. The history is to be [recalled](Self::recall) next.
    pub(super) fn resume(&mut self, record: &Record, directory: &mut Directory) {
        let Execution::Join(joiner) = &mut self.execution else { return };
        let mut members = |names: &[String]| {
            names.iter().filter_map(|name| directory.add_sensor(name).ok()).collect()
        };
        let phenomena = record.phenomena.iter().map(|(&id, names)| (id, members(names)));
        joiner.resume(phenomena.collect(), self.outlet.next.id);
        self.resumption = Some(record.pairs_digest.map_or(Resumption::Restate, Resumption::Check));
        self.outlet.muted = true;
    }

    /// Takes arrivals whose results were published long ago.
    pub(super) fn recall(&mut self, arrivals: &[Arrival], directory: &Directory) {
        // No bundle runs yet, so none can fault.
        self.execution.feed(arrivals, directory, &mut drop).ok();
    }

    pub(super) fn record(&mut self, directory: &Directory, is_last: bool) -> Record {
        let names = |members: &[_]| members.iter().map(|&m| directory.name(m).to_owned()).collect();
        let phenomena = self.joiner().into_iter().flat_map(Joiner::phenomena);
        let phenomena = phenomena.map(|(id, members)| (id, names(members))).collect();
        let pairs_digest = match self.resumption {
            None => Some(self.outlet.pairs_digest),
            Some(Resumption::Check(digest)) => Some(digest),
            Some(Resumption::Restate) => None,
        };
        Record {
            shape: Some(self.shape.clone()),
            start: self.start,
            epoch: self.outlet.epoch,
            next: if is_last { self.outlet.next } else { self.outlet.reserve() },
            phenomena,
            pairs_digest: pairs_digest.filter(|_| is_last),
            was_active: self.report.is_some_and(|report| report.state == State::Active),
        }
    }

    pub(super) fn joiner(&self) -> Option<&Joiner> {
        match &self.execution {
            Execution::Join(joiner) => Some(joiner),
            Execution::Subscription(_) => None,
        }
    }

    pub(super) fn joiner_mut(&mut self) -> Option<&mut Joiner> {
        match &mut self.execution {
            Execution::Join(joiner) => Some(joiner),
            Execution::Subscription(_) => None,
        }
    }

    /// Takes a batch, and closes every instant up to `now`.
    pub(super) fn run(
        &mut self,
        batch: &[Arrival],
        now: Time,
        cx: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let began = self.employed.is_some().then(Instant::now);
        let (mut batch, mut ranking) = (batch, None);
        if let Some(Adaptive { ranking: ranks, shedder, kept, .. }) = self.adaptive.as_deref_mut() {
            ranks.feed(batch, cx.directory);
            batch = shedder.sift(batch, ranks, cx.directory, kept);
            ranking = Some(ranks);
        }
        let sink = &mut |row: Row| {
            ranking.iter_mut().for_each(|ranking| ranking.hear(&row));
            self.outlet.emit(&row, cx.directory, cx.spool);
        };
        let fed = self.execution.feed(batch, cx.directory, sink);
        let outcome = fed.and_then(|()| self.execution.settle(now, cx.directory, sink));
        if let (Some(employed), Some(began)) = (&mut self.employed, began) {
            employed.busy += began.elapsed();
        }
        outcome
    }

    /// Keeps the shadow level with the query. After a fault it is gone.
    pub(super) fn run_shadow(&mut self, directory: &Directory) -> Result<(), Fault> {
        let (Some(shadow), Execution::Join(joiner)) = (&mut self.shadow, &self.execution) else {
            return Ok(());
        };
        let began = Instant::now();
        joiner.brief(&mut shadow.candidate, directory);
        let outcome = shadow.candidate.warm();
        shadow.employed.busy += began.elapsed();
        outcome.inspect_err(|_| self.shadow = None)
    }

    /// Begins a swap to `statement`, for which `strategies` were started from `bindings`.
    pub(super) fn draft(
        &mut self,
        statement: &Statement,
        bindings: &[Binding],
        strategies: Strategies,
        directory: &Directory,
    ) -> Option<Candidate> {
        let same = self.employed.as_ref().is_some_and(|it| it.bindings.first() == bindings.first());
        let keying = if same { Keying::Keep } else { Keying::Anew };
        Some(self.joiner_mut()?.draft(statement.join()?, strategies, keying, directory))
    }

    pub(super) fn begin_shadow(&mut self, candidate: Box<Candidate>, bindings: Vec<Binding>) {
        let busy = self.employed.as_ref().map_or(Duration::ZERO, |it| it.busy);
        let baseline = (self.joiner().map(Joiner::counts).unwrap_or_default(), busy);
        let employed = Employed { bindings, busy: Duration::ZERO };
        self.shadow = Some(Shadow { candidate, employed, baseline });
    }

    /// Puts `candidate` in charge from `now` on. `new_epoch` is called if consumers must forget.
    pub(super) fn cut_over(
        &mut self,
        now: Time,
        (candidate, bindings): (Candidate, Vec<Binding>),
        new_epoch: impl FnOnce() -> u64,
        cx: &mut Context<'_>,
    ) -> Result<Option<Retired>, Fault> {
        let Execution::Join(joiner) = &mut self.execution else { return Ok(None) };
        let outlet = &mut self.outlet;
        let retired = joiner.cut_over(now, candidate, cx.directory, &mut |row| {
            outlet.emit(&row, cx.directory, cx.spool);
        })?;
        let busy = self.employed.as_ref().map_or(Duration::ZERO, |it| it.busy);
        (self.employed, self.fault) = (Some(Employed { bindings, busy }), None);

        let resumption = self.resumption.take();
        if resumption.is_some_and(|it| it != Resumption::Check(outlet.pairs_digest)) {
            if resumption != Some(Resumption::Restate) {
                outlet.epoch = new_epoch();
            }
            joiner
                .settle(now, cx.directory, &mut |row| outlet.emit(&row, cx.directory, cx.spool))?;
            (outlet.muted, outlet.pairs_digest) = (false, 0);
            joiner.restate(cx.directory, &mut |row| outlet.emit(&row, cx.directory, cx.spool));
        }
        outlet.muted = false;
        if let (Some(adaptive), Some(_)) = (&mut self.adaptive, resumption) {
            joiner.restate(cx.directory, &mut |row| adaptive.ranking.hear(&row));
        }
        Ok(Some(retired))
    }

    /// Its live pairs or phenomena as lines, for a watcher who has missed them.
    pub(super) fn restated(&mut self, directory: &Directory) -> Vec<u8> {
        let mut lines = Vec::new();
        if let (Execution::Join(joiner), false) = (&mut self.execution, self.outlet.muted) {
            joiner.restate(directory, &mut |row| {
                lines.extend(self.outlet.line(&row, None, directory));
                lines.push(b'\n');
            });
        }
        lines
    }

    /// Adds what it has dropped to `total`.
    pub(super) fn count_dropped(&self, total: &mut Dropped) {
        let losses = self.execution.losses();
        total.late += losses.late;
        total.overflow += losses.overflow;
        total.shed += self.adaptive.as_ref().map_or(0, |adaptive| adaptive.shedder.shed().total());
    }

    /// Only a query with a window is ever active, clear or unknown.
    pub(super) fn has_state(&self) -> bool {
        self.statement.query.window().is_some()
    }

    /// Whether it needs strategies and has none, so that what it last reported may be stale.
    pub(super) fn is_down(&self) -> bool {
        self.joiner().is_some_and(|joiner| !joiner.is_running())
    }
}
