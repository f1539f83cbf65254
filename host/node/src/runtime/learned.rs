//! Keeps what bundles have learned, so that it outlives a restart of the gateway or of the bundle.

use std::collections::BTreeMap;

use isotherm_core::engine::Role;
use isotherm_core::service::Service;

use crate::api::Packed;
use crate::store::{Changes, Store, StoreError};

const DOCUMENT: &str = "learned/";
/// Operators' and decoders' snapshots are taken at every so many commits. Those of queries are
/// large and can be learned again, so they are taken only at a stop.
const EVERY: u32 = 12;
/// A snapshot that so many instances in a row have been given may be what kills them.
const MAX_LOANS: u8 = 8;

/// Each with the name of its bundle. The store has them as a map.
pub(crate) type Snapshots = Box<[(String, Packed)]>;

pub(super) struct Learned {
    pub(super) roles: Vec<Role>,
    /// By [`key`], each with how often it has been lent.
    kept: BTreeMap<String, (Snapshots, u8)>,
    commits: u32,
}

/// None for a role that keeps nothing.
fn key(role: &Role) -> Option<String> {
    match role {
        Role::Query(name) => Some(format!("query/{name}")),
        Role::Operator(entry, index) => Some(format!("operator/{index}/{entry}")),
        Role::Decoder(entry, index) => Some(format!("decoder/{index}/{entry}")),
        Role::Shadow(_) | Role::Driver(_) => None,
    }
}

impl Learned {
    pub(super) fn open(store: &Store) -> Result<Self, StoreError> {
        let unlent = |(key, it): (_, BTreeMap<_, _>)| (key, (Snapshots::from_iter(it), 0));
        let kept = store.documents(DOCUMENT)?.into_iter().map(unlent).collect();
        Ok(Self { roles: Vec::new(), kept, commits: 0 })
    }

    /// Forgets what any other role has learned.
    pub(super) fn set_roles(&mut self, roles: Vec<Role>, changes: &mut Changes) {
        let mut before = std::mem::take(&mut self.kept);
        self.kept.extend(roles.iter().filter_map(|role| before.remove_entry(&key(role)?)));
        before.into_keys().for_each(|key| changes.remove(format!("{DOCUMENT}{key}")));
        self.roles = roles;
    }

    /// Counts a routine commit, and says whether it is one that takes snapshots.
    pub(super) fn is_due(&mut self) -> bool {
        self.commits = (self.commits + 1) % EVERY;
        self.commits == 0
    }

    /// Takes a role's snapshots. One that faults meanwhile will do so again at its next call.
    pub(super) fn take(
        &mut self,
        role: &Role,
        services: Vec<(&str, &mut dyn Service)>,
        changes: &mut Changes,
    ) {
        let Some(key) = key(role).filter(|_| !services.is_empty()) else { return };
        let snapshot = |(name, it): (&str, &mut dyn Service)| {
            Some((name.to_owned(), Packed(it.snapshot().ok()?.into())))
        };
        let Some(all) = services.into_iter().map(snapshot).collect::<Option<Vec<_>>>() else {
            return;
        };
        let snapshots = Snapshots::from_iter(all.into_iter().filter(|(_, it)| !it.0.is_empty()));
        if snapshots.is_empty() {
            self.kept.remove(&key).inspect(|_| changes.remove(format!("{DOCUMENT}{key}")));
        } else if self.kept.get(&key).is_none_or(|(old, _)| *old != snapshots) {
            changes.put(format!("{DOCUMENT}{key}"), &BTreeMap::from_iter(snapshots.clone()));
            self.kept.insert(key, (snapshots, 0));
        }
    }

    /// What a new instance is to start from.
    pub(super) fn lend(&mut self, role: &Role) -> Snapshots {
        let most = if matches!(role, Role::Query(_)) { 1 } else { MAX_LOANS };
        let kept =
            key(role).and_then(|key| self.kept.get_mut(&key)).filter(|(_, loans)| *loans < most);
        let Some((snapshots, loans)) = kept else { return Snapshots::default() };
        *loans += 1;
        snapshots.clone()
    }
}
