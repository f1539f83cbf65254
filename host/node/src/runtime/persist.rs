//! What is stored of a running gateway, and when it is committed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use isotherm_bundles::Registry;
use isotherm_core::overlay::Overlay;
use isotherm_core::{Directory, Span, Time};
use serde::{Deserialize, Serialize};

use super::query::Record;
use super::waiting::Waiting;
use super::{Gateway, links};
use crate::manifest::Manifest;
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
    /// Only after a clean stop.
    #[serde(default)]
    waiting: Vec<Waiting>,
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

    /// The same, and from now on the store says that the gateway is running.
    pub(super) fn take_stopped_at(&mut self) -> Option<Time> {
        self.run.stopped_at.take()
    }

    pub(super) fn take_waiting(&mut self) -> Vec<Waiting> {
        std::mem::take(&mut self.run.waiting)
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

    /// Drops from the history what is dated after `now`, and says how many readings that was.
    pub(super) fn rewind(&mut self, now: Time) -> Result<u64, StoreError> {
        let dropped = self.history.rewind(now, &self.store, &mut self.changes)?;
        self.start_afresh(now);
        self.writer.submit(std::mem::take(&mut self.changes)).wait().map(|()| dropped)
    }

    /// Gives every query a new epoch, after which consumers forget what they have folded.
    pub(super) fn start_afresh(&mut self, now: Time) {
        self.run.epoch = self.new_epoch(now);
        for (name, record) in self.records.clone().into_iter().filter(|(_, it)| it.shape.is_some())
        {
            let (epoch, start) = (self.run.epoch, record.start.min(now));
            self.save(&name, Record { epoch, start, pairs_digest: None, ..record });
        }
    }
}

impl Gateway {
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
            self.inputs.instant + Duration::from(self.setup.manifest.commit);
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
        self.persistence.run.waiting = self.inputs.suspend();
        self.persistence.error = None;
        self.gather(true);
        self.submit().wait()
    }

    fn gather(&mut self, is_last: bool) {
        let (persistence, manifest) = (&mut self.persistence, &self.setup.manifest);
        let (directory, roster) = (&self.inputs.directory, &self.inputs.roster);
        for (name, query) in &mut self.queries {
            persistence.save(name, query.record(directory, is_last));
        }
        let changes = &mut persistence.changes;
        if std::mem::take(&mut persistence.plan_unsaved) {
            self.setup.save(&persistence.saved_registry, changes);
            persistence.saved_registry = self.setup.registry.clone();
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
