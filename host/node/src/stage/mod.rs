//! Shows for the dashboard that need no hardware: a simulated site, and a recording.
//!
//! Each is a [`Backend`](crate::api::Backend) with a few routes of its own, and runs on its
//! caller's thread, a turn at a time.

mod demo;
mod playback;
mod replay;

pub use demo::Demo;
pub use replay::{Player, Reel};

/// A show's own routes, which go under `/api/v1`.
pub type Routes = axum::Router;
