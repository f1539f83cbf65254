//! Takes the gateway from one plan to the next: start, warm, hand over, commit.

use std::sync::Arc;

use isotherm_bundles::{Binding, Sandbox, StartError};
use isotherm_core::Time;
use isotherm_core::query::QueryError;

use super::Control;
use crate::api::{Problem, ProblemKind};
use crate::gateway::{Handover, Successor};
use crate::manifest::Source;
use crate::plan::{Plan, User};

/// A candidate this close behind is quick to catch up during the cut-over itself.
const CLOSE_ENOUGH: usize = 32;
/// One that is still further behind after so many rounds will never get closer.
const MAX_ROUNDS: usize = 8;

/// Stands for the bundle in an incident that names none.
pub(super) const UNNAMED: &str = "?";

/// For each user whose bundles change: what takes over, or why nothing can.
pub(crate) type Prepared = Vec<(User, Result<Successor, Problem>)>;

/// Starts what `plan` runs and `before` does not.
pub(crate) fn prepare(sandbox: &Sandbox, plan: &Plan, before: Option<&Plan>) -> Prepared {
    let is_promoted = |user: &User| match (user, before) {
        (User::Query(name), Some(before)) => {
            let shadow = User::Shadow(name.clone());
            plan.statement(&shadow).is_none() && runs_the_same((plan, user), (before, &shadow))
        }
        _ => false,
    };
    let changed =
        |user: &&User| !before.is_some_and(|old| runs_the_same((plan, user), (old, user)));
    let successor = |user: &User| match is_promoted(user) {
        true => Ok(Successor::Shadow),
        false => start(sandbox, plan, user),
    };
    plan.bindings.keys().filter(changed).map(|user| (user.clone(), successor(user))).collect()
}

pub(super) fn runs_the_same(a: (&Plan, &User), b: (&Plan, &User)) -> bool {
    let essence = |(plan, user): (&Plan, &User)| {
        let bindings = plan.bindings.get(user).map(|bound| bound.clone().ok());
        // A pin changes nothing that runs, but the plan's steps should show it.
        let text = plan.statement(user).map(|statement| statement.query.to_string());
        (bindings, text, wiring(plan, user).cloned())
    };
    essence(a) == essence(b)
}

fn wiring<'a>(plan: &'a Plan, user: &User) -> Option<&'a isotherm_hardware::Wiring> {
    let User::Driver(id) = user else { return None };
    match &plan.manifest.sensors.iter().find(|entry| entry.id == *id)?.source {
        Source::Driver(driven) => Some(&driven.wiring),
        Source::Mqtt { .. } => None,
    }
}

