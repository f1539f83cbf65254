//! The engine's queries, and the records that keep their numbers from ever repeating.

mod adaptive;
mod agenda;
mod numbering;
mod running;
mod strategies;

use std::collections::{BTreeMap, BTreeSet};

pub use self::adaptive::Adaptive;
use self::agenda::Agenda;
pub use self::numbering::Numbering;
pub use self::running::RunningQuery;
pub(super) use self::running::Site;
pub use self::strategies::{InUse, Shadow, Successor};
use super::output::{Output, Results, Role};
use super::state::Reported;
use super::stored::{Epochs, QueryRecord};
use crate::feedback::Load;
use crate::join::Retired;
use crate::query::Query;
use crate::service::Fault;
use crate::{Arrival, Directory, Span, Time};

/// Readings that queries have dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueryLosses {
    /// They had expired when they arrived.
    pub late: u64,
    /// A limit left no room for them.
    pub overflow: u64,
    /// Under overload.
    pub shed: u64,
}

impl QueryLosses {
    fn and(self, query: &RunningQuery) -> Self {
        let losses = query.losses();
        Self {
            late: self.late + losses.late,
            overflow: self.overflow + losses.overflow,
            shed: self.shed + query.adaptive.as_ref().map_or(0, |it| it.shedder.shed().total()),
        }
    }
}

/// Every query, by name.
pub struct Queries {
    pub(super) running: BTreeMap<String, RunningQuery>,
    /// Of each query that there has ever been.
    records: BTreeMap<String, QueryRecord>,
    unsaved: BTreeSet<String>,
    pub(super) epochs: Epochs,
    /// How late a subscription's readings may come.
    pub(super) history: Span,
    lost_by_removed: QueryLosses,
    agenda: Agenda,
}

impl Queries {
    pub(super) fn new(records: BTreeMap<String, QueryRecord>, epochs: Epochs) -> Self {
        let (running, unsaved, history, lost_by_removed, agenda) = Default::default();
        Self { running, records, unsaved, epochs, history, lost_by_removed, agenda }
    }

    /// The query called `name`.
    pub fn get(&self, name: &str) -> Option<&RunningQuery> {
        self.running.get(name)
    }

