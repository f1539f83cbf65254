//! Takes the gateway from one setup to the next: start, warm, hand over, commit.

use std::sync::Arc;

use isotherm_bundles::{Binding, Sandbox, StartError};
use isotherm_core::Time;
use isotherm_core::query::QueryError;

use super::Control;
use crate::api::{Problem, ProblemKind};
use crate::control::setup::{Role, Setup};
use crate::manifest::Source;
use crate::runtime::{Handover, Successor};

/// A candidate this close behind is quick to catch up during the cut-over itself.
const CLOSE_ENOUGH: usize = 32;
/// One that is still further behind after so many rounds will never get closer.
const MAX_ROUNDS: usize = 8;

/// Stands for the bundle in an incident that names none.
pub(super) const UNNAMED: &str = "?";

/// For each user whose bundles change: what takes over, or why nothing can.
pub(crate) type Prepared = Vec<(Role, Result<Successor, Problem>)>;

/// Starts what `setup` runs and `before` does not.
pub(crate) fn prepare(sandbox: &Sandbox, setup: &Setup, before: Option<&Setup>) -> Prepared {
    let is_promoted = |role: &Role| match (role, before) {
        (Role::Query(name), Some(before)) => {
            let shadow = Role::Shadow(name.clone());
            setup.statement(&shadow).is_none() && runs_the_same((setup, role), (before, &shadow))
        }
        _ => false,
    };
    let changed =
        |role: &&Role| !before.is_some_and(|old| runs_the_same((setup, role), (old, role)));
    let successor = |role: &Role| match is_promoted(role) {
        true => Ok(Successor::Shadow),
        false => start(sandbox, setup, role),
    };
    setup.bindings.keys().filter(changed).map(|role| (role.clone(), successor(role))).collect()
}

pub(super) fn runs_the_same(a: (&Setup, &Role), b: (&Setup, &Role)) -> bool {
    let essence = |(setup, role): (&Setup, &Role)| {
        let bindings = setup.bindings.get(role).map(|bound| bound.clone().ok());
        // A pin changes nothing that runs, but the setup's steps should show it.
        let text = setup.statement(role).map(|statement| statement.query.to_string());
        (bindings, text, wiring(setup, role).cloned())
    };
    essence(a) == essence(b)
}

fn wiring<'a>(setup: &'a Setup, role: &Role) -> Option<&'a isotherm_hardware::Wiring> {
    let Role::Driver(id) = role else { return None };
    match &setup.manifest.sensors.iter().find(|entry| entry.id == *id)?.source {
        Source::Driver(driven) => Some(&driven.wiring),
        Source::Mqtt { .. } => None,
    }
}

pub(super) fn start(sandbox: &Sandbox, setup: &Setup, role: &Role) -> Result<Successor, Problem> {
    let bindings: Vec<Binding> = setup.bindings.get(role).cloned().unwrap_or(Ok(Vec::new()))?;
    let join = setup.statement(role).and_then(|statement| statement.join());
    let located = |error: StartError| {
        if !error.is_input() {
            return Problem::from(error);
        }
        let blames_join = bindings
            .last()
            .is_some_and(|it| error.to_string().starts_with(&format!("`{}", it.bundle())));
        let call = join.map(|join| if blames_join { &join.strategy } else { &join.similarity });
        setup.blame(
            role,
            QueryError::new(error.to_string(), call.map_or(0..0, |it| it.place.clone())),
        )
    };
    match (&bindings[..], join, wiring(setup, role)) {
        ([similarity, strategy], Some(join), _) => {
            sandbox.strategies(similarity, strategy, join).map(Successor::Cold).map_err(located)
        }
        // The sampler starts drivers itself, beside their buses.
        ([driver], _, Some(wiring)) => {
            sandbox.verify(driver.bundle()).map_err(located)?;
            let unsuited = |fault: isotherm_hardware::Fault| {
                setup.blame(
                    role,
                    QueryError { message: fault.reason, place: 0..0, help: fault.hint },
                )
            };
            wiring.suits(driver).map(|()| Successor::None).map_err(unsuited)
        }
        ([operator], ..) => sandbox.operator(operator).map(Successor::Operator).map_err(located),
        _ => Ok(Successor::None),
    }
}

