//! Manages a gateway through another one, over the links between them.
//!
//! ```text
//! command --HTTP--> any gateway --direct messages--> the target
//! ```
//!
//! The secret key stays with the command, in a [`Remote`]. Gateways and brokers on the way see only
//! signed envelopes, which they can read, drop or delay, but neither forge nor use twice.

mod backups;
mod client;
mod courier;
mod guard;
mod left;
mod pending;
mod relay;
mod rollout;
mod server;
mod standing;
#[cfg(test)]
mod tests;
mod uploads;
mod wire;

pub use client::{Progress, Remote, Route};
pub(crate) use pending::PendingChanges;
pub(crate) use relay::relay;
pub use rollout::{Fate, Rollout, Step};
pub(crate) use server::serve;
pub use standing::Standing;
pub use wire::Page;
