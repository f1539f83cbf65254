//! The versions of one bundle, and the order in which they have been current.

use serde::{Deserialize, Serialize};

use super::{RegistryError, Selector};
use crate::{Bundle, Digest, Kind};

/// What has been decided about a version, as opposed to what follows from its requirements.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Condition {
    Enabled,
    Stopped,
    Failed(String),
}

/// One installed version.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) bundle: Bundle,
    pub(super) standard: bool,
    pub(super) condition: Condition,
    /// Why it does not resolve, as the end of a sentence about it.
    pub(super) unmet: Option<String>,
}

impl Entry {
    pub(super) fn new(bundle: Bundle, standard: bool) -> Self {
        Self { bundle, standard, condition: Condition::Enabled, unmet: None }
    }

    pub(super) fn serves(&self) -> bool {
        self.condition == Condition::Enabled && self.unmet.is_none()
    }

    /// Why nothing can bind to it, and what to do about that.
    pub(super) fn obstacle(&self, label: &str) -> Option<(String, String)> {
        let start = format!("`isotherm bundle start {label}`");
        match (&self.condition, &self.unmet) {
            (Condition::Failed(reason), _) => {
                Some((format!("has failed: {reason}"), format!("update it, or try {start}")))
            }
            (Condition::Stopped, _) => Some(("is stopped".into(), format!("run {start}"))),
            (Condition::Enabled, unmet) => {
                Some((unmet.clone()?, "install or start what it requires".into()))
            }
        }
    }
}

/// Every installed version that shares a name.
#[derive(Clone, Debug)]
pub(super) struct Family {
    kind: Kind,
    /// In order of version, and then of installation.
    pub(super) entries: Vec<Entry>,
    /// The versions that a rollback goes through, ending with the current one.
    pub(super) history: Vec<Digest>,
}

impl Family {
    pub(super) fn of(entry: Entry) -> Self {
        let (kind, digest) = (entry.bundle.manifest().kind, entry.bundle.digest());
        Self { kind, entries: vec![entry], history: vec![digest] }
    }

    pub(super) fn kind(&self) -> Kind {
        self.kind
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    pub(super) fn get(&self, digest: Digest) -> Option<&Entry> {
        self.entries().find(|entry| entry.bundle.digest() == digest)
    }

    fn get_mut(&mut self, digest: Digest) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.bundle.digest() == digest)
    }

    /// None only when the last version has been removed.
    pub(super) fn current(&self) -> Option<Digest> {
        self.history.last().copied()
    }

    /// Every version that `selector` admits; at least one.
    pub(super) fn select(&self, selector: &Selector) -> Result<Vec<&Entry>, RegistryError> {
        let admitted = |entry: &&Entry| selector.admits(&entry.bundle);
        let selected: Vec<_> = self.entries().filter(admitted).collect();
        if selected.is_empty() { Err(self.no_version(selector)) } else { Ok(selected) }
    }

    /// The version that `selector` means: the current one if it will do, and else the highest.
    pub(super) fn pick(&self, selector: &Selector) -> Result<&Entry, RegistryError> {
        let merit = |entry: &&Entry| {
            (selector.is_pinned() && entry.serves(), self.current() == Some(entry.bundle.digest()))
        };
        let best = self.select(selector)?.into_iter().max_by_key(merit);
        best.ok_or_else(|| self.no_version(selector))
    }

    fn no_version(&self, selector: &Selector) -> RegistryError {
        RegistryError::NoVersion { selector: selector.to_string(), installed: self.versions() }
    }

    /// As `name@version`, or as `name@digest` if another build has that version.
    pub(super) fn label(&self, bundle: &Bundle) -> String {
        let is_twin = |Entry { bundle: other, .. }: &Entry| {
            other.manifest().version == bundle.manifest().version
                && other.digest() != bundle.digest()
        };
        match self.entries().any(is_twin) {
            true => Selector::of_build(bundle).to_string(),
            false => bundle.to_string(),
        }
    }

    /// Says so if a whole version, which seems to name one build, names several of these.
    pub(super) fn check_single(
        &self,
        selector: &Selector,
        selected: &[&Entry],
    ) -> Result<(), RegistryError> {
        if selected.len() < 2 || !selector.is_whole_version() {
            return Ok(());
        }
        let build = |entry: &&Entry| {
            format!("`{}` ({})", Selector::of_build(&entry.bundle), self.state(entry))
        };
        let builds = selected.iter().map(build).collect();
        Err(RegistryError::SeveralBuilds { selector: selector.to_string(), builds })
    }

    /// As "1.0.0, 1.1.0".
    pub(super) fn versions(&self) -> String {
        let version = |entry: &Entry| entry.bundle.manifest().version.to_string();
        let mut versions: Vec<_> = self.entries().map(version).collect();
        versions.dedup();
        versions.join(", ")
    }

    /// Adds a version. If it is there already, it only takes over a signature.
    pub(super) fn insert(&mut self, entry: Entry) {
        match self.get_mut(entry.bundle.digest()) {
            Some(known) if entry.bundle.signer().is_some() => known.bundle = entry.bundle,
            Some(_) => {}
            None => {
                self.entries.push(entry);
                self.entries.sort_by_key(|entry| entry.bundle.manifest().version.clone());
            }
        }
    }

    /// Removes a version, unless it is standard.
    pub(super) fn remove(&mut self, digest: Digest) {
        if self.get(digest).is_some_and(|entry| !entry.standard) {
            self.entries.retain(|entry| entry.bundle.digest() != digest);
            self.history.retain(|&earlier| earlier != digest);
        }
        if self.history.is_empty() {
            self.history.extend(self.entries.last().map(|entry| entry.bundle.digest()));
        }
    }

    pub(super) fn set(&mut self, digest: Digest, condition: Condition) {
        if let Some(entry) = self.get_mut(digest) {
            entry.condition = condition;
        }
    }

    /// Makes a version current, and enables it.
    pub(super) fn promote(&mut self, digest: Digest) {
        self.history.retain(|&earlier| earlier != digest);
        self.history.push(digest);
        self.set(digest, Condition::Enabled);
    }

    /// The place in the history of the latest earlier version that has not failed.
    fn earlier(&self) -> Option<usize> {
        let sound = |&digest: &Digest| {
            self.get(digest).is_some_and(|entry| !matches!(entry.condition, Condition::Failed(_)))
        };
        self.history.split_last()?.1.iter().rposition(sound)
    }

    /// What [`Self::demote`] would go back to.
    pub(super) fn fallback(&self) -> Option<&Bundle> {
        self.get(self.history[self.earlier()?]).map(|entry| &entry.bundle)
    }

    /// Goes back to the latest earlier version that has not failed, and gives it.
    pub(super) fn demote(&mut self) -> Option<Bundle> {
        let index = self.earlier()?;
        let digest = self.history[index];
        self.history.truncate(index);
        self.promote(digest);
        self.get(digest).map(|entry| entry.bundle.clone())
    }
}
