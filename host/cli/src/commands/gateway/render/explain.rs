//! `isotherm query explain`: a query, its plan with live counts, and the bundles that run it.

use isotherm_core::join::Agreement;
use isotherm_core::{Losses, Step};
use isotherm_node::api::{FragmentView, OutputView, QueryView, RowView, RowsView, StrategiesView};
use isotherm_node::http::word;

use super::{status, tally};
use crate::table::Table;

pub(super) fn show(query: &QueryView) -> String {
    let sections = [summary(query), plan(query)].into_iter();
    let sections = sections.chain(strategies(query)).chain(query.rows.as_ref().and_then(rows));
    sections.collect::<Vec<_>>().join("\n")
}

fn summary(query: &QueryView) -> String {
    let mut table = Table::default();
    table.fields("query", query.sql.lines());
    table.fields("rows", &query.row_meanings);
    table.fields("runs", &query.places);
    table.fields("warnings", &query.warnings);
    if let Some(state) = query.state {
        let since = query.since.map(|since| format!(" since {since}")).unwrap_or_default();
        let what = if query.rows.is_some() { "raised" } else { "live" };
        table.field("state", format!("{state}{since}, with {} {what}", query.count));
    }
    table.fields("in doubt", &query.unknown_reasons);
    table.field("results", format!("{}, in epoch {}", query.results, query.epoch));
    let Losses { late, overflow, unplaced } = query.losses;
    let losses = [
        ("late readings", late),
        ("readings over a limit", overflow),
        ("sensors without a position", unplaced as u64),
    ];
    table.field("left out", tally(losses));
    table.fields("probation", query.probation_s.map(|left| format!("{left} s more")));
    table.fields("fault", query.fault.iter().flat_map(status::incident));
    if let Some(feedback) = &query.feedback {
        table.field("sensors", tally(feedback.ranks.iter().map(|(rank, &n)| (rank, n as u64))));
        table.field("shed", tally(feedback.shed.clone()));
    }
    table.fields("fragments", query.fragments.iter().map(fragment));
    table.fields("outputs", query.outputs.iter().map(output));
    table.to_string()
}

fn plan(query @ QueryView { steps, .. }: &QueryView) -> String {
    let mut table = Table::headed(["step", "clause", "gave", ""]);
    // Where other gateways do some of the work, a step that gives nothing here stops nothing.
    let first_empty =
        steps.iter().position(|step| step.count == 0).filter(|_| query.places.len() < 2);
    for (index, Step { stage, clause, count, unit }) in steps.iter().enumerate() {
        let mark = if first_empty == Some(index) { "<- nothing gets past here" } else { "" };
        table.row([&word(stage), clause, &format!("{count} {unit}"), &mark]);
    }
    table.to_string()
}

/// The rows of an alarm that are raised, waiting or in doubt.
fn rows(view: &RowsView) -> Option<String> {
    let mut table = Table::headed(["row", "stands", "in doubt"]);
    for RowView { key, raised, waiting_since, doubt } in &view.notable {
        let key = Vec::from_iter(key.iter().map(|it| it.as_deref().unwrap_or("(none)")));
        let key = if key.is_empty() { "(all)".to_owned() } else { key.join(", ") };
        let stands = match (raised, waiting_since) {
            (Some(raised), Some(since)) => {
                format!("raised at {raised}, waiting on FOR to clear since {since}")
            }
            (Some(raised), None) => format!("raised at {raised}"),
            (None, Some(since)) => format!("waiting on FOR since {since}"),
            (None, None) => "not raised".to_owned(),
        };
        table.row([&key, &stands, &doubt.as_deref().unwrap_or_default()]);
    }
    (!view.notable.is_empty()).then(|| table.to_string())
}

fn strategies(query: &QueryView) -> Option<String> {
    let mut table = Table::headed(["", "similarity", "strategy", "probes", "pairs", "busy"]);
    let mut add = |role: &str, view: &StrategiesView| {
        let StrategiesView { similarity, join, counts, busy_s, .. } = view;
        let busy = format!("{:.1} ms", busy_s * 1e3);
        table.row([&role, similarity, join, &counts.probes, &counts.pairs, &busy]);
    };
    add("in charge", query.strategies.as_ref()?);
    query.shadow.iter().for_each(|shadow| add("shadow", shadow));
    let verdict = query.shadow.as_ref().and_then(|shadow| shadow.agreement).map(agreement);
    Some(format!("{table}{}", verdict.unwrap_or_default()))
}

fn agreement(Agreement { shared, missing, extra }: Agreement) -> String {
    format!(
        "\nThey agree on {shared}. Promoting the shadow would end {missing} and form {extra}.\n"
    )
}

fn fragment(fragment: &FragmentView) -> String {
    let terms = fragment.terms.join(", ");
    let Some(towards) = &fragment.towards else { return format!("{terms}: waiting for a sensor") };
    if !fragment.covered_by.is_empty() {
        let cover = fragment.covered_by.join(", ");
        return format!("{terms}: not sent to {towards}, as covered by {cover}");
    }
    let (place, sources) =
        (fragment.runs_at.as_ref().unwrap_or(towards), fragment.sources.join(", "));
    format!("{terms}: sent to {towards}, runs at {place}, on sensors of {sources}")
}

fn output(OutputView { name, on, waiting, failures, dropped, problem }: &OutputView) -> String {
    let level = on.map(|on| if on { "on" } else { "off" }.to_owned());
    let losses =
        [("waiting", *waiting as u64), ("failures", *failures), ("changes dropped", *dropped)];
    let losses = losses.iter().any(|&(_, count)| count > 0).then(|| tally(losses));
    let parts = [Some(name.clone()), level, losses, problem.clone()];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
