//! Sends the gateway's readings on to other databases.
//!
//! Each export is a thread that follows a [`Cursor`] through the archive. So nothing is queued, and
//! an outage loses only what the archive has let go meanwhile.

mod influx;
mod lines;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use isotherm_archive::{Archive, Cursor};
use sha2::{Digest, Sha256};

use self::influx::{Failure, Server};
use crate::api::Problem;
use crate::history::in_background;
use crate::manifest::{Export, Manifest};

/// The pause after a first failure, and the longest that it doubles to.
const PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));
/// How often its place is stored. After a crash, what followed that is sent again.
const SAVE_EVERY: Duration = Duration::from_secs(300);
/// For how long a refusal is listed among the problems.
const REFUSAL_LIFE: Duration = Duration::from_secs(3600);
/// How long a stopping gateway waits for the exports to store their places.
const CLOSE_WITHIN: Duration = Duration::from_secs(2);

/// How an export is doing.
#[derive(Default)]
struct Progress {
    /// Why nothing gets through.
    trouble: Option<String>,
    last_refusal: Option<(String, Instant)>,
    /// Readings in the batches that were passed over.
    refused: u64,
    /// Segments that the archive let go before they were sent.
    missed: u64,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Progress>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Nothing is ever sent on these channels: each says its word by closing.
struct Running {
    settings: Export,
    progress: Shared,
    keep_going: mpsc::Sender<()>,
    ended: mpsc::Receiver<()>,
}

impl Running {
    fn stop(self) -> mpsc::Receiver<()> {
        drop(self.keep_going);
        self.ended
    }
}

#[derive(Default)]
pub(crate) struct Exports(Vec<Running>);

impl Exports {
    /// Runs the exports of `manifest` from now on. Those that stay are not disturbed.
    pub(crate) fn configure(&mut self, manifest: &Manifest, archive: &Arc<Archive>) {
        let mut old = std::mem::take(&mut self.0);
        for settings in &manifest.exports {
            let same = old.extract_if(.., |it| it.settings.target == settings.target).next();
            self.0.push(match same {
                Some(same) if same.settings == *settings => same,
                same => start(settings, same, manifest, archive.clone()),
            });
        }
    }

    /// The readings that servers have refused, and the segments that went before they were sent.
    pub(crate) fn losses(&self) -> (u64, u64) {
        let each = self.0.iter().map(|it| it.progress.lock());
        each.fold((0, 0), |(refused, missed), it| (refused + it.refused, missed + it.missed))
    }

    /// Each with its fix.
    pub(crate) fn problems(&self, now: Instant) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(move |Running { settings, progress, .. }| {
            let Progress { trouble, last_refusal, missed, .. } = &*progress.lock();
            let waits = trouble.as_ref().map(|why| format!("waits: {why}"));
            let refusal = last_refusal.as_ref().filter(|(_, at)| now < *at + REFUSAL_LIFE);
            let refused = refusal.map(|(why, _)| format!("passed over a batch: {why}"));
            let missed = (*missed > 0).then(|| {
                "fell behind the archive, and lacks what that let go; raise `archive.bytes`"
                    .to_owned()
            });
            let host = crate::web::host(settings.url.expose());
            let problems = [waits, refused, missed].into_iter().flatten();
            problems.map(move |problem| format!("the export to {host} {problem}"))
        })
    }

    pub(crate) fn close(self) {
        let deadline = Instant::now() + CLOSE_WITHIN;
        for ended in Vec::from_iter(self.0.into_iter().map(Running::stop)) {
            ended.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        }
    }
}

/// An export `before` it to the same target has the same cursor, and so has to end first.
fn start(
    settings: &Export,
    before: Option<Running>,
    manifest: &Manifest,
    archive: Arc<Archive>,
) -> Running {
    let ((keep_going, told), (alive, ended)) = (mpsc::channel(), mpsc::channel());
    let progress = before.as_ref().map(|it| it.progress.clone()).unwrap_or_default();
    let (before, settings) = (before.map(Running::stop), settings.clone());
    let digest = Sha256::digest(&settings.target);
    let name = format!("influx-{:016x}", u64::from_be_bytes(std::array::from_fn(|n| digest[n])));
    let exporter = Exporter {
        server: Server::new(settings.clone()),
        node: manifest.node.clone(),
        idle: Duration::from(manifest.commit).clamp(PAUSES.0, PAUSES.1),
        progress: progress.clone(),
        told,
    };
    let started = in_background("export", move || {
        before.inspect(|ended| _ = ended.recv());
        let cursor = archive.cursor(&name);
        drop(archive);
        let outcome = cursor.map_err(Problem::from).and_then(|cursor| exporter.run(cursor));
        exporter.note(outcome.err().map(|problem| problem.to_string()));
        drop(alive);
    });
    if let Err(problem) = started {
        progress.lock().trouble = Some(problem.to_string());
    }
    Running { settings, progress, keep_going, ended }
}

struct Exporter {
    server: Server,
    node: String,
    /// How long it rests once it has caught up.
    idle: Duration,
    progress: Shared,
    told: mpsc::Receiver<()>,
}

impl Exporter {
    fn run(&self, mut cursor: Cursor) -> Result<(), Problem> {
        let (mut rest, mut backoff, mut saved_at) = (Duration::ZERO, PAUSES.0, Instant::now());
        let missed_before = self.progress.lock().missed;
        while self.told.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
            let mut outcome = self.step(&mut cursor);
            if outcome.is_ok() && saved_at.elapsed() >= SAVE_EVERY {
                saved_at = Instant::now();
                outcome = cursor.save().map_err(|it| it.to_string()).and(outcome);
            }
            (rest, backoff) = match outcome {
                Ok(true) => (Duration::ZERO, PAUSES.0),
                Ok(false) => (self.idle, PAUSES.0),
                Err(_) => (backoff, PAUSES.1.min(backoff * 2)),
            };
            self.note(outcome.err());
            self.progress.lock().missed = missed_before + cursor.missed();
        }
        Ok(cursor.save()?)
    }

    /// Sends the next batch, and says whether there was one.
    fn step(&self, cursor: &mut Cursor) -> Result<bool, String> {
        let Some(delivery) = cursor.peek().map_err(|it| it.to_string())? else { return Ok(false) };
        self.deliver(&lines::write(&delivery.readings, &delivery.directory, &self.node))?;
        cursor.pass(&delivery);
        Ok(true)
    }

    /// An error means that it is worth trying again.
    fn deliver(&self, lines: &[String]) -> Result<(), String> {
        match if lines.is_empty() { Ok(()) } else { self.server.write(&lines.concat()) } {
            Ok(()) => {}
            Err(Failure::Passing(why)) => return Err(why),
            Err(Failure::Busy(why, pause)) => {
                self.note(Some(why.clone()));
                self.told.recv_timeout(pause).ok();
                return Err(why);
            }
            Err(Failure::TooLarge(_)) if lines.len() > 1 => {
                lines.chunks(lines.len().div_ceil(2)).try_for_each(|half| self.deliver(half))?;
            }
            Err(Failure::Refused(why) | Failure::TooLarge(why)) => {
                tracing::warn!("an export passes over {} readings: {why}", lines.len());
                let mut progress = self.progress.lock();
                progress.refused += lines.len() as u64;
                progress.last_refusal = Some((why, Instant::now()));
            }
        }
        Ok(())
    }

    fn note(&self, trouble: Option<String>) {
        let before = std::mem::replace(&mut self.progress.lock().trouble, trouble.clone());
        if let Some(why) = trouble.filter(|why| before.as_ref() != Some(why)) {
            tracing::warn!("an export waits: {why}");
        }
    }
}
