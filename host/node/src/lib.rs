//! The gateway daemon: MQTT, store and HTTP API.
//!
//! A [`Node`] is the I/O around one [engine](isotherm_core::engine). Each folder uses only those
//! below it:
//!
//! | | |
//! |---|---|
//! | `http` | Serves a [`Backend`](api::Backend) |
//! | `views` | Answers the requests that only look |
//! | `history` | Reads the past of the site, and imports |
//! | `control` | Makes changes: compiles and warms bundles, and hands them over |
//! | `runtime` | The engine's thread |
//! | `inputs`, `links`, `results` | Drivers and MQTT sensors; other gateways; the broker and outputs |
//! | `exports` | Sends the archive's readings on to other databases |
//! | `store` | The state folder |
//! | `api`, `mqtt`, `manifest` | What the others share: requests and answers, a client and a broker, the YAML |

mod allocator;
pub mod api;
mod control;
mod exports;
pub mod history;
pub mod http;
pub mod inputs;
mod links;
pub mod manifest;
pub mod mqtt;
mod node;
pub mod results;
mod runtime;
mod store;
#[cfg(test)]
mod tests;
pub mod views;
mod web;

pub use control::remote;
pub use node::{Node, Options, check};
pub use store::backup::{Backup, Label, inspect, restore};
