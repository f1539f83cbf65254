//! Follows a new manifest, and takes back one from afar that cuts the gateway off.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Control;
use super::enact::runs_the_same;
use crate::api::{Done, Problem, Verdict};
use crate::control::setup::{Applied, Decisions, Retreat, Setup, Undo};
use crate::manifest::{KeyPath, Manifest};

/// Once a manifest's probation is over, its lifeline is sounded this often and for this long.
const SOUND_EVERY: Duration = Duration::from_millis(250);
const SOUND_FOR: Duration = Duration::from_secs(10);

/// A manifest's wait for an echo. A link that looks up may work one way only; an echo proves both.
#[derive(Clone, Copy)]
pub(super) struct ReachCheck {
    probation: u64,
    since: Instant,
    pub(super) next: Instant,
}

/// The manifest in force: one applied through the API, unless `file` has been edited since.
pub(crate) fn choose_manifest(
    file: Manifest,
    base: &Path,
    decisions: &mut Decisions,
) -> Result<Manifest, Problem> {
    decisions.applied.take_if(|applied| applied.over != file.text());
    if decisions.retreat().is_some_and(|(_, retreat)| retreat.before.over != file.text()) {
        decisions.take_retreat();
    }
    let Some(applied) = &decisions.applied else { return Ok(file) };
    Manifest::parse(&applied.text, base).or_else(|error| {
        if decisions.undo_manifest(&error.message).is_some() {
            return choose_manifest(file, base, decisions);
        }
        let help = "this manifest came through `isotherm apply`; any edit to the file replaces it";
        Err(Problem::from(error).with_help(help))
    })
}

impl Control {
    /// `relay` is the gateway that it came through, if it came from afar.
    pub(super) fn apply(&mut self, text: String, relay: Option<String>) -> Result<Done, Problem> {
        let manifest = Manifest::parse(&text, &self.base)?;
        let (before, mut warnings) = (&self.setup.manifest, Vec::new());
        if manifest.http != before.http || manifest.token != before.token {
            warnings.push("`http` and `token` are taken only from the manifest file".to_owned());
        }
        if manifest.trust.is_empty() && !before.trust.is_empty() {
            warnings.push("it has no `trust`, so remote management is now off".to_owned());
        }
        let mut decisions = self.setup.decisions.clone();
        let unproven = decisions.take_retreat();
        decisions.applied = (text != self.file).then(|| Applied { text, over: self.file.clone() });
        let mut setup = self.setup_for(manifest, decisions)?;

        let mut done =
            Done { message: "applied the manifest".to_owned(), warnings, probation: None };
        if let Some(relay) = relay {
            let retreat = self.retreat_from(&setup, unproven, relay);
            let lifeline = &retreat.lifeline;
            done.message += &format!(", which stays if `{lifeline}` can still be reached");
            done.probation = Some(setup.manifest.probation);
            setup.decisions.watch(Undo::Manifest(retreat));
        }
        self.enact(setup).map(|_| done)
    }

    pub(super) fn reload(&mut self, file: Manifest) -> Result<Done, Problem> {
        let (text, mut decisions) = (file.text().to_owned(), self.setup.decisions.clone());
        let manifest = choose_manifest(file, &self.base, &mut decisions)?;
        let setup = self.setup_for(manifest, decisions)?;
        let manifest = setup.manifest.clone();
        let outcome = self.enact(setup);
        // It may be in force though a full disk kept it from being stored.
        if Arc::ptr_eq(&manifest, &self.setup.manifest) {
            self.file = text;
        }
        outcome?;
        Ok(Done { message: "reloaded the manifest".to_owned(), ..Done::default() })
    }

    fn setup_for(&self, manifest: Manifest, decisions: Decisions) -> Result<Setup, Problem> {
        let before = &self.setup.manifest;
        let refuse = |key: &str, advice: &str| {
            let message = format!("`{key}` cannot change while the gateway runs");
            let help = format!("{advice}, or edit this gateway's own manifest file and restart it");
            Err(manifest.error_at(KeyPath::from(key), &message, Some(&help)).into())
        };
        if manifest.node != before.node {
            let (this, other) = (&before.node, &manifest.node);
            return refuse("node", &format!("this is `{this}`; apply it with `--node {other}`"));
        }
        if manifest.data != before.data {
            return refuse("data", "put it back");
        }
        Setup::new(manifest, self.setup.registry.clone(), decisions)
    }

    /// Of several manifests in a row none has proved itself, so this goes back to before them all.
    fn retreat_from(&self, setup: &Setup, unproven: Option<Retreat>, relay: String) -> Retreat {
        let uplink = setup.manifest.uplink.as_ref().or(self.setup.manifest.uplink.as_ref());
        let lifeline = uplink.map_or(relay, |uplink| uplink.node.clone());
        let in_force = || {
            let text = self.setup.manifest.text().to_owned();
            (Applied { text, over: self.file.clone() }, Vec::new())
        };
        let (before, mut changed) = unproven.map_or_else(in_force, |it| (it.before, it.changed));
        let users = setup.bindings.keys();
        let users = users.filter(|role| !runs_the_same((setup, role), (&self.setup, role)));
        changed.extend(users.map(ToString::to_string));
        Retreat { before, lifeline, changed }
    }

    /// The setup without the manifest that is on probation.
    pub(super) fn retreat(&self, reason: &str) -> Option<Setup> {
        let mut decisions = self.setup.decisions.clone();
        let text = decisions.undo_manifest(reason)?;
        let manifest = Manifest::parse(&text, &self.base).map_err(Problem::from);
        let setup = manifest.and_then(|manifest| self.setup_for(manifest, decisions));
        let stuck =
            |problem: &_| tracing::error!("cannot go back to the earlier manifest: {problem}");
        let mut setup = setup.inspect_err(stuck).ok()?;
        // What comes back has proved itself before.
        setup.decisions.probations.retain(|it| it.until.is_some());
        Some(setup)
    }

    /// Passes or fails a manifest whose probation is over, once its lifeline has had its chance.
    pub(super) fn check_lifeline(&mut self) {
        let now = Instant::now();
        let in_force = self.setup.clone();
        let retreat = in_force.decisions.retreat();
        let Some((probation, retreat)) = retreat.filter(|(it, _)| it.is_over(now)) else { return };
        let (id, lifeline) = (probation.id, retreat.lifeline.clone());
        let since = self.reach_check.filter(|it| it.probation == id).map_or(now, |it| it.since);
        self.reach_check = Some(ReachCheck { probation: id, since, next: now + SOUND_EVERY });

        let reason = format!("`{lifeline}` could not be reached with it");
        if self.engine.call(move |gateway| gateway.sound(&lifeline, since)) == Ok(true) {
            tracing::info!("{} has passed its probation", probation.undo);
            let mut setup = Setup::clone(&self.setup);
            setup.decisions.take_retreat();
            setup.decisions.conclude(id, Verdict::Passed, None);
            self.revise(setup);
        } else if since + SOUND_FOR <= now {
            self.reach_check = None;
            let Some(setup) = self.retreat(&reason) else { return };
            tracing::warn!("{} is undone, because {reason}", probation.undo);
            self.engine.call(|gateway| gateway.note_undone_manifest(reason)).ok();
            self.revise(setup);
        }
    }
}
