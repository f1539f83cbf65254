//! The node manifest: YAML in, and a checked [`Manifest`] or an error that points into it out.
//!
//! Defaults are filled in, paths are resolved, and secrets, certificates and positions are read,
//! so comparing a section of two manifests tells whether anything about it has changed. Mistakes
//! that only a running node can find are located by `Manifest::driver_error` and its kin.

mod broker;
mod call;
mod engine;
mod error;
mod export;
mod feed;
mod locate;
mod modbus;
mod name;
mod output;
mod pointer;
mod positions;
mod query;
pub(crate) mod redaction;
mod secret;
mod sensor;
mod shape;
pub(crate) mod template;
#[cfg(test)]
mod tests;
mod unit;
mod written;
mod zone;

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use isotherm_core::Span;
use isotherm_core::engine::Placed;
use isotherm_core::overlay;
use isotherm_core::query::{Call, QueryError};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use broker::{Broker, BrokerChoice, Embedded, Identity, Login, Tls};
pub use error::ManifestError;
pub use export::Export;
pub use feed::{Feed, Field, Format, IdPart, Retained};
pub use locate::KeyPath;
pub use name::{NameError, check_name};
pub use output::{GpioOutput, MqttOutput, OnUnknown, Output, Pace, Webhook};
pub use pointer::Pointer;
pub use query::QueryEntry;
pub use secret::Secret;
pub use sensor::{Driven, Hold, Polled, SensorEntry, Source};
pub use unit::{Unit, UnitSource};
pub use zone::Zone;

use error::Mistake;

/// Whose a manifest is. Nothing else is read, since it may need files and secrets that only that
/// gateway has.
#[derive(Debug, Deserialize)]
#[serde(expecting = "a manifest, with a line such as `node: shed`")]
pub struct Outline {
    /// The node's name, unchecked.
    pub node: String,
    /// Its state folder, as written.
    pub data: Option<PathBuf>,
}

impl Outline {
    /// Reads these keys from a whole manifest.
    pub fn parse(text: &str) -> Result<Self, ManifestError> {
        Ok(read(text)?.0)
    }
}

/// Parses YAML that is within the limits.
fn read<T: DeserializeOwned>(text: &str) -> Result<(T, Text), ManifestError> {
    if text.len() > Manifest::MAX_BYTES {
        return Err(ManifestError::too_large());
    }
    let text = Text(text.trim_start_matches('\u{feff}').into());
    isotherm_files::yaml::weigh(&text.0, Manifest::MAX_WEIGHT)
        .map_err(|excess| ManifestError::too_heavy(&text.0, &excess))?;
    let read = serde_yaml::from_str(&text.0).map_err(|e| ManifestError::from_yaml(&text.0, &e))?;
    Ok((read, text))
}

/// All that a gateway is told to be and do.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// The node's name, which passes [`check_name`].
    pub node: String,
    /// The state folder.
    pub data: PathBuf,
    /// Where the API and dashboard listen. Port 0 asks for any free one.
    pub http: SocketAddr,
    /// The API's token, if the manifest sets one.
    pub token: Option<Secret>,
    /// Tokens that can only look.
    pub viewers: Vec<Secret>,
    /// What the API shows over TLS; none for plain HTTP.
    pub https: Option<Identity>,
    /// The broker that carries sensors' messages and results.
    pub broker: BrokerChoice,
    /// The parent in the tree of gateways; none on the root.
    pub uplink: Option<Uplink>,
    /// How subscriptions are judged to be covered.
    pub cover: Cover,
    /// Files of public keys that may manage this node from afar. They exist, but are not read.
    pub trust: Vec<PathBuf>,
    /// Bundles beyond the standard ones. They exist, but are not read.
    pub bundles: Vec<PathBuf>,
    /// How often the store commits. Longer spares an SD card, and loses more in a crash.
    pub commit: Span,
    /// How much of the past is kept for late readings to match.
    pub history: History,
    /// How much of the past is kept to be asked about.
    pub archive: Archive,
    /// Where the archive's readings are sent on to.
    pub exports: Vec<Export>,
    /// The zone of days and of times that name none, in what is asked of the gateway.
    pub timezone: Zone,
    /// The most bytes that may wait on disk for a broker.
    pub spool: u64,
    /// The most bytes that all queries may hold together.
    pub query_memory: u64,
    /// How far ahead of the node's clock a reading may be dated.
    pub skew: Span,
    /// How long after a swap a failure brings the old bundle back.
    pub probation: Span,
    /// The `positions` file. It is already merged into [`Self::sensors`]; [`Self::describe`] also
    /// applies it to sensors whose ids come from messages or drivers.
    pub positions: Arc<BTreeMap<String, Placed>>,
    /// In the order written.
    pub sensors: Vec<SensorEntry>,
    /// In the order written.
    pub queries: Vec<QueryEntry>,
    /// Home Assistant's discovery prefix, if discovery is on.
    pub home_assistant: Option<String>,
    /// What `/metrics` shows beyond the node's own counts.
    pub metrics: Metrics,
    text: Text,
}

