//! What gateways tell each other about ticks. Release 0.1.0 ignores all of it.

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::engine::messages::MessageKind;
use crate::overlay::{Overlay, SendError, Urgency};
use crate::summary::{Cell, Key, Piece, Saved};

/// Comes before each note. A gateway ignores any other, and so passes for one that knows none.
const VERSION: u8 = 1;

/// Tells one opening of a share from every other.
pub(super) type Token = u64;

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::engine) enum Note {
    /// Asks for a mark. It travels behind the asker's subscriptions.
    Ask(Token),
    /// All the readings up to this time that were subscribed to have been sent ahead of this.
    Mark(Token, Time),
    Open(Open),
    Report(Report),
    /// The asker no longer wants this share.
    Close(Token),
    /// The host cannot run this share, so its readings have to be pulled.
    Refuse(Token),
    /// The asker has forgotten this sensor.
    Forget(Token, String),
    /// Someone has acknowledged this row.
    Acknowledge(Token, Key),
}

/// Asks a gateway to run a query on its own sensors, in place of any of the asker's of that name.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::engine) struct Open {
    pub(super) token: Token,
    pub(super) name: String,
    pub(super) text: String,
    /// The asker's zone.
    pub(super) zone: String,
    /// Ticks from this on are wanted.
    pub(super) from: Time,
    /// Where an alarm's rows stood by then.
    pub(super) saved: Saved,
    /// The ids of the sensors that the asker has forgotten.
    pub(super) forgotten: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::engine) struct Report {
    pub(in crate::engine) token: Token,
    /// Counts from 0, so that a lost one is noticed.
    pub(super) number: u64,
    /// Every tick before this has been judged.
    pub(super) unjudged: Time,
    /// It has caught up with the present.
    pub(super) is_current: bool,
    /// It is an alarm's, and overtakes readings.
    #[serde(skip)]
    pub(super) is_urgent: bool,
    pub(super) pieces: Vec<Piece>,
    /// Where an alarm's rows stand, if that has changed.
    pub(super) saved: Option<Saved>,
    /// The alarm's rows that are new or have other columns, and with none those that have gone.
    pub(super) cells: Vec<(Key, Option<Vec<Cell>>)>,
}

impl Note {
    pub(in crate::engine) fn read(payload: &[u8]) -> Option<Self> {
        postcard::from_bytes(payload.strip_prefix(&[VERSION])?).ok()
    }

    pub(super) fn send(&self, overlay: &mut Overlay, to: &str) -> Result<(), SendError> {
        let payload = postcard::to_extend(self, vec![VERSION]).map_err(|_| SendError::TooLarge)?;
        let urgency = match self {
            Self::Ask(_) | Self::Mark(..) | Self::Report(Report { is_urgent: false, .. }) => {
                Urgency::InOrder
            }
            _ => Urgency::Urgent,
        };
        overlay.send(to, MessageKind::Ticks.before(&payload), urgency)
    }
}
