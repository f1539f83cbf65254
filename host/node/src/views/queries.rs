//! What a gateway tells of its queries.

use std::collections::BTreeMap;

use isotherm_core::Span;
use isotherm_core::engine::{Adaptive, Engine, Explanation, InUse, RunningQuery};
use isotherm_core::feedback::{Rank, Shed};
use isotherm_core::join::Counts;
use isotherm_core::overlay::Asker;
use isotherm_core::query::{Query, Summary};
use jiff::fmt::temporal::DateTimePrinter;
use serde_json::value::RawValue;

use crate::api::{
    FeedbackView, Form, FragmentView, OutputView, QueryView, RowView, RowsView, StrategiesView,
};
use crate::control::setup::{Setup, Undo};
use crate::results::ResultLog;
use crate::runtime::Runtime;

/// The most rows of an alarm that are listed.
const MAX_NOTABLE: usize = 1000;
/// The most reasons for `unknown` that are listed.
const MAX_REASONS: usize = 8;

/// As much of a query as the engine knows.
pub fn query((name, running): (&String, &RunningQuery), engine: &Engine) -> QueryView {
    let RunningQuery { query, execution, numbering, in_use, shadow, adaptive, .. } = running;
    let form = match query {
        Query::Subscription(_) => Form::Subscription,
        Query::Join(join) => join.detect.map_or(Form::Pairs, |_| Form::Phenomena),
        Query::Summary(plan) => plan.alarm.as_ref().map_or(Form::Summary, |_| Form::Alarm),
    };
    let terms = if query.summary().is_some() { query.sources() } else { query.terms().to_vec() };
    let mut quantities = Vec::from_iter(terms.into_iter().map(|it| it.quantity));
    quantities.dedup();
    let baseline = shadow.as_ref().map(|shadow| shadow.baseline).unwrap_or_default();
    let reasons = running.unknown_reasons();
    let in_charge = in_use.as_ref().zip(execution.joiner());
    QueryView {
        name: name.clone(),
        sql: execution.joiner().map_or_else(|| query.to_string(), |it| it.query().to_string()),
        form,
        quantities,
        in_manifest: false,
        state: running.report().map(|report| report.state),
        since: running.report().map(|report| report.since),
        unknown_reasons: reasons.iter().take(MAX_REASONS).map(ToString::to_string).collect(),
        count: running.count(),
        results: numbering.results,
        epoch: numbering.epoch,
        steps: running.steps(),
        rows: query.summary().map(|plan| rows(plan, running, engine)),
        row_meanings: Vec::new(),
        places: Vec::new(),
        warnings: Vec::new(),
        losses: running.losses(),
        strategies: in_charge.map(|(it, joiner)| strategies(it, joiner.counts(), baseline)),
        shadow: shadow
            .as_ref()
            .map(|it| strategies(&it.in_use, it.candidate.counts(), Default::default())),
        probation_s: None,
        fault: None,
        feedback: adaptive.as_deref().map(|adaptive| feedback(name, adaptive, engine)),
        fragments: fragments(name, engine),
        outputs: Vec::new(),
    }
}

pub(super) fn of_gateway(
    (name, running): (&String, &RunningQuery),
    runtime: &Runtime,
    setup: &Setup,
) -> QueryView {
    let probation = setup.decisions.probations.iter().find_map(|it| match &it.undo {
        Undo::Swap(swap) if swap.query == *name => it.until,
        _ => None,
    });
    let outputs = runtime.results.outputs.status().into_iter().filter(|it| it.query == *name);
    let outputs = outputs.map(|it| OutputView {
        name: it.name,
        on: it.on,
        waiting: it.waiting,
        failures: it.counts.failures,
        dropped: it.counts.dropped,
        problem: it.counts.problem,
    });
    let view = query((name, running), &runtime.engine);
    QueryView {
        sql: setup.decisions.queries.get(name).map_or(view.sql, |it| it.sql.clone()),
        in_manifest: setup.manifest.queries.iter().any(|entry| entry.name == *name),
        probation_s: probation
            .map(|until| until.saturating_duration_since(runtime.instant).as_secs()),
        fault: runtime.problems.fault_of(name, &runtime.engine).cloned(),
        outputs: outputs.collect(),
        ..view
    }
}

fn rows(plan: &Summary, running: &RunningQuery, engine: &Engine) -> RowsView {
    let (zone, tally) =
        (plan.zone.as_ref().unwrap_or(engine.zone()), running.tally().unwrap_or_default());
    RowsView {
        keys: plan.rows.keys(),
        columns: plan.columns.iter().map(|column| column.name.clone()).collect(),
        timezone: DateTimePrinter::new().time_zone_to_string(zone).unwrap_or_default(),
        judged: tally.rows,
        in_doubt: tally.in_doubt,
        notable: Vec::new(),
    }
}

