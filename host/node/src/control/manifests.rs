//! Which manifest is in force: the file's, one that was applied over it, or the one before that.

use std::path::PathBuf;
use std::sync::Arc;

use super::setup::{Applied, Decisions, ManifestUndo, Setup, Undo};
use crate::api::{Comparison, Done, Problem};
use crate::manifest::{KeyPath, Manifest};

/// What is said when an edit to the file ends a manifest that was applied over it.
pub(crate) const APPLIED_IS_DROPPED: &str = "the manifest from `isotherm apply` is dropped, since the file has been edited; apply it again to have it back";

/// The manifest file, as it was last read.
#[derive(Clone)]
pub(crate) struct ManifestFile {
    /// The paths in any manifest start from here.
    pub(crate) folder: PathBuf,
    pub(crate) text: Arc<str>,
}

impl ManifestFile {
    /// The one that `setup` goes back to.
    pub(crate) fn under(setup: &Setup, folder: PathBuf) -> Self {
        let text = setup.decisions.applied.as_ref().map_or(setup.manifest.text(), |it| &it.over);
        Self { folder, text: text.clone() }
    }

    /// The manifest in force: one applied through the API, unless the file has been edited since.
    /// `parsed` is the file's own.
    pub(crate) fn choose(
        &self,
        parsed: Manifest,
        decisions: &mut Decisions,
    ) -> Result<Manifest, Problem> {
        decisions.applied.take_if(|applied| applied.over != self.text);
        if decisions.manifest_probation().is_some_and(|(_, undo)| undo.before.over != self.text) {
            decisions.take_manifest_undo();
        }
        let Some(applied) = &decisions.applied else { return Ok(parsed) };
        Manifest::parse(&applied.text, &self.folder).or_else(|error| {
            if decisions.undo_manifest(&error.message).is_some() {
                return self.choose(parsed, decisions);
            }
            let help =
                "this manifest came through `isotherm apply`; any edit to the file replaces it";
            Err(Problem::from(error).with_help(help))
        })
    }

    /// What follows `old` now that this file has been read.
    pub(super) fn reload(&self, old: &Setup, parsed: Manifest) -> Result<(Setup, Done), Problem> {
        let mut decisions = old.decisions.clone();
        let new = follow(old, self.choose(parsed, &mut decisions)?, decisions)?;
        let mut done = Done { warnings: new.remarks(old), ..Done::new("reloaded the manifest") };
        match (&old.decisions.applied, &new.decisions.applied) {
            (Some(_), None) => {
                let lines = [APPLIED_IS_DROPPED.to_owned()].into_iter().chain(new.differences(old));
                done.warnings.push(Vec::from_iter(lines).join("\n"));
            }
            (_, Some(_)) => done.warnings.push(
                "the file is as it was, so the manifest from `isotherm apply` stays in force"
                    .into(),
            ),
            (None, None) => {}
        }
        Ok((new, done))
    }

    /// What [`Self::apply`] would change.
    pub(crate) fn compare(
        &self,
        old: &Setup,
        manifest: (String, bool),
    ) -> Result<Comparison, Problem> {
        let (new, Done { warnings, .. }) = self.apply(old, manifest, None)?;
        let changed =
            new.bindings.iter().filter(|(role, _)| new.workload(role) != old.workload(role));
        match changed.filter_map(|(_, bound)| bound.as_ref().err()).next() {
            Some(problem) => Err(problem.clone()),
            None => Ok(Comparison { differences: new.differences(old), warnings }),
        }
    }

    /// What follows `old` if `text` stands in for this file, perhaps overruling all that the API has
    /// done. `relay` is the gateway that it came through, if it came from afar.
    pub(super) fn apply(
        &self,
        old: &Setup,
        (text, is_exact): (String, bool),
        relay: Option<String>,
    ) -> Result<(Setup, Done), Problem> {
        let manifest = Manifest::parse(&text, &self.folder)?;
        let mut done = Done { warnings: manifest.warnings(), ..Done::new("applied the manifest") };
        if manifest.http != old.manifest.http || manifest.token != old.manifest.token {
            done.warnings.push("`http` and `token` are taken only from the manifest file".into());
        }
        if manifest.viewers != old.manifest.viewers || manifest.https != old.manifest.https {
            done.warnings
                .push("`viewers` and `https` are taken only from the manifest file".into());
        }
        if manifest.trust.is_empty() && !old.manifest.trust.is_empty() {
            done.warnings.push("it has no `trust`, so remote management is now off".into());
        }
        let mut decisions = old.decisions.clone();
        let unproven = decisions.take_manifest_undo();
        decisions.applied = Applied { text: text.into(), over: self.text.clone() }.if_different();
        decisions.touch_manifest();
        if is_exact {
            decisions.yield_to_manifest();
        }
        let mut new = follow(old, manifest, decisions)?;
        done.warnings.extend(new.remarks(old));
        let Some(relay) = relay else { return Ok((new, done)) };

        let uplink = new.manifest.uplink.as_ref().or(old.manifest.uplink.as_ref());
        let must_reach = uplink.map_or(relay, |uplink| uplink.node.clone());
        // Of several manifests in a row none has proved itself, so it goes back to before them all.
        let in_force = Applied { text: old.manifest.text().clone(), over: self.text.clone() };
        let (before, mut changed) =
            unproven.map_or((in_force, Vec::new()), |it| (it.before, it.changed));
        let roles = new.bindings.keys().filter(|role| new.workload(role) != old.workload(role));
        changed.extend(roles.map(ToString::to_string));
        done.message += &format!(", which stays if `{must_reach}` can still be reached");
        done.probation = Some(new.manifest.probation);
        new.decisions.watch(Undo::Manifest(ManifestUndo { before, must_reach, changed }));
        Ok((new, done))
    }

    /// `old` without the manifest that is on probation.
    pub(super) fn undo(&self, old: &Setup, reason: &str) -> Option<Setup> {
        let mut decisions = old.decisions.clone();
        let text = decisions.undo_manifest(reason)?;
        let manifest = Manifest::parse(&text, &self.folder).map_err(Problem::from);
        let setup = manifest.and_then(|manifest| follow(old, manifest, decisions));
        let stuck =
            |problem: &_| tracing::error!("cannot go back to the earlier manifest: {problem}");
        let mut setup = setup.inspect_err(stuck).ok()?;
        // What comes back has proved itself before.
        setup.decisions.probations.retain(|it| it.until.is_some());
        Some(setup)
    }
}

fn follow(old: &Setup, manifest: Manifest, decisions: Decisions) -> Result<Setup, Problem> {
    let refuse = |key: &str, advice: &str| {
        let message = format!("`{key}` cannot change while the gateway runs");
        let help = format!("{advice}, or edit this gateway's own manifest file and restart it");
        Err(manifest.error_at(KeyPath::from(key), &message, Some(&help)).into())
    };
    if manifest.node != old.manifest.node {
        let (this, other) = (&old.manifest.node, &manifest.node);
        return refuse("node", &format!("this is `{this}`; apply it with `--node {other}`"));
    }
    if manifest.data != old.manifest.data {
        return refuse("data", "put it back");
    }
    Setup::new(manifest, old.registry.clone(), decisions)
}
