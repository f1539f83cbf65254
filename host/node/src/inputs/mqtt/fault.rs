//! What can be wrong with a message.

use isotherm_core::engine::Trouble;
use isotherm_core::text::quoted;

/// Why a message, or a value in one, gave no reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// The payload is not in the feed's format.
    Unparsable,
    /// The feed's decoder has rejected the message.
    Rejected,
    /// The feed's decoder has failed.
    DecoderDown,
    /// The value is `nan`, infinite, `null` or `unavailable`.
    NotANumber,
    /// The value is one that stands for a failure, such as -127 °C.
    Sentinel,
    /// The value is something other than a number.
    WrongType,
    /// The record names no unit, or an unknown one.
    BadUnit,
    /// The record's time is missing or cannot be right.
    BadTime,
    /// No sensor id can be made of the record.
    BadId,
    /// The message came from the broker's store, and is old or of unknown age.
    StaleRetained,
    /// The message holds none of the fields, and the entry has yet to give a reading.
    NoField,
    /// The value gave a reading, but there is no room to hold it.
    NotHeld,
}

impl Cause {
    /// As in JSON, and fit for a metric's label.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Unparsable => "unparsable",
            Self::Rejected => "rejected",
            Self::DecoderDown => "decoder_down",
            Self::NotANumber => "not_a_number",
            Self::Sentinel => "sentinel",
            Self::WrongType => "wrong_type",
            Self::BadUnit => "bad_unit",
            Self::BadTime => "bad_time",
            Self::BadId => "bad_id",
            Self::StaleRetained => "stale_retained",
            Self::NoField => "no_field",
            Self::NotHeld => "not_held",
        }
    }

    pub(super) fn because(self, message: impl Into<String>, hint: impl Into<String>) -> Fault {
        Fault { cause: self, message: message.into(), hint: hint.into() }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Fault {
    cause: Cause,
    message: String,
    hint: String,
}

impl Fault {
    /// What to tell of it, as found in a message on `topic`.
    pub(super) fn on(self, topic: &str) -> Trouble {
        let reason = format!("on {}, {}", quoted(topic), self.message);
        Trouble { cause: self.cause.name().to_owned(), reason, hint: Some(self.hint) }
    }
}