/// The link to the parent gateway.
#[derive(Clone, Debug, PartialEq)]
pub struct Uplink {
    /// The parent's name.
    pub node: String,
    /// The broker that the link runs over, if not the node's own.
    pub broker: Option<Broker>,
    /// How sparing the link is.
    pub pace: overlay::Pace,
}

/// How far the check that other subscriptions cover a new one goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cover {
    /// To a proof.
    #[default]
    Verified,
    /// To a random sample, which is quicker and can miss results.
    Probabilistic,
}

/// The limits of the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Archive {
    /// Its size.
    pub bytes: u64,
    /// For how long the gateway may run before it lets go of what it has written.
    pub age: Option<Span>,
}

/// The limits of the arrivals that windows are rebuilt from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct History {
    /// The oldest reading.
    pub age: Span,
    /// Their size.
    pub bytes: u64,
}

/// Opt-in metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map such as {sensor_values: true}")]
pub struct Metrics {
    /// A gauge for each sensor and quantity.
    pub sensor_values: bool,
}

/// The YAML, which may hold passwords.
#[derive(Clone)]
struct Text(Arc<str>);

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({} bytes)", self.0.len())
    }
}

impl Manifest {
    /// The largest manifest, in bytes.
    pub const MAX_BYTES: usize = 8 << 20;
    /// The most that it may take once it is read. That of 8 MiB of ordinary entries is less.
    const MAX_WEIGHT: usize = 160 << 20;

    /// Reads and checks the manifest in a file.
    pub fn load(path: &Path) -> Result<Self, ManifestError> {
        let text = isotherm_files::read_text(path, Self::MAX_BYTES)
            .map_err(|error| ManifestError::unreadable(path, &error))?;
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self::parse(&text, absolute.parent().unwrap_or(&absolute))
    }

    /// Checks a manifest whose relative paths start from the folder `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, ManifestError> {
        let (written, text) = read::<written::Written>(text)?;
        written.check(base, text.clone()).map_err(|mistake| mistake.locate(&text.0))
    }

    /// What is allowed, but can hardly be meant.
    pub fn warnings(&self) -> Vec<String> {
        self.queries.iter().flat_map(|entry| entry.warnings(&entry.query)).collect()
    }

    /// The YAML that this was read from.
    pub fn text(&self) -> &Arc<str> {
        &self.text.0
    }

    /// An error about the value at `path`, as in `KeyPath::from("bundles").item(2)`.
    pub(crate) fn error_at(
        &self,
        path: KeyPath,
        message: &str,
        help: Option<&str>,
    ) -> ManifestError {
        Mistake { help: help.map(str::to_owned), ..path.mistake(message) }.locate(&self.text.0)
    }

    /// Locates an error that came of binding the driver of `self.sensors[sensor]`.
    pub(crate) fn driver_error(
        &self,
        sensor: usize,
        call: &Call,
        error: QueryError,
    ) -> ManifestError {
        let entry = KeyPath::from("sensors").item(sensor);
        let listed_apart = locate::exists(&self.text.0, &entry.key("parameters"));
        let arguments = listed_apart.then(|| entry.key("parameters"));
        call::blame(call, &entry.key("driver"), arguments, error).locate(&self.text.0)
    }

    /// Locates an error that came of binding `self.sensors[sensor].operators[operator]`.
    pub(crate) fn operator_error(
        &self,
        sensor: usize,
        operator: usize,
        error: QueryError,
    ) -> ManifestError {
        let path = KeyPath::from("sensors").item(sensor).key("operators").item(operator);
        let call = &self.sensors[sensor].operators[operator];
        call::blame(call, &path, None, error).locate(&self.text.0)
    }

    /// Locates an error that came of binding the decoder of a topic of `self.sensors[sensor]`.
    pub(crate) fn decoder_error(
        &self,
        (sensor, feed): (usize, usize),
        call: &Call,
        error: QueryError,
    ) -> ManifestError {
        let one = KeyPath::from("sensors").item(sensor).key("mqtt");
        let path =
            if locate::exists(&self.text.0, &one.key("topic")) { one } else { one.item(feed) };
        call::blame(call, &path.key("decoder"), None, error).locate(&self.text.0)
    }

    /// Locates an error whose place is in the SQL of the query called `name`.
    pub(crate) fn query_error(&self, name: &str, error: QueryError) -> ManifestError {
        query::blame(name, error).locate(&self.text.0)
    }
}