pub(super) fn start(sandbox: &Sandbox, plan: &Plan, user: &User) -> Result<Successor, Problem> {
    let bindings: Vec<Binding> = plan.bindings.get(user).cloned().unwrap_or(Ok(Vec::new()))?;
    let join = plan.statement(user).and_then(|statement| statement.join());
    let located = |error: StartError| {
        if !error.is_input() {
            return Problem::from(error);
        }
        let blames_join = bindings
            .last()
            .is_some_and(|it| error.to_string().starts_with(&format!("`{}", it.bundle())));
        let call = join.map(|join| if blames_join { &join.strategy } else { &join.similarity });
        plan.blame(
            user,
            QueryError::new(error.to_string(), call.map_or(0..0, |it| it.place.clone())),
        )
    };
    match (&bindings[..], join, wiring(plan, user)) {
        ([similarity, strategy], Some(join), _) => {
            sandbox.strategies(similarity, strategy, join).map(Successor::Cold).map_err(located)
        }
        // The sampler starts drivers itself, beside their buses.
        ([driver], _, Some(wiring)) => {
            sandbox.verify(driver.bundle()).map_err(located)?;
            let unsuited = |fault: isotherm_hardware::Fault| {
                plan.blame(
                    user,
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
    /// Puts `plan` in force, or changes nothing. Gives the instant from which it holds.
    pub(super) fn enact(&mut self, mut plan: Plan) -> Result<Time, Problem> {
        plan.bind();
        let plan = plan.start_probations();
        let prepared = prepare(&self.sandbox, &plan, Some(&self.plan));
        let successors = prepared.into_iter().map(|(user, successor)| Ok((user, successor?)));
        let successors = successors.collect::<Result<_, Problem>>()?;
        let warmed = self.warm(&plan, successors)?.into_iter();
        let successors = warmed.map(|(user, successor)| Ok((user, successor?)));
        let at = self.hand_over(plan, successors.collect::<Result<_, Problem>>()?)?;
        self.commit().map(|()| at)
    }

    /// Puts `plan` in force, come what may. Users that cannot start are down until they can.
    pub(crate) fn impose(&mut self, plan: Arc<Plan>, prepared: Prepared) -> Result<(), Problem> {
        let (mut failures, mut started) = (Vec::new(), Vec::new());
        let mut sort = |prepared: Prepared, successors: &mut Vec<_>| {
            for (user, successor) in prepared {
                let failed = |problem| failures.push((user.clone(), problem));
                let successor = successor.map_err(failed).unwrap_or(Successor::None);
                successors.push((user, successor));
            }
        };
        sort(prepared, &mut started);
        let mut successors = Vec::new();
        sort(self.warm(&plan, started)?, &mut successors);
        self.hand_over(plan, successors)?;
        failures.into_iter().try_for_each(|(user, problem)| self.report(user, problem))
    }

    fn report(&self, user: User, problem: Problem) -> Result<(), Problem> {
        let mut names =
            self.plan.uses().filter(|(it, _)| **it == user).map(|(_, it)| it.bundle().to_string());
        let bundle =
            names.find(|name| problem.message.contains(name)).unwrap_or_else(|| UNNAMED.to_owned());
        let log = problem.help.iter().flat_map(|help| help.lines()).map(str::to_owned).collect();
        let reason = format!("did not start: {}", problem.message);
        self.engine.call(move |gateway| gateway.note_incident(user, bundle, reason, log))
    }

    /// Has candidates judge their windows here, while the queries go on, until they have caught up.
    fn warm(
        &self,
        plan: &Arc<Plan>,
        successors: Vec<(User, Successor)>,
    ) -> Result<Prepared, Problem> {
        let mut warmed = Vec::new();
        for (user, successor) in successors {
            let outcome = match successor {
                Successor::Cold(_) => self.warm_one(plan, &user, successor)?,
                _ => Ok(successor),
            };
            warmed.push((user, outcome));
        }
        Ok(warmed)
    }

    fn warm_one(
        &self,
        plan: &Arc<Plan>,
        user: &User,
        mut successor: Successor,
    ) -> Result<Result<Successor, Problem>, Problem> {
        for round in 0..MAX_ROUNDS {
            let (plan, user) = (plan.clone(), user.clone());
            let behind;
            (successor, behind) =
                self.engine.call(move |gateway| gateway.draft(&plan, &user, successor))?;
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
        plan: Arc<Plan>,
        successors: Vec<(User, Successor)>,
    ) -> Result<Time, Problem> {
        for (user, _) in &successors {
            self.backoffs.entry(user.clone()).and_modify(|backoff| backoff.restarted());
        }
        let handover = Handover { plan: plan.clone(), successors };
        // What it retires is dropped here, off the data path.
        let (at, _retired) = self.engine.call(|gateway| gateway.hand_over(handover))??;
        self.backoffs.retain(|user, _| plan.bindings.contains_key(user));
        self.plan = plan;
        Ok(at)
    }

    pub(super) fn commit(&self) -> Result<(), Problem> {
        self.engine.call(|gateway| gateway.commit())?.wait().map_err(|error| {
            let message = format!("the change is in force, but a restart would lose it: {error}");
            Problem::new(ProblemKind::Failed, message)
        })
    }
}
