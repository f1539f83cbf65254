//! What a gateway tells of its queries.

use std::collections::BTreeMap;

use isotherm_bundles::Digest;
pub use isotherm_core::engine::State;
use isotherm_core::join::{Agreement, Counts};
use isotherm_core::{Losses, Step, Time};
use serde::{Deserialize, Serialize};

use super::Incident;

/// The forms of query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "named as in the manual")]
pub enum Form {
    Subscription,
    Pairs,
    Phenomena,
    Summary,
    Alarm,
}

/// One query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
    /// None for a summary, and without a window.
    pub state: Option<State>,
    /// When it took that state.
    pub since: Option<Time>,
    /// Why it would be `unknown` if it were not `active`.
    #[serde(rename = "doubts")]
    pub unknown_reasons: Vec<String>,
    /// Its live readings, pairs or phenomena, or its raised rows.
    pub count: usize,
    /// How many results it has given.
    pub results: u64,
    /// The `epoch` of its results.
    pub epoch: u64,
    /// Its plan.
    pub steps: Vec<Step>,
    /// None unless it is a summary or an alarm.
    #[serde(default)]
    pub rows: Option<RowsView>,
    /// What a row is, in words. This and the next two are only from `Explain`.
    #[serde(default)]
    pub row_meanings: Vec<String>,
    /// Where each part of a query with ticks runs, in words.
    #[serde(default)]
    pub places: Vec<String>,
    /// What its author may not expect.
    #[serde(default)]
    pub warnings: Vec<String>,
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

/// The rows of a summary or an alarm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RowsView {
    /// The names of their keys.
    pub keys: Vec<String>,
    /// The names of their other columns.
    pub columns: Vec<String>,
    /// The zone of its ticks.
    pub timezone: String,
    /// How many rows an alarm has.
    pub judged: usize,
    /// How many of those are in doubt.
    pub in_doubt: usize,
    /// Those that are raised, and then those that are waiting or in doubt; only from `Explain`.
    pub notable: Vec<RowView>,
}

/// Where one row of an alarm stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RowView {
    /// The values of its keys.
    pub key: Vec<Option<String>>,
    /// When it was raised, if it is.
    pub raised: Option<Time>,
    /// Since when it has been waiting on a `FOR`: to clear if it is raised, and else to be raised.
    pub waiting_since: Option<Time>,
    /// Why it is in doubt, if it is.
    pub doubt: Option<String>,
}

/// A similarity and a join at work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FeedbackView {
    /// How many sensors it gives each rank.
    pub ranks: BTreeMap<String, usize>,
    /// Readings shed under overload, by rank.
    pub shed: BTreeMap<String, u64>,
}

/// Some of a query's terms, and what became of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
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
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct OutputView {
    /// Such as `gpio 17`.
    pub name: String,
    /// Whether a pin is on.
    pub on: Option<bool>,
    /// How many notices a webhook has yet to post.
    #[serde(default)]
    pub waiting: usize,
    /// Attempts that failed.
    pub failures: u64,
    /// Changes of state that it never passed on.
    pub dropped: u64,
    /// What is wrong with it now.
    pub problem: Option<String>,
}
