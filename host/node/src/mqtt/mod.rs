//! MQTT: a connection that looks after itself, and the embedded broker.
//!
//! A [`Connection`] has no task or thread of its own. It connects, reads and writes only while
//! [`Connection::next`] is awaited, so keep that in the caller's `select!`, and take the rest of
//! each batch with [`Connection::buffered`].
//!
//! Everything but the frames of links is published at QoS 1 and confirmed in order. What is unconfirmed when
//! [`Event::Offline`] comes is forgotten: it may or may not have arrived, and the caller sends it
//! again after [`Event::Online`].
//!
//! rumqttc reads and writes the packets (MQTT 3.1.1). Its event loop is not used, because that
//! cannot be cancelled, pass over an oversize message, or put several packets in one write.

mod backlog;
mod connection;
mod dial;
mod embedded;
mod gate;
mod inquiry;
mod outage;
mod problems;
mod session;
mod socket;
#[cfg(test)]
mod tests;
pub(crate) mod topic;

use bytes::Bytes;

pub(crate) use backlog::Held;
pub(crate) use connection::{Connection, Options};
pub(crate) use dial::crypto;
pub(crate) use embedded::EmbeddedBroker;
pub(crate) use outage::Outage;

/// The largest payload, in either direction.
pub(crate) const MAX_PAYLOAD: usize = 1 << 20;

/// The largest payload with the longest topic, a packet id and a header.
const MAX_PACKET: usize = MAX_PAYLOAD + u16::MAX as usize + 9;

/// A message, coming or going.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Where it is published.
    pub topic: String,
    /// A received payload shares the connection's read buffer, so copy what is to be kept long.
    pub payload: Bytes,
    /// Going: the broker is to keep it. Coming: it is from the broker's store, of unknown age.
    pub retained: bool,
}

impl Message {
    /// A message for those who are listening now.
    pub fn new(topic: impl Into<String>, payload: impl Into<Bytes>) -> Self {
        Self { topic: topic.into(), payload: payload.into(), retained: false }
    }

    /// A message that the broker keeps for those who subscribe later.
    pub fn retained(topic: impl Into<String>, payload: impl Into<Bytes>) -> Self {
        Self { retained: true, ..Self::new(topic, payload) }
    }
}

/// What happens on a [`Connection`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// Connected and subscribed. Messages that the broker kept may come just before this.
    Online,
    /// The connection was lost, or an attempt failed for a new reason. It is tried again.
    Offline(Outage),
    /// A message came, and is acknowledged.
    Message(Message),
    /// The broker has the message that was published with this token.
    Confirmed(u64),
    /// A message over [`MAX_PAYLOAD`] was passed over.
    Oversize {
        /// Where it was published.
        topic: String,
        /// The size of its payload.
        bytes: usize,
    },
    /// The broker does not allow a subscription to this filter. The others stand.
    Refused(String),
    /// See [`Connection::drain`].
    Drained,
}

/// Why a message was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum PublishError {
    /// Try again after [`Event::Online`].
    #[error("the broker is not connected")]
    Offline,
    /// Try again after the next turn of [`Connection::next`].
    #[error("too many messages are waiting for the broker to confirm them")]
    Full,
    /// It can never be sent.
    #[error(transparent)]
    Topic(#[from] topic::TopicError),
}
