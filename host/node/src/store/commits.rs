//! What is stored of a running gateway, and when it is committed.

use std::time::{Duration, Instant};

use isotherm_core::engine::{Engine, RunRecord, Stored};
use serde::{Deserialize, Serialize};

use super::history::History;
use super::thread::{Progress, Reader, Receipt, StoreThread};
use super::{Changes, ResultQueue, Store, StoreError};
use crate::manifest::Manifest;

const RUN: &str = "run";
const QUERY: &str = "query/";
/// How soon to look again, when a commit is due and the last is still being written.
const BUSY_PAUSE: Duration = Duration::from_millis(100);

/// What is stored of the gateway itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Run {
    #[serde(flatten)]
    engine: RunRecord,
    filters: Option<Vec<String>>,
}

/// The manifest's settings.
#[derive(Default)]
struct Limits {
    commit_every: Duration,
    history_bytes: u64,
    spool_bytes: u64,
}

/// Gathers what has changed, and has the store's thread write it.
pub(crate) struct Commits {
    thread: StoreThread,
    pub(crate) history: History,
    /// What the gateway's session on the broker is subscribed to.
    pub(crate) filters: Option<Vec<String>>,
    /// Why the last commit failed.
    pub(crate) error: Option<StoreError>,
    limits: Limits,
    saved_run: Run,
    /// What the next commit takes along.
    changes: Changes,
    /// The number of a commit that holds everything up to its moment, and how far that is in the spool.
    pending: Option<(u64, u64)>,
    next: Instant,
}

impl Commits {
    /// Reads what the engine and the spool start from, and hands the store to its thread.
    pub(crate) fn open(store: Store) -> Result<(Self, Stored, ResultQueue), StoreError> {
        let run: Run = store.document(RUN)?.unwrap_or_default();
        let (history, spool) = (History::open(&store)?, ResultQueue::open(&store)?);
        let stored = Stored {
            run: run.engine.clone(),
            queries: store.documents(QUERY)?.into_iter().collect(),
            overlay: store.overlay()?.into_iter().collect(),
            latest_arrival: history.latest(),
        };
        let commits = Self {
            thread: StoreThread::start(store)?,
            history,
            filters: run.filters.clone(),
            error: None,
            limits: Limits::default(),
            saved_run: run,
            changes: Changes::default(),
            pending: None,
            next: Instant::now(),
        };
        Ok((commits, stored, spool))
    }

    pub(crate) fn configure(&mut self, manifest: &Manifest) {
        let (history_bytes, spool_bytes) = (manifest.history.bytes, manifest.spool);
        self.limits = Limits { commit_every: manifest.commit.into(), history_bytes, spool_bytes };
    }

    pub(crate) fn reader(&self) -> &Reader {
        &self.thread.reader
    }

    /// Refills the engine's windows from the history, which waits for the disk.
    pub(crate) fn recall(&mut self, engine: &mut Engine) -> Result<(), StoreError> {
        let before = engine.input_losses().future;
        let outcome = self.history.recall(engine, &self.thread.reader, &mut self.changes);
        if let dropped @ 1.. = engine.input_losses().future - before {
            let now = engine.now();
            tracing::warn!(
                "the clock has stepped back to {now}; {dropped} readings dated after that are dropped"
            );
        }
        outcome
    }

    /// Has the next commit take `changes` along.
    pub(crate) fn add(&mut self, changes: Changes) {
        self.changes.absorb(changes);
    }

    /// When [`Self::commit_if_due`] next has something to do.
    pub(crate) fn deadline(&self) -> Instant {
        self.next
    }

    pub(crate) fn commit_if_due(
        &mut self,
        engine: &mut Engine,
        spool: &mut ResultQueue,
        now: Instant,
    ) {
        let is_sound = self.error.is_none();
        if is_sound && engine.queries.is_overdrawn() {
            // Should this fail, results go out all the same: a crash brings a new epoch anyway.
            self.commit(engine, spool, false).wait().ok();
            return;
        }
        let is_pressing = is_sound && (self.history.is_pressing() || spool.is_pressing());
        if now < self.next && !is_pressing {
            return;
        }
        if self.thread.is_busy() {
            self.next = now + BUSY_PAUSE;
            return;
        }
        self.next = now + self.limits.commit_every;
        self.gather(engine, spool, false);
        if self.changes.is_empty() && is_sound {
            engine.overlay.committed();
        } else {
            self.thread.submit(std::mem::take(&mut self.changes));
        }
    }

    /// Commits now, without waiting. With `is_last` it says that the gateway stopped cleanly.
    pub(crate) fn commit(
        &mut self,
        engine: &mut Engine,
        spool: &mut ResultQueue,
        is_last: bool,
    ) -> Receipt {
        self.gather(engine, spool, is_last);
        self.thread.submit(std::mem::take(&mut self.changes))
    }

    fn gather(&mut self, engine: &mut Engine, spool: &mut ResultQueue, is_last: bool) {
        let (unsaved, changes) = (engine.save(is_last), &mut self.changes);
        unsaved
            .queries
            .iter()
            .for_each(|(name, record)| changes.put(format!("{QUERY}{name}"), record));
        let run = Run { engine: unsaved.run, filters: self.filters.clone() };
        if run != self.saved_run {
            changes.put(RUN, &run);
            self.saved_run = run;
        }
        // While the disk takes nothing, readings and results wait in their own bounded buffers.
        if self.error.is_none() || is_last {
            self.history.seal(&engine.sensors, changes);
            changes.set_overlay(engine.overlay.save(&engine.sensors.directory));
            self.pending = Some((self.thread.submitted + 1, spool.seal(changes)));
        }
        self.history.trim(engine.now() - engine.retention(), self.limits.history_bytes, changes);
        spool.trim(self.limits.spool_bytes, changes);
    }

    /// Waits for the store's thread to finish something.
    pub(crate) async fn progressed(&mut self) -> Progress {
        self.thread.progressed().await
    }

    pub(crate) fn on_progress(
        &mut self,
        Progress { tried, error }: Progress,
        engine: &mut Engine,
        spool: &mut ResultQueue,
    ) {
        match (&self.error, &error) {
            (None, Some(error)) => tracing::error!("{error}"),
            (Some(_), None) => tracing::info!("the state folder can be written again"),
            _ => {}
        }
        self.error = error;
        if let Some((_, spooled)) =
            self.pending.take_if(|(it, _)| self.error.is_none() && *it <= tried)
        {
            spool.saved(spooled);
            engine.overlay.committed();
        }
    }
}
