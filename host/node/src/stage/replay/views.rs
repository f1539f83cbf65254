//! Describes a replay as a gateway describes itself.

use isotherm_bundles::{Binding, Listing};
use isotherm_core::Execution;
use isotherm_core::query::Query;
use serde_json::json;

use super::Reel;
use crate::api::{
    BundleView, Form, Health, NodeView, Problem, ProblemKind, QueryView, Reply, Request, Site,
    Status, StrategiesView,
};
use crate::results::outputs::State;

/// The name of a replay's one query.
const QUERY: &str = "replay";

pub(super) fn answer(reel: &Reel, request: &Request) -> Reply {
    let directory = reel.replay.directory();
    Ok(match request {
        Request::Status => json!(status(reel)),
        Request::Sensors => json!(reel.sensors.views(&reel.title, directory, reel.now())),
        Request::Recent { sensor } => {
            let unknown = || not_found(format!("the recording has no sensor {sensor:?}"));
            let id = directory.find_sensor(sensor).ok_or_else(unknown)?;
            json!(reel.sensors.recent(id, directory))
        }
        Request::Site => json!(site(reel)),
        Request::Queries => json!([query(reel)]),
        Request::Explain { name } => check_name(name).map(|()| json!(query(reel)))?,
        Request::Results { name, after } => {
            check_name(name).map(|()| reel.journal.after(after.unwrap_or(0), directory))?
        }
        Request::Bundles => reel.bundles.iter().map(|it| json!(bundle(reel, it))).collect(),
        _ => return Err(read_only()),
    })
}

pub(super) fn check_name(name: &str) -> Result<(), Problem> {
    if name == QUERY {
        return Ok(());
    }
    let problem = not_found(format!("there is no query {name:?}"));
    Err(problem.with_help(format!("a replay's query is called `{QUERY}`")))
}

pub(super) fn read_only() -> Problem {
    Problem::new(ProblemKind::Conflict, "this is a replay, which only shows its query's results")
        .with_help("run it again with another --query, --swap or --bundle")
}

fn not_found(message: String) -> Problem {
    Problem::new(ProblemKind::NotFound, message)
}

fn status(reel: &Reel) -> Status {
    let counts = reel.replay.counts();
    let dropped = [("invalid", counts.invalid), ("repeated", counts.repeated)];
    Status {
        node: reel.title.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        ready: true,
        now: reel.now(),
        sensors: reel.sensors.tally(reel.now()),
        queries: 1,
        readings: reel.sensors.readings,
        dropped: dropped.map(|(cause, count)| (cause.to_owned(), count)).into(),
        problems: reel.failure.iter().cloned().collect(),
        ..Status::default()
    }
}

fn site(reel: &Reel) -> Site {
    let (name, sensors) = (reel.title.clone(), reel.replay.directory().sensors().len());
    let only = NodeView { name: name.clone(), uplink: None, reachable: true, sensors };
    Site { node: name, nodes: vec![only], links: Vec::new() }
}

fn query(reel: &Reel) -> QueryView {
    let (query, execution) = (reel.replay.query(), reel.replay.execution());
    let silent = reel.sensors.tally(reel.now()).get(&Health::Silent).copied();
    let gaps =
        silent.map(|count| format!("the recording has a gap here for {count} of its sensors"));
    let doubts = Vec::from_iter(reel.failure.iter().cloned().chain(gaps));
    let state = match execution.live() {
        1.. => State::Active,
        0 if doubts.is_empty() => State::Clear,
        0 => State::Unknown,
    };
    QueryView {
        name: QUERY.to_owned(),
        sql: match execution {
            Execution::Join(joiner) => joiner.query().to_string(),
            Execution::Subscription(_) => query.to_string(),
        },
        form: match query {
            Query::Subscription(_) => Form::Subscription,
            Query::Join(join) if join.detect.is_some() => Form::Phenomena,
            Query::Join(_) => Form::Pairs,
        },
        quantities: query.terms().iter().map(|term| term.quantity.clone()).collect(),
        in_manifest: false,
        state: query.window().map(|_| state),
        since: None,
        doubts,
        count: execution.live(),
        results: reel.journal.count,
        epoch: reel.journal.epoch,
        steps: execution.steps(),
        losses: execution.losses(),
        strategies: strategies(reel),
        shadow: None,
        probation_s: None,
        fault: None,
        feedback: None,
        fragments: Vec::new(),
        outputs: Vec::new(),
    }
}

fn strategies(reel: &Reel) -> Option<StrategiesView> {
    let Execution::Join(joiner) = reel.replay.execution() else { return None };
    let bindings @ [similarity, join] = reel.replay.bindings()?;
    Some(StrategiesView {
        similarity: similarity.to_string(),
        join: join.to_string(),
        digests: bindings.map(Binding::digest),
        counts: joiner.counts(),
        busy_s: reel.busy.as_secs_f64(),
        agreement: None,
    })
}

fn bundle(reel: &Reel, listing: &Listing) -> BundleView {
    let is_used = reel.replay.bindings().iter().flatten().any(|it| it.digest() == listing.digest);
    BundleView {
        listing: listing.clone(),
        users: Vec::from_iter(is_used.then(|| format!("query `{QUERY}`"))),
        busy_s: if is_used { reel.busy.as_secs_f64() } else { 0.0 },
        log: Vec::new(),
    }
}
