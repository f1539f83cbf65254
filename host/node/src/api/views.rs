//! What a gateway tells of itself. Counts run from the start of its process.

use std::collections::BTreeMap;

use isotherm_bundles::{Digest, Listing};
use isotherm_core::join::{Agreement, Counts};
use isotherm_core::{Losses, Position, Span, Step, Time};
use serde::{Deserialize, Serialize};

use super::Packed;
use crate::outputs::State;

/// A change that was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Done {
    /// What happened, in a sentence.
    pub message: String,
    /// What the user may not expect.
    pub warnings: Vec<String>,
    /// For how long a fault undoes it.
    pub probation: Option<Span>,
}

/// A change that is on probation, or was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// For the [`Remote`](crate::remote::Remote) that sent it.
    pub answer: Packed,
}

/// The gateway as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// Bytes of readings kept on disk.
    pub history_bytes: u64,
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
pub struct BrokerView {
    /// Its address, without any login.
    pub url: String,
    /// Whether the gateway itself runs it.
    pub embedded: bool,
    /// Whether the connection is up.
    pub online: bool,
}

/// How much waits in a spool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Depth {
    /// Messages or frames.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
}

/// A bundle's fault, and what was done about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    /// When.
    pub time: Time,
    /// The bundle, as `name@version`.
    pub bundle: String,
    /// What was running it, such as "query `frost`".
    pub user: String,
    /// What it did.
    pub reason: String,
    /// Its last log lines.
    pub log: Vec<String>,
    /// Whether a swap or update was undone because of it.
    pub rolled_back: bool,
}

/// How a sensor is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// Its readings are coming.
    Ok,
    /// None has come yet, but it is too early to worry.
    #[default]
    Waiting,
    /// None has come for too long, or its gateway or broker is out of reach.
    Silent,
    /// Its chip, messages or operators give faults in place of readings.
    Unhealthy,
}

/// One sensor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SensorView {
    /// Its id.
    pub id: String,
    /// The gateway that it belongs to.
    pub node: String,
    /// `mqtt`, its driver as `name@version`, or `remote`.
    pub source: String,
    /// Where it is.
    pub at: Option<Place>,
    /// Its tags.
    pub tags: BTreeMap<String, String>,
    /// Its latest reading of each quantity. Of a remote sensor, only what some query has pulled.
    pub values: BTreeMap<String, Latest>,
    /// How it is doing.
    pub health: Health,
    /// Why it is not well.
    pub reason: Option<String>,
    /// What to do about that.
    pub hint: Option<String>,
    /// Faults that never became readings, by cause.
    pub faults: BTreeMap<String, u64>,
    /// The time between its readings lately.
    pub period_s: Option<f64>,
}

/// A position, as users write it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[expect(missing_docs, reason = "the coordinates are named as users write them")]
pub enum Place {
    Plane { x: f64, y: f64, z: f64 },
    Globe { lat: f64, lon: f64, z: f64 },
}

impl From<Position> for Place {
    fn from(position: Position) -> Self {
        match position {
            Position::Plane { x, y, z } => Self::Plane { x, y, z },
            Position::Globe { lat, lon, z } => Self::Globe { lat, lon, z },
        }
    }
}

/// A sensor's latest reading of one quantity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latest {
    /// After the sensor's operators.
    pub value: f64,
    /// The reading's time.
    pub time: Time,
    /// How long ago that was.
    pub age_s: f64,
}

/// One of a sensor's recent readings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "as in any reading")]
pub struct Sample {
    pub time: Time,
    pub quantity: String,
    pub value: f64,
}

/// The forms of query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "named as in the manual")]
pub enum Form {
    Subscription,
    Pairs,
    Phenomena,
}

