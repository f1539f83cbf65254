//! Why a chip gave no reading.

use std::fmt;

pub use super::glue::isotherm::bundle::faults::Cause;

/// A sample that failed. The host counts it, shows it with the sensor, and tries again later.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What it is counted as.
    pub cause: Cause,
    /// What happened.
    pub reason: String,
    /// What the user can do about it.
    pub hint: Option<String>,
}

impl Fault {
    /// A fault with no hint.
    pub fn new(cause: Cause, reason: impl Into<String>) -> Self {
        Self { cause, reason: reason.into(), hint: None }
    }

    /// This fault, with advice for the user.
    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Fault {}
