//! Reaches the control thread from others.

use std::sync::{Arc, mpsc};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};

use super::setup::{Left, Setup};
use crate::api::{Done, Problem, ProblemKind, Reply, Request};
use crate::manifest::Manifest;
use crate::runtime::Need;

/// The most changes that wait their turn.
const MAX_WAITING: usize = 16;

pub(super) type Outcome = Result<Done, Problem>;

pub(crate) enum Job {
    Request {
        request: Request,
        /// The gateway that it came through, if it came from afar.
        relay: Option<String>,
        answer: oneshot::Sender<Outcome>,
        /// Bounds how many requests wait.
        _permit: OwnedSemaphorePermit,
    },
    /// A change that has waited for this gateway, or why it is not allowed. How it ends is stored.
    Left {
        left: Left,
        request: Result<Request, Problem>,
        relay: String,
    },
    /// The manifest file has been read again.
    Reload(Box<Manifest>, oneshot::Sender<Outcome>),
    /// From the engine's thread.
    Need(Need),
    Stop,
}

#[derive(Clone)]
pub(crate) struct ControlHandle {
    jobs: mpsc::Sender<Job>,
    waiting: Arc<Semaphore>,
    setup: watch::Receiver<Arc<Setup>>,
}

impl ControlHandle {
    pub(crate) fn new(setup: watch::Receiver<Arc<Setup>>) -> (Self, mpsc::Receiver<Job>) {
        let (jobs, inbox) = mpsc::channel();
        (Self { jobs, waiting: Arc::new(Semaphore::new(MAX_WAITING)), setup }, inbox)
    }

    /// The setup in force. It changes on the engine's thread, so there it matches what runs.
    pub(crate) fn setup(&self) -> Arc<Setup> {
        self.setup.borrow().clone()
    }

    pub(crate) fn send(&self, job: Job) -> Result<(), Problem> {
        self.jobs.send(job).map_err(Problem::stopping)
    }

    /// `relay` is the gateway that the request came through, if it came from afar.
    pub(crate) async fn change(self, request: Request, relay: Option<String>) -> Reply {
        let permit = self.waiting.clone().try_acquire_owned().map_err(|_| {
            let message = format!("{MAX_WAITING} changes are already waiting");
            Problem::new(ProblemKind::Unavailable, message).with_help("try again in a moment")
        })?;
        let (answer, answered) = oneshot::channel();
        self.send(Job::Request { request, relay, answer, _permit: permit })?;
        Ok(serde_json::json!(answered.await.map_err(Problem::stopping)??))
    }
}
