//! The requests that change something. Each edits a copy of the plan, and enacts it.

use isotherm_bundles::{Bundle, Capability, Selector, State};
use isotherm_core::query::Query;

use super::Control;
use crate::api::{Done, Packed, Problem, ProblemKind, Request};
use crate::manifest::check_name;
use crate::plan::{Plan, Statement};

type Outcome = Result<Done, Problem>;

fn done(message: String) -> Done {
    Done { message, ..Done::default() }
}

fn invalid(message: impl ToString) -> Problem {
    Problem::new(ProblemKind::Invalid, message.to_string())
}

fn conflict(message: String, help: &str) -> Problem {
    Problem::new(ProblemKind::Conflict, message).with_help(help)
}

impl Control {
    pub(super) fn carry_out(&mut self, request: Request, relay: Option<String>) -> Outcome {
        let plan = Plan::clone(&self.plan);
        match request {
            Request::AddQuery { name, sql } => self.add_query(plan, &name, sql),
            Request::RemoveQuery { name } => self.remove_query(plan, &name),
            Request::Swap { name, clauses, shadow } => self.swap(plan, &name, &clauses, shadow),
            Request::Promote { name } => self.promote(plan, &name),
            Request::Cancel { name } => self.cancel(plan, &name),
            Request::Install { packed, grants } => self.install(plan, &packed, &grants),
            Request::Update { packed, grants } => self.update(plan, &packed, &grants),
            Request::Start { bundle } => self.start_bundle(plan, &bundle.parse()?),
            Request::Stop { bundle } => self.withdraw(plan, &bundle.parse()?, false),
            Request::Uninstall { bundle } => self.withdraw(plan, &bundle.parse()?, true),
            Request::Rollback { bundle } => self.rollback(plan, &bundle),
            Request::Apply { manifest } => self.apply(manifest, relay),
            Request::Forget { node } => self.forget(node),
            _ => Err(Problem::new(ProblemKind::Failed, "this request changes nothing")),
        }
    }

    fn on_probation(&self, message: String) -> Done {
        Done { probation: Some(self.plan.manifest.probation), ..done(message) }
    }

    fn add_query(&mut self, mut plan: Plan, name: &str, sql: String) -> Outcome {
        check_name(name).map_err(invalid)?;
        let statement = Statement::try_from(sql)?;
        if let Ok(old) = plan.query(name) {
            if old.query.to_string() == statement.query.to_string() {
                return Ok(done(format!("query `{name}` is already running")));
            }
            return Err(conflict(
                format!("there is already a query `{name}`"),
                "remove it, or choose another name",
            ));
        }
        if plan.decisions.queries.len() >= Plan::MAX_QUERIES {
            return Err(conflict(
                format!("there are already {} queries", Plan::MAX_QUERIES),
                "remove one",
            ));
        }
        // Its sensors may yet appear, so an unknown quantity is no error here.
        let warning = statement.lack(&self.engine.call(|gateway| gateway.quantities())?);
        plan.decisions.queries.insert(name.to_owned(), statement);
        self.enact(plan)?;
        Ok(Done { warnings: Vec::from_iter(warning), ..done(format!("added query `{name}`")) })
    }

    fn remove_query(&mut self, mut plan: Plan, name: &str) -> Outcome {
        plan.query(name)?;
        plan.decisions.remove_query(name);
        let is_declared = plan.manifest.queries.iter().any(|entry| entry.name == name);
        let warning = is_declared
            .then(|| "the manifest has it too; it comes back if it is edited there".into());
        self.enact(plan)?;
        Ok(Done { warnings: Vec::from_iter(warning), ..done(format!("removed query `{name}`")) })
    }

    fn swap(&mut self, mut plan: Plan, name: &str, clauses: &str, shadow: bool) -> Outcome {
        let join = plan.query(name)?.join().ok_or_else(|| {
            invalid(format!("query `{name}` is a subscription, which has no strategies"))
                .with_help("only pair and phenomenon queries can be swapped")
        })?;
        let swapped = join.swapped(clauses).map_err(|error| Problem::in_query(clauses, error))?;
        let strategies = format!("SIMILARITY {} STRATEGY {}", swapped.similarity, swapped.strategy);
        let statement = Statement::try_from(Query::Join(swapped).to_string())?;
        if shadow {
            plan.decisions.shadows.insert(name.to_owned(), statement);
            self.enact(plan)?;
            return Ok(done(format!("query `{name}` is shadowed by {strategies}")));
        }
        plan.decisions.swap(name, statement);
        let at = self.enact(plan)?;
        Ok(self.on_probation(format!("swapped query `{name}` to {strategies} at {at}")))
    }