    /// In order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&String, &RunningQuery)> {
        self.running.iter()
    }

    /// What is stored of each query that there has ever been.
    pub fn records(&self) -> impl Iterator<Item = (&String, &QueryRecord)> {
        self.records.iter()
    }

    /// What they have dropped, with those that have been removed.
    pub fn losses(&self) -> QueryLosses {
        self.running.values().fold(self.lost_by_removed, QueryLosses::and)
    }

    /// Whether results have been given numbers that a crash could make them give again. Commit
    /// before those are published.
    pub fn is_overdrawn(&self) -> bool {
        self.agenda.any(&self.running, |query| query.numbering.is_overdrawn())
    }

    /// The windows of those that have a state.
    pub(super) fn windows(&self) -> impl Iterator<Item = Span> {
        self.running.values().filter(|it| it.has_state()).filter_map(|it| it.query.window())
    }

    /// For how long arrivals have to be stored, beyond the history.
    pub(super) fn memory(&self) -> Span {
        self.running.values().filter_map(RunningQuery::memory).max().unwrap_or_default()
    }

    /// Has every query looked at in the next turn.
    pub(super) fn wake_all(&mut self) {
        self.agenda.all_due = Time::MIN;
    }

    /// When some query has to be looked at, if nothing arrives before.
    pub(super) fn deadline(&self) -> Time {
        self.agenda.deadline(&self.running)
    }

    /// The roles that their strategies have.
    pub(super) fn roles(&self) -> Vec<Role> {
        let joins = self.running.iter().filter(|(_, it)| it.execution.joiner().is_some());
        let roles = joins.flat_map(|(name, it)| {
            [
                Some(Role::Query(name.clone())),
                it.shadow.as_ref().map(|_| Role::Shadow(name.clone())),
            ]
        });
        roles.flatten().collect()
    }

    /// From when on every arrival is still remembered. A new query's longer window does not bring
    /// back what was forgotten before it began.
    pub(super) fn known_since(&self, now: Time) -> Time {
        let needs =
            |it: &RunningQuery| it.start.max(now - self.history - it.memory().unwrap_or_default());
        self.running.values().map(needs).fold(now - self.history, Time::min)
    }

    fn keep(&mut self, name: &str, record: QueryRecord) {
        if self.records.get(name) != Some(&record) {
            self.records.insert(name.to_owned(), record);
            self.unsaved.insert(name.to_owned());
        }
    }

    /// Makes `wanted` the queries, of which the new ones start at `now`, and gives the names of those
    /// that end. One that is edited does not end, unless it gains or loses a state.
    pub(super) fn set(
        &mut self,
        wanted: BTreeMap<String, Query>,
        now: Time,
        site: &mut Site<'_>,
    ) -> Vec<String> {
        let stays =
            |name: &str, shape: &str| wanted.get(name).is_some_and(|it| it.shape() == shape);
        let mut gone =
            BTreeMap::from_iter(self.running.extract_if(.., |name, it| !stays(name, &it.shape)));
        for (name, query) in &mut gone {
            self.lost_by_removed = self.lost_by_removed.and(query);
            self.keep(name, query.record(&site.sensors.directory, true));
            site.overlay.unsubscribe(name);
        }
        for (name, record) in &mut self.records {
            if record.shape.take_if(|shape| !stays(name, shape)).is_some() {
                (record.phenomena, record.extremes, record.was_active, record.state) =
                    Default::default();
                record
                    .ticks
                    .take_if(|ticks| wanted.get(name).is_none_or(|query| !ticks.suits(query)));
                self.unsaved.insert(name.clone());
            }
        }
        for (name, query) in wanted {
            if let Some(running) = self.running.get_mut(&name) {
                running.query = query;
                continue;
            }
            let added = self.add(&name, query, now, site);
            if let Some(old) = gone.remove(&name) {
                if old.has_state() == added.has_state() {
                    added.numbering.results = old.numbering.results;
                    added.reported = Reported { is_edited: true, ..old.reported };
                } else {
                    gone.insert(name, old);
                }
            }
        }
        self.agenda = Agenda::new(&self.running);
        gone.into_keys().collect()
    }

    /// Starts a query with an empty window: from its record, or else anew from `now` on.
    fn add(
        &mut self,
        name: &str,
        query: Query,
        now: Time,
        site: &mut Site<'_>,
    ) -> &mut RunningQuery {
        let record = self.records.get(name);
        let (epoch, start) = match record {
            Some(record) if record.shape.is_some() => (record.epoch, record.start),
            // An edited alarm keeps its raised rows.
            Some(record) if record.ticks.is_some() => (record.epoch, now),
            // What consumers folded of an earlier query of this name no longer holds.
            Some(_) => (self.epochs.next(now), now),
            None => (self.epochs.epoch, now),
        };
        let numbering = Numbering::new(name, epoch, record.map(|record| record.next));
        let running = RunningQuery::new((name, query), (start, record), numbering, site);
        self.running.entry(name.to_owned()).insert_entry(running).into_mut()
    }

    /// Gives every query a new epoch, after a crash or a step back of the clock.
    pub(super) fn begin_epoch(&mut self, now: Time, directory: &Directory) {
        self.take_records(directory, false);
        self.epochs.epoch = self.epochs.next(now);
        for (name, record) in self.records.iter_mut().filter(|(_, it)| it.shape.is_some()) {
            (record.epoch, record.pairs_digest) = (self.epochs.epoch, None);
            record.start = record.start.min(now);
            self.unsaved.insert(name.clone());
        }
    }

    /// Gives every query a new epoch and an empty window, to be filled from the stored arrivals.
    pub(super) fn start_afresh(&mut self, now: Time, site: &mut Site<'_>) {
        self.begin_epoch(now, &site.sensors.directory);
        for (name, RunningQuery { query, mut numbering, .. }) in std::mem::take(&mut self.running) {
            numbering.epoch = self.epochs.epoch;
            self.add(&name, query, now, site).numbering = numbering;
        }
        self.wake_all();
    }

    fn take_records(&mut self, directory: &Directory, is_last: bool) {
        let records =
            self.running.iter_mut().map(|(name, it)| (name.clone(), it.record(directory, is_last)));
        Vec::from_iter(records).into_iter().for_each(|(name, record)| self.keep(&name, record));
    }

    /// The records that have changed since the last save.
    pub(super) fn save(
        &mut self,
        directory: &Directory,
        is_last: bool,
    ) -> Vec<(String, QueryRecord)> {
        self.take_records(directory, is_last);
        let with_record = |name: String| (name.clone(), self.records[&name].clone());
        std::mem::take(&mut self.unsaved).into_iter().map(with_record).collect()
    }

    /// Takes arrivals whose results were published long ago.
    pub(super) fn recall(&mut self, arrivals: &[Arrival], site: &Site<'_>) {
        for RunningQuery { ticker, execution, .. } in self.running.values_mut() {
            match ticker {
                Some(ticker) => _ = ticker.feed(arrivals, execution, (site.sensors, site.overlay)),
                // No bundle runs yet, so none can fault.
                None => _ = execution.feed(arrivals, &site.sensors.directory, &mut drop),
            }
        }
    }

    /// Begins a turn with a batch, and leaves its last instant open.
    pub(super) fn feed(
        &mut self,
        batch: &[Arrival],
        site: &Site<'_>,
        results: Results<'_>,
        out: &mut Output,
    ) {
        let readers = self.agenda.readers(batch, &site.sensors.directory);
        for name in &readers {
            let fault =
                self.running.get_mut(&**name).and_then(|it| it.feed(batch, site, results).err());
            out.faults.extend(fault.map(|fault| (Role::Query(name.to_string()), fault)));
        }
        self.agenda.begin(readers, site.clock.time);
    }

    /// Closes every instant up to the present.
    pub(super) fn settle(&mut self, site: &mut Site<'_>, results: Results<'_>, out: &mut Output) {
        let mut all_due = self.agenda.all_due;
        self.agenda.visit(&mut self.running, |name, query| {
            let faults =
                [query.settle(site, results).err(), query.run_shadow(site.context()).err()];
            for (role, fault) in [Role::Query, Role::Shadow].into_iter().zip(faults) {
                out.faults.extend(fault.map(|fault| (role(name.to_owned()), fault)));
            }
            // One that is overdue waits for a gateway or the archive, and is woken by them.
            let due = query.ticker.as_ref().and_then(|ticker| ticker.due(&query.execution));
            let due =
                due.map(|due| due + site.ticks.settings.grace).filter(|&due| due > site.clock.time);
            all_due = due.map_or(all_due, |due| due.min(all_due));
        });
        self.agenda.all_due = all_due;
    }

    /// Has the queries with ticks judge a recording up to `until` or, with `is_last`, to its end.
    pub(super) fn play_until(
        &mut self,
        (until, is_last): (Time, bool),
        site: &mut Site<'_>,
        results: Results<'_>,
    ) -> Result<(), Fault> {
        self.running.values_mut().try_for_each(|query| match &mut query.ticker {
            Some(_) if is_last => query.finish(until, site, results),
            Some(ticker) => {
                ticker.play_until(until);
                query.tick(site, results)
            }
            None => Ok(()),
        })
    }

    /// Hands out each state that has changed and, once a second, each count.
    pub(super) fn report(&mut self, is_surveyed: bool, now: Time, out: &mut Output) {
        self.agenda.visit(&mut self.running, |name, query| {
            let state = query.has_state().then(|| query.state(is_surveyed, now)).flatten();
            let report = state.and_then(|state| query.reported.update(state, out.is_second, now));
            out.states.extend(report.map(|report| (name.to_owned(), report)));
        });
    }

    pub(super) fn brief(
        &mut self,
        role: &Role,
        successor: Successor,
        directory: &Directory,
    ) -> (Successor, usize) {
        let (Role::Query(name) | Role::Shadow(name)) = role else { return (successor, 0) };
        match self.running.get_mut(name) {
            Some(query) => query.brief(successor, matches!(role, Role::Shadow(_)), directory),
            None => (successor, 0),
        }
    }

    pub(super) fn install(
        &mut self,
        (role, successor): (&Role, Successor),
        site: &mut Site<'_>,
        results: Results<'_>,
        out: &mut Output,
    ) -> Result<Option<Retired>, Fault> {
        if let Role::Query(name) = role
            && let Some(query) = self.running.get_mut(name)
        {
            // Its `WITH` first gives all that comes before the newcomer takes over.
            if let Some(ticker) = query.ticker.as_mut().filter(|_| site.ticks.settings.is_recording)
            {
                ticker.play_until(site.clock.time - Span::TICK);
            }
            query.tick(site, results)?;
        }
        let successor = self.brief(role, successor, &site.sensors.directory).0;
        let (Role::Query(name) | Role::Shadow(name)) = role else { return Ok(None) };
        let Some(query) = self.running.get_mut(name) else { return Ok(None) };
        let (candidate, bundles) = match (role, successor) {
            (Role::Query(_), Successor::Warm(candidate, bundles)) => (candidate, bundles),
            (Role::Query(_), Successor::Shadow) => {
                let Some(Shadow { candidate, in_use, .. }) = query.shadow.take() else {
                    out.restarts.push(role.clone());
                    return Ok(None);
                };
                (candidate, in_use.bundles)
            }
            (_, Successor::Warm(candidate, bundles)) => {
                query.begin_shadow(candidate, bundles);
                return Ok(None);
            }
            _ => return Ok(None),
        };
        query.cut_over((*candidate, bundles), &mut self.epochs, site, results)
    }

    /// Writes all that swaps have left to write.
    pub(super) fn finish_swaps(&mut self, site: &Site<'_>, results: Results<'_>) {
        self.running.values_mut().for_each(|query| query.finish_swap(site.context(), results));
    }

    pub(super) fn restate(&mut self, name: &str, directory: &Directory, results: Results<'_>) {
        self.running.get_mut(name).into_iter().for_each(|query| query.restate(directory, results));
    }

    /// Ends each shadow whose query `is_shadowed` no longer.
    pub fn retain_shadows(&mut self, is_shadowed: impl Fn(&str) -> bool) {
        self.running
            .iter_mut()
            .for_each(|(name, it)| _ = it.shadow.take_if(|_| !is_shadowed(name)));
    }

    /// Lets a query that is down move on without its strategies.
    pub fn release(&mut self, name: &str) {
        let joiner = self.running.get_mut(name).and_then(|query| query.execution.joiner_mut());
        joiner.into_iter().for_each(|joiner| joiner.release());
    }

    /// Has adaptive queries shed as much as `load`, the whole engine's, calls for.
    pub fn govern(&mut self, load: Load) {
        // What came in as the turn began has waited for all of it.
        let load = Load { behind: load.behind.max(load.busy), ..load };
        self.agenda.visit(&mut self.running, |_, query| {
            let busy = query.busy();
            query.adaptive.iter_mut().for_each(|adaptive| adaptive.govern(load, busy));
        });
    }

    /// Has every query take its readings as they come, whatever its `SAMPLING` says.
    pub fn stop_adapting(&mut self) {
        self.running.values_mut().for_each(|query| query.adaptive = None);
    }

    /// Gives every query's results this epoch, for a recording that is played more than once.
    pub fn set_epoch(&mut self, epoch: u64) {
        self.running.values_mut().for_each(|query| query.numbering.epoch = epoch);
    }

    /// Holds every adaptive query to a share of its readings, until it is next governed.
    pub fn allow(&mut self, share: f64) {
        let adaptive = self.running.values_mut().flat_map(|query| &mut query.adaptive);
        adaptive.for_each(|adaptive| adaptive.shedder.allow(share));
    }
}
