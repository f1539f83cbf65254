//! Answers the requests that only look.
//!
//! What an [`Engine`] can tell by itself is public, so that a replay shows just what a gateway would.

mod alarms;
mod queries;
mod sensors;
mod status;

use std::future::ready;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use isotherm_bundles::{Listing, Sandbox};
use isotherm_core::engine::{Engine, Role};
use isotherm_core::{Digest, Span};
use serde::Serialize;

pub use self::queries::{query, results};
pub(crate) use self::sensors::sensors_of;
pub use self::sensors::{find_sensor, sensors};
pub use self::status::{site, status};
use crate::api::{
    BundleView, Lines, Problem, ProblemKind, Request, Stream, Written, write, write_list,
};
use crate::control::setup::Setup;
use crate::results::ResultLog;
use crate::runtime::Runtime;

/// A view that is yet to be turned into JSON, which is better done off the data path.
type Answer = BoxFuture<'static, Written>;

fn answer(view: impl Serialize + Send + 'static) -> Answer {
    async { write(view) }.boxed()
}

pub(crate) fn look(
    request: Request,
    runtime: &mut Runtime,
    setup: &Arc<Setup>,
    sandbox: &Sandbox,
) -> Result<Answer, Problem> {
    if request == Request::Glance {
        runtime.links.glances.ask(&mut runtime.engine, runtime.instant);
    }
    let engine = &runtime.engine;
    Ok(match request {
        Request::Status => answer(status::of_gateway(runtime, setup)),
        // Held as views, these would take five times the memory.
        Request::Sensors => ready(write_list(sensors_of(runtime))).boxed(),
        Request::Glance => ready(write_list(sensors::with_glances(runtime))).boxed(),
        Request::Recent { sensor } => {
            find_sensor(engine, &sensor)?;
            sensors::recent(sensor, &runtime.commits)
        }
        Request::Manifest => {
            let (setup, is_file_edited) = (setup.clone(), runtime.problems.is_file_edited);
            async move { write(setup.view(is_file_edited)) }.boxed()
        }
        Request::Site => answer(site(engine)),
        Request::Probations => answer(setup.decisions.verdicts()),
        Request::Queries => answer(Vec::from_iter(
            engine.queries.iter().map(|it| queries::of_gateway(it, runtime, setup)),
        )),
        Request::Explain { name } => {
            let running = engine.queries.get(&name).ok_or_else(|| setup.no_such_query(&name))?;
            answer(queries::explained(
                queries::of_gateway((&name, running), runtime, setup),
                running,
                engine,
            ))
        }
        Request::Results { name, after } => {
            let log = runtime.results.logs.get(&name).ok_or_else(|| setup.no_such_query(&name))?;
            answer(results(log, after))
        }
        Request::Alarms => answer(alarms::alarms(&runtime.results.outputs, engine)),
        Request::Bundles => {
            let uses = Vec::from_iter(setup.uses().map(|(role, it)| (role.clone(), it.digest())));
            let view = |it: Listing| BundleView {
                log: sandbox.log(it.digest),
                ..bundle(it, &uses, engine)
            };
            answer(Vec::from_iter(setup.registry.list().into_iter().map(view)))
        }
        _ => return Err(Problem::new(ProblemKind::Failed, "this request does more than look")),
    })
}

pub(crate) fn watch(
    stream: Stream,
    runtime: &mut Runtime,
    setup: &Setup,
) -> Result<Lines, Problem> {
    let Stream::Results { name, restate } = stream else { return runtime.results.record() };
    let log = runtime.results.logs.get_mut(&name).ok_or_else(|| setup.no_such_query(&name))?;
    log.watch(if restate { ResultLog::restated(&mut runtime.engine, &name) } else { Vec::new() })
}

/// One installed bundle, without its log. `uses` has the bundles that each role runs.
pub fn bundle(listing: Listing, uses: &[(Role, Digest)], engine: &Engine) -> BundleView {
    let roles =
        || uses.iter().filter(|(_, digest)| *digest == listing.digest).map(|(role, _)| role);
    let mut users = Vec::from_iter(roles().map(Role::to_string));
    users.dedup();
    let busy_s =
        roles().filter_map(|role| engine.busy(role)).map(Span::secs_f64).fold(0.0, |a, b| a + b);
    BundleView { listing, users, busy_s, log: Vec::new() }
}
