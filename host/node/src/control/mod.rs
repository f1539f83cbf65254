//! Makes changes to a running gateway, one at a time, on a thread where they may take their time.

mod enact;
mod manifests;
mod recovery;
pub mod remote;
mod requests;
pub(crate) mod setup;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use isotherm_bundles::Sandbox;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

pub(crate) use self::enact::{Prepared, prepare};
use self::manifests::ReachCheck;
pub(crate) use self::manifests::choose_manifest;
use self::recovery::Backoff;
use crate::api::{Done, Incident, Problem, Request};
use crate::control::setup::{Role, Setup};
use crate::manifest::Manifest;
use crate::runtime::RuntimeHandle;

type Answer = oneshot::Sender<Result<Done, Problem>>;

pub(crate) enum Job {
    Request {
        request: Request,
        /// The gateway that it came through, if it came from afar.
        relay: Option<String>,
        answer: Answer,
        /// Bounds how many requests wait.
        _permit: OwnedSemaphorePermit,
    },
    /// The manifest file has been read again.
    Reload(Box<Manifest>, Answer),
    /// A bundle has failed its user.
    Recover(Role, Incident),
    /// A user needs new instances, through no fault of its bundles.
    Restart(Role),
    Stop,
}

pub(crate) struct Control {
    engine: RuntimeHandle,
    sandbox: Sandbox,
    /// The setup in force.
    setup: Arc<Setup>,
    /// The manifest file's folder and text.
    base: PathBuf,
    file: String,
    backoffs: BTreeMap<Role, Backoff>,
    reach_check: Option<ReachCheck>,
}

impl Control {
    pub(crate) fn new(
        engine: RuntimeHandle,
        sandbox: Sandbox,
        setup: Arc<Setup>,
        base: PathBuf,
        file: String,
    ) -> Self {
        Self { engine, sandbox, setup, base, file, backoffs: BTreeMap::new(), reach_check: None }
    }

    pub(crate) fn serve(mut self, jobs: &mpsc::Receiver<Job>) {
        while self.engine.is_running() {
            let job = match self.deadline() {
                Some(deadline) => {
                    jobs.recv_timeout(deadline.saturating_duration_since(Instant::now()))
                }
                None => jobs.recv().map_err(Into::into),
            };
            match job {
                Ok(Job::Request { request, relay, answer, _permit }) => {
                    reply(answer, self.carry_out(request, relay))
                }
                Ok(Job::Reload(manifest, answer)) => reply(answer, self.reload(*manifest)),
                Ok(Job::Recover(role, incident)) => self.recover(&role, &incident),
                Ok(Job::Restart(role)) => self.restart(&role),
                Ok(Job::Stop) | Err(mpsc::RecvTimeoutError::Disconnected) => return,
                // Only when no job waits, so that a fault is never overtaken by its probation's end.
                Err(mpsc::RecvTimeoutError::Timeout) => self.on_timer(),
            }
        }
    }
}

fn reply(answer: Answer, outcome: Result<Done, Problem>) {
    if let Ok(done) = &outcome {
        tracing::info!("{}", done.message);
    }
    answer.send(outcome).ok();
}
