//! The one thread that reads and writes the store while the gateway runs.

use std::sync::mpsc;
use std::thread::JoinHandle;

use tokio::sync::watch;

use super::{Changes, Store, StoreError};

/// How far the thread has come.
#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    /// The number of the last commit that it tried.
    pub(super) tried: u64,
    /// Why that one failed. Its changes go with the next.
    pub(super) error: Option<StoreError>,
}

/// The outcome of one commit or read, once it is known.
pub(crate) struct Receipt<T = ()>(mpsc::Receiver<Result<T, StoreError>>);

impl<T> Receipt<T> {
    pub(crate) fn wait(self) -> Result<T, StoreError> {
        self.0.recv().expect("the store's thread answers everything")
    }

    pub(super) fn poll(&self) -> Option<Result<T, StoreError>> {
        self.0.try_recv().ok()
    }
}

enum Job {
    Commit(Changes, mpsc::Sender<Result<(), StoreError>>),
    Read(Box<dyn FnOnce(&Store) + Send>),
    Stop,
}

/// Has the thread read, once it has tried all the commits submitted so far.
#[derive(Clone)]
pub(crate) struct Reader(mpsc::Sender<Job>);

impl Reader {
    /// `work` passes on what it finds by itself.
    pub(crate) fn run(&self, work: impl FnOnce(&Store) + Send + 'static) {
        self.0.send(Job::Read(Box::new(work))).ok();
    }

    pub(super) fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, StoreError> + Send + 'static,
    ) -> Receipt<T> {
        let (done, outcome) = mpsc::channel();
        self.run(move |store| drop(done.send(work(store))));
        Receipt(outcome)
    }
}

/// Dropping it waits for what has been submitted, and closes the store.
pub(super) struct StoreThread {
    pub(super) reader: Reader,
    thread: Option<JoinHandle<()>>,
    progress: watch::Receiver<Progress>,
    /// The number of the last commit submitted.
    pub(super) submitted: u64,
}

impl StoreThread {
    pub(super) fn start(store: Store) -> Result<Self, StoreError> {
        let (jobs, inbox) = mpsc::channel();
        let (report, progress) = watch::channel(Progress::default());
        let no_thread = StoreError::unusable(&store.path, "there is no room for another thread");
        let thread = std::thread::Builder::new().name("store".into());
        let thread = thread.spawn(move || serve(store, &inbox, &report)).map_err(|_| no_thread)?;
        Ok(Self { reader: Reader(jobs), thread: Some(thread), progress, submitted: 0 })
    }

    pub(super) fn submit(&mut self, changes: Changes) -> Receipt {
        let (done, outcome) = mpsc::channel();
        self.reader.0.send(Job::Commit(changes, done)).ok();
        self.submitted += 1;
        Receipt(outcome)
    }

    pub(super) fn is_busy(&self) -> bool {
        self.progress.borrow().tried < self.submitted
    }

    /// Waits until another commit has been tried, or a read is done.
    pub(super) async fn progressed(&mut self) -> Progress {
        self.progress.changed().await.expect("the thread runs until this is dropped");
        self.progress.borrow().clone()
    }
}

fn serve(mut store: Store, inbox: &mpsc::Receiver<Job>, report: &watch::Sender<Progress>) {
    let mut unwritten = Changes::default();
    for job in inbox {
        match job {
            Job::Commit(changes, done) => {
                unwritten.absorb(changes);
                let outcome = unwritten.write(&mut store);
                match outcome {
                    Ok(()) => unwritten = Changes::default(),
                    // Emptying the log may be all the room that the next try needs.
                    Err(_) => drop(store.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")),
                }
                report
                    .send_modify(|it| (it.tried, it.error) = (it.tried + 1, outcome.clone().err()));
                done.send(outcome).ok();
                // A commit follows whatever frees much, and this thread has time.
                crate::allocator::trim();
            }
            Job::Read(work) => {
                work(&store);
                report.send_modify(|_| ());
            }
            Job::Stop => return,
        }
    }
}

impl Drop for StoreThread {
    fn drop(&mut self) {
        self.reader.0.send(Job::Stop).ok();
        self.thread.take().map(JoinHandle::join);
    }
}
