//! Commits the gateway's state, and rebuilds it after a restart or a step back of the clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use isotherm_bundles::Registry;
use isotherm_core::overlay::Overlay;
use isotherm_core::{Directory, Reading, Span, Time};
use serde::{Deserialize, Serialize};

use super::outlet::Outlet;
use super::query::{Record, Running};
use super::{Gateway, links};
use crate::api::Problem;
use crate::control::Job;
use crate::manifest::{Manifest, Source};
use crate::plan::User;
use crate::store::{Changes, History, Progress, Receipt, Store, StoreError, Writer};

const RUN: &str = "run";
const QUERY: &str = "query/";

/// What is stored of the gateway itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Run {
    /// The epoch of new queries.
    epoch: u64,
    /// The greatest epoch of any query.
    last_epoch: u64,
    /// The clock at a clean stop; none while the gateway runs, and so after a crash.
    stopped_at: Option<Time>,
    /// What its session on the broker is subscribed to.
    filters: Option<Vec<String>>,
}

/// A commit that holds everything up to the moment it was made.
struct Pending {
    number: u64,
    spooled: u64,
}

pub(super) struct Persistence {
    pub(super) store: Store,
    pub(super) writer: Writer,
    pub(super) history: History,
    run: Run,
    /// As last submitted: the run, each query there has ever been, and the registry.
    saved_run: Run,
    pub(super) records: BTreeMap<String, Record>,
    saved_registry: Registry,
    pub(super) plan_unsaved: bool,
    /// What the next commit takes along.
    changes: Changes,
    pending: Option<Pending>,
    pub(super) next_commit: Instant,
    /// Why the last commit failed.
    pub(super) error: Option<StoreError>,
}

impl Persistence {
    pub(super) fn open(
        store: Store,
        writer: Writer,
        saved_registry: Registry,
    ) -> Result<Self, StoreError> {
        let run: Run = store.document(RUN)?.unwrap_or_default();
        Ok(Self {
            history: History::open(&store)?,
            records: store.documents(QUERY)?.into_iter().collect(),
            store,
            writer,
            saved_run: run.clone(),
            run,
            saved_registry,
            plan_unsaved: true,
            changes: Changes::default(),
            pending: None,
            next_commit: Instant::now(),
            error: None,
        })
    }

    pub(super) fn overlay(
        &self,
        manifest: &Manifest,
        directory: &mut Directory,
        now: Time,
    ) -> Result<Overlay, StoreError> {
        Ok(Overlay::restore(links::config(manifest), self.store.overlay()?, directory, now))
    }

    pub(super) fn stopped_at(&self) -> Option<Time> {
        self.run.stopped_at
    }

    pub(super) fn filters(&self) -> Option<Vec<String>> {
        self.run.filters.clone()
    }

    pub(super) fn set_filters(&mut self, filters: Vec<String>) {
        self.run.filters = Some(filters);
    }

    pub(super) fn epoch(&self) -> u64 {
        self.run.epoch
    }

    /// An epoch that this state folder has not had. It is taken from the time, so that a new
    /// folder does not repeat an old one's.
    pub(super) fn new_epoch(&mut self, now: Time) -> u64 {
        let millis = (now.micros() / 1000).max(0).unsigned_abs();
        self.run.last_epoch = millis.max(self.run.last_epoch + 1);
        self.run.last_epoch
    }

    /// Keeps the counters of a query that is gone.
    pub(super) fn bury(&mut self, name: &str, record: Record) {
        self.save(name, Record { shape: None, phenomena: BTreeMap::new(), ..record });
    }

    fn save(&mut self, name: &str, record: Record) {
        if self.records.get(name) != Some(&record) {
            self.changes.put(format!("{QUERY}{name}"), &record);
            self.records.insert(name.to_owned(), record);
        }
    }

    /// Gives every query a new epoch, after which consumers forget what they have folded.
    fn start_afresh(&mut self, now: Time) {
        self.run.epoch = self.new_epoch(now);
        for (name, record) in self.records.clone().into_iter().filter(|(_, it)| it.shape.is_some())
        {
            let (epoch, start) = (self.run.epoch, record.start.min(now));
            self.save(&name, Record { epoch, start, pairs_digest: None, ..record });
        }
    }
}

