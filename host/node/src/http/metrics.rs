//! A gateway's views as Prometheus text.

use serde::Serialize;

use super::word;
use crate::api::{Health, LinkView, QueryView, SensorView, Site, Status, StrategiesView};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// `sensors` is empty unless the manifest asks for their gauges.
pub(super) fn page(
    status: &Status,
    queries: &[QueryView],
    site: &Site,
    sensors: &[SensorView],
) -> String {
    let mut page = Page::default();
    node(&mut page, status);
    query_states(&mut page, queries);
    query_work(&mut page, queries);
    outputs(&mut page, queries);
    links(&mut page, &site.links);
    own_sensors(&mut page, sensors.iter().filter(|sensor| sensor.node == status.node));
    page.families.into_iter().map(|family| family.text).collect()
}

fn node(page: &mut Page, status: &Status) {
    let about = [("node", &*status.node), ("version", &*status.version)];
    page.of("info", "The gateway's name and release.").add(&about, 1);
    page.of("ready", "Whether it is subscribed and running.").add(&[], status.ready);
    page.of("uptime_seconds", "How long it has been running.").add(&[], status.uptime_s);
    page.of("broker_online", "Whether its broker is connected.").add(&[], status.broker.online);
    page.of("problems", "How many things are wrong now.").add(&[], status.problems.len());
    page.of("readings_total", "Readings that reached the queries.").add(&[], status.readings);
    page.of("spool_messages", "Results waiting for the broker.").add(&[], status.spool.messages);
    page.of("spool_bytes", "The size of those results.").add(&[], status.spool.bytes);
    page.of("history_bytes", "Arrivals kept to rebuild windows.").add(&[], status.history_bytes);
    page.of("archive_bytes", "The size of the archive.")
        .add(&[], status.archive.unwrap_or_default().bytes);
    page.of("queries", "How many queries it runs.").add(&[], status.queries);
    for (cause, count) in &status.dropped {
        page.of("dropped_total", "All that was dropped.").add(&[("cause", cause)], count);
    }
    for health in [Health::Ok, Health::Waiting, Health::Silent, Health::Unhealthy] {
        let count = status.sensors.get(&health).unwrap_or(&0);
        page.of("sensors", "Its own sensors.").add(&[("health", &word(health))], count);
    }
}

fn query_states(page: &mut Page, queries: &[QueryView]) {
    for query in queries {
        let name = ("query", &*query.name);
        page.of("query_results_total", "Results given.").add(&[name], query.results);
        page.of("query_live", "Live readings, pairs or phenomena, or raised rows.")
            .add(&[name], query.count);
        for (cause, count) in [("late", query.losses.late), ("overflow", query.losses.overflow)] {
            page.of("query_lost_total", "Readings that it could not take into account.")
                .add(&[name, ("cause", cause)], count);
        }
        if let Some(rows) = query.rows.as_ref().filter(|_| query.state.is_some()) {
            page.of("query_rows", "Rows that an alarm judges.").add(&[name], rows.judged);
            page.of("query_rows_in_doubt", "Those of them that are in doubt.")
                .add(&[name], rows.in_doubt);
        }
        let Some(now) = query.state.map(word) else { continue };
        for state in ["active", "clear", "unknown"] {
            page.of("query_state", "1 for the state that it is in.")
                .add(&[name, ("state", state)], state == now);
        }
    }
}

fn query_work(page: &mut Page, queries: &[QueryView]) {
    for query in queries {
        let Some(StrategiesView { counts, busy_s, .. }) = &query.strategies else { continue };
        let name = ("query", &*query.name);
        page.of("query_faulted", "Whether its bundles are down.")
            .add(&[name], query.fault.is_some());
        page.of("query_probes_total", "Lookups by its join.").add(&[name], counts.probes);
        page.of("query_pairs_total", "Pairs that its join has examined.")
            .add(&[name], counts.pairs);
        page.of("query_busy_seconds_total", "Time that this work took.").add(&[name], busy_s);
        for (rank, count) in query.feedback.iter().flat_map(|feedback| &feedback.shed) {
            page.of("query_shed_total", "Readings shed under overload.")
                .add(&[name, ("rank", rank)], count);
        }
    }
}

