//! The gateway daemon: MQTT, store and HTTP API.
//!
//! A [`Node`] runs a [manifest] on four threads. The *engine* carries readings from sensors to
//! results and never waits. *Control* compiles and warms bundles, and hands them over. The store's
//! *writer* commits, and *remote* checks commands from afar.
//! Everything that is asked of a node is a [request](api::Request).

mod allocator;
pub mod api;
mod control;
pub mod http;
pub mod inputs;
pub mod manifest;
pub mod mqtt;
mod node;
pub mod results;
mod runtime;
pub mod stage;
mod store;
#[cfg(test)]
mod tests;

pub use control::remote;
pub use node::{Node, Options, check};
