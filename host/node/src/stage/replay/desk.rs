//! Hands requests from the HTTP server's thread to the player's.

use std::sync::mpsc;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use crate::api::{Backend, Lines, Problem, ProblemKind, Reply, Request, Stream};
use crate::stage::playback::Wish;

/// More than the server has connections.
const MAX_WAITING: usize = 256;

type Answer<T> = oneshot::Sender<Result<T, Problem>>;

pub(super) enum Errand {
    Call(Request, Answer<serde_json::Value>),
    Open(Stream, Answer<Lines>),
    Steer(Wish, Answer<serde_json::Value>),
}

#[derive(Clone)]
pub(super) struct Desk(mpsc::SyncSender<Errand>);

impl Desk {
    pub(super) fn new() -> (Self, mpsc::Receiver<Errand>) {
        let (sender, errands) = mpsc::sync_channel(MAX_WAITING);
        (Self(sender), errands)
    }

    pub(super) fn steer(&self, wish: Wish) -> BoxFuture<'static, Reply> {
        self.ask(|answer| Errand::Steer(wish, answer))
    }

    fn ask<T: Send + 'static>(
        &self,
        errand: impl FnOnce(Answer<T>) -> Errand,
    ) -> BoxFuture<'static, Result<T, Problem>> {
        let (answer, answered) = oneshot::channel();
        // An errand that finds no room is dropped, and its answer with it.
        self.0.try_send(errand(answer)).ok();
        let busy = |_| Problem::new(ProblemKind::Unavailable, "the replay is busy or stopping");
        Box::pin(async move { answered.await.map_err(busy)? })
    }
}

impl Backend for Desk {
    fn call(&self, request: Request) -> BoxFuture<'static, Reply> {
        self.ask(|answer| Errand::Call(request, answer))
    }

    fn open(&self, stream: Stream) -> BoxFuture<'static, Result<Lines, Problem>> {
        self.ask(|answer| Errand::Open(stream, answer))
    }
}
