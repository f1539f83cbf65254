//! Makes changes to a running gateway, one at a time, on a thread where they may take their time.
//!
//! A request, a manifest or a fault gives a new [`Setup`], which [`InForce`] then enacts.

mod backoff;
mod blame;
mod edits;
mod enact;
mod handle;
mod manifests;
mod reach;
pub mod remote;
pub(crate) mod setup;
mod start;
#[cfg(test)]
mod tests;

use std::sync::{Arc, mpsc};
use std::time::Instant;

use isotherm_bundles::Bundle;
use isotherm_core::engine::{Explanation, Role};
use tokio::sync::oneshot;

pub(crate) use self::enact::InForce;
use self::handle::Outcome;
pub(crate) use self::handle::{ControlHandle, Job};
pub(crate) use self::manifests::{APPLIED_IS_DROPPED, ManifestFile};
use self::reach::ReachCheck;
use self::remote::PendingChanges;
use self::setup::{Left, Probation, Setup};
pub(crate) use self::start::{Prepared, prepare, prepare_quickly};
use crate::api::{Done, Incident, Packed, Problem, ProblemKind, Request, Verdict};
use crate::links;
use crate::manifest::Manifest;
use crate::results::alarms::actions;
use crate::runtime::{Need, Runtime};

pub(crate) struct Control {
    in_force: InForce,
    file: ManifestFile,
    pending: Arc<PendingChanges>,
    reach_check: Option<ReachCheck>,
}

impl Control {
    pub(crate) fn new(in_force: InForce, file: ManifestFile, pending: Arc<PendingChanges>) -> Self {
        Self { in_force, file, pending, reach_check: None }
    }

    pub(crate) fn serve(mut self, jobs: &mpsc::Receiver<Job>) {
        while self.in_force.runtime.is_running() {
            let job = match self.deadline() {
                Some(deadline) => {
                    jobs.recv_timeout(deadline.saturating_duration_since(Instant::now()))
                }
                None => jobs.recv().map_err(Into::into),
            };
            match job {
                Ok(Job::Request { request, relay, answer, _permit }) => {
                    reply(answer, self.carry_out(request, relay, None))
                }
                Ok(Job::Left { left, request, relay }) => self.take_left(&left, request, relay),
                Ok(Job::Reload(manifest, answer)) => reply(answer, self.reload(*manifest)),
                Ok(Job::Need(Need::Recover(role, incident))) => self.recover(&role, incident),
                Ok(Job::Need(Need::Restart(role))) => self.in_force.restart(&role),
                Ok(Job::Stop) | Err(mpsc::RecvTimeoutError::Disconnected) => return,
                // Only when no job waits, so that a fault is never overtaken by its probation's end.
                Err(mpsc::RecvTimeoutError::Timeout) => self.on_timer(Instant::now()),
            }
        }
    }

    fn take_left(&mut self, left: &Left, request: Result<Request, Problem>, relay: String) {
        let decisions = &self.in_force.setup.decisions;
        if decisions.outcome(&left.id).is_some() {
            return;
        }
        let first = decisions.next_probation();
        let outcome = request.and_then(|request| self.carry_out(request, Some(relay), Some(left)));
        let mut setup = Setup::clone(&self.in_force.setup);
        // It may be in force though a full disk kept it from being stored.
        let said = match outcome {
            Ok(done) => {
                Ok([done.message].into_iter().chain(done.warnings).collect::<Vec<_>>().join("\n"))
            }
            Err(problem) if setup.decisions.outcome(&left.id).is_some() => Ok(problem.to_string()),
            Err(problem) => Err(problem.to_string()),
        };
        match &said {
            Ok(message) => tracing::info!("a change that had waited: {message}"),
            Err(why) => tracing::warn!("a change that had waited is refused: {why}"),
        }
        setup.decisions.note_outcome(left, said, first);
        self.in_force.revise(setup);
    }

