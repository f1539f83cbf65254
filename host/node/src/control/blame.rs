//! Finds the change on probation that a bundle's fault speaks against.

use isotherm_core::engine::Role;

use super::manifests::ManifestFile;
use super::setup::{Probation, Setup, Undo};
use crate::api::{Incident, Verdict};

/// Whether `role` still runs the build that failed. One that has been replaced speaks against
/// nothing.
pub(super) fn is_current(setup: &Setup, role: &Role, incident: &Incident) -> bool {
    match (setup.bindings.get(role), incident.digest) {
        (Some(Ok(bindings)), Some(digest)) => bindings.iter().any(|it| it.digest() == digest),
        (bound, _) => bound.is_some(),
    }
}

/// `old` without the latest change that `incident` speaks against, and what that change was.
pub(super) fn undo(
    old: &Setup,
    file: &ManifestFile,
    role: &Role,
    incident: &Incident,
) -> Option<(Setup, String)> {
    let mut setup = old.clone();
    if let Role::Shadow(name) = role {
        setup.decisions.shadows.remove(name);
        return Some((setup, role.to_string()));
    }
    let reason = format!("bundle `{}` {}", incident.bundle, incident.reason);
    for Probation { id, undo, .. } in old.decisions.probations.iter().rev() {
        match (undo, role) {
            (Undo::Update { bundle, digest }, _) if incident.digest == Some(*digest) => {
                setup.decisions.forget_update(bundle);
                setup.registry.rollback(bundle).ok()?;
                setup.registry.mark_failed(*digest, &incident.reason);
            }
            (Undo::Swap(swap), Role::Query(name)) if swap.query == *name => {
                setup.decisions.take_swap(name);
                setup.decisions.queries.insert(name.clone(), swap.before.clone());
            }
            (Undo::Manifest(manifest), _) if manifest.changed.contains(&role.to_string()) => {
                setup = file.undo(old, &reason)?;
            }
            _ => continue,
        }
        setup.decisions.conclude(*id, Verdict::Undone, Some(&reason));
        return Some((setup, undo.to_string()));
    }
    None
}
