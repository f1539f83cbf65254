//! What is stored of a running gateway, and when it is committed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use isotherm_archive::Archive;
use isotherm_core::engine::{Engine, RunRecord, Stored};
use isotherm_core::{Arrival, Time};
use serde::{Deserialize, Serialize};

use super::changes::MARK;
use super::thread::{Progress, Reader, Receipt, StoreThread};
use super::{Changes, ResultQueue, Store, StoreError, archive, identity};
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
struct Limits {
    commit_every: Duration,
    archive: isotherm_archive::Limits,
    spool_bytes: u64,
}

impl Limits {
    fn of(manifest: &Manifest) -> Self {
        let (commit_every, spool_bytes) = (manifest.commit.into(), manifest.spool);
        Self { commit_every, archive: archive::limits(manifest), spool_bytes }
    }
}

/// Gathers what has changed, and has the store's thread write it.
pub(crate) struct Commits {
    /// It is closed before the thread, which holds the folder's lock.
    pub(crate) archive: Arc<Archive>,
    thread: StoreThread,
    folder: PathBuf,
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
    opened: Instant,
    /// The clock at the end of the last run, as far as that is known, until the first recall.
    last_run: Option<Time>,
    /// What a migration at this start could not bring along.
    losses: Vec<String>,
}

impl Commits {
    /// Reads what the engine and the spool start from, and hands the store to its thread.
    pub(crate) fn open(
        mut store: Store,
        manifest: &Manifest,
    ) -> Result<(Self, Stored, ResultQueue), StoreError> {
        let (mut run, mut changes): (Run, _) =
            (store.document(RUN)?.unwrap_or_default(), Changes::default());
        if store.is_copy {
            tracing::warn!("the state folder is a copy, so every query begins a new epoch");
            run.engine.stopped_at = None;
        }
        if identity::is_intact(&store)? != Some(true) {
            identity::renew(&store.folder, &mut changes);
        }
        let (limits, spool) = (Limits::of(manifest), ResultQueue::open(&store)?);
        let folder = archive::archive_folder(&store.folder);
        let archive = Archive::open(&folder, limits.archive, store.document(MARK)?)?;
        let stored = Stored {
            run: run.engine.clone(),
            queries: store.documents(QUERY)?.into_iter().collect(),
            overlay: store.overlay()?.into_iter().collect(),
            latest_arrival: archive.latest(),
        };
        let commits = Self {
            archive: archive.into(),
            losses: std::mem::take(&mut store.losses),
            folder: store.folder.clone(),
            thread: StoreThread::start(store)?,
            last_run: run.engine.stopped_at.or(stored.latest_arrival),
            opened: Instant::now(),
            filters: run.filters.clone(),
            error: None,
            limits,
            saved_run: run,
            changes,
            pending: None,
            next: Instant::now(),
        };
        Ok((commits, stored, spool))
    }

    pub(crate) fn configure(&mut self, manifest: &Manifest) {
        self.limits = Limits::of(manifest);
        let zone = manifest.timezone.clone();
        self.thread.reader.run(move |store| archive::store_zone(&store.folder, &zone));
    }

    pub(crate) fn reader(&self) -> &Reader {
        &self.thread.reader
    }

    /// Refills the engine's windows from the archive, which waits for the disk.
    pub(crate) fn recall(&mut self, engine: &mut Engine) -> Result<(), StoreError> {
        archive::recall(&self.archive, engine, self.last_run.take().unwrap_or(Time::MAX))
    }

    pub(crate) fn add_arrivals(&self, arrivals: &[Arrival], engine: &Engine) {
        archive::add_arrivals(&self.archive, arrivals, engine);
    }

    /// What is wrong with the state folder, each with its fix.
    pub(crate) fn problems(&self) -> impl Iterator<Item = String> {
        let error = self.error.iter().map(ToString::to_string);
        error.chain(archive::problems(&self.archive)).chain(self.losses.iter().cloned())
    }

    /// Has the next commit take `changes` along.
    pub(crate) fn add(&mut self, changes: Changes) {
        self.changes.absorb(changes);
    }

    /// When the next routine commit is due.
    pub(crate) fn deadline(&self) -> Instant {
        self.next
    }

    /// Has the next routine commit come no later than `now`.
    pub(crate) fn hurry(&mut self, now: Instant) {
        self.next = self.next.min(now);
    }

    /// Whether it is time for [`Self::commit_routinely`].
    pub(crate) fn is_due(&self, engine: &Engine, spool: &ResultQueue, now: Instant) -> bool {
        let is_pressing =
            || engine.queries.is_overdrawn() || self.archive.is_pressing() || spool.is_pressing();
        now >= self.next || self.error.is_none() && is_pressing()
    }

    pub(crate) fn commit_routinely(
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
        if self.thread.is_busy() {
            self.next = now + BUSY_PAUSE;
            return;
        }
        self.next = now + self.limits.commit_every;
        self.gather(engine, spool, false);
        if self.changes.is_empty() && !self.archive.has_uncommitted() && is_sound {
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
        if is_last {
            identity::renew(&self.folder, changes);
        }
        // While the disk takes nothing, readings and results wait in their own bounded buffers.
        if self.error.is_none() || is_last {
            changes.archive = Some(self.archive.commit());
            changes.set_overlay(engine.overlay.save(&engine.sensors.directory));
            self.pending = Some((self.thread.submitted + 1, spool.seal(changes)));
        }
        let uptime = self.opened.elapsed().into();
        self.archive.maintain(self.limits.archive, engine.now() - engine.retention(), uptime);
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