    fn carry_out(
        &mut self,
        request: Request,
        relay: Option<String>,
        left: Option<&Left>,
    ) -> Outcome {
        let InForce { runtime, sandbox, setup: old, .. } = &self.in_force;
        let verified = |packed: Packed| -> Result<Bundle, Problem> {
            let bundle = Bundle::unpack(&packed.0);
            let bundle = bundle.map_err(|error| Problem::new(ProblemKind::Invalid, error))?;
            sandbox.verify(&bundle)?;
            Ok(bundle)
        };
        let mut new = Setup::clone(old);
        let setup = &mut new;
        let explained = match &request {
            Request::AddQuery { name, .. } | Request::EditQuery { name, .. } => Some(name.clone()),
            _ => None,
        };
        let edited = match request {
            Request::AddQuery { name, sql } => edits::add_query(setup, &name, sql),
            Request::EditQuery { name, sql } => edits::edit_query(setup, &name, sql),
            Request::RemoveQuery { name } => edits::remove_query(setup, &name),
            Request::Swap { name, clauses, shadow } => edits::swap(setup, &name, &clauses, shadow),
            Request::Promote { name } => edits::promote(setup, &name),
            Request::Cancel { name } => edits::cancel(setup, &name),
            Request::Install { packed, grants } => {
                edits::install(setup, &verified(packed)?, &grants)
            }
            Request::Update { packed, grants } => edits::update(setup, &verified(packed)?, &grants),
            Request::Start { bundle } => edits::start(setup, &bundle.parse()?),
            Request::Stop { bundle } => edits::stop(setup, &bundle.parse()?),
            Request::Uninstall { bundle } => edits::uninstall(setup, &bundle.parse()?),
            Request::Rollback { bundle } => edits::rollback(setup, &bundle),
            Request::Apply { manifest, exact } => {
                let (setup, done) = self.file.apply(old, (manifest, exact), relay)?;
                return self.in_force.enact(setup, left).map(|_| done);
            }
            Request::Leave { change } => {
                return self
                    .pending
                    .leave(&change.0, &runtime.call(|it| it.engine.overlay.nodes())?);
            }
            Request::CancelPending { id } => return self.pending.cancel(&id),
            Request::Forget { node } => {
                let done =
                    Done::new(format!("forgot the gateway {node:?}, and all that lay behind it"));
                return self.act(move |it| links::forget(&node, &mut it.engine).map(|()| done));
            }
            Request::ForgetSensor { sensor } => {
                let done =
                    Done::new(format!("forgot the sensor {sensor:?}, until it reports again"));
                return self.act(move |it| it.forget_sensor(&sensor).map(|()| done));
            }
            Request::Acknowledge { name, keys, note } => {
                return self.act(move |it| actions::acknowledge(it, (name, &keys), note));
            }
            Request::Silence { name, condition, length, note } => {
                return self.act(move |it| actions::silence(it, (name, condition), length, note));
            }
            Request::TestOutputs { name } => {
                old.query(&name)?;
                let query = name.clone();
                return runtime
                    .call(move |it| it.results.outputs.trial(&query, &it.engine))?
                    .run(&name);
            }
            Request::Unsilence { name, condition, note } => {
                return self.act(move |it| actions::unsilence(it, (name, condition), note));
            }
            _ => Err(Problem::new(ProblemKind::Failed, "this request changes nothing")),
        }?;
        let mut done = edited.done_at(self.in_force.enact(new, left)?);
        let explain = |name: String| {
            self.in_force.runtime.call(move |it| Explanation::of(&name, &it.engine)).ok()?
        };
        if let Some(name) = &explained {
            let setup = &self.in_force.setup;
            let entry = setup.manifest.queries.iter().find(|entry| entry.name == *name);
            let queries = setup.queries();
            done.warnings.extend(
                entry.zip(queries.get(name)).into_iter().flat_map(|(it, query)| it.warnings(query)),
            );
        }
        edits::explain(&mut done, explained.and_then(explain).unwrap_or_default());
        Ok(done)
    }

    /// Makes a change that leaves the setup as it is, and stores it.
    fn act(&self, change: impl FnOnce(&mut Runtime) -> Outcome + Send + 'static) -> Outcome {
        let done = self.in_force.runtime.call(change)??;
        self.in_force.commit().map(|()| done)
    }

