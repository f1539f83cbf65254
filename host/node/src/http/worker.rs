//! Runs a request about the past on a thread of its own, and streams what that writes.

use std::io::{self, Write};

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::routes::Api;
use crate::api::{Problem, ProblemKind};
use crate::history::{History, in_background};

const CHUNK: usize = 64 << 10;
/// How many chunks may wait for the client. Then the worker waits too.
const BACKLOG: usize = 8;

/// The next bytes, or none at the proper end.
type Chunk = Result<Option<Bytes>, Problem>;

/// A response's body. Writing or flushing it fails once the client has gone.
pub(super) struct Pipe {
    chunks: mpsc::Sender<Chunk>,
    buffer: Vec<u8>,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= CHUNK {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let is_taken = match std::mem::take(&mut self.buffer) {
            bytes if bytes.is_empty() => !self.chunks.is_closed(),
            bytes => self.chunks.blocking_send(Ok(Some(bytes.into()))).is_ok(),
        };
        if is_taken { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    }
}

/// For a write to a [`Pipe`] that has failed.
pub(super) fn gone(error: impl std::fmt::Display) -> Problem {
    Problem::new(ProblemKind::Failed, format!("cannot write the answer: {error}"))
}

/// A problem before the first bytes is the answer. A later one breaks the response off, so that no
/// client takes a part for the whole.
pub(super) async fn work(
    api: &Api,
    media_type: &'static str,
    write: impl FnOnce(History, &mut Pipe) -> Result<(), Problem> + Send + 'static,
) -> Result<Response, Problem> {
    let seat = timeout(api.limits.queue, api.scans.clone().acquire_owned()).await;
    let seat = seat.ok().and_then(Result::ok).ok_or_else(|| {
        let message = format!("{} requests are reading the past already", api.limits.scans);
        Problem::new(ProblemKind::Unavailable, message).with_help("try again when one has ended")
    })?;
    let history = api.backend.history().await?;
    let (chunks, mut inbox) = mpsc::channel(BACKLOG);
    in_background("history", move || {
        let mut pipe = Pipe { chunks, buffer: Vec::new() };
        let outcome = write(history, &mut pipe).and_then(|()| pipe.flush().map_err(gone));
        pipe.chunks.blocking_send(outcome.map(|()| None)).ok();
        drop(seat);
    })?;

    let crashed = || Err(Problem::new(ProblemKind::Failed, "reading the past has crashed"));
    let body = match inbox.recv().await.unwrap_or_else(crashed)? {
        None => Body::empty(),
        Some(first) => {
            let rest = stream::try_unfold(inbox, move |mut inbox| async move {
                let chunk = inbox.recv().await.unwrap_or_else(crashed);
                let chunk = chunk.inspect_err(|problem| tracing::warn!("{problem}"))?;
                Ok::<_, Problem>(chunk.map(|bytes| (bytes, inbox)))
            });
            Body::from_stream(stream::iter([Ok(first)]).chain(rest))
        }
    };
    Ok(([("content-type", media_type), ("x-accel-buffering", "no")], body).into_response())
}
