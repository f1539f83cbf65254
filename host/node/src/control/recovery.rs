//! Answers a bundle's fault: undo the change that brought it in, or else restart it with backoff.

use std::time::{Duration, Instant};

use isotherm_bundles::Binding;

use super::enact::{UNNAMED, start};
use super::{Control, prepare};
use crate::api::{Incident, Problem, Verdict};
use crate::plan::{Plan, Probation, Undo, User};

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
        let sounding = self.sounding.map(|sounding| sounding.next);
        let due = |it: &Probation| it.until.max(sounding.filter(|_| it.is_of_manifest()));
        let probations = self.plan.decisions.probations.iter().filter_map(due);
        probations.chain(self.backoffs.values().filter_map(|backoff| backoff.retry_at)).min()
    }

    pub(super) fn on_timer(&mut self) {
        let is_due = |at: Option<Instant>| at.is_some_and(|at| at <= Instant::now());
        let due = self.backoffs.iter().filter(|(_, backoff)| is_due(backoff.retry_at));
        for user in due.map(|(user, _)| user.clone()).collect::<Vec<_>>() {
            self.restart(&user);
        }
        self.sound_lifeline();
        let mut plan = Plan::clone(&self.plan);
        let passes = |it: &mut Probation| is_due(it.until) && !it.is_of_manifest();
        let passed = Vec::from_iter(plan.decisions.probations.extract_if(.., passes));
        for Probation { id, undo, .. } in &passed {
            tracing::info!("{undo} has passed its probation");
            plan.decisions.conclude(*id, Verdict::Passed, None);
        }
        if !passed.is_empty() {
            self.revise(plan);
        }
    }

    pub(super) fn recover(&mut self, user: &User, incident: &Incident) {
        // A bundle that has been replaced since its fault speaks against nothing.
        let is_named = |it: &Binding| it.bundle().to_string() == incident.bundle;
        let is_current = match self.plan.bindings.get(user) {
            Some(Ok(bindings)) => incident.bundle == UNNAMED || bindings.iter().any(is_named),
            Some(Err(_)) => true,
            None => false,
        };
        if !is_current {
            return;
        }
        if !matches!(user, User::Driver(_)) {
            self.backoffs.entry(user.clone()).or_default().strike();
        }
        if let Some((plan, undone)) = self.undo(user, incident) {
            tracing::warn!(
                "{undone} is undone, because bundle `{}` {}",
                incident.bundle,
                incident.reason
            );
            let incident = incident.clone();
            self.engine.call(move |gateway| gateway.note_rollback(&incident)).ok();
            self.revise(plan);
        } else if let User::Query(name) = user
            && self.backoffs.get(user).is_some_and(|backoff| backoff.strikes > 1)
        {
            // The readings that it holds have killed two instances now.
            let name = name.clone();
            self.engine.call(move |gateway| gateway.release(&name)).ok();
        }
    }

    /// The plan without the change that `incident` speaks against, and what that change was.
    fn undo(&self, user: &User, incident: &Incident) -> Option<(Plan, String)> {
        let mut plan = Plan::clone(&self.plan);
        if let User::Shadow(name) = user {
            plan.decisions.shadows.remove(name);
            return Some((plan, user.to_string()));
        }
        let is_to_blame = |digest| {
            self.plan.registry.get(digest).is_some_and(|it| it.to_string() == incident.bundle)
        };
        let reason = format!("bundle `{}` {}", incident.bundle, incident.reason);
        for Probation { id, undo, .. } in self.plan.decisions.probations.iter().rev() {
            match (undo, user) {
                (Undo::Update { bundle, digest }, _) if is_to_blame(*digest) => {
                    plan.decisions.forget_update(bundle);
                    plan.registry.rollback(bundle).ok()?;
                    plan.registry.mark_failed(*digest, &incident.reason);
                }
                (Undo::Swap { query, .. }, User::Query(name)) if query == name => {
                    let before = plan.decisions.take_swap(name)?;
                    plan.decisions.queries.insert(name.clone(), before);
                }
                (Undo::Manifest(retreat), _) if retreat.changed.contains(&user.to_string()) => {
                    plan = self.retreat(&reason)?;
                }
                _ => continue,
            }
            plan.decisions.conclude(*id, Verdict::Undone, Some(&reason));
            return Some((plan, undo.to_string()));
        }
        None
    }

    /// Puts in force a plan that the gateway has come to by itself.
    pub(super) fn revise(&mut self, mut plan: Plan) {
        plan.bind();
        let prepared = prepare(&self.sandbox, &plan, Some(&self.plan));
        log_failure(self.impose(plan.into(), prepared).and_then(|()| self.commit()));
    }

    pub(super) fn restart(&mut self, user: &User) {
        if self.plan.bindings.contains_key(user) {
            let prepared = vec![(user.clone(), start(&self.sandbox, &self.plan, user))];
            log_failure(self.impose(self.plan.clone(), prepared));
        }
    }
}

fn log_failure(outcome: Result<(), Problem>) {
    if let Err(problem) = outcome {
        tracing::error!("{problem}");
    }
}
