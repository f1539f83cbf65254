//! The protocol that joins readings across a tree of gateways.
//!
//! Sensors are advertised along the tree. Each gateway *splits* a subscription into fragments by
//! where its sources lie, *filters* out those that the fragments already sent cover, and *forwards*
//! the rest. Readings come back only if they take part in a match, and once over each link. A
//! subscriber gets what one node with every reading would give.
//!
//! # Driving it
//!
//! An [`Overlay`] is one gateway's end. It has no sockets, files or clock.
//!
//! 1. To start: [`Overlay::restore`], [`Overlay::set_uplink`], and [`Overlay::subscribe`] for each
//!    query, all before the first `receive` or `poll`.
//! 2. Tell it what happens: [`Overlay::publish`] local readings and [`Overlay::receive`] frames.
//! 3. After anything has happened, and at [`Overlay::deadline`], call [`Overlay::poll`] and pass
//!    its [`Output`] on.
//! 4. To commit: poll, store [`Overlay::save`] in one transaction with the readings published and
//!    polled so far, and call [`Overlay::committed`].
//!
//! # Restarts
//!
//! For [`Overlay::retention`] a gateway retains in memory the readings that it relays, and can get
//! its own from the store as a [`Past`]. After a crash its neighbours run their fragments over all
//! that again, so whatever was lost comes back from its source. After a clean stop they need not.
//! Readings also wait in a spool until the next gateway has committed them, which carries them
//! through an outage that outlasts the retention. The subscriber drops repeats by identity.

mod advert;
mod config;
mod cover;
mod forwarder;
mod fragment;
mod gateway;
mod index;
mod inspect;
mod link;
mod message;
mod neighbours;
mod outbox;
mod own;
mod pause;
mod problem;
mod requests;
mod retained;
mod router;
mod sensors;
mod site;
mod sources;
mod split;
mod status;
mod store;
#[cfg(test)]
pub(crate) mod tests;
mod traffic;
mod tree;

pub use advert::Flow;
pub use config::{Config, Cover, Pace};
pub use forwarder::Past;
pub use gateway::{DirectMessage, Output, Overlay, Transmit, Urgency};
pub use problem::{Problem, SendError};
pub use sensors::RemoteSensor;
pub use status::{
    Asker, Counters, FragmentPlacement, LinkStatus, NodeStatus, Outage, Placement, TermPlacement,
    Traffic,
};
pub use store::Record;

/// The newest version of frames. Release 0.1.0 has version 1.
pub const VERSION: u8 = 2;

/// No frame has more bytes than this.
pub const MAX_FRAME: usize = 17 * 1024;
