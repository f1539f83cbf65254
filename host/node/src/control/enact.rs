//! Takes the gateway from one setup to the next: start, warm, hand over, commit.

use std::sync::Arc;
use std::time::Instant;

use isotherm_bundles::{Registry, Sandbox};
use isotherm_core::Time;
use isotherm_core::engine::{Role, Successor};
use isotherm_core::service::Fault;
use tokio::sync::watch;

use super::backoff::Backoffs;
use super::setup::{Left, Setup};
use super::start::{Prepared, StartFailure, prepare, start};
use crate::api::{Problem, ProblemKind};
use crate::runtime::{Handover, RuntimeHandle};
use crate::store::Changes;

/// A candidate this close behind is quick to catch up during the cut-over itself.
const CLOSE_ENOUGH: usize = 32;
/// One that is still further behind after so many rounds will never get closer.
const MAX_ROUNDS: usize = 8;

/// The setup that is in force, and the means to put another in its place.
pub(crate) struct InForce {
    pub(super) runtime: RuntimeHandle,
    pub(super) sandbox: Sandbox,
    pub(super) setup: Arc<Setup>,
    pub(super) backoffs: Backoffs,
    /// Tells other threads of the setup.
    shown: watch::Sender<Arc<Setup>>,
    /// The registry as the store has it, or is about to.
    stored: Registry,
}

impl InForce {
    pub(crate) fn new(
        runtime: RuntimeHandle,
        sandbox: Sandbox,
        shown: watch::Sender<Arc<Setup>>,
        stored: Registry,
    ) -> Self {
        let setup = shown.borrow().clone();
        Self { runtime, sandbox, setup, backoffs: Backoffs::default(), shown, stored }
    }

    /// Puts `setup` in force, or changes nothing. Gives the instant from which it holds. If it comes
    /// of a change that was `left`, it is stored with it that this has been made.
    pub(super) fn enact(&mut self, mut setup: Setup, left: Option<&Left>) -> Result<Time, Problem> {
        match left {
            Some(left) => {
                setup.stamp_left(left)?;
                let first = self.setup.decisions.next_probation();
                setup.decisions.note_outcome(left, Ok(String::new()), first);
            }
            None => drop(setup.stamp(self.runtime.call(|it| it.engine.now())?)),
        }
        setup.bind();
        let setup = setup.start_probations();
        let mut successors = Vec::new();
        for (role, started) in prepare(&self.sandbox, &setup, Some(&self.setup)) {
            let warmed = self.warm(&role, started)?;
            successors.push((role, warmed.map_err(|failure| failure.problem)?));
        }
        let at = self.hand_over(setup, successors)?;
        self.commit().map(|()| at)
    }

    /// Puts `setup` in force, come what may. Roles that cannot start are down until they can.
    pub(crate) fn impose(&mut self, setup: Arc<Setup>, prepared: Prepared) -> Result<(), Problem> {
        let (mut successors, mut failures) = (Vec::new(), Vec::new());
        for (role, started) in prepared {
            let warmed = self.warm(&role, started)?;
            let successor = warmed.map_err(|failure| failures.push((role.clone(), failure)));
            successors.push((role, successor.unwrap_or(Successor::None)));
        }
        self.hand_over(setup, successors)?;
        for (role, StartFailure { culprit, problem }) in failures {
            let log = problem.help.iter().flat_map(|help| help.lines()).map(Into::into).collect();
            let reason = format!("did not start: {}", problem.message);
            self.runtime.call(move |runtime| runtime.note_incident(role, culprit, reason, log))?;
        }
        Ok(())
    }

    /// Puts in force a setup that the gateway has come to by itself. That overrules nobody.
    pub(super) fn revise(&mut self, mut setup: Setup) {
        setup.stamp(Time::MIN);
        setup.bind();
        let prepared = prepare(&self.sandbox, &setup, Some(&self.setup));
        log_failure(self.impose(setup.into(), prepared).and_then(|()| self.commit()));
    }

    /// Gives a role new instances of the same bundles.
    pub(super) fn restart(&mut self, role: &Role) {
        if self.setup.bindings.contains_key(role) {
            let prepared = vec![(role.clone(), start(&self.sandbox, &self.setup, role))];
            log_failure(self.impose(self.setup.clone(), prepared));
        }
    }

    /// Has a candidate judge its window here, while the query goes on, until it has caught up.
    /// The outer error is that the gateway is stopping.
    fn warm(
        &self,
        role: &Role,
        started: Result<Successor, StartFailure>,
    ) -> Result<Result<Successor, StartFailure>, Problem> {
        let Ok(mut successor) = started else { return Ok(started) };
        if let Err(fault) = self.remind(role, &mut successor)? {
            return Ok(Err(fault.into()));
        }
        if !matches!(successor, Successor::Cold(..)) {
            return Ok(Ok(successor));
        }
        for round in 0..MAX_ROUNDS {
            let role = role.clone();
            let behind;
            (successor, behind) =
                self.runtime.call(move |runtime| runtime.engine.brief(&role, successor))?;
            let Successor::Warm(candidate, _) = &mut successor else { break };
            if let Err(fault) = candidate.warm() {
                return Ok(Err(fault.into()));
            }
            if behind <= CLOSE_ENOUGH && round > 0 {
                break;
            }
        }
        Ok(Ok(successor))
    }

    /// Gives a successor what its role had learned, unless there is an instance to hand that over.
    fn remind(&self, role: &Role, successor: &mut Successor) -> Result<Result<(), Fault>, Problem> {
        let (role, mut services) = (role.clone(), successor.services());
        if services.is_empty() {
            return Ok(Ok(()));
        }
        let snapshots = self.runtime.call(move |runtime| runtime.lend_snapshots(&role))?;
        Ok(services.iter_mut().try_for_each(|(name, service)| {
            let own = snapshots.iter().find(|(bundle, _)| bundle == name);
            own.map_or(Ok(()), |(_, snapshot)| service.restore(&snapshot.0))
        }))
    }

    fn hand_over(
        &mut self,
        setup: Arc<Setup>,
        successors: Vec<(Role, Successor)>,
    ) -> Result<Time, Problem> {
        successors.iter().for_each(|(role, _)| self.backoffs.restarted(role, Instant::now()));
        let mut changes = Changes::default();
        setup.save(&self.stored, &mut changes);
        let handover = Handover {
            manifest: setup.manifest.clone(),
            trust: setup.trust.clone(),
            queries: setup.queries(),
            shadowed: setup.decisions.shadows.keys().cloned().collect(),
            roles: setup.bindings.keys().cloned().collect(),
            drivers: setup.drivers(),
            successors,
            changes,
        };
        let (shown, new) = (self.shown.clone(), setup.clone());
        // What it retires is dropped here, off the data path.
        let (at, _retired) = self.runtime.call(move |runtime| {
            runtime.hand_over(handover).inspect(|_| drop(shown.send_replace(new)))
        })??;
        self.stored = setup.registry.clone();
        self.backoffs.retain(|role| setup.bindings.contains_key(role));
        self.setup = setup;
        Ok(at)
    }

    pub(super) fn commit(&self) -> Result<(), Problem> {
        self.runtime.call(|runtime| runtime.commit())?.wait().map_err(|error| {
            let message = format!("the change is in force, but a restart would lose it: {error}");
            Problem::new(ProblemKind::Failed, message)
        })
    }
}

fn log_failure(outcome: Result<(), Problem>) {
    if let Err(problem) = outcome {
        tracing::error!("{problem}");
    }
}
