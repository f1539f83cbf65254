//! `isotherm query explain`: a query, its plan with live counts, and the bundles that run it.

use isotherm_core::join::Agreement;
use isotherm_core::{Losses, Step};
use isotherm_node::api::{FragmentView, OutputView, QueryView, StrategiesView};
use isotherm_node::http::word;

use super::table::Table;
use super::{status, tally};

pub(super) fn show(query: &QueryView) -> String {
    let sections = [summary(query), plan(&query.steps)].into_iter().chain(strategies(query));
    sections.collect::<Vec<_>>().join("\n")
}

fn summary(query: &QueryView) -> String {
    let mut table = Table::default();
    table.fields("query", query.sql.lines());
    if let Some(state) = query.state {
        let since = query.since.map(|since| format!(" since {since}")).unwrap_or_default();
        table.field("state", format!("{state}{since}, with {} live", query.count));
    }
    table.fields("doubts", &query.unknown_reasons);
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

fn plan(steps: &[Step]) -> String {
    let mut table = Table::headed(["step", "clause", "gave", ""]);
    let first_empty = steps.iter().position(|step| step.count == 0);
    for (index, Step { stage, clause, count, unit }) in steps.iter().enumerate() {
        let mark = if first_empty == Some(index) { "<- nothing gets past here" } else { "" };
        table.row([&word(stage), clause, &format!("{count} {unit}"), &mark]);
    }
    table.to_string()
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

fn output(OutputView { name, on, failures, dropped, problem }: &OutputView) -> String {
    let level = on.map(|on| if on { "on" } else { "off" }.to_owned());
    let losses = [("failures", *failures), ("changes dropped", *dropped)];
    let losses = (*failures > 0 || *dropped > 0).then(|| tally(losses));
    let parts = [Some(name.clone()), level, losses, problem.clone()];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
