//! What can be asked of a gateway, and what it answers.
//!
//! The HTTP routes, the commands and remote management all speak these types, so each request
//! means the same however it travels.

mod problem;
mod request;
#[cfg(test)]
mod typescript;
mod unsent;
mod views;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::mpsc;

pub use problem::{Excerpt, Problem, ProblemKind};
pub use request::{Packed, Request, Stream};
pub(crate) use unsent::Unsent;
pub use views::*;

/// The JSON of the view that a [`Request`] names, or why there is none.
pub type Reply = Result<serde_json::Value, Problem>;

/// The same as text, which takes a tenth of the memory.
pub type Written = Result<Box<RawValue>, Problem>;

/// The JSON of `view`.
pub fn write(view: impl serde::Serialize) -> Written {
    to_raw_value(&view).map_err(|error| Problem::new(ProblemKind::Failed, error))
}

/// The JSON of a list, of which only one item is in memory at a time.
pub fn write_list(items: impl Iterator<Item: serde::Serialize>) -> Written {
    struct Once<I>(std::cell::Cell<Option<I>>);
    impl<I: Iterator<Item: serde::Serialize>> serde::Serialize for Once<I> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.take().into_iter().flatten())
        }
    }
    write(Once(Some(items).into()))
}

/// The view that some JSON stands for.
pub fn read<T: serde::de::DeserializeOwned>(json: &RawValue) -> Result<T, Problem> {
    serde_json::from_str(json.get()).map_err(|error| Problem::new(ProblemKind::Failed, error))
}

/// Runs of whole JSON lines. It closes when its source goes, or when the reader falls so far
/// behind that lines would be lost.
pub type Lines = mpsc::Receiver<Bytes>;

/// Something that answers requests: a running gateway, or a recording played as one.
pub trait Backend: Send + Sync + 'static {
    /// Carries out a request. A change is on disk by the time it is answered, and goes on even if
    /// the future is dropped.
    fn call(&self, request: Request) -> BoxFuture<'static, Written>;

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
