//! Why a sensor gave no reading.

use isotherm_core::service;
use serde::{Deserialize, Serialize};

use super::wit::isotherm::bundle::faults as wit;
use crate::text::printable;
use crate::{Capability, StartError};

/// A sample that failed, in words for the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}{}", hint.as_ref().map(|hint| format!(": {hint}")).unwrap_or_default())]
pub struct Fault {
    /// What it is counted as.
    pub cause: Cause,
    /// What happened.
    pub reason: String,
    /// What the user can do about it.
    pub hint: Option<String>,
}

/// What faults are counted as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The device was not both asked for by the bundle and granted by the sensor's entry.
    Denied,
    /// The bus is missing, switched off, or closed to this user.
    NoBus,
    /// A transfer timed out or broke off.
    StuckBus,
    /// The chip does not answer.
    Absent,
    /// What answers is not the driver's chip.
    WrongChip,
    /// The data failed its check.
    Checksum,
    /// The chip has no measurement to give.
    NotMeasured,
    /// The chip flags the value as wrong, or cannot have measured it.
    Implausible,
    /// A Modbus device refuses the request.
    Exception,
    /// The bundle would not start, or it misbehaved.
    Driver,
    /// None of the above.
    Other,
}

impl Fault {
    /// A fault with no hint.
    pub fn new(cause: Cause, reason: impl Into<String>) -> Self {
        Self { cause, reason: reason.into(), hint: None }
    }

    /// The driver needs a kind of device that its sensor's entry does not grant.
    pub fn unwired(needed: Capability) -> Self {
        let hint = match needed {
            Capability::I2c => "wire it as in `i2c: {bus: 1, address: 0x48}`, with its own address",
            Capability::Gpio => "wire it as in `gpio: {pin: 27}`",
            Capability::W1 => "wire it as in `w1: 28-0316a2797bff`",
            Capability::Thermal => "take the wiring out of the entry",
        };
        let reason = format!("the driver needs `{needed}`, which the entry does not grant");
        Self::new(Cause::Denied, reason).with_hint(hint)
    }

    /// This fault, with advice for the user.
    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl From<service::Fault> for Fault {
    fn from(fault: service::Fault) -> Self {
        Self::new(Cause::Driver, fault.to_string()).with_hint("update the bundle, or roll it back")
    }
}

impl From<StartError> for Fault {
    fn from(error: StartError) -> Self {
        Self::new(Cause::Driver, error.to_string())
    }
}

impl From<wit::Fault> for Fault {
    fn from(wit::Fault { cause, reason, hint }: wit::Fault) -> Self {
        let cause = match cause {
            wit::Cause::Denied => Cause::Denied,
            wit::Cause::NoBus => Cause::NoBus,
            wit::Cause::StuckBus => Cause::StuckBus,
            wit::Cause::Absent => Cause::Absent,
            wit::Cause::WrongChip => Cause::WrongChip,
            wit::Cause::Checksum => Cause::Checksum,
            wit::Cause::NotMeasured => Cause::NotMeasured,
            wit::Cause::Implausible => Cause::Implausible,
            wit::Cause::Other => Cause::Other,
        };
        Self { cause, reason: printable(&reason), hint: hint.as_deref().map(printable) }
    }
}

impl From<Fault> for wit::Fault {
    fn from(Fault { cause, reason, hint }: Fault) -> Self {
        let cause = match cause {
            Cause::Denied => wit::Cause::Denied,
            Cause::NoBus => wit::Cause::NoBus,
            Cause::StuckBus => wit::Cause::StuckBus,
            Cause::Absent => wit::Cause::Absent,
            Cause::WrongChip => wit::Cause::WrongChip,
            Cause::Checksum => wit::Cause::Checksum,
            Cause::NotMeasured => wit::Cause::NotMeasured,
            Cause::Implausible => wit::Cause::Implausible,
            Cause::Exception | Cause::Driver | Cause::Other => wit::Cause::Other,
        };
        Self { cause, reason, hint }
    }
}
