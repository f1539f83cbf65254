//! `isotherm status`.

use indicatif::DecimalBytes;
use isotherm_node::api::{BrokerView, Incident, LinkUsage, Status};
use isotherm_node::http::word;

use super::{duration, tally};
use crate::table::Table;

pub(super) fn show(status: &Status) -> String {
    let mut table = Table::default();
    let ready = if status.ready { "ready" } else { "NOT READY" };
    let uptime = duration(status.uptime_s as f64);
    table.field("node", format!("{}, {ready}, up {uptime}", status.node));
    table.field("version", &status.version);
    table.field("clock", status.now);
    table.field("broker", broker(&status.broker));
    let healths = status.sensors.iter().map(|(health, &count)| (word(health), count as u64));
    table.field("sensors", tally(healths));
    table.field("queries", status.queries);
    table.field("readings", status.readings);
    table.field("dropped", tally(status.dropped.clone()));
    table
        .field("spool", format!("{} results, {}", status.spool.messages, size(status.spool.bytes)));
    table.field("history", size(status.history_bytes));
    table.fields(
        "archive",
        status.archive.map(|it| format!("{} of {}", size(it.bytes), size(it.max_bytes))),
    );
    table.fields("links", status.links.iter().map(link));
    table.fields("drift", &status.drift);
    table.fields("probation", &status.probations);
    table.fields("problems", status.problems.iter().flat_map(|problem| problem.lines()));
    table.fields("incidents", status.incidents.iter().flat_map(incident));
    table.to_string()
}

/// A line on what happened, and then the bundle's log.
pub(super) fn incident(incident: &Incident) -> impl Iterator<Item = String> {
    let Incident { time, bundle, user, reason, log, rolled_back, .. } = incident;
    let outcome = if *rolled_back { " (rolled back)" } else { "" };
    let log = log.iter().map(|line| format!("  log: {line}"));
    [format!("{time}  {bundle} in {user}: {reason}{outcome}")].into_iter().chain(log)
}

fn broker(BrokerView { url, embedded, online, queued }: &BrokerView) -> String {
    let whose = if *embedded { " (embedded)" } else { "" };
    let queued = match queued {
        0 => String::new(),
        _ => format!(", {queued} queued for clients that are slow or away"),
    };
    format!("{url}{whose}, {}{queued}", if *online { "online" } else { "OFFLINE" })
}

fn link(LinkUsage { neighbour, bytes_this_month, bytes_a_month }: &LinkUsage) -> String {
    let rate = bytes_a_month.map(|bytes| format!(", at {} a month", DecimalBytes(bytes)));
    format!(
        "{neighbour}: {} this month{}",
        DecimalBytes(*bytes_this_month),
        rate.unwrap_or_default()
    )
}

fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}