    fn promote(&mut self, mut plan: Plan, name: &str) -> Outcome {
        plan.query(name)?;
        let shadow = plan.decisions.shadows.remove(name).ok_or_else(|| {
            conflict(
                format!("query `{name}` has no shadow"),
                "start one with `query swap --shadow`",
            )
        })?;
        plan.decisions.swap(name, shadow);
        let at = self.enact(plan)?;
        Ok(self.on_probation(format!("promoted the shadow of query `{name}` at {at}")))
    }

    fn cancel(&mut self, mut plan: Plan, name: &str) -> Outcome {
        plan.query(name)?;
        if plan.decisions.shadows.remove(name).is_some() {
            self.enact(plan)?;
            return Ok(done(format!("ended the shadow of query `{name}`")));
        }
        let before = plan.decisions.take_swap(name).ok_or_else(|| {
            let message = format!("query `{name}` has no shadow, and no swap on probation");
            conflict(message, "to change its strategies, use `query swap`")
        })?;
        plan.decisions.queries.insert(name.to_owned(), before);
        let at = self.enact(plan)?;
        Ok(done(format!("undid the swap of query `{name}` at {at}")))
    }

    fn unpack(&self, packed: &Packed) -> Result<Bundle, Problem> {
        let bundle = Bundle::unpack(&packed.0).map_err(invalid)?;
        self.sandbox.verify(&bundle)?;
        Ok(bundle)
    }

    fn install(&mut self, mut plan: Plan, packed: &Packed, grants: &[Capability]) -> Outcome {
        let bundle = self.unpack(packed)?;
        let state = plan.registry.install(bundle.clone(), grants)?;
        let unmet = plan
            .registry
            .list()
            .into_iter()
            .find(|it| it.digest == bundle.digest())
            .and_then(|it| it.reason);
        let beside = (state == State::Resolved).then(|| {
            format!("another version stays current; `bundle start {bundle}` switches to this one")
        });
        self.enact(plan)?;
        let warnings = unmet.into_iter().chain(beside).collect();
        Ok(Done { warnings, ..done(format!("installed `{bundle}`, which is {state}")) })
    }

    fn update(&mut self, mut plan: Plan, packed: &Packed, grants: &[Capability]) -> Outcome {
        let bundle = self.unpack(packed)?;
        plan.registry.update(bundle.clone(), grants)?;
        self.make_current(plan, "updated to", &bundle.manifest().name)
    }

    fn start_bundle(&mut self, mut plan: Plan, selector: &Selector) -> Outcome {
        plan.registry.start(selector)?;
        self.make_current(plan, "started", selector.name())
    }

    /// Enacts a plan in which another version of the bundle called `name` may be current.
    fn make_current(&mut self, mut plan: Plan, verb: &str, name: &str) -> Outcome {
        let (old, new) = (self.plan.current(name), plan.current(name));
        let new = new.ok_or_else(|| invalid(format!("`{name}` has no version that can run")))?;
        let replaces = old.is_some_and(|old| old.digest() != new.digest());
        if replaces {
            plan.watch_update(&new);
        }
        let message = format!("{verb} `{new}` at {}", self.enact(plan)?);
        Ok(if replaces { self.on_probation(message) } else { done(message) })
    }

    fn rollback(&mut self, mut plan: Plan, name: &str) -> Outcome {
        let bundle = plan.registry.rollback(name)?;
        plan.decisions.forget_update(name);
        let at = self.enact(plan)?;
        Ok(done(format!("rolled back to `{bundle}` at {at}")))
    }

    fn withdraw(&mut self, mut plan: Plan, selector: &Selector, uninstall: bool) -> Outcome {
        let users = self.plan.users();
        match uninstall {
            true => plan.registry.uninstall(selector, &users)?,
            false => plan.registry.stop(selector, &users)?,
        }
        plan.decisions.forget_update(selector.name());
        self.enact(plan)?;
        Ok(done(format!("{} `{selector}`", if uninstall { "uninstalled" } else { "stopped" })))
    }

    fn forget(&self, node: String) -> Outcome {
        let message = format!("forgot the gateway {node:?}, and all that lay behind it");
        self.engine.call(move |gateway| gateway.forget(&node))??;
        self.commit().map(|()| done(message))
    }
}
