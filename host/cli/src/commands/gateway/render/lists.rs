//! The lists of queries, sensors, bundles and gateways.
//! What is wrong with a row is said under the table.

use isotherm_core::Time;
use isotherm_node::api::{
    BundleView, LinkView, NodeView, PendingChange, Place, QueryView, SensorView, Site,
};
use isotherm_node::http::word;

use super::{Shown, duration};
use crate::table::Table;
use crate::terminal;

pub(super) const BLANK: &str = "-";

pub(super) fn queries(queries: &[QueryView]) -> Shown {
    let mut table = Table::headed(["name", "state", "live", "results", "from", "query"]);
    let mut remarks = Vec::new();
    for query in queries {
        let QueryView { name, count, results, sql, .. } = query;
        let state = query.state.map_or(BLANK, |state| state.name());
        let from = if query.in_manifest { "manifest" } else { "API" };
        let sql: Vec<_> = sql.lines().map(str::trim).collect();
        table.row([name, &state, count, results, &from, &sql.join(" ")]);
        let fault = query.fault.iter().map(|it| format!("{} is down: {}", it.bundle, it.reason));
        let shadow = query.shadow.iter().map(|it| format!("shadow {}, {}", it.similarity, it.join));
        let probation = query.probation_s.map(|left| format!("on probation for {left} s more"));
        remarks.extend(fault.chain(shadow).chain(probation).map(|text| format!("{name}: {text}")));
    }
    let none = "There are no queries; add one with `isotherm query add NAME SQL`";
    list(&table, &remarks, queries.is_empty().then_some(none))
}

pub(super) fn sensors(sensors: &[SensorView]) -> Shown {
    let mut table = Table::headed(["sensor", "health", "quantity", "value", "age", "at", "source"]);
    let mut remarks = Vec::new();
    for sensor in sensors {
        let SensorView { id, node, source, reason, hint, .. } = sensor;
        let source = if source == "remote" { &format!("gateway {node}") } else { source };
        let (health, at) = (word(sensor.health), sensor.at.map_or(BLANK.to_owned(), place));
        for (quantity, latest) in &sensor.values {
            let (value, age) = (figure(latest.value), duration(latest.age_s));
            let health = word(latest.health.unwrap_or(sensor.health));
            table.row([id, &health, quantity, &value, &age, &at, source]);
        }
        if sensor.values.is_empty() {
            table.row([id, &health, &BLANK, &BLANK, &BLANK, &at, source]);
        }
        let hint = hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
        remarks.extend(reason.iter().map(|reason| format!("{id}: {reason}{hint}")));
    }
    let none = "There are no sensors; `isotherm sensor scan` finds chips for the manifest";
    list(&table, &remarks, sensors.is_empty().then_some(none))
}

pub(super) fn bundles(bundles: &[BundleView]) -> Shown {
    let mut table =
        Table::headed(["name", "version", "kind", "state", "digest", "from", "used by"]);
    let mut remarks = Vec::new();
    for BundleView { listing, users, .. } in bundles {
        let (name, version) = (&listing.name, &listing.version);
        let from = match listing.signer {
            _ if listing.standard => "standard",
            Some(_) => "signed",
            None => "unsigned",
        };
        let (state, digest) = (word(listing.state), format!("{:.12}", listing.digest));
        table.row([name, version, &listing.kind, &state, &digest, &from, &users.join(", ")]);
        remarks.extend(listing.reason.iter().map(|reason| format!("{name}@{version}: {reason}")));
    }
    list(&table, &remarks, None)
}

pub(super) fn site(site: &Site) -> Shown {
    let mut table =
        Table::headed(["gateway", "uplink", "state", "sensors", "readings on its link"]);
    for NodeView { name, uplink, reachable, sensors } in &site.nodes {
        let state = match reachable {
            _ if *name == site.node => "here",
            true => "reachable",
            false => "UNREACHABLE",
        };
        let link = site.links.iter().find(|link| link.neighbour == *name);
        let traffic = link.map_or(BLANK.to_owned(), traffic);
        table.row([name, &uplink.as_deref().unwrap_or(BLANK), &state, sensors, &traffic]);
    }
    let strangers =
        site.links.iter().filter(|link| site.nodes.iter().all(|it| it.name != link.neighbour));
    let remarks = strangers.map(|link| format!("{}: has yet to answer", link.neighbour));
    list(&table, &Vec::from_iter(remarks), None)
}

pub(super) fn pending(changes: &[PendingChange]) -> Shown {
    let mut table = Table::headed(["id", "gateway", "change", "left", "state", ""]);
    for PendingChange { id, node, change, left, state, detail } in changes {
        let left = Time::from_secs(left.micros().div_euclid(1_000_000));
        table.row([id, node, change, &left, &word(state), &detail.replace('\n', "; ")]);
    }
    list(&table, &[], changes.is_empty().then_some("No change waits here, and none has"))
}

fn traffic(LinkView { readings_sent, readings_received, spool, .. }: &LinkView) -> String {
    format!("{readings_received} in, {readings_sent} out, {} waiting", spool.messages)
}

pub(super) fn list<const N: usize>(
    table: &Table<N>,
    remarks: &[String],
    none: Option<&str>,
) -> Shown {
    if let Some(none) = none {
        return Shown { notes: vec![none.to_owned()], ..Shown::default() };
    }
    let gap = if remarks.is_empty() { "" } else { "\n" };
    let remarks: String = remarks.iter().map(|remark| terminal::line(remark) + "\n").collect();
    format!("{table}{gap}{remarks}").into()
}

/// Seven digits are more than any sensor has, and hide the noise of arithmetic.
pub(super) fn figure(value: f64) -> String {
    match value as f32 {
        short if short.is_normal() => short.to_string(),
        _ if value == 0.0 => "0".to_owned(),
        _ => format!("{value:e}"),
    }
}

fn place(place: Place) -> String {
    match place {
        Place::Plane { x, y, z: 0.0 } => format!("{}, {}", figure(x), figure(y)),
        Place::Plane { x, y, z } => format!("{}, {}, {}", figure(x), figure(y), figure(z)),
        Place::Globe { lat, lon, .. } => format!("lat {lat:.5}, lon {lon:.5}"),
    }
}