/// Summed by query, since two outputs may go by one name, and a name may hold a secret address.
fn outputs(page: &mut Page, queries: &[QueryView]) {
    for QueryView { name, outputs, .. } in queries.iter().filter(|q| !q.outputs.is_empty()) {
        let failures: u64 = outputs.iter().map(|output| output.failures).sum();
        let dropped: u64 = outputs.iter().map(|output| output.dropped).sum();
        let name = [("query", &**name)];
        page.of("output_failures_total", "Attempts by outputs that failed.").add(&name, failures);
        page.of("output_dropped_total", "Changes of state never passed on.").add(&name, dropped);
    }
}

fn links(page: &mut Page, links: &[LinkView]) {
    for link in links {
        let name = ("neighbour", &*link.neighbour);
        page.of("link_online", "Whether a link is up.").add(&[name], link.online);
        page.of("link_spool_bytes", "Not yet acknowledged.").add(&[name], link.spool.bytes);
        for (direction, readings, bytes) in [
            ("sent", link.readings_sent, link.bytes_sent),
            ("received", link.readings_received, link.bytes_received),
        ] {
            let labels = [name, ("direction", direction)];
            page.of("link_readings_total", "Readings over a link.").add(&labels, readings);
            page.of("link_bytes_total", "Bytes over a link.").add(&labels, bytes);
        }
    }
}

fn own_sensors<'a>(page: &mut Page, sensors: impl Iterator<Item = &'a SensorView>) {
    for sensor in sensors {
        let (id, well) = (("sensor", &*sensor.id), sensor.health == Health::Ok);
        page.of("sensor_up", "Whether its readings are coming.").add(&[id], well);
        for (cause, count) in &sensor.faults {
            page.of("sensor_faults_total", "Faults that never became readings.")
                .add(&[id, ("cause", cause)], count);
        }
        for (quantity, latest) in &sensor.values {
            let labels = [id, ("quantity", quantity)];
            page.of("sensor_age_seconds", "The latest reading's age.").add(&labels, latest.age_s);
            // A dead sensor has to leave a gap in a graph, not a flat line.
            if latest.health == Some(Health::Ok) {
                page.of("sensor_value", "The latest reading.").add(&labels, latest.value);
            }
        }
    }
}

/// The format wants all the lines of one metric together, whatever order they come in.
#[derive(Default)]
struct Page {
    families: Vec<Family>,
}

struct Family {
    name: &'static str,
    text: String,
}

impl Page {
    /// A name that ends in `_total` is a counter's, and any other a gauge's.
    fn of(&mut self, name: &'static str, help: &str) -> &mut Family {
        let known = self.families.iter().position(|family| family.name == name);
        let index = known.unwrap_or_else(|| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let text = format!("# HELP isotherm_{name} {help}\n# TYPE isotherm_{name} {kind}\n");
            self.families.push(Family { name, text });
            self.families.len() - 1
        });
        &mut self.families[index]
    }
}

impl Family {
    fn add(&mut self, labels: &[(&str, &str)], value: impl Serialize) {
        let value = match serde_json::json!(value) {
            serde_json::Value::Bool(flag) => u8::from(flag).to_string(),
            serde_json::Value::Number(number) => number.to_string(),
            _ => "NaN".to_owned(),
        };
        let pair = |(label, text): &(&str, &str)| format!("{label}=\"{}\"", escaped(text));
        let labels = match labels {
            [] => String::new(),
            _ => format!("{{{}}}", labels.iter().map(pair).collect::<Vec<_>>().join(",")),
        };
        self.text += &format!("isotherm_{}{labels} {value}\n", self.name);
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