impl Gateway {
    /// Brings back the queries and their windows, as of the last commit.
    pub(super) fn restore(&mut self) -> Result<(), Problem> {
        let (wall, skew) = (self.inputs.clock.wall(), self.plan.manifest.skew);
        let stopped_at = self.persistence.run.stopped_at.take();
        let latest = stopped_at.max(self.persistence.history.latest());
        if latest.is_some_and(|latest| latest > wall + skew) {
            self.inputs.clock.set(wall);
            self.drop_future()?;
        } else if stopped_at.is_none() {
            self.inputs.clock.set(latest.map_or(wall, |latest| latest.max(wall)));
            self.persistence.start_afresh(wall);
        }
        self.rebuild_queries();
        for (name, record) in self.persistence.records.clone() {
            if record.shape.is_some() && !self.queries.contains_key(&name) {
                self.persistence.bury(&name, record);
                self.withdraw_state(&name);
            } else if record.was_active {
                self.outputs.was_active(&name);
            }
        }
        self.follow_queries();
        Ok(self.recall_history()?)
    }

    /// Starts the clock and takes readings in, once it is on disk that the gateway is running.
    pub(crate) fn begin(&mut self) -> Result<(), Problem> {
        self.commit().wait()?;
        self.begun = true;
        self.begin_turn();
        self.follow_drivers();
        Ok(())
    }

    /// Makes each query of the plan anew from its record, with an empty window.
    fn rebuild_queries(&mut self) {
        let plan = self.plan.clone();
        for (name, statement) in &plan.decisions.queries {
            let record = self.persistence.records.get(name);
            let Some(record) = record.filter(|it| it.shape == Some(statement.shape())) else {
                continue;
            };
            let mut outlet = Outlet::new(&plan.manifest.node, name, record.epoch, record.next);
            if let Some(before) = self.queries.remove(name) {
                outlet.take_over(before.outlet);
            }
            let mut query =
                Running::new(statement, record.start, plan.manifest.history.age, outlet);
            query.resume(record, &mut self.inputs.directory);
            self.enlist(name, query);
        }
    }

    fn recall_history(&mut self) -> Result<(), StoreError> {
        let (wall, inputs) = (self.inputs.clock.wall(), &mut self.inputs);
        for id in self.persistence.history.pages() {
            let page = History::page(&self.persistence.store, id, &mut inputs.directory)?;
            for (&sensor, entry) in page.entries.iter().filter(|_| !self.begun) {
                let Some(entry) = inputs.entry(entry) else { continue };
                let by_driver = matches!(inputs.manifest.sensors[entry].source, Source::Driver(_));
                let placed = by_driver.then(|| inputs.directory.positions().of(sensor));
                if inputs.roster.entry_of(sensor).is_none() {
                    inputs.enrol(sensor, entry, placed);
                }
            }
            let mut own: Vec<Reading> = Vec::new();
            for arrival in &page.arrivals {
                inputs.recall(arrival, wall, !self.begun);
                own.extend(
                    page.entries.contains_key(&arrival.reading.sensor).then_some(arrival.reading),
                );
            }
            if !self.begun {
                self.links.overlay.publish(&own);
            }
            self.queries
                .values_mut()
                .for_each(|query| query.recall(&page.arrivals, &inputs.directory));
        }
        Ok(())
    }

    fn drop_future(&mut self) -> Result<(), StoreError> {
        let (now, persistence) = (self.inputs.clock.now(), &mut self.persistence);
        let dropped =
            persistence.history.rewind(now, &persistence.store, &mut persistence.changes)?;
        tracing::warn!(
            "the clock has stepped back to {now}; {dropped} readings dated after that are dropped"
        );
        persistence.start_afresh(now);
        self.inputs.step_back(dropped);
        persistence.writer.submit(std::mem::take(&mut persistence.changes)).wait()
    }