    fn reload(&mut self, parsed: Manifest) -> Outcome {
        let file = ManifestFile { text: parsed.text().clone(), ..self.file.clone() };
        let (setup, done) = file.reload(&self.in_force.setup, parsed)?;
        let manifest = setup.manifest.clone();
        let outcome = self.in_force.enact(setup, None);
        // It may be in force though a full disk kept it from being stored.
        if Arc::ptr_eq(&manifest, &self.in_force.setup.manifest) {
            self.file = file;
        }
        outcome.map(|_| done)
    }

    /// Undoes the change that brought a failing bundle in, or else plans to restart it.
    fn recover(&mut self, role: &Role, incident: Incident) {
        let InForce { runtime, setup, backoffs, .. } = &mut self.in_force;
        if !blame::is_current(setup, role, &incident) {
            return;
        }
        // The sampler restarts drivers itself.
        let is_driver = matches!(role, Role::Driver(_));
        let faults = if is_driver { 0 } else { backoffs.failed(role, Instant::now()) };
        if let Some((setup, change)) = blame::undo(setup, &self.file, role, &incident) {
            let Incident { bundle, reason, .. } = &incident;
            tracing::warn!("{change} is undone, because bundle `{bundle}` {reason}");
            runtime.call(move |it| it.problems.note_rollback(&incident)).ok();
            self.in_force.revise(setup);
        } else if let (Role::Query(name), 2..) = (role.clone(), faults) {
            // The readings that it holds have killed two instances now.
            runtime.call(move |it| it.engine.queries.release(&name)).ok();
        }
    }

    fn deadline(&self) -> Option<Instant> {
        let next_check = self.reach_check.map(|check| check.next);
        let due = |it: &Probation| it.until.max(next_check.filter(|_| it.is_of_manifest()));
        let probations = self.in_force.setup.decisions.probations.iter().filter_map(due);
        probations.chain(self.in_force.backoffs.deadline()).min()
    }

    fn on_timer(&mut self, now: Instant) {
        for role in self.in_force.backoffs.due(now) {
            self.in_force.restart(&role);
        }
        let is_reached = self.check_reach(now);
        let mut setup = Setup::clone(&self.in_force.setup);
        let passes = |it: &mut Probation| it.is_over(now) && (is_reached || !it.is_of_manifest());
        let passed = Vec::from_iter(setup.decisions.probations.extract_if(.., passes));
        for Probation { id, undo, .. } in &passed {
            tracing::info!("{undo} has passed its probation");
            setup.decisions.conclude(*id, Verdict::Passed, None);
        }
        if !passed.is_empty() {
            self.in_force.revise(setup);
        }
    }

    /// Whether a manifest whose probation is over has had its echo. Undoes it if none comes.
    fn check_reach(&mut self, now: Instant) -> bool {
        let InForce { runtime, setup, .. } = &self.in_force;
        let probation = setup.decisions.manifest_probation().filter(|(it, _)| it.is_over(now));
        let Some((probation, undo)) = probation else { return false };
        let check = ReachCheck::attempt(self.reach_check, probation, now);
        self.reach_check = Some(check).filter(|check| !check.has_run_out(now));
        let node = undo.must_reach.clone();
        let reason = format!("`{node}` could not be reached with it");
        let ping =
            move |it: &mut Runtime| it.links.commands.ping(&node, check.since, &mut it.engine);
        if runtime.call(ping) == Ok(true) {
            return true;
        }
        if check.has_run_out(now)
            && let Some(setup) = self.file.undo(setup, &reason)
        {
            tracing::warn!("{} is undone, because {reason}", probation.undo);
            let (bundle, user) =
                (probation.undo.to_string(), format!("gateway `{}`", setup.manifest.node));
            let undone = move |time| Incident {
                bundle,
                rolled_back: true,
                ..Incident::new(time, &user, None, reason)
            };
            runtime.call(|it| it.problems.add_incident(undone(it.engine.now()))).ok();
            self.in_force.revise(setup);
        }
        false
    }
}

fn reply(answer: oneshot::Sender<Outcome>, outcome: Outcome) {
    if let Ok(done) = &outcome {
        tracing::info!("{}", done.message);
    }
    answer.send(outcome).ok();
}
