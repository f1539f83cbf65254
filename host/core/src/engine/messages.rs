//! Messages to other gateways. The first byte of each says what kind it is.

use crate::overlay::{DirectMessage, Overlay, SendError};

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
    /// Answers a ping.
    Echo = 5,
    /// The sender's newest protocol. This and all below are new in protocol 2.
    Hello = 6,
    /// Answers a hello, with the same.
    Welcome = 7,
    /// An id of eight bytes, and a request for a piece of the archive.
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
    const ALL: [Self; 9] = [
        Self::Lease,
        Self::Command,
        Self::Answer,
        Self::Ping,
        Self::Echo,
        Self::Hello,
        Self::Welcome,
        Self::Scan,
        Self::Ticks,
    ];

    pub(super) fn send(
        self,
        overlay: &mut Overlay,
        to: &str,
        body: &[u8],
    ) -> Result<(), SendError> {
        overlay.send(to, [&[self as u8], body].concat())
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
