//! Starts the bundles that a setup needs, and says which build is to blame if one will not start.

use std::collections::BTreeSet;

use isotherm_bundles::{Sandbox, StartError};
use isotherm_core::Build;
use isotherm_core::engine::{Role, Successor};
use isotherm_core::query::QueryError;
use isotherm_core::service::Fault;

use super::setup::Setup;
use crate::api::Problem;

/// For each role whose bundles change: what takes over, or why nothing can.
pub(crate) type Prepared = Vec<(Role, Result<Successor, StartFailure>)>;

/// Why a role's bundles did not start.
pub(crate) struct StartFailure {
    /// None if the role names a bundle that cannot be had.
    pub(super) culprit: Option<Build>,
    pub(crate) problem: Problem,
}

impl From<Fault> for StartFailure {
    fn from(fault: Fault) -> Self {
        Self { culprit: Some(fault.bundle.clone()), problem: fault.into() }
    }
}

/// Starts what `setup` runs and `before` does not.
pub(crate) fn prepare(sandbox: &Sandbox, setup: &Setup, before: Option<&Setup>) -> Prepared {
    let ran_as = |role: &Role, earlier: &Role| {
        before.is_some_and(|it| it.workload(earlier) == setup.workload(role))
    };
    let successor = |role: &Role| match role {
        Role::Query(name)
            if !setup.decisions.shadows.contains_key(name)
                && ran_as(role, &Role::Shadow(name.clone())) =>
        {
            Ok(Successor::Shadow)
        }
        _ => start(sandbox, setup, role),
    };
    let changed = setup.bindings.keys().filter(|role| !ran_as(role, role));
    changed.map(|role| (role.clone(), successor(role))).collect()
}

/// Starts all that `setup` runs but the roles that would hold up the gateway's start, which it gives
/// too. Their readings wait.
pub(crate) fn prepare_quickly(sandbox: &Sandbox, setup: &Setup) -> (Prepared, Vec<Role>) {
    let slow = setup.uses().filter(|(_, it)| sandbox.is_slow_to_start(it.bundle()));
    let slow = BTreeSet::from_iter(slow.map(|(role, _)| role));
    let quick = setup.bindings.keys().filter(|role| !slow.contains(role));
    let prepared = quick.map(|role| (role.clone(), start(sandbox, setup, role))).collect();
    (prepared, slow.into_iter().cloned().collect())
}

pub(super) fn start(
    sandbox: &Sandbox,
    setup: &Setup,
    role: &Role,
) -> Result<Successor, StartFailure> {
    let bound = setup.bindings.get(role).cloned().unwrap_or(Ok(Box::default()));
    let bindings = bound.map_err(|problem| StartFailure { culprit: None, problem })?;
    let join = setup.statement(role).and_then(|statement| statement.query.join());
    let blame = |error: StartError| {
        let culprit = error.bundle().clone();
        let call = join.map(|join| match bindings.last() {
            Some(strategy) if strategy.digest() == culprit.digest => &join.strategy,
            _ => &join.similarity,
        });
        let place = call.map_or(0..0, |call| call.place.clone());
        let problem = match error.is_input() {
            true => setup.locate(role, QueryError::new(error.to_string(), place)),
            false => error.into(),
        };
        StartFailure { culprit: Some(culprit), problem }
    };
    match (&bindings[..], join, setup.wiring(role)) {
        ([similarity, strategy], Some(join), _) => {
            sandbox.successor(similarity, strategy, join).map_err(blame)
        }
        // The sampler starts drivers itself, beside their buses.
        ([driver], _, Some(wiring)) => {
            sandbox.verify(driver.bundle()).map_err(blame)?;
            wiring.suits(driver).map(|()| Successor::None).map_err(|fault| {
                let error = QueryError { message: fault.reason, place: 0..0, help: fault.hint };
                let culprit = Some(driver.bundle().build());
                StartFailure { culprit, problem: setup.locate(role, error) }
            })
        }
        ([decoder], ..) if matches!(role, Role::Decoder(..)) => sandbox
            .decoder(decoder)
            .map(|it| Successor::Decoder(it, decoder.configured()))
            .map_err(blame),
        ([operator], ..) => sandbox
            .operator(operator)
            .map(|it| Successor::Operator(it, operator.configured()))
            .map_err(blame),
        _ => Ok(Successor::None),
    }
}
