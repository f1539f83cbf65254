//! The HTTP API: its server, its client, and the file by which one finds the other.
//!
//! The server only ever awaits a [`Backend`](crate::api::Backend), on a thread of its own, so no
//! client can slow the node.

mod access;
mod body;
mod client;
mod guard;
mod history;
mod limits;
mod metrics;
mod refusal;
mod routes;
mod server;
mod stall;
mod stream;
#[cfg(test)]
mod tests;
mod worker;

pub use access::{Access, AccessError, Published};
pub use client::Client;
pub use guard::{Admission, new_token};
pub use server::{ServeError, Server};

const PREFIX: &str = "/api/v1";
const BACKUP_TYPE: &str = "application/gzip";

/// What the API calls a state, a health or a capability.
pub fn word(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}
