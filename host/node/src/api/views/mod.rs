//! What a gateway tells of itself. Counts run from the start of its process.

mod alarms;
mod history;
mod manifest;
mod queries;
mod sensors;
mod site;

use std::collections::BTreeMap;

use isotherm_bundles::{Digest, Listing};
use isotherm_core::{Build, Span, Time};
use serde::{Deserialize, Serialize};

pub use self::alarms::*;
pub use self::history::*;
pub use self::manifest::*;
pub use self::queries::*;
pub use self::sensors::*;
pub use self::site::*;
use super::Packed;

/// A change that was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Done {
    /// What happened, in a sentence.
    pub message: String,
    /// What the user may not expect.
    pub warnings: Vec<String>,
    /// For how long a fault undoes it.
    pub probation: Option<Span>,
}

impl Done {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}

/// A change that is on probation, or was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ProbationView {
    /// It rises with each, within a state folder.
    pub id: u64,
    /// Such as "the swap of query `frost`".
    pub change: String,
    /// How it stands.
    pub verdict: Verdict,
    /// Why it was undone.
    pub reason: Option<String>,
}

/// How a probation stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// A fault would still undo the change.
    Running,
    /// The change stays.
    Passed,
    /// The gateway has taken it back.
    Undone,
    /// Someone took it back, or made another in its place.
    Withdrawn,
}

/// What another gateway says to an envelope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relayed {
    /// For the [`Remote`](crate::control::remote::Remote) that sent it.
    pub answer: Packed,
}

/// The gateway as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Status {
    /// Its name.
    pub node: String,
    /// The release that it runs.
    pub version: String,
    /// Whether it is subscribed and running.
    pub ready: bool,
    /// Its clock.
    pub now: Time,
    /// How long it has been running.
    pub uptime_s: u64,
    /// Its broker.
    pub broker: BrokerView,
    /// How many of its own sensors are in each state of health.
    pub sensors: BTreeMap<Health, usize>,
    /// How many queries it runs.
    pub queries: usize,
    /// Readings that reached the queries.
    pub readings: u64,
    /// All that was dropped, by cause.
    pub dropped: BTreeMap<String, u64>,
    /// Results waiting for the broker.
    pub spool: Depth,
    /// Bytes of the latest arrivals, which windows are rebuilt from.
    pub history_bytes: u64,
    /// None of a replay, and of a gateway of release 0.1.0.
    #[serde(default)]
    pub archive: Option<ArchiveView>,
    /// The manifest's; none where there is no archive.
    #[serde(default)]
    pub timezone: Option<String>,
    /// What each link has carried.
    #[serde(default)]
    pub links: Vec<LinkUsage>,
    /// How what runs differs from the manifest file.
    #[serde(default)]
    pub drift: Vec<String>,
    /// Whether the manifest asks for sensors' values in `/metrics`.
    pub sensor_gauges: bool,
    /// Changes that a fault would still undo.
    pub probations: Vec<String>,
    /// What is wrong now, each with its fix.
    pub problems: Vec<String>,
    /// The latest faults and rollbacks, oldest first.
    pub incidents: Vec<Incident>,
}

/// A connection to a broker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct BrokerView {
    /// Its address, without any login.
    pub url: String,
    /// Whether the gateway itself runs it.
    pub embedded: bool,
    /// Whether the connection is up.
    pub online: bool,
    /// The messages that the embedded broker holds for clients that are slow or away.
    #[serde(default)]
    pub queued: u64,
}

/// How much waits in a spool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Depth {
    /// Messages or frames.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
}

/// A bundle's fault, and what was done about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Incident {
    /// When.
    pub time: Time,
    /// The bundle, as `name@version`.
    pub bundle: String,
    /// Which build of it, if one was running.
    #[serde(default)]
    pub digest: Option<Digest>,
    /// What was running it, such as "query `frost`".
    pub user: String,
    /// What it did.
    pub reason: String,
    /// Its last log lines.
    pub log: Vec<String>,
    /// Whether a swap or update was undone because of it.
    pub rolled_back: bool,
}

impl Incident {
    /// One with no log, that has undone nothing yet.
    pub(crate) fn new(time: Time, user: &impl ToString, of: Option<Build>, reason: String) -> Self {
        let (bundle, digest) = of.map_or(("?".to_owned(), None), |it| (it.name, Some(it.digest)));
        let user = user.to_string();
        Self { time, bundle, digest, user, reason, log: Vec::new(), rolled_back: false }
    }
}

/// One installed version of a bundle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct BundleView {
    /// What the registry knows.
    #[serde(flatten)]
    pub listing: Listing,
    /// What is running this very digest.
    pub users: Vec<String>,
    /// The time spent by the queries and operators that run it.
    pub busy_s: f64,
    /// The latest log lines of its instances.
    pub log: Vec<String>,
}
