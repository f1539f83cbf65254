//! Works out which bundles have what they require, and why the others do not.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use semver::VersionReq;

use super::Registry;
use super::family::{Condition, Entry};
use crate::Digest;

impl Registry {
    /// Brings every entry's `unmet` up to date.
    pub(super) fn resolve(&mut self) {
        // Growing the set from nothing leaves out bundles that only require each other.
        let mut resolved = HashSet::new();
        loop {
            let ready = self.entries().filter(|entry| self.unmet(entry, &resolved).is_none());
            let ready: HashSet<Digest> = ready.map(|entry| entry.bundle.digest()).collect();
            if ready == resolved {
                break;
            }
            resolved = ready;
        }
        let reason = |entry: &Entry| Some((entry.bundle.digest(), self.unmet(entry, &resolved)?));
        let mut reasons: HashMap<_, _> = self.entries().filter_map(reason).collect();
        let families = Arc::make_mut(&mut self.families).values_mut();
        for entry in families.flat_map(|family| &mut family.entries) {
            entry.unmet = reasons.remove(&entry.bundle.digest());
        }
    }

    fn unmet(&self, entry: &Entry, resolved: &HashSet<Digest>) -> Option<String> {
        let explain = |(name, range): (&String, &VersionReq)| {
            Some(format!("`{name}` {range}, {}", self.lack(name, range, resolved)?))
        };
        let lacking: Vec<_> = entry.bundle.manifest().requires.iter().filter_map(explain).collect();
        (!lacking.is_empty()).then(|| format!("requires {}", lacking.join("; and ")))
    }

    /// Why no version of `name` meets `range`, if none does.
    fn lack(&self, name: &str, range: &VersionReq, resolved: &HashSet<Digest>) -> Option<String> {
        let Some(family) = self.families.get(name) else {
            return Some("which is not installed".to_owned());
        };
        let mut lack = format!("but only {} is installed", family.versions());
        for Entry { bundle, condition, .. } in family.entries() {
            if !range.matches(&bundle.manifest().version) {
                continue;
            }
            lack = match condition {
                Condition::Enabled if resolved.contains(&bundle.digest()) => return None,
                Condition::Enabled => format!("but `{bundle}` does not resolve either"),
                Condition::Stopped => format!("but `{bundle}` is stopped"),
                Condition::Failed(_) => format!("but `{bundle}` has failed"),
            };
        }
        Some(lack)
    }
}