/// One query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueryView {
    /// Its name.
    pub name: String,
    /// As it runs now, swaps included.
    pub sql: String,
    /// Its form.
    pub form: Form,
    /// What it reads.
    pub quantities: Vec<String>,
    /// Whether the manifest has it.
    pub in_manifest: bool,
    /// None without a window.
    pub state: Option<State>,
    /// When it took that state.
    pub since: Option<Time>,
    /// Why it would be `unknown` if it were not `active`.
    pub doubts: Vec<String>,
    /// Its live readings, pairs or phenomena.
    pub count: usize,
    /// How many results it has given.
    pub results: u64,
    /// The `epoch` of its results.
    pub epoch: u64,
    /// Its plan.
    pub steps: Vec<Step>,
    /// What it could not take into account.
    pub losses: Losses,
    /// The bundles in charge; none for a subscription.
    pub strategies: Option<StrategiesView>,
    /// The bundles running alongside.
    pub shadow: Option<StrategiesView>,
    /// How long a fault would still undo its last swap.
    pub probation_s: Option<u64>,
    /// Why its bundles are down, if they are.
    pub fault: Option<Incident>,
    /// What flows back from its phenomena.
    pub feedback: Option<FeedbackView>,
    /// Where its terms' readings come from, beyond this gateway.
    pub fragments: Vec<FragmentView>,
    /// What follows its state.
    pub outputs: Vec<OutputView>,
}

/// A similarity and a join at work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StrategiesView {
    /// As `distance@1.0.0(epsilon = 0.5)`.
    pub similarity: String,
    /// As `indexed@1.0.0`.
    pub join: String,
    /// Their digests, in that order.
    pub digests: [Digest; 2],
    /// Their work. While there is a shadow, both count from when it began.
    pub counts: Counts,
    /// The time that this work took.
    pub busy_s: f64,
    /// How a shadow's pairs or links compare with those in force; only from `Explain`.
    pub agreement: Option<Agreement>,
}

/// Adaptive sampling and shedding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FeedbackView {
    /// How many sensors it gives each rank.
    pub ranks: BTreeMap<String, usize>,
    /// Readings shed under overload, by rank.
    pub shed: BTreeMap<String, u64>,
}

/// Some of a query's terms, and what became of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FragmentView {
    /// The terms' names.
    pub terms: Vec<String>,
    /// The neighbour towards which they went; none for a term that has no source.
    pub towards: Option<String>,
    /// The farthest gateway that all their readings pass, which is where they are joined.
    pub runs_at: Option<String>,
    /// The gateways whose sensors they draw on.
    pub sources: Vec<String>,
    /// What made sending them needless.
    pub covered_by: Vec<String>,
}

/// One output of a query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputView {
    /// Such as `gpio 17`.
    pub name: String,
    /// Whether a pin is on.
    pub on: Option<bool>,
    /// Attempts that failed.
    pub failures: u64,
    /// Changes of state that it never passed on.
    pub dropped: u64,
    /// What is wrong with it now.
    pub problem: Option<String>,
}

/// One installed version of a bundle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

/// The tree of gateways, as one of them knows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// The gateway that answers.
    pub node: String,
    /// Every gateway, this one included.
    pub nodes: Vec<NodeView>,
    /// This gateway's links.
    pub links: Vec<LinkView>,
}

/// One gateway of the site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeView {
    /// Its name.
    pub name: String,
    /// Its parent; none for the root.
    pub uplink: Option<String>,
    /// Whether every link on the way to it is up.
    pub reachable: bool,
    /// How many sensors it advertises.
    pub sensors: usize,
}

/// A link to a neighbour.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LinkView {
    /// The gateway at its far end.
    pub neighbour: String,
    /// Whether it is up.
    pub online: bool,
    /// Readings that went out.
    pub readings_sent: u64,
    /// Readings that came in.
    pub readings_received: u64,
    /// Bytes that went out.
    pub bytes_sent: u64,
    /// Bytes that came in.
    pub bytes_received: u64,
    /// What the neighbour has yet to acknowledge.
    pub spool: Depth,
}
