//! Says in words what a query will do on this gateway, and what its author may not expect.

use std::collections::BTreeSet;

use super::{Engine, RunningQuery, Timing, Work};
use crate::query::summary::{Rows, Sharing};
use crate::query::{Query, Summary};
use crate::text::{listed, quoted};
use crate::{Sensor, Span};

/// What `query add` and `query explain` say of a query.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Explanation {
    /// What a row is: for each summary in its `WITH`, and then for itself.
    pub rows: Vec<String>,
    /// Where each part runs; nothing for a query without ticks.
    pub places: Vec<String>,
    /// Names that no sensor has, and sensors that report too seldom.
    pub warnings: Vec<String>,
}

impl Explanation {
    /// For the query with this name, if there is one.
    pub fn of(name: &str, engine: &Engine) -> Option<Self> {
        let running = engine.queries.get(name)?;
        let query = &running.query;
        let sensors = engine.overlay.sources(name, &engine.sensors.directory).len();
        let parts =
            query.with().iter().map(|it| format!("{} has {}", quoted(&it.name), it.summary.rows));
        let own = query.summary().map(|plan| rows(plan, sensors));
        let warnings = query.waits(&engine.sensors.directory).into_iter();
        Some(Self {
            rows: parts.chain(own).collect(),
            places: places(name, running, engine),
            warnings: warnings
                .chain(unknown_names(query, engine))
                .chain(slow_sensors(query, engine))
                .collect(),
        })
    }
}

fn rows(plan: &Summary, sensors: usize) -> String {
    match plan.rows {
        Rows::Together if sensors > 1 && plan.with.is_empty() => {
            format!("one row for all {sensors} sensors together")
        }
        _ => plan.rows.to_string(),
    }
}

fn places(
    name: &str,
    RunningQuery { query, ticker, .. }: &RunningQuery,
    engine: &Engine,
) -> Vec<String> {
    let Some(ticker) = ticker else { return Vec::new() };
    let planned = match query.summary().map_or(Sharing::None, |plan| plan.sharing()) {
        Sharing::Rows => Work::Rows,
        Sharing::States => Work::States,
        Sharing::None => Work::Readings,
    };
    let nodes = engine.overlay.far_nodes(name, &engine.sensors.directory);
    let here = quoted(&engine.overlay.config().node);
    let own = match planned {
        _ if nodes.is_empty() => format!("it runs at {here}"),
        Work::Rows => format!("{here} judges its own sensors, and publishes every row"),
        Work::States => format!("{here} merges the partial aggregates, and judges the rows"),
        Work::Readings => format!("{here} judges the rows, for which it needs every reading"),
    };
    let far = nodes.iter().map(|node| {
        let work = ticker.spread.work().find(|(other, _)| other == node).map_or(planned, |it| it.1);
        let does = match work {
            Work::Rows => "judges its own sensors, and sends only the results",
            Work::States => "sends partial aggregates",
            Work::Readings if planned == work => "sends its readings",
            Work::Readings => "sends its readings, as it cannot run this query",
        };
        format!("{} {does}", quoted(node))
    });
    std::iter::once(own).chain(far).collect()
}

fn unknown_names(query: &Query, Engine { sensors, overlay, .. }: &Engine) -> Vec<String> {
    let far = overlay.remote_sensors(&sensors.directory).into_iter().map(|far| far.sensor);
    let known =
        sensors.own().map(|(sensor, ..)| sensor).chain(far).map(|it| sensors.directory.sensor(it));
    // An entry's sensors will have its tags, though none may have reported yet.
    let entries = sensors.entries.iter().map(|entry| &entry.config);
    let entries = entries.map(|it| Sensor { name: &it.id, position: None, tags: &it.placed.tags });
    query.unknown_names(known.chain(entries))
}

fn slow_sensors(query: &Query, Engine { sensors, .. }: &Engine) -> Option<String> {
    let (mut slow, mut slowest) = (BTreeSet::new(), None::<(Span, Span)>);
    for (term, window) in query.windowed_sources() {
        let Some((quantity, window)) = sensors.directory.find_quantity(&term.quantity).zip(window)
        else {
            continue;
        };
        for (sensor, health) in
            sensors.all().filter(|it| term.covers(sensors.directory.sensor(it.0)))
        {
            let stated =
                health.entry.and_then(|entry| match sensors.entries[entry].config.timing {
                    Timing::Polled(periods) => Some(periods.every),
                    Timing::Pushed { .. } => None,
                });
            let period = health.of(quantity).and_then(|series| stated.or(series.period));
            if let Some(period) = period.filter(|&period| period > window) {
                slow.insert(sensors.directory.name(sensor));
                slowest = slowest.max(Some((period, window)));
            }
        }
    }
    let (period, window) = slowest?;
    let period = if period < Span::from_secs(1) {
        period
    } else {
        Span::from_secs(period.secs_f64().round() as i64)
    };
    let (names, verb) = (
        listed(&Vec::from_iter(&slow)).to_string(),
        if slow.len() == 1 { "reports" } else { "report" },
    );
    Some(format!(
        "{names} {verb} less often than `WINDOW {window}`, down to about every {period}, and so will have no live reading at times; make the window longer"
    ))
}
