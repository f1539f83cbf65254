//! The bytes of one frame: a mark, the version, a header, perhaps a segment, and a checksum.

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::overlay::message::{Malformed, decode, encode};
use crate::overlay::{MAX_FRAME, VERSION};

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
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = encode(self, [&MARK[..], &[VERSION]].concat());
        bytes.extend(CHECKSUM.checksum(&bytes).to_le_bytes());
        bytes
    }

    pub(in crate::overlay) fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let rest = match bytes.strip_prefix(&MARK) {
            Some([VERSION, rest @ ..]) => rest,
            Some(&[version, ..]) => return Err(Malformed::Version(version)),
            _ => return Err(Malformed::Foreign),
        };
        if bytes.len() > MAX_FRAME {
            return Err(Malformed::Size);
        }
        let (body, checksum) = rest.split_last_chunk::<4>().ok_or(Malformed::Checksum)?;
        if CHECKSUM.checksum(&bytes[..bytes.len() - 4]).to_le_bytes() != *checksum {
            return Err(Malformed::Checksum);
        }
        decode(body)
    }
}