/// Adds what takes a look at every sensor, row or pair.
pub(super) fn explained(mut view: QueryView, running: &RunningQuery, engine: &Engine) -> QueryView {
    let Explanation { rows, places, warnings } =
        Explanation::of(&view.name, engine).unwrap_or_default();
    (view.row_meanings, view.places, view.warnings) = (rows, places, warnings);
    if let Some(view) = &mut view.rows {
        let mut rows = Vec::from_iter(running.rows(&engine.sensors.directory).map(|(row, _)| row));
        rows.retain(|row| row.raised.or(row.waiting_since).is_some() || row.doubt.is_some());
        rows.sort_by_key(|row| (row.raised.is_none(), row.key.clone()));
        view.notable.extend(rows.iter().take(MAX_NOTABLE).map(|row| RowView {
            key: row.key.iter().map(|it| it.as_deref().map(str::to_owned)).collect(),
            raised: row.raised,
            waiting_since: row.waiting_since,
            doubt: row.doubt.clone(),
        }));
    }
    if let (Some(view), Some(shadow), Some(joiner)) =
        (&mut view.shadow, &running.shadow, running.execution.joiner())
    {
        view.agreement = joiner.agreement(&shadow.candidate);
    }
    view
}

/// The latest results with a `seq` above `after`, oldest first.
pub fn results(log: &ResultLog, after: Option<u64>) -> Vec<Box<RawValue>> {
    log.after(after.unwrap_or(0)).filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn feedback(name: &str, adaptive: &Adaptive, engine: &Engine) -> FeedbackView {
    let names = || ["idle", "beside", "suspect", "member"].map(str::to_owned).into_iter();
    let mut ranks = BTreeMap::from(Rank::ALL.map(|rank| (rank, 0)));
    for sensor in engine.overlay.sources(name, &engine.sensors.directory) {
        *ranks.entry(adaptive.ranking.rank(sensor)).or_default() += 1;
    }
    let Shed { idle, beside, suspect, member } = adaptive.shedder.shed();
    FeedbackView {
        ranks: names().zip(ranks.into_values()).collect(),
        shed: names().zip([idle, beside, suspect, member]).collect(),
    }
}

fn fragments(name: &str, Engine { overlay, sensors, .. }: &Engine) -> Vec<FragmentView> {
    let Some(placement) = overlay.placement(name, &sensors.directory) else { return Vec::new() };
    let waiting = placement.terms.iter().filter(|term| term.sensors == 0);
    let waiting =
        waiting.map(|it| FragmentView { terms: vec![it.term.clone()], ..FragmentView::default() });
    let next_hops =
        BTreeMap::from_iter(overlay.nodes().into_iter().map(|it| (it.name, it.next_hop)));
    let sent = placement.fragments.iter().map(|fragment| {
        let towards = Some(fragment.neighbour.clone());
        let terms = placement.terms.iter().filter(|term| fragment.terms.contains(&term.term));
        let mut sources = Vec::from_iter(terms.flat_map(|term| term.nodes.clone()));
        sources.retain(|node| next_hops.get(node) == Some(&towards));
        sources.sort();
        sources.dedup();
        let covered_by = fragment.covered_by.iter().map(|asker| match asker {
            Asker::Query(query) => format!("query `{query}`"),
            Asker::Neighbour(node) => format!("a query at or behind `{node}`"),
        });
        let (terms, runs_at) = (fragment.terms.clone(), Some(fragment.runs_at.clone()));
        FragmentView { terms, towards, runs_at, sources, covered_by: covered_by.collect() }
    });
    waiting.chain(sent).collect()
}

/// The work of the bundles `in_use` beyond a baseline.
fn strategies(in_use: &InUse, counts: Counts, (before, busy): (Counts, Span)) -> StrategiesView {
    let [similarity, join] = &in_use.bundles;
    StrategiesView {
        similarity: similarity.call.clone(),
        join: join.call.clone(),
        digests: [similarity.digest, join.digest],
        counts: Counts {
            keyed: counts.keyed - before.keyed,
            probes: counts.probes - before.probes,
            pairs: counts.pairs - before.pairs,
            overflow: counts.overflow - before.overflow,
        },
        busy_s: (in_use.busy - busy).secs_f64(),
        agreement: None,
    }
}
