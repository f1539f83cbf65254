//! Changes that a fault would still undo, and how the latest of them ended.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use isotherm_bundles::Digest;
use serde::{Deserialize, Serialize};

use super::{Applied, Decisions, Statement};
use crate::api::{ProbationView, Verdict};

/// The most probations that are remembered after their end.
const MAX_VERDICTS: usize = 64;
/// The most swaps in a row that can be undone one by one.
const MAX_UNPROVEN: usize = 16;

/// How to take back a change that is on probation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Undo {
    Swap(Box<SwapUndo>),
    Update { bundle: String, digest: Digest },
    Manifest(ManifestUndo),
}

/// The way back from one swap, or from several in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SwapUndo {
    pub(crate) query: String,
    /// The last to have proved itself, which a fault brings back.
    pub(crate) before: Statement,
    /// Those since then that were replaced while on probation, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unproven: Vec<Statement>,
}

/// The way back from a manifest that came from afar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ManifestUndo {
    pub(crate) before: Applied,
    /// The gateway that must still answer.
    #[serde(rename = "lifeline")]
    pub(crate) must_reach: String,
    /// The roles to which it gave other bundles, and whose faults therefore speak against it.
    pub(crate) changed: Vec<String>,
}

impl fmt::Display for Undo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Swap(swap) => write!(f, "the swap of query `{}`", swap.query),
            Self::Update { bundle, .. } => write!(f, "the update of bundle `{bundle}`"),
            Self::Manifest(_) => f.write_str("the manifest from afar"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Probation {
    pub(crate) id: u64,
    pub(crate) undo: Undo,
    /// After a restart it runs its full length again, since no clock can be trusted across one.
    #[serde(skip)]
    pub(crate) until: Option<Instant>,
}

impl Probation {
    pub(crate) fn is_over(&self, now: Instant) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    pub(crate) fn is_of_manifest(&self) -> bool {
        matches!(self.undo, Undo::Manifest(_))
    }
}

impl Decisions {
    /// Puts a change that was just made on probation.
    pub(crate) fn watch(&mut self, undo: Undo) {
        let id = self.next_probation();
        let is_running = |id| self.probations.iter().any(|it| it.id == id);
        self.verdicts.retain(|it| it.id + MAX_VERDICTS as u64 > id || is_running(it.id));
        // Unless it is concluded, something has taken its place.
        let verdict = Verdict::Withdrawn;
        self.verdicts.push(ProbationView { id, change: undo.to_string(), verdict, reason: None });
        self.probations.push(Probation { id, undo, until: None });
    }

    /// Records how a probation has ended.
    pub(crate) fn conclude(&mut self, id: u64, verdict: Verdict, reason: Option<&str>) {
        if let Some(view) = self.verdicts.iter_mut().find(|it| it.id == id) {
            (view.verdict, view.reason) = (verdict, reason.map(str::to_owned));
        }
    }

    /// The latest probations, oldest first.
    pub(crate) fn verdicts(&self) -> Vec<ProbationView> {
        let mut views = self.verdicts.clone();
        let is_running = |id| self.probations.iter().any(|it| it.id == id);
        let running = views.iter_mut().filter(|view| is_running(view.id));
        running.for_each(|view| view.verdict = Verdict::Running);
        views
    }

    /// Ends the probation of a query's swaps.
    pub(crate) fn take_swap(&mut self, name: &str) -> Option<Box<SwapUndo>> {
        let is_it = |it: &mut Probation| matches!(&it.undo, Undo::Swap(it) if it.query == name);
        match self.probations.extract_if(.., is_it).last()?.undo {
            Undo::Swap(swap) => Some(swap),
            _ => None,
        }
    }

    /// Changes a query's strategies, on probation.
    pub(crate) fn swap(&mut self, name: &str, statement: Statement) {
        let Some(replaced) = self.queries.insert(name.to_owned(), statement) else { return };
        let swap = match self.take_swap(name) {
            Some(mut swap) => {
                swap.unproven.push(replaced);
                swap.unproven.drain(..swap.unproven.len().saturating_sub(MAX_UNPROVEN));
                swap
            }
            None => SwapUndo { query: name.into(), before: replaced, unproven: Vec::new() }.into(),
        };
        self.watch(Undo::Swap(swap));
    }

    /// Undoes a query's latest swap, if that is on probation. Says whether what comes back has
    /// proved itself; if not, it is on probation again.
    pub(crate) fn undo_latest_swap(&mut self, name: &str) -> Option<bool> {
        let mut swap = self.take_swap(name)?;
        let Some(unproven) = swap.unproven.pop() else {
            self.queries.insert(swap.query, swap.before);
            return Some(true);
        };
        self.queries.insert(name.to_owned(), unproven);
        self.watch(Undo::Swap(swap));
        Some(false)
    }

    /// Ends the probation of a bundle's update.
    pub(crate) fn forget_update(&mut self, name: &str) {
        self.probations
            .retain(|it| !matches!(&it.undo, Undo::Update { bundle, .. } if bundle == name));
    }

    /// The probation of the manifest, if it has one.
    pub(crate) fn manifest_probation(&self) -> Option<(&Probation, &ManifestUndo)> {
        self.probations.iter().find_map(|probation| match &probation.undo {
            Undo::Manifest(undo) => Some((probation, undo)),
            _ => None,
        })
    }

    /// Ends the probation of the manifest.
    pub(crate) fn take_manifest_undo(&mut self) -> Option<ManifestUndo> {
        let undo = self.manifest_probation()?.1.clone();
        self.probations.retain(|it| !it.is_of_manifest());
        Some(undo)
    }

    /// Goes back to the manifest before the one on probation, and gives its text.
    pub(crate) fn undo_manifest(&mut self, reason: &str) -> Option<Arc<str>> {
        self.conclude(self.manifest_probation()?.0.id, Verdict::Undone, Some(reason));
        let before = self.take_manifest_undo()?.before;
        let text = before.text.clone();
        self.applied = before.if_different();
        Some(text)
    }
}
