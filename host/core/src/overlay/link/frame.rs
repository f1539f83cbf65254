//! The bytes of one frame: a mark, the version, a header, perhaps a segment, and a checksum.
//!
//! Release 0.1.0 complains of any version but 1. So while a link is down its frames have that
//! version, and *offer* version 2 by acknowledging a batch that cannot exist, which 0.1.0 ignores.

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::overlay::message::{Malformed, decode, encode};
use crate::overlay::{MAX_FRAME, Pace};

const MARK: [u8; 3] = *b"ISO";
static CHECKSUM: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);

/// One life of one end of a link. Later ones are greater, and 0 is none.
pub(in crate::overlay) type Session = u64;

/// Names a batch of readings across sessions and restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::overlay) struct BatchId {
    /// The session that its spool was opened in. A crash can make a number be used twice.
    pub(super) origin: Session,
    pub(super) number: u64,
}

impl BatchId {
    /// Offers version 2, from a sender that has all that it had in the session `continues`.
    pub(super) fn offer(continues: Session) -> Self {
        Self { origin: 0, number: continues }
    }

    /// Whether `self` was made no later than `other`, by the same spool.
    pub(super) fn is_up_to(self, other: Self) -> bool {
        self.origin == other.origin && self.number <= other.number
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::overlay) struct Frame {
    /// The sender's session.
    pub(super) session: Session,
    /// The receiver's session, as the sender knows it.
    pub(super) peer: Session,
    /// The receiver is the sender's uplink.
    pub(in crate::overlay) to_uplink: bool,
    /// Another gateway with the sender's name has taken its place on this link.
    pub(super) displaced: bool,
    /// The sender's clock.
    pub(super) time: Time,
    /// The sender has every segment before this one.
    pub(super) received: u64,
    /// The last batch that the sender has made durable.
    pub(super) committed: Option<BatchId>,
    /// If the sender has no backlog, the number after that of its last segment.
    pub(super) end: Option<u64>,
    pub(super) segment: Option<Segment>,
    /// What version 2 adds.
    #[serde(skip)]
    pub(super) extras: Option<Extras>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Extras {
    /// What the sender's manifest says, if the receiver is its uplink.
    pub(super) pace: Option<Pace>,
    /// As [`Frame::received`], of the urgent stream.
    pub(super) urgent_received: u64,
    /// The segment belongs to the urgent stream.
    pub(super) is_urgent: bool,
}

/// A numbered piece of a message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Segment {
    pub(super) number: u64,
    /// It ends its message.
    pub(super) last: bool,
    /// Set if the message is a batch of readings.
    pub(super) batch: Option<BatchId>,
    pub(super) bytes: Vec<u8>,
}

impl Frame {
    /// If it is an offer, the session that its sender continues.
    pub(super) fn offer(&self) -> Option<Session> {
        self.committed.filter(|it| it.origin == 0).map(|it| it.number)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = match &self.extras {
            Some(extras) => encode(&(self, extras), [&MARK[..], &[2]].concat()),
            None => encode(self, [&MARK[..], &[1]].concat()),
        };
        bytes.extend(CHECKSUM.checksum(&bytes).to_le_bytes());
        bytes
    }

    /// Refuses any version above `newest`.
    pub(in crate::overlay) fn decode(bytes: &[u8], newest: u8) -> Result<Self, Malformed> {
        let Some(&[version, ref rest @ ..]) = bytes.strip_prefix(&MARK) else {
            return Err(Malformed::Foreign);
        };
        if !(1..=newest).contains(&version) {
            return Err(Malformed::Version(version));
        }
        if bytes.len() > MAX_FRAME {
            return Err(Malformed::Size);
        }
        let (body, checksum) = rest.split_last_chunk::<4>().ok_or(Malformed::Checksum)?;
        if CHECKSUM.checksum(&bytes[..bytes.len() - 4]).to_le_bytes() != *checksum {
            return Err(Malformed::Checksum);
        }
        match version {
            1 => decode(body),
            _ => decode(body).map(|(frame, extras)| Self { extras: Some(extras), ..frame }),
        }
    }
}