    /// Starts every query over, from what the history holds up to the clock's new time.
    pub(super) fn step_back(&mut self) {
        let stored = self.commit().wait().and_then(|()| self.drop_future());
        if stored.is_err() {
            self.persistence.start_afresh(self.inputs.clock.now());
            self.inputs.step_back(0);
        }
        self.rebuild_queries();
        if let Err(error) = stored.and_then(|()| self.recall_history()) {
            tracing::error!("the windows are lost with the step back of the clock: {error}");
        }
        let joins =
            self.plan.bindings.keys().filter(|it| matches!(it, User::Query(_) | User::Shadow(_)));
        joins.for_each(|user| drop(self.control.send(Job::Restart(user.clone()))));
        self.sensors_unsurveyed = true;
    }

    pub(super) fn commit_if_due(&mut self) {
        let persistence = &self.persistence;
        let is_sound = persistence.error.is_none();
        if is_sound && self.queries.values().any(|query| query.outlet.is_overdrawn()) {
            // Should this fail, results go out all the same: a crash brings a new epoch anyway.
            self.commit().wait().ok();
            return;
        }
        let is_pressing =
            is_sound && (persistence.history.is_pressing() || self.publisher.spool.is_pressing());
        if persistence.next_commit > self.inputs.instant && !is_pressing {
            return;
        }
        if persistence.writer.is_busy() {
            self.persistence.next_commit = self.inputs.instant + Duration::from_millis(100);
            return;
        }
        self.persistence.next_commit =
            self.inputs.instant + Duration::from(self.plan.manifest.commit);
        self.gather(false);
        if self.persistence.changes.is_empty() && is_sound {
            self.links.overlay.committed();
        } else {
            self.submit();
        }
    }

    /// Commits now, without waiting.
    pub(crate) fn commit(&mut self) -> Receipt {
        self.gather(false);
        self.submit()
    }

    /// Commits everything, and notes that the gateway stopped cleanly.
    pub(super) fn commit_last(&mut self) -> Result<(), StoreError> {
        self.persistence.run.stopped_at = Some(self.inputs.clock.now());
        self.persistence.error = None;
        self.gather(true);
        self.submit().wait()
    }

    fn gather(&mut self, is_last: bool) {
        let (persistence, manifest) = (&mut self.persistence, &self.plan.manifest);
        let (directory, roster) = (&self.inputs.directory, &self.inputs.roster);
        for (name, query) in &mut self.queries {
            persistence.save(name, query.record(directory, is_last));
        }
        let changes = &mut persistence.changes;
        if std::mem::take(&mut persistence.plan_unsaved) {
            self.plan.save(&persistence.saved_registry, changes);
            persistence.saved_registry = self.plan.registry.clone();
        }
        if persistence.run != persistence.saved_run {
            changes.put(RUN, &persistence.run);
            persistence.saved_run = persistence.run.clone();
        }
        // While the disk takes nothing, readings and results wait in their own bounded buffers.
        if persistence.error.is_none() {
            let entry_of =
                |sensor| roster.entry_of(sensor).map(|entry| &*manifest.sensors[entry].id);
            persistence.history.seal(directory, entry_of, changes);
            changes.set_overlay(self.links.overlay.save(directory));
            let spooled = self.publisher.spool.seal(changes);
            persistence.pending =
                Some(Pending { number: persistence.writer.submitted() + 1, spooled });
        }
        let windows = self.queries.values().filter_map(|query| query.statement.query.window());
        let keep = (manifest.history.age + windows.max().unwrap_or(Span::ZERO))
            .max(self.links.overlay.retention());
        persistence.history.trim(self.inputs.clock.now() - keep, manifest.history.bytes, changes);
        self.publisher.spool.trim(manifest.spool, changes);
    }

    fn submit(&mut self) -> Receipt {
        self.persistence.writer.submit(std::mem::take(&mut self.persistence.changes))
    }

    pub(super) fn on_committed(&mut self, Progress { tried, error }: Progress) {
        match (&self.persistence.error, &error) {
            (None, Some(error)) => tracing::error!("{error}"),
            (Some(_), None) => tracing::info!("the state folder can be written again"),
            _ => {}
        }
        self.persistence.error = error;
        let is_sound = self.persistence.error.is_none();
        if let Some(done) = self.persistence.pending.take_if(|it| is_sound && it.number <= tried) {
            self.publisher.spool.saved(done.spooled);
            self.links.overlay.committed();
        }
    }
}
