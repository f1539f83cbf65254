//! What `bundle list` shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

use super::Registry;
use super::family::{Condition, Entry, Family};
use crate::text::printable;
use crate::{Capability, Digest, Kind, Parameter, PublicKey};

/// Where a bundle is in its life cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(rename = "BundleState"))]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Something that it requires is missing.
    Installed,
    /// It is ready, but another version is current. A pin reaches it.
    Resolved,
    /// It is what its name means.
    Active,
    /// It was stopped.
    Stopped,
    /// It misbehaved.
    Failed,
}

/// One installed version of a bundle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[expect(missing_docs, reason = "the rest are documented on `Manifest` and `Bundle`")]
pub struct Listing {
    pub name: String,
    #[cfg_attr(feature = "typescript", ts(as = "String"))]
    pub version: Version,
    pub kind: Kind,
    pub state: State,
    /// Why it has failed, or does not resolve.
    pub reason: Option<String>,
    /// Whether the binary carries it.
    pub standard: bool,
    pub digest: Digest,
    pub signer: Option<PublicKey>,
    pub description: String,
    #[cfg_attr(feature = "typescript", ts(as = "BTreeMap<String, String>"))]
    pub requires: BTreeMap<String, VersionReq>,
    pub capabilities: BTreeSet<Capability>,
    pub parameters: BTreeMap<String, Parameter>,
    /// The version that a roll-back of its name would make current.
    #[serde(default)]
    pub rolls_back_to: Option<String>,
}

impl Registry {
    /// Every bundle, by name and then by version.
    pub fn list(&self) -> Vec<Listing> {
        let families = self.families.values();
        families.flat_map(|family| family.entries().map(|entry| family.listing(entry))).collect()
    }

    /// The state of the bundle with this digest, if it is installed.
    pub fn state(&self, digest: Digest) -> Option<State> {
        self.families.values().find_map(|family| Some(family.state(family.get(digest)?)))
    }
}

impl Family {
    pub(super) fn state(&self, entry: &Entry) -> State {
        match entry.condition {
            Condition::Failed(_) => State::Failed,
            Condition::Stopped => State::Stopped,
            Condition::Enabled if entry.unmet.is_some() => State::Installed,
            Condition::Enabled if self.current() == Some(entry.bundle.digest()) => State::Active,
            Condition::Enabled => State::Resolved,
        }
    }

    fn listing(&self, entry: &Entry) -> Listing {
        let manifest = entry.bundle.manifest().clone();
        let reason = match &entry.condition {
            Condition::Failed(reason) => Some(reason),
            _ => entry.unmet.as_ref(),
        };
        Listing {
            rolls_back_to: self.fallback().map(|it| it.manifest().version.to_string()),
            name: manifest.name,
            version: manifest.version,
            kind: manifest.kind,
            state: self.state(entry),
            reason: reason.cloned(),
            standard: entry.standard,
            digest: entry.bundle.digest(),
            signer: entry.bundle.signer(),
            description: printable(manifest.description.trim()),
            requires: manifest.requires,
            capabilities: manifest.capabilities,
            parameters: manifest.parameters,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
