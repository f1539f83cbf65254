//! The part of a setup that is stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use isotherm_bundles::{Digest, Registry};
use serde::{Deserialize, Serialize};

use super::stamps::Stamps;
use super::{Probation, Statement};
use crate::api::ProbationView;
use crate::store::{Store, StoreError};

pub(super) const DECISIONS: &str = "decisions";
pub(super) const REGISTRY: &str = "registry";

/// A manifest that came through the API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Applied {
    pub(crate) text: Arc<str>,
    /// The text of the manifest file then. Once that is edited, the file wins again.
    pub(crate) over: Arc<str>,
}

impl Applied {
    /// None if it says just what the file does, which is then in force itself.
    pub(crate) fn if_different(self) -> Option<Self> {
        (self.text != self.over).then_some(self)
    }
}

/// The stored part of a setup, beside its registry.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Decisions {
    pub(crate) queries: BTreeMap<String, Statement>,
    pub(crate) shadows: BTreeMap<String, Statement>,
    pub(crate) probations: Vec<Probation>,
    /// Of those, and of the latest that have ended.
    pub(super) verdicts: Vec<ProbationView>,
    pub(crate) applied: Option<Applied>,
    /// What the manifest last said.
    pub(super) declared_queries: BTreeMap<String, String>,
    pub(super) declared_bundles: BTreeMap<String, Digest>,
    #[serde(default)]
    pub(super) stamps: Stamps,
}

impl Decisions {
    pub(crate) fn load(store: &Store) -> Result<(Self, Registry), StoreError> {
        let mut decisions: Self = store.document(DECISIONS)?.unwrap_or_default();
        if store.is_copy {
            // Its original may have gone on to make changes that it knows nothing of.
            decisions.stamps.complete_since = None;
        }
        let Some(record) = store.document(REGISTRY)? else {
            return Ok((decisions, Registry::standard()));
        };
        let registry = Registry::restore(&record, |digest| store.bundle(digest).ok().flatten());
        Ok((decisions, registry.map_err(|error| store.damaged(error))?))
    }

    /// Forgets a query, with its shadow and its probation.
    pub(crate) fn remove_query(&mut self, name: &str) {
        self.queries.remove(name);
        self.shadows.remove(name);
        self.take_swap(name);
    }
}
