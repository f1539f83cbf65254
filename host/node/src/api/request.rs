//! Requests, each with the view that answers it.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use isotherm_bundles::Capability;
use isotherm_core::Span;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// One thing to ask of a gateway.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Request {
    /// Gives a [`Status`](super::Status).
    Status,
    /// Gives a [`SensorView`](super::SensorView) for each sensor, of this gateway or advertised.
    Sensors,
    /// The same, with what the other gateways last said of theirs. It has them asked again.
    Glance,
    /// Gives a sensor's latest readings as [`Sample`](super::Sample)s, oldest first.
    Recent { sensor: String },
    /// Gives the [`Site`](super::Site).
    Site,
    /// Gives a [`ProbationView`](super::ProbationView) for each of the latest, oldest first.
    Probations,
    /// Passes a [`Remote`](crate::control::remote::Remote)'s envelope to another gateway, and gives what is
    /// [`Relayed`](super::Relayed) back.
    Relay { node: String, envelope: Packed },
    /// Gives a [`PendingChange`](super::PendingChange) for each that waits here or lately has.
    Pending,
    /// Keeps a signed change until its gateway can be reached. This and the next give a
    /// [`Done`](super::Done).
    Leave { change: Packed },
    /// Cancels a change that waits.
    CancelPending { id: String },

    /// Gives the [`ManifestView`](super::ManifestView).
    Manifest,
    /// Gives the [`Comparison`](super::Comparison) of what runs with what `Apply` would make of it.
    Compare { manifest: String, exact: bool },

    /// Gives a [`QueryView`](super::QueryView) for each query.
    Queries,
    /// Gives one [`QueryView`](super::QueryView), with a shadow's agreement.
    Explain { name: String },
    /// Gives a query's latest results with a `seq` above `after`, oldest first.
    Results { name: String, after: Option<u64> },
    /// Registers a query. This and the next five give a [`Done`](super::Done).
    AddQuery { name: String, sql: String },
    /// Replaces a query's text.
    EditQuery { name: String, sql: String },
    /// Removes a query.
    RemoveQuery { name: String },
    /// Applies `SIMILARITY` and `STRATEGY` clauses, or with `shadow` only runs them alongside.
    Swap { name: String, clauses: String, shadow: bool },
    /// Puts a query's shadow in charge.
    Promote { name: String },
    /// Ends a query's shadow or, if it has none, undoes a swap that is still on probation.
    Cancel { name: String },

    /// Gives the [`Alarms`](super::Alarms).
    Alarms,
    /// Acknowledges the raised rows that `keys` name, or all. This and the next three give a
    /// [`Done`](super::Done).
    Acknowledge { name: String, keys: Vec<String>, note: Option<String> },
    /// Mutes the webhooks of one query or all, for the sensors that pass `condition` or for all.
    Silence { name: Option<String>, condition: Option<String>, length: Span, note: Option<String> },
    /// Ends the silences that have this name and this condition, as far as those are given.
    Unsilence { name: Option<String>, condition: Option<String>, note: Option<String> },
    /// Sends a sample through a query's webhooks.
    TestOutputs { name: String },

    /// Gives a [`BundleView`](super::BundleView) for each installed version.
    Bundles,
    /// Installs a bundle beside any other versions. This and all below give a
    /// [`Done`](super::Done).
    Install { packed: Packed, grants: Vec<Capability> },
    /// Installs a bundle, makes it current, and swaps it in wherever its name is used.
    Update { packed: Packed, grants: Vec<Capability> },
    /// Makes a version current and usable. `bundle` is a name, perhaps with `@VERSION`.
    Start { bundle: String },
    /// Keeps anything from using a bundle.
    Stop { bundle: String },
    /// Goes back to the version that was current before.
    Rollback { bundle: String },
    /// Removes a bundle.
    Uninstall { bundle: String },

    /// Replaces the manifest. Its paths are relative to the gateway's own manifest. If `exact`, it
    /// also takes back all that was done to queries, and to its bundles, through the API.
    Apply {
        manifest: String,
        #[serde(default)]
        exact: bool,
    },
    /// Forgets a child that has left the site for good, and all that lay behind it.
    Forget { node: String },
    /// Takes a retired sensor out of every query, until it reports again.
    ForgetSensor { sensor: String },
}

impl Request {
    /// Whether it only looks.
    pub fn is_read_only(&self) -> bool {
        matches!(
            self,
            Self::Status
                | Self::Sensors
                | Self::Glance
                | Self::Recent { .. }
                | Self::Site
                | Self::Probations
                | Self::Pending
                | Self::Manifest
                | Self::Compare { .. }
                | Self::Queries
                | Self::Explain { .. }
                | Self::Results { .. }
                | Self::Alarms
                | Self::Bundles
        )
    }
}

/// Something to follow as it happens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stream {
    /// A query's results, as they are published.
    Results {
        /// The query.
        name: String,
        /// Begin with its live pairs or phenomena, as if they had just formed. These have no `seq`.
        restate: bool,
    },
    /// Every reading that reaches the queries, shaped as a subscription's result.
    Readings,
}

/// Bytes, such as a packed bundle; base64 in JSON.
#[derive(Clone, PartialEq, Eq)]
pub struct Packed(pub Bytes);

impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({} bytes)", self.0.len())
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        bytes.map(|bytes| Self(bytes.into())).map_err(de::Error::custom)
    }
}
