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
    /// None without a window.
    pub state: Option<State>,
    /// When it took that state.
    pub since: Option<Time>,
    /// Why it would be `unknown` if it were not `active`.
    #[serde(rename = "doubts")]
    pub unknown_reasons: Vec<String>,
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
    /// Attempts that failed.
    pub failures: u64,
    /// Changes of state that it never passed on.
    pub dropped: u64,
    /// What is wrong with it now.
    pub problem: Option<String>,
}
