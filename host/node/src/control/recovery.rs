//! Answers a bundle's fault: undo the change that brought it in, or else restart it with backoff.

use std::time::{Duration, Instant};

use isotherm_bundles::Binding;

use super::enact::{UNNAMED, start};
use super::{Control, prepare};
use crate::api::{Incident, Problem, Verdict};
use crate::control::setup::{Probation, Role, Setup, Undo};

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(60);
/// A fault this long after a restart counts as a first one.
const FORGIVEN_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Backoff {
    strikes: u32,
    retry_at: Option<Instant>,
    restarted_at: Option<Instant>,
}

impl Backoff {
    pub(super) fn restarted(&mut self) {
        (self.retry_at, self.restarted_at) = (None, Some(Instant::now()));
    }

    fn strike(&mut self) {
        if self.restarted_at.is_some_and(|restarted| restarted.elapsed() >= FORGIVEN_AFTER) {
            self.strikes = 0;
        }
        let delay = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(self.strikes));
        self.retry_at = Some(Instant::now() + delay.min(LONGEST_DELAY));
        self.strikes = self.strikes.saturating_add(1);
    }
}

impl Control {
    pub(super) fn deadline(&self) -> Option<Instant> {
        let reach_check = self.reach_check.map(|reach_check| reach_check.next);
        let due = |it: &Probation| it.until.max(reach_check.filter(|_| it.is_of_manifest()));
        let probations = self.setup.decisions.probations.iter().filter_map(due);
        probations.chain(self.backoffs.values().filter_map(|backoff| backoff.retry_at)).min()
    }

    pub(super) fn on_timer(&mut self) {
        let is_due = |at: Option<Instant>| at.is_some_and(|at| at <= Instant::now());
        let due = self.backoffs.iter().filter(|(_, backoff)| is_due(backoff.retry_at));
        for role in due.map(|(role, _)| role.clone()).collect::<Vec<_>>() {
            self.restart(&role);
        }
        self.check_lifeline();
        let mut setup = Setup::clone(&self.setup);
        let passes = |it: &mut Probation| is_due(it.until) && !it.is_of_manifest();
        let passed = Vec::from_iter(setup.decisions.probations.extract_if(.., passes));
        for Probation { id, undo, .. } in &passed {
            tracing::info!("{undo} has passed its probation");
            setup.decisions.conclude(*id, Verdict::Passed, None);
        }
        if !passed.is_empty() {
            self.revise(setup);
        }
    }

    pub(super) fn recover(&mut self, role: &Role, incident: &Incident) {
        // A bundle that has been replaced since its fault speaks against nothing.
        let is_named = |it: &Binding| it.bundle().to_string() == incident.bundle;
        let is_current = match self.setup.bindings.get(role) {
            Some(Ok(bindings)) => incident.bundle == UNNAMED || bindings.iter().any(is_named),
            Some(Err(_)) => true,
            None => false,
        };
        if !is_current {
            return;
        }
        if !matches!(role, Role::Driver(_)) {
            self.backoffs.entry(role.clone()).or_default().strike();
        }
        if let Some((setup, undone)) = self.undo(role, incident) {
            tracing::warn!(
                "{undone} is undone, because bundle `{}` {}",
                incident.bundle,
                incident.reason
            );
            let incident = incident.clone();
            self.engine.call(move |gateway| gateway.note_rollback(&incident)).ok();
            self.revise(setup);
        } else if let Role::Query(name) = role
            && self.backoffs.get(role).is_some_and(|backoff| backoff.strikes > 1)
        {
            // The readings that it holds have killed two instances now.
            let name = name.clone();
            self.engine.call(move |gateway| gateway.release(&name)).ok();
        }
    }

    /// The setup without the change that `incident` speaks against, and what that change was.
    fn undo(&self, role: &Role, incident: &Incident) -> Option<(Setup, String)> {
        let mut setup = Setup::clone(&self.setup);
        if let Role::Shadow(name) = role {
            setup.decisions.shadows.remove(name);
            return Some((setup, role.to_string()));
        }
        let is_to_blame = |digest| {
            self.setup.registry.get(digest).is_some_and(|it| it.to_string() == incident.bundle)
        };
        let reason = format!("bundle `{}` {}", incident.bundle, incident.reason);
        for Probation { id, undo, .. } in self.setup.decisions.probations.iter().rev() {
            match (undo, role) {
                (Undo::Update { bundle, digest }, _) if is_to_blame(*digest) => {
                    setup.decisions.forget_update(bundle);
                    setup.registry.rollback(bundle).ok()?;
                    setup.registry.mark_failed(*digest, &incident.reason);
                }
                (Undo::Swap { query, .. }, Role::Query(name)) if query == name => {
                    let before = setup.decisions.take_swap(name)?;
                    setup.decisions.queries.insert(name.clone(), before);
                }
                (Undo::Manifest(retreat), _) if retreat.changed.contains(&role.to_string()) => {
                    setup = self.retreat(&reason)?;
                }
                _ => continue,
            }
            setup.decisions.conclude(*id, Verdict::Undone, Some(&reason));
            return Some((setup, undo.to_string()));
        }
        None
    }

    /// Puts in force a setup that the gateway has come to by itself.
    pub(super) fn revise(&mut self, mut setup: Setup) {
        setup.bind();
        let prepared = prepare(&self.sandbox, &setup, Some(&self.setup));
        log_failure(self.impose(setup.into(), prepared).and_then(|()| self.commit()));
    }

    pub(super) fn restart(&mut self, role: &Role) {
        if self.setup.bindings.contains_key(role) {
            let prepared = vec![(role.clone(), start(&self.sandbox, &self.setup, role))];
            log_failure(self.impose(self.setup.clone(), prepared));
        }
    }
}

fn log_failure(outcome: Result<(), Problem>) {
    if let Err(problem) = outcome {
        tracing::error!("{problem}");
    }
}
