//! Names some builds of a bundle: `distance`, `distance@1`, `distance@1.2.3` or
//! `distance@5f0c2a91be47`.

use std::fmt;
use std::str::FromStr;

use semver::Comparator;

use super::RegistryError;
use crate::Bundle;

/// How many digits of a digest are enough to name a build. Listings show as many.
const SHORT_DIGEST: usize = 12;

/// A bundle's name, perhaps pinned to the builds whose version or digest begins a certain way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    name: String,
    pin: Option<String>,
    /// The pin as a version. One that has only digits may be both that and a digest.
    version: Option<Comparator>,
}

fn is_digest(pin: &str) -> bool {
    pin.len() >= SHORT_DIGEST && pin.bytes().all(|digit| digit.is_ascii_hexdigit())
}

impl Selector {
    pub(super) fn new(name: &str, pin: Option<&str>) -> Result<Self, RegistryError> {
        let version = pin.and_then(|pin| format!("={pin}").parse().ok());
        match pin {
            Some(pin) if version.is_none() && !is_digest(pin) => {
                Err(RegistryError::Pin(pin.to_owned()))
            }
            _ => Ok(Self { name: name.to_owned(), pin: pin.map(str::to_owned), version }),
        }
    }

    /// Selects this very build.
    pub(super) fn of_build(bundle: &Bundle) -> Self {
        let pin = Some(format!("{:.SHORT_DIGEST$}", bundle.digest()));
        Self { name: bundle.manifest().name.clone(), pin, version: None }
    }

    /// What comes before the `@`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.pin.is_some()
    }

    pub(super) fn is_whole_version(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.patch.is_some())
    }

    pub(super) fn admits(&self, bundle: &Bundle) -> bool {
        let Some(pin) = &self.pin else { return true };
        self.version.as_ref().is_some_and(|it| it.matches(&bundle.manifest().version))
            || is_digest(pin) && bundle.digest().to_string().starts_with(&pin.to_ascii_lowercase())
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
            Some(pin) => write!(f, "{}@{pin}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
