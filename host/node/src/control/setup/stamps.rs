//! When each part of a setup last changed, so that a change that has waited for the gateway is made
//! only once, and never over a later one.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use isotherm_core::Time;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Decisions, Setup};
use crate::api::{PendingState, Problem, ProblemKind, Verdict};

const MANIFEST: &str = "the manifest";
/// Past this many, the parts that are gone are forgotten.
const MAX_PARTS: usize = 4096;
const MAX_OUTCOMES: usize = 256;
const MAX_DETAIL: usize = 400;

/// A signed change that has waited for this gateway.
#[derive(Clone, Debug)]
pub(crate) struct Left {
    pub(crate) id: String,
    pub(crate) signer: String,
    /// When it was signed.
    pub(crate) time: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stamps {
    /// Nothing is known of changes before this.
    pub(super) complete_since: Option<Time>,
    /// The manifest, each query and each bundle: a digest unless it is gone, and when that changed.
    parts: BTreeMap<String, (Option<String>, Time)>,
    /// When the latest of each key's changes that has come was signed.
    signers: BTreeMap<String, Time>,
    outcomes: VecDeque<Outcome>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Outcome {
    id: String,
    is_made: bool,
    detail: String,
    /// The ids of its probations.
    probations: Range<u64>,
}

fn overtaken(why: String) -> Problem {
    Problem::new(ProblemKind::Conflict, why).with_help("look at the gateway, and ask again")
}

impl Setup {
    fn parts(&self) -> BTreeMap<String, String> {
        let mut parts = BTreeMap::from([(MANIFEST.to_owned(), self.manifest.text().to_string())]);
        for (name, statement) in self.decisions.queries.iter().chain(&self.decisions.shadows) {
            *parts.entry(format!("query `{name}`")).or_default() += &statement.sql;
        }
        for it in self.registry.list() {
            *parts.entry(format!("bundle `{}`", it.name)).or_default() +=
                &format!("{}{}", it.digest, it.state);
        }
        parts.values_mut().for_each(|text| *text = hex::encode(&Sha256::digest(&*text)[..8]));
        parts
    }

    /// Notes that whatever has changed did so at `time`. Gives the part of those that had changed
    /// last before, and when.
    pub(crate) fn stamp(&mut self, time: Time) -> Option<(Time, String)> {
        let (mut present, mut latest) = (self.parts(), None);
        let Stamps { complete_since, parts, .. } = &mut self.decisions.stamps;
        complete_since.get_or_insert(time);
        for (name, (digest, changed)) in parts.iter_mut() {
            let new = present.remove(name);
            if *digest != new {
                latest = latest.max(Some((*changed, name.clone())));
                (*digest, *changed) = (new, time.max(*changed));
            }
        }
        parts.extend(present.into_iter().map(|(name, digest)| (name, (Some(digest), time))));
        if parts.len() > MAX_PARTS {
            let gone = parts.extract_if(.., |_, (digest, _)| digest.is_none());
            *complete_since = gone.map(|(_, (_, time))| time).chain(*complete_since).max();
        }
        latest
    }

    /// The same for a change that has waited, which is refused if it would undo a later one.
    pub(crate) fn stamp_left(&mut self, left: &Left) -> Result<(), Problem> {
        let Stamps { complete_since, signers, .. } = &self.decisions.stamps;
        if complete_since.is_none_or(|since| left.time < since) {
            return Err(overtaken(
                "it is from before this state folder was made or restored".into(),
            ));
        }
        if signers.get(&left.signer).is_some_and(|&latest| left.time <= latest) {
            return Err(overtaken(
                "it has come before, or behind a later change with the same key".into(),
            ));
        }
        match self.stamp(left.time).filter(|(changed, _)| left.time <= *changed) {
            Some((changed, part)) => {
                Err(overtaken(format!("it would undo a later change to {part}, of {changed}")))
            }
            None => Ok(()),
        }
    }
}

impl Decisions {
    /// Has the manifest count as changed at the next stamp, even if its text is the same.
    pub(crate) fn touch_manifest(&mut self) {
        self.stamps.parts.entry(MANIFEST.to_owned()).and_modify(|(digest, _)| *digest = None);
    }

    /// The id that the next probation gets.
    pub(crate) fn next_probation(&self) -> u64 {
        self.verdicts.last().map_or(1, |last| last.id + 1)
    }

    /// Records how a change that had waited was received. Its probations begin at the id `first`.
    pub(crate) fn note_outcome(
        &mut self,
        left: &Left,
        outcome: Result<String, String>,
        first: u64,
    ) {
        let (is_made, probations) = (outcome.is_ok(), first..self.next_probation());
        let mut detail = outcome.unwrap_or_else(|why| why);
        detail.truncate(detail.floor_char_boundary(MAX_DETAIL));
        let Stamps { signers, outcomes, .. } = &mut self.stamps;
        let latest = signers.entry(left.signer.clone()).or_insert(left.time);
        *latest = left.time.max(*latest);
        outcomes.retain(|outcome| outcome.id != left.id);
        outcomes.truncate(MAX_OUTCOMES - 1);
        outcomes.push_front(Outcome { id: left.id.clone(), is_made, detail, probations });
    }

    /// How the change with this id stands, if it has come.
    pub(crate) fn outcome(&self, id: &str) -> Option<(PendingState, String)> {
        let Outcome { is_made, detail, probations, .. } =
            self.stamps.outcomes.iter().find(|outcome| outcome.id == id)?;
        let mut verdicts = self.verdicts();
        verdicts.retain(|it| probations.contains(&it.id));
        if let Some(undone) = verdicts.iter().find(|it| it.verdict == Verdict::Undone) {
            let reason = undone.reason.as_deref().unwrap_or_default();
            return Some((
                PendingState::Undone,
                format!("{} is undone, because {reason}", undone.change),
            ));
        }
        let state = match is_made {
            true if verdicts.iter().any(|it| it.verdict == Verdict::Running) => {
                PendingState::Probation
            }
            true => PendingState::Made,
            false => PendingState::Refused,
        };
        Some((state, detail.clone()))
    }
}
