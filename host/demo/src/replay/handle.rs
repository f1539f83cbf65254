//! Hands requests from the HTTP server's thread to the player's.

use std::sync::mpsc;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use crate::playback::PlaybackChange;
use isotherm_node::api::{Backend, Lines, Problem, ProblemKind, Reply, Request, Stream, Written};

/// More than the server has connections.
const MAX_WAITING: usize = 256;

type Answer<T> = oneshot::Sender<Result<T, Problem>>;

pub(super) enum Job {
    Call(Request, Answer<Box<serde_json::value::RawValue>>),
    Open(Stream, Answer<Lines>),
    Steer(PlaybackChange, Answer<serde_json::Value>),
}

#[derive(Clone)]
pub(super) struct PlayerHandle(mpsc::SyncSender<Job>);

impl PlayerHandle {
    pub(super) fn new() -> (Self, mpsc::Receiver<Job>) {
        let (sender, jobs) = mpsc::sync_channel(MAX_WAITING);
        (Self(sender), jobs)
    }

    pub(super) fn steer(&self, change: PlaybackChange) -> BoxFuture<'static, Reply> {
        self.ask(|answer| Job::Steer(change, answer))
    }

    fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(Answer<T>) -> Job,
    ) -> BoxFuture<'static, Result<T, Problem>> {
        let (answer, answered) = oneshot::channel();
        // A job that finds no room is dropped, and its answer with it.
        self.0.try_send(job(answer)).ok();
        let busy = |_| Problem::new(ProblemKind::Unavailable, "the replay is busy or stopping");
        Box::pin(async move { answered.await.map_err(busy)? })
    }
}

impl Backend for PlayerHandle {
    fn call(&self, request: Request) -> BoxFuture<'static, Written> {
        self.ask(|answer| Job::Call(request, answer))
    }

    fn open(&self, stream: Stream) -> BoxFuture<'static, Result<Lines, Problem>> {
        self.ask(|answer| Job::Open(stream, answer))
    }
}
