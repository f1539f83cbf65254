//! The thread that commits.

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread::JoinHandle;

use rusqlite::Connection;
use tokio::sync::watch;

use super::{Changes, StoreError};

/// How far the writer has come.
#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    /// The number of the last commit that it tried.
    pub(crate) tried: u64,
    /// Why that one failed. Its changes go with the next.
    pub(crate) error: Option<StoreError>,
}

/// The outcome of one commit, once it is known.
pub(crate) struct Receipt(mpsc::Receiver<Result<(), StoreError>>);

impl Receipt {
    pub(crate) fn wait(self) -> Result<(), StoreError> {
        self.0.recv().expect("the writer answers every commit")
    }
}

struct Commit {
    changes: Changes,
    done: mpsc::Sender<Result<(), StoreError>>,
}

/// The writing end of the store. Dropping it waits for what has been submitted.
pub(crate) struct Writer {
    running: Option<(mpsc::Sender<Commit>, JoinHandle<()>)>,
    progress: watch::Receiver<Progress>,
    submitted: u64,
}

impl Writer {
    pub(super) fn start(mut db: Connection, path: PathBuf) -> Result<Self, StoreError> {
        let (commits, inbox) = mpsc::channel();
        let (report, progress) = watch::channel(Progress::default());
        let no_thread = StoreError::unusable(&path, "there is no room for another thread");
        let thread = std::thread::Builder::new().name("store".into()).spawn(move || {
            let mut unwritten = Changes::default();
            for (Commit { changes, done }, tried) in inbox.into_iter().zip(1..) {
                unwritten.absorb(changes);
                let outcome = unwritten.write(&mut db).map_err(|e| StoreError::sqlite(&path, e));
                match outcome {
                    Ok(()) => unwritten = Changes::default(),
                    // Emptying the log may be all the room that the next try needs.
                    Err(_) => drop(db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")),
                }
                report.send_replace(Progress { tried, error: outcome.clone().err() });
                done.send(outcome).ok();
                // A commit follows whatever frees much, and this thread has time.
                crate::allocator::trim();
            }
        });
        Ok(Self {
            running: Some((commits, thread.map_err(|_| no_thread)?)),
            progress,
            submitted: 0,
        })
    }

    pub(crate) fn submit(&mut self, changes: Changes) -> Receipt {
        let (done, outcome) = mpsc::channel();
        if let Some((commits, _)) = &self.running {
            commits.send(Commit { changes, done }).ok();
            self.submitted += 1;
        }
        Receipt(outcome)
    }

    /// The number of the last commit submitted.
    pub(crate) fn submitted(&self) -> u64 {
        self.submitted
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.progress.borrow().tried < self.submitted
    }

    /// Waits until another commit has been tried.
    pub(crate) async fn progressed(&mut self) -> Progress {
        self.progress.changed().await.expect("the writer runs until it is dropped");
        self.progress.borrow().clone()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((commits, thread)) = self.running.take() {
            drop(commits);
            thread.join().ok();
        }
    }
}
