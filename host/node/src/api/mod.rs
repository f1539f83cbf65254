//! What can be asked of a gateway, and what it answers.
//!
//! The HTTP routes, the commands and remote management all speak these types, so each request
//! means the same however it travels.

mod problem;
mod request;
#[cfg(test)]
mod typescript;
mod views;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;

pub use problem::{Excerpt, Problem, ProblemKind};
pub use request::{Packed, Request, Stream};
pub use views::*;

/// The JSON of the view that a [`Request`] names, or why there is none.
pub type Reply = Result<serde_json::Value, Problem>;

/// Runs of whole JSON lines. It closes when its source goes, or when the reader falls so far
/// behind that lines would be lost.
pub type Lines = mpsc::Receiver<Bytes>;

/// Something that answers requests: a running gateway, or a recording played as one.
pub trait Backend: Send + Sync + 'static {
    /// Carries out a request. A change is on disk by the time it is answered, and goes on even if
    /// the future is dropped.
    fn call(&self, request: Request) -> BoxFuture<'static, Reply>;

    /// Opens a stream.
    fn open(&self, stream: Stream) -> BoxFuture<'static, Result<Lines, Problem>>;

    /// Gives the past, with every reading taken so far.
    fn history(&self) -> BoxFuture<'static, Result<crate::history::History, Problem>> {
        Box::pin(async { Err(Problem::new(ProblemKind::NotFound, "a replay keeps no archive")) })
    }

    /// Begins a backup of all that it has now.
    fn backup(&self, _with_archive: bool) -> BoxFuture<'static, Result<crate::Backup, Problem>> {
        Box::pin(async {
            Err(Problem::new(ProblemKind::NotFound, "a replay has nothing to back up"))
        })
    }
}
