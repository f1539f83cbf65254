//! What each request does to a copy of the setup. Nothing here starts a bundle or reads a clock.

use isotherm_bundles::{Bundle, Capability, Selector, State};
use isotherm_core::Time;
use isotherm_core::engine::Explanation;
use isotherm_core::query::Query;

use super::setup::{Setup, Statement};
use crate::api::{Done, Problem, ProblemKind};
use crate::manifest::check_name;

/// The answer to give once the edited setup is in force.
pub(super) struct Edited {
    done: Done,
    /// Whether results show the instant of the change, so that the answer should too.
    is_timed: bool,
}

type Outcome = Result<Edited, Problem>;

impl Edited {
    fn new(message: String) -> Self {
        Self { done: Done::new(message), is_timed: false }
    }

    fn timed(message: String) -> Self {
        Self { is_timed: true, ..Self::new(message) }
    }

    fn warning(mut self, warnings: impl IntoIterator<Item = String>) -> Self {
        self.done.warnings.extend(warnings);
        self
    }

    fn on_probation(mut self, setup: &Setup) -> Self {
        self.done.probation = Some(setup.manifest.probation);
        self
    }

    pub(super) fn done_at(mut self, time: Time) -> Done {
        self.done.message.extend(self.is_timed.then(|| format!(" at {time}")));
        self.done
    }
}

fn invalid(message: impl ToString) -> Problem {
    Problem::new(ProblemKind::Invalid, message.to_string())
}

fn conflict(message: String, help: &str) -> Problem {
    Problem::new(ProblemKind::Conflict, message).with_help(help)
}

pub(super) fn add_query(setup: &mut Setup, name: &str, sql: String) -> Outcome {
    check_name(name).map_err(invalid)?;
    let statement = Statement::try_from(sql)?;
    if let Ok(old) = setup.query(name) {
        if old.query.to_string() == statement.query.to_string() {
            return Ok(Edited::new(format!("query `{name}` is already running")));
        }
        let message = format!("there is already a query `{name}`");
        return Err(conflict(
            message,
            "replace its text with `query edit`, or choose another name",
        ));
    }
    if setup.decisions.queries.len() >= Setup::MAX_QUERIES {
        let message = format!("there are already {} queries", Setup::MAX_QUERIES);
        return Err(conflict(message, "remove one"));
    }
    setup.decisions.queries.insert(name.to_owned(), statement);
    Ok(Edited::new(format!("added query `{name}`")))
}

pub(super) fn edit_query(setup: &mut Setup, name: &str, sql: String) -> Outcome {
    let old = setup.query(name)?.query.clone();
    let statement = Statement::try_from(sql)?;
    let declared = setup.manifest.queries.iter().find(|entry| entry.name == name);
    if declared.is_some_and(|entry| !entry.outputs.is_empty()) && !statement.query.has_state() {
        let message =
            format!("query `{name}` has outputs, which follow a state, and the new text has none");
        return Err(conflict(message, "make it an alarm, or give it a window"));
    }
    let warning = declared
        .map(|_| "the manifest keeps its own text, which takes over if it is edited there".into());
    let edited = Edited::timed(format!("edited query `{name}`")).warning(warning);
    let is_swap =
        old.shape() == statement.query.shape() && old.to_string() != statement.query.to_string();
    if is_swap {
        setup.decisions.swap(name, statement);
        return Ok(edited.on_probation(setup));
    }
    if old.shape() != statement.query.shape() {
        setup.decisions.remove_query(name);
    }
    setup.decisions.queries.insert(name.to_owned(), statement);
    Ok(edited)
}

/// Adds to the answer about a new text what it will do. Its sensors may yet appear, so a name that
/// none has is only a warning.
pub(super) fn explain(done: &mut Done, Explanation { rows, places, warnings }: Explanation) {
    rows.iter().chain(&places).for_each(|line| done.message.extend(["\n", line]));
    done.warnings.extend(warnings);
}

pub(super) fn remove_query(setup: &mut Setup, name: &str) -> Outcome {
    setup.query(name)?;
    setup.decisions.remove_query(name);
    let is_declared = setup.manifest.queries.iter().any(|entry| entry.name == name);
    let warning =
        is_declared.then(|| "the manifest has it too; it comes back if it is edited there".into());
    Ok(Edited::new(format!("removed query `{name}`")).warning(warning))
}

