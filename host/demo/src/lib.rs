//! Shows for the dashboard that need no hardware: a simulated site, and a recording.
//!
//! Each is a [`Backend`](isotherm_node::api::Backend) with a few routes of its own, and runs on its
//! caller's thread, a turn at a time.

mod playback;
mod replay;
mod site;

pub use replay::{Player, ServedReplay};
pub use site::Demo;

/// A show's own routes, which go under `/api/v1`.
pub type Routes = axum::Router;
