//! Names some versions of a bundle: `distance`, `distance@1` or `distance@1.2.3`.

use std::fmt;
use std::str::FromStr;

use semver::{Comparator, Version};

use super::RegistryError;

/// A bundle's name, perhaps pinned to the versions that begin a certain way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    name: String,
    pin: Option<Comparator>,
}

impl Selector {
    pub(super) fn new(name: &str, pin: Option<&str>) -> Result<Self, RegistryError> {
        let exactly =
            |pin: &str| format!("={pin}").parse().map_err(|_| RegistryError::Pin(pin.to_owned()));
        Ok(Self { name: name.to_owned(), pin: pin.map(exactly).transpose()? })
    }

    /// What comes before the `@`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.pin.is_some()
    }

    pub(super) fn admits(&self, version: &Version) -> bool {
        self.pin.as_ref().is_none_or(|pin| pin.matches(version))
    }
}

impl FromStr for Selector {
    type Err = RegistryError;

    fn from_str(text: &str) -> Result<Self, RegistryError> {
        match text.split_once('@') {
            Some((name, pin)) => Self::new(name, Some(pin)),
            None => Self::new(text, None),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pin {
            Some(pin) => write!(f, "{}@{}", self.name, pin.to_string().trim_start_matches('=')),
            None => f.write_str(&self.name),
        }
    }
}
