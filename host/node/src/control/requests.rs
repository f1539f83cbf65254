//! The requests that change something. Each edits a copy of the setup, and enacts it.

use isotherm_bundles::{Bundle, Capability, Selector, State};
use isotherm_core::query::Query;

use super::Control;
use crate::api::{Done, Packed, Problem, ProblemKind, Request};
use crate::control::setup::{Setup, Statement};
use crate::manifest::check_name;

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
        let setup = Setup::clone(&self.setup);
        match request {
            Request::AddQuery { name, sql } => self.add_query(setup, &name, sql),
            Request::RemoveQuery { name } => self.remove_query(setup, &name),
            Request::Swap { name, clauses, shadow } => self.swap(setup, &name, &clauses, shadow),
            Request::Promote { name } => self.promote(setup, &name),
            Request::Cancel { name } => self.cancel(setup, &name),
            Request::Install { packed, grants } => self.install(setup, &packed, &grants),
            Request::Update { packed, grants } => self.update(setup, &packed, &grants),
            Request::Start { bundle } => self.start_bundle(setup, &bundle.parse()?),
            Request::Stop { bundle } => self.withdraw(setup, &bundle.parse()?, false),
            Request::Uninstall { bundle } => self.withdraw(setup, &bundle.parse()?, true),
            Request::Rollback { bundle } => self.rollback(setup, &bundle),
            Request::Apply { manifest } => self.apply(manifest, relay),
            Request::Forget { node } => self.forget(node),
            _ => Err(Problem::new(ProblemKind::Failed, "this request changes nothing")),
        }
    }

    fn on_probation(&self, message: String) -> Done {
        Done { probation: Some(self.setup.manifest.probation), ..done(message) }
    }

    fn add_query(&mut self, mut setup: Setup, name: &str, sql: String) -> Outcome {
        check_name(name).map_err(invalid)?;
        let statement = Statement::try_from(sql)?;
        if let Ok(old) = setup.query(name) {
            if old.query.to_string() == statement.query.to_string() {
                return Ok(done(format!("query `{name}` is already running")));
            }
            return Err(conflict(
                format!("there is already a query `{name}`"),
                "remove it, or choose another name",
            ));
        }
        if setup.decisions.queries.len() >= Setup::MAX_QUERIES {
            return Err(conflict(
                format!("there are already {} queries", Setup::MAX_QUERIES),
                "remove one",
            ));
        }
        // Its sensors may yet appear, so an unknown quantity is no error here.
        let warning = statement.lack(&self.engine.call(|gateway| gateway.quantities())?);
        setup.decisions.queries.insert(name.to_owned(), statement);
        self.enact(setup)?;
        Ok(Done { warnings: Vec::from_iter(warning), ..done(format!("added query `{name}`")) })
    }

    fn remove_query(&mut self, mut setup: Setup, name: &str) -> Outcome {
        setup.query(name)?;
        setup.decisions.remove_query(name);
        let is_declared = setup.manifest.queries.iter().any(|entry| entry.name == name);
        let warning = is_declared
            .then(|| "the manifest has it too; it comes back if it is edited there".into());
        self.enact(setup)?;
        Ok(Done { warnings: Vec::from_iter(warning), ..done(format!("removed query `{name}`")) })
    }

    fn swap(&mut self, mut setup: Setup, name: &str, clauses: &str, shadow: bool) -> Outcome {
        let join = setup.query(name)?.join().ok_or_else(|| {
            invalid(format!("query `{name}` is a subscription, which has no strategies"))
                .with_help("only pair and phenomenon queries can be swapped")
        })?;
        let swapped = join.swapped(clauses).map_err(|error| Problem::in_query(clauses, error))?;
        let strategies = format!("SIMILARITY {} STRATEGY {}", swapped.similarity, swapped.strategy);
        let statement = Statement::try_from(Query::Join(swapped).to_string())?;
        if shadow {
            setup.decisions.shadows.insert(name.to_owned(), statement);
            self.enact(setup)?;
            return Ok(done(format!("query `{name}` is shadowed by {strategies}")));
        }
        setup.decisions.swap(name, statement);
        let at = self.enact(setup)?;
        Ok(self.on_probation(format!("swapped query `{name}` to {strategies} at {at}")))
    }

    fn promote(&mut self, mut setup: Setup, name: &str) -> Outcome {
        setup.query(name)?;
        let shadow = setup.decisions.shadows.remove(name).ok_or_else(|| {
            conflict(
                format!("query `{name}` has no shadow"),
                "start one with `query swap --shadow`",
            )
        })?;
        setup.decisions.swap(name, shadow);
        let at = self.enact(setup)?;
        Ok(self.on_probation(format!("promoted the shadow of query `{name}` at {at}")))
    }

    fn cancel(&mut self, mut setup: Setup, name: &str) -> Outcome {
        setup.query(name)?;
        if setup.decisions.shadows.remove(name).is_some() {
            self.enact(setup)?;
            return Ok(done(format!("ended the shadow of query `{name}`")));
        }
        let before = setup.decisions.take_swap(name).ok_or_else(|| {
            let message = format!("query `{name}` has no shadow, and no swap on probation");
            conflict(message, "to change its strategies, use `query swap`")
        })?;
        setup.decisions.queries.insert(name.to_owned(), before);
        let at = self.enact(setup)?;
        Ok(done(format!("undid the swap of query `{name}` at {at}")))
    }

    fn unpack(&self, packed: &Packed) -> Result<Bundle, Problem> {
        let bundle = Bundle::unpack(&packed.0).map_err(invalid)?;
        self.sandbox.verify(&bundle)?;
        Ok(bundle)
    }

    fn install(&mut self, mut setup: Setup, packed: &Packed, grants: &[Capability]) -> Outcome {
        let bundle = self.unpack(packed)?;
        let state = setup.registry.install(bundle.clone(), grants)?;
        let unmet = setup
            .registry
            .list()
            .into_iter()
            .find(|it| it.digest == bundle.digest())
            .and_then(|it| it.reason);
        let beside = (state == State::Resolved).then(|| {
            format!("another version stays current; `bundle start {bundle}` switches to this one")
        });
        self.enact(setup)?;
        let warnings = unmet.into_iter().chain(beside).collect();
        Ok(Done { warnings, ..done(format!("installed `{bundle}`, which is {state}")) })
    }

    fn update(&mut self, mut setup: Setup, packed: &Packed, grants: &[Capability]) -> Outcome {
        let bundle = self.unpack(packed)?;
        setup.registry.update(bundle.clone(), grants)?;
        self.make_current(setup, "updated to", &bundle.manifest().name)
    }

    fn start_bundle(&mut self, mut setup: Setup, selector: &Selector) -> Outcome {
        setup.registry.start(selector)?;
        self.make_current(setup, "started", selector.name())
    }

    /// Enacts a setup in which another version of the bundle called `name` may be current.
    fn make_current(&mut self, mut setup: Setup, verb: &str, name: &str) -> Outcome {
        let (old, new) = (self.setup.current(name), setup.current(name));
        let new = new.ok_or_else(|| invalid(format!("`{name}` has no version that can run")))?;
        let replaces = old.is_some_and(|old| old.digest() != new.digest());
        if replaces {
            setup.watch_update(&new);
        }
        let message = format!("{verb} `{new}` at {}", self.enact(setup)?);
        Ok(if replaces { self.on_probation(message) } else { done(message) })
    }

    fn rollback(&mut self, mut setup: Setup, name: &str) -> Outcome {
        let bundle = setup.registry.rollback(name)?;
        setup.decisions.forget_update(name);
        let at = self.enact(setup)?;
        Ok(done(format!("rolled back to `{bundle}` at {at}")))
    }

    fn withdraw(&mut self, mut setup: Setup, selector: &Selector, uninstall: bool) -> Outcome {
        let users = self.setup.users();
        match uninstall {
            true => setup.registry.uninstall(selector, &users)?,
            false => setup.registry.stop(selector, &users)?,
        }
        setup.decisions.forget_update(selector.name());
        self.enact(setup)?;
        Ok(done(format!("{} `{selector}`", if uninstall { "uninstalled" } else { "stopped" })))
    }

    fn forget(&self, node: String) -> Outcome {
        let message = format!("forgot the gateway {node:?}, and all that lay behind it");
        self.engine.call(move |gateway| gateway.forget(&node))??;
        self.commit().map(|()| done(message))
    }
}
