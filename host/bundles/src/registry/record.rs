//! A registry as it is stored: what was decided about each bundle, without the bundles' bytes.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Registry;
use super::family::{Condition, Entry, Family};
use crate::{Bundle, BundleError, Digest};

const FORMAT: u32 = 1;

/// All that [`Registry::restore`] needs, besides the packed bundles.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    bundles: BTreeMap<String, StoredFamily>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct StoredFamily {
    versions: Vec<StoredEntry>,
    history: Vec<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct StoredEntry {
    digest: Digest,
    standard: bool,
    condition: Condition,
}

/// Why a stored registry could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    /// A later release wrote it.
    #[error("the list of bundles is in format {0}, which this Isotherm cannot read; upgrade it")]
    Format(u32),
    /// The store lacks a bundle that the record names.
    #[error("the stored copy of bundle `{0}` ({1:.12}) is missing")]
    Missing(String, Digest),
    /// A stored bundle is not the one that was installed.
    #[error("the stored copy of bundle `{0}` is unusable: {1}")]
    Unusable(String, BundleError),
}

impl Registry {
    /// What to store, beside the packed bytes of [`Self::installed`].
    pub fn record(&self) -> Record {
        let entry = |Entry { bundle, standard, condition, .. }: &Entry| StoredEntry {
            digest: bundle.digest(),
            standard: *standard,
            condition: condition.clone(),
        };
        let family = |(name, family): (&String, &Family)| {
            let versions = family.entries().map(entry).collect();
            (name.clone(), StoredFamily { versions, history: family.history.clone() })
        };
        Record { format: FORMAT, bundles: self.families.iter().map(family).collect() }
    }

    /// The bundles that the binary does not carry, and which a store must therefore keep.
    pub fn installed(&self) -> impl Iterator<Item = &Bundle> {
        self.entries().filter(|entry| !entry.standard).map(|entry| &entry.bundle)
    }

    /// The registry that gave `record`. `packed` looks up a bundle's packed bytes.
    ///
    /// This binary's standard bundles take the places of those that were recorded.
    pub fn restore(
        record: &Record,
        packed: impl FnMut(Digest) -> Option<Vec<u8>>,
    ) -> Result<Self, RecordError> {
        Self::standard().with_record(record, packed)
    }

    pub(super) fn with_record(
        mut self,
        record: &Record,
        mut packed: impl FnMut(Digest) -> Option<Vec<u8>>,
    ) -> Result<Self, RecordError> {
        if record.format != FORMAT {
            return Err(RecordError::Format(record.format));
        }
        let families = Arc::make_mut(&mut self.families);
        for (name, stored) in &record.bundles {
            let standard = families.remove(name).and_then(|mut family| family.entries.pop());
            let mut entries = Vec::new();
            for version in stored.versions.iter().filter(|version| !version.standard) {
                entries.push(version.load(name, packed(version.digest))?);
            }
            if let Some(family) = stored.family(entries, standard) {
                families.insert(name.clone(), family);
            }
        }
        self.resolve();
        Ok(self)
    }
}

impl StoredEntry {
    fn load(&self, name: &str, packed: Option<Vec<u8>>) -> Result<Entry, RecordError> {
        let unusable = |error| RecordError::Unusable(name.to_owned(), error);
        let packed = packed.ok_or_else(|| RecordError::Missing(name.to_owned(), self.digest))?;
        let bundle = Bundle::unpack(&packed).map_err(unusable)?;
        if bundle.digest() != self.digest {
            return Err(unusable(BundleError::Damaged));
        }
        Ok(Entry { condition: self.condition.clone(), ..Entry::new(bundle, false) })
    }
}

impl StoredFamily {
    fn family(&self, installed: Vec<Entry>, mut standard: Option<Entry>) -> Option<Family> {
        let mut history = self.history.clone();
        let recorded = self.versions.iter().find(|version| version.standard);
        if let (Some(old), Some(new)) = (recorded, &mut standard) {
            let digest = new.bundle.digest();
            history.iter_mut().filter(|it| **it == old.digest).for_each(|it| *it = digest);
            // A stop was the user's choice, but a failure was the old build's.
            if digest == old.digest || old.condition == Condition::Stopped {
                new.condition = old.condition.clone();
            }
        }

        let mut entries = installed.into_iter().chain(standard);
        let mut family = Family::of(entries.next()?);
        // A new standard bundle yields to a user's bundle that has its name but another job.
        let kind = family.kind();
        entries.filter(|it| it.bundle.manifest().kind == kind).for_each(|it| family.insert(it));
        history.retain(|&digest| family.get(digest).is_some());
        if !history.is_empty() {
            family.history = history;
        }
        Some(family)
    }
}
