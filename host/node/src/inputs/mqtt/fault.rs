//! What can be wrong with a message, and how an entry is doing.

use std::collections::BTreeMap;

use isotherm_core::Time;
use isotherm_core::text::quoted;
use serde::{Deserialize, Serialize};

/// Why a message, or a value in one, gave no reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The payload is not in the feed's format.
    Unparsable,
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
    pub fn name(self) -> &'static str {
        match self {
            Self::Unparsable => "unparsable",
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

    pub(super) fn because(self, message: impl Into<String>, hint: &'static str) -> Fault {
        Fault { cause: self, message: message.into(), hint }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Fault {
    cause: Cause,
    message: String,
    hint: &'static str,
}

/// An entry's latest fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    /// When it came.
    pub time: Time,
    /// What it is counted under.
    pub cause: Cause,
    /// What was wrong, and on which topic. It holds no control characters.
    pub message: String,
    /// What to check.
    pub hint: String,
}

/// How an entry has done since it was configured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// Samples from messages. Repeats of a held value do not count.
    pub readings: u64,
    /// When the latest of them came.
    pub last_reading: Option<Time>,
    /// How often each fault has come.
    pub faults: BTreeMap<Cause, u64>,
    /// The latest fault. It stays after readings resume, so compare its time with `last_reading`.
    pub problem: Option<Problem>,
}

impl Health {
    pub(super) fn count(&mut self, now: Time) {
        self.readings += 1;
        self.last_reading = Some(now);
    }

    pub(super) fn note(&mut self, Fault { cause, message, hint }: Fault, topic: &str, time: Time) {
        *self.faults.entry(cause).or_default() += 1;
        let message = format!("on {}, {message}", quoted(topic));
        self.problem = Some(Problem { time, cause, message, hint: hint.to_owned() });
    }
}