pub(super) fn swap(setup: &mut Setup, name: &str, clauses: &str, shadow: bool) -> Outcome {
    let query = &setup.query(name)?.query;
    let join = query.join().ok_or_else(|| {
        let form = query.summary().map_or("a subscription", |_| "a summary or an alarm");
        invalid(format!("query `{name}` is {form}, which has no strategies"))
            .with_help("only pair and phenomenon queries can be swapped")
    })?;
    let swapped = join.swapped(clauses).map_err(|error| Problem::in_query(clauses, error))?;
    let strategies = format!("SIMILARITY {} STRATEGY {}", swapped.similarity, swapped.strategy);
    let statement = Statement::try_from(Query::Join(swapped).to_string())?;
    if shadow {
        setup.decisions.shadows.insert(name.to_owned(), statement);
        return Ok(Edited::new(format!("query `{name}` is shadowed by {strategies}")));
    }
    setup.decisions.swap(name, statement);
    Ok(Edited::timed(format!("swapped query `{name}` to {strategies}")).on_probation(setup))
}

pub(super) fn promote(setup: &mut Setup, name: &str) -> Outcome {
    setup.query(name)?;
    let shadow = setup.decisions.shadows.remove(name).ok_or_else(|| {
        conflict(format!("query `{name}` has no shadow"), "start one with `query swap --shadow`")
    })?;
    setup.decisions.swap(name, shadow);
    Ok(Edited::timed(format!("promoted the shadow of query `{name}`")).on_probation(setup))
}

pub(super) fn cancel(setup: &mut Setup, name: &str) -> Outcome {
    setup.query(name)?;
    if setup.decisions.shadows.remove(name).is_some() {
        return Ok(Edited::new(format!("ended the shadow of query `{name}`")));
    }
    let is_proven = setup.decisions.undo_latest_swap(name).ok_or_else(|| {
        let message = format!("query `{name}` has no shadow, and no swap on probation");
        conflict(message, "to change its strategies, use `query swap`")
    })?;
    let edited = Edited::timed(format!("undid the swap of query `{name}`"));
    Ok(if is_proven { edited } else { edited.on_probation(setup) })
}

pub(super) fn install(setup: &mut Setup, bundle: &Bundle, grants: &[Capability]) -> Outcome {
    let state = setup.registry.install(bundle.clone(), grants)?;
    let listing = setup.registry.list().into_iter().find(|it| it.digest == bundle.digest());
    let label = setup.registry.label(bundle);
    let beside = (state == State::Resolved).then(|| {
        format!("another version stays current; `bundle start {label}` switches to this one")
    });
    let edited = Edited::new(format!("installed `{label}`, which is {state}"));
    Ok(edited.warning(listing.and_then(|it| it.reason)).warning(beside))
}

pub(super) fn update(setup: &mut Setup, bundle: &Bundle, grants: &[Capability]) -> Outcome {
    let name = &bundle.manifest().name;
    let old = setup.current(name);
    setup.registry.update(bundle.clone(), grants)?;
    made_current(setup, "updated to", name, old)
}

pub(super) fn start(setup: &mut Setup, selector: &Selector) -> Outcome {
    let old = setup.current(selector.name());
    let warning = setup.registry.start(selector)?;
    Ok(made_current(setup, "started", selector.name(), old)?.warning(warning))
}

/// Puts the current build of `name` on probation, if it has replaced `old`.
fn made_current(setup: &mut Setup, verb: &str, name: &str, old: Option<Bundle>) -> Outcome {
    let new = setup.current(name);
    let new = new.ok_or_else(|| invalid(format!("`{name}` has no version that can run")))?;
    let edited = Edited::timed(format!("{verb} `{}`", setup.registry.label(&new)));
    if old.is_none_or(|old| old.digest() == new.digest()) {
        return Ok(edited);
    }
    setup.watch_update(&new);
    Ok(edited.on_probation(setup))
}

pub(super) fn rollback(setup: &mut Setup, name: &str) -> Outcome {
    let bundle = setup.registry.rollback(name)?;
    setup.decisions.forget_update(name);
    Ok(Edited::timed(format!("rolled back to `{}`", setup.registry.label(&bundle))))
}

pub(super) fn stop(setup: &mut Setup, selector: &Selector) -> Outcome {
    setup.registry.stop(selector, &setup.users())?;
    setup.decisions.forget_update(selector.name());
    Ok(Edited::new(format!("stopped `{selector}`")))
}

pub(super) fn uninstall(setup: &mut Setup, selector: &Selector) -> Outcome {
    setup.registry.uninstall(selector, &setup.users())?;
    setup.decisions.forget_update(selector.name());
    Ok(Edited::new(format!("uninstalled `{selector}`")))
}