impl Control {
    /// Puts `setup` in force, or changes nothing. Gives the instant from which it holds.
    pub(super) fn enact(&mut self, mut setup: Setup) -> Result<Time, Problem> {
        setup.bind();
        let setup = setup.start_probations();
        let prepared = prepare(&self.sandbox, &setup, Some(&self.setup));
        let successors = prepared.into_iter().map(|(role, successor)| Ok((role, successor?)));
        let successors = successors.collect::<Result<_, Problem>>()?;
        let warmed = self.warm(&setup, successors)?.into_iter();
        let successors = warmed.map(|(role, successor)| Ok((role, successor?)));
        let at = self.hand_over(setup, successors.collect::<Result<_, Problem>>()?)?;
        self.commit().map(|()| at)
    }

    /// Puts `setup` in force, come what may. Users that cannot start are down until they can.
    pub(crate) fn impose(&mut self, setup: Arc<Setup>, prepared: Prepared) -> Result<(), Problem> {
        let (mut failures, mut started) = (Vec::new(), Vec::new());
        let mut sort = |prepared: Prepared, successors: &mut Vec<_>| {
            for (role, successor) in prepared {
                let failed = |problem| failures.push((role.clone(), problem));
                let successor = successor.map_err(failed).unwrap_or(Successor::None);
                successors.push((role, successor));
            }
        };
        sort(prepared, &mut started);
        let mut successors = Vec::new();
        sort(self.warm(&setup, started)?, &mut successors);
        self.hand_over(setup, successors)?;
        failures.into_iter().try_for_each(|(role, problem)| self.report(role, problem))
    }

    fn report(&self, role: Role, problem: Problem) -> Result<(), Problem> {
        let mut names =
            self.setup.uses().filter(|(it, _)| **it == role).map(|(_, it)| it.bundle().to_string());
        let bundle =
            names.find(|name| problem.message.contains(name)).unwrap_or_else(|| UNNAMED.to_owned());
        let log = problem.help.iter().flat_map(|help| help.lines()).map(str::to_owned).collect();
        let reason = format!("did not start: {}", problem.message);
        self.engine.call(move |gateway| gateway.note_incident(role, bundle, reason, log))
    }

    /// Has candidates judge their windows here, while the queries go on, until they have caught up.
    fn warm(
        &self,
        setup: &Arc<Setup>,
        successors: Vec<(Role, Successor)>,
    ) -> Result<Prepared, Problem> {
        let mut warmed = Vec::new();
        for (role, successor) in successors {
            let outcome = match successor {
                Successor::Cold(_) => self.warm_one(setup, &role, successor)?,
                _ => Ok(successor),
            };
            warmed.push((role, outcome));
        }
        Ok(warmed)
    }

    fn warm_one(
        &self,
        setup: &Arc<Setup>,
        role: &Role,
        mut successor: Successor,
    ) -> Result<Result<Successor, Problem>, Problem> {
        for round in 0..MAX_ROUNDS {
            let (setup, role) = (setup.clone(), role.clone());
            let behind;
            (successor, behind) =
                self.engine.call(move |gateway| gateway.draft(&setup, &role, successor))?;
            let Successor::Warm(candidate) = &mut successor else { break };
            if let Err(fault) = candidate.warm() {
                return Ok(Err(fault.into()));
            }
            if behind <= CLOSE_ENOUGH && round > 0 {
                break;
            }
        }
        Ok(Ok(successor))
    }

    fn hand_over(
        &mut self,
        setup: Arc<Setup>,
        successors: Vec<(Role, Successor)>,
    ) -> Result<Time, Problem> {
        for (role, _) in &successors {
            self.backoffs.entry(role.clone()).and_modify(|backoff| backoff.restarted());
        }
        let handover = Handover { setup: setup.clone(), successors };
        // What it retires is dropped here, off the data path.
        let (at, _retired) = self.engine.call(|gateway| gateway.hand_over(handover))??;
        self.backoffs.retain(|role, _| setup.bindings.contains_key(role));
        self.setup = setup;
        Ok(at)
    }

    pub(super) fn commit(&self) -> Result<(), Problem> {
        self.engine.call(|gateway| gateway.commit())?.wait().map_err(|error| {
            let message = format!("the change is in force, but a restart would lose it: {error}");
            Problem::new(ProblemKind::Failed, message)
        })
    }
}
