//! Messages to other gateways. The first byte of each says what kind it is.

use crate::overlay::{DirectMessage, Overlay, SendError, Urgency};

/// What a message is for. The numbers are part of the wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageKind {
    /// The paces that a neighbour wants.
    Lease = 1,
    /// An id of eight bytes, and an envelope from an operator.
    Command = 2,
    /// The id of a command or a scan's request, and its answer.
    Answer = 3,
    /// Asks for an echo.
    Ping = 4,
    /// Answers a ping, with the sender's newest protocol.
    Echo = 5,
    /// An id of eight bytes, and a request for a piece of the archive. This and all below are new in
    /// protocol 2.
    Scan = 8,
    /// About summaries and alarms that draw on several gateways.
    Ticks = 9,
}

/// A message from another gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Who it says it is from.
    pub from: String,
    /// What it is for.
    pub kind: MessageKind,
    /// What follows the kind.
    pub payload: Vec<u8>,
}

impl MessageKind {
    const ALL: [Self; 7] =
        [Self::Lease, Self::Command, Self::Answer, Self::Ping, Self::Echo, Self::Scan, Self::Ticks];

    pub(super) fn send(
        self,
        overlay: &mut Overlay,
        to: &str,
        body: &[u8],
    ) -> Result<(), SendError> {
        let is_urgent = matches!(self, Self::Command | Self::Answer);
        overlay.send(
            to,
            self.before(body),
            if is_urgent { Urgency::Urgent } else { Urgency::InOrder },
        )
    }

    /// A whole message.
    pub(super) fn before(self, body: &[u8]) -> Vec<u8> {
        [&[self as u8], body].concat()
    }
}

impl Message {
    /// None for a kind that only a later release knows.
    pub(super) fn read(DirectMessage { from, payload }: DirectMessage) -> Option<Self> {
        let (&first, rest) = payload.split_first()?;
        let kind = MessageKind::ALL.into_iter().find(|&kind| kind as u8 == first)?;
        Some(Self { from, kind, payload: rest.to_vec() })
    }
}
