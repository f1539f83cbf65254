//! What a gateway tells of sensors.

use std::collections::BTreeSet;

use isotherm_core::engine::{Diagnosis, Engine, SensorHealth, Sensors, Series};
use isotherm_core::overlay::{Flow, RemoteSensor};
use isotherm_core::{SensorId, Span};
use tokio::sync::oneshot;

use super::Answer;
use crate::api::{Health, Latest, Problem, ProblemKind, Sample, SensorView, write};
use crate::runtime::Runtime;
use crate::store::Commits;

/// A sensor's recent readings: at most so many, from among the gateway's latest so many.
const MAX_RECENT: usize = 600;
const MAX_SEARCHED: usize = 100_000;

/// Each of the gateway's own sensors, with its entry's index. An entry is listed itself if it has
/// no sensors, or gives faults that are none of theirs.
pub(super) fn each_own(
    sensors: &Sensors,
) -> impl Iterator<Item = (Option<SensorId>, usize, &SensorHealth)> {
    let mut has_sensors = vec![false; sensors.entries.iter().len()];
    sensors.own().for_each(|(_, entry, _)| has_sensors[entry] = true);
    let entries = sensors.entries.iter().enumerate();
    let listed =
        entries.filter(move |(index, it)| !has_sensors[*index] || !it.health.faults.is_empty());
    let own = sensors.own().map(|(sensor, entry, health)| (Some(sensor), entry, health));
    own.chain(listed.map(|(index, entry)| (None, index, &entry.health)))
}

/// Every sensor of the site. `sources` says by entry where those of `node` get their readings.
pub fn sensors(
    engine: &Engine,
    node: &str,
    sources: Vec<String>,
) -> impl Iterator<Item = SensorView> {
    let sensors = &engine.sensors;
    let own = each_own(sensors).map(move |(sensor, entry, heard)| {
        let (Diagnosis { health, reason, hint }, config) =
            (sensors.diagnose(entry, heard), &sensors.entries[entry].config);
        let of_entry = || SensorView {
            id: config.id.clone(),
            at: config.placed.at.map(Into::into),
            tags: config.placed.tags.clone(),
            ..SensorView::default()
        };
        SensorView {
            node: node.to_owned(),
            source: sources[entry].clone(),
            health,
            reason,
            hint,
            faults: heard.faults.clone(),
            ..sensor.map_or_else(of_entry, |it| {
                as_heard(it, engine, |series| sensors.health_of(entry, series))
            })
        }
    });
    let far = engine.overlay.remote_sensors(&sensors.directory);
    own.chain(far.into_iter().map(|sensor| remote(sensor, engine)))
}

pub(crate) fn sensors_of(
    Runtime { engine, manifest, inputs, .. }: &Runtime,
) -> impl Iterator<Item = SensorView> {
    let sources = manifest.sensors.iter().map(|it| inputs.source_of(it));
    sensors(engine, &manifest.node, sources.collect())
}

/// The same, with what other gateways last said of theirs.
pub(super) fn with_glances(runtime: &Runtime) -> impl Iterator<Item = SensorView> {
    let away = runtime.engine.overlay.nodes().into_iter().filter(|it| !it.reachable);
    let away = BTreeSet::from_iter(away.map(|it| it.name));
    sensors_of(runtime).map(move |mut sensor| {
        let is_reachable = !away.contains(&sensor.node);
        runtime.links.glances.complete(&mut sensor, is_reachable, runtime.instant);
        sensor
    })
}

fn remote(
    RemoteSensor { sensor, node, reachable, flows }: RemoteSensor,
    engine: &Engine,
) -> SensorView {
    let health_of = |flow| match flow {
        Flow::Reporting if reachable => Health::Ok,
        Flow::Unheard if reachable => Health::Waiting,
        _ => Health::Silent,
    };
    let of_series = |series: &Series| {
        let flow = flows.iter().find(|(quantity, _)| *quantity == series.quantity);
        flow.map_or(Health::Silent, |&(_, flow)| health_of(flow))
    };
    let silent = flows.iter().find(|(_, flow)| *flow == Flow::Silent);
    let (health, reason) = match (flows.iter().map(|&(_, flow)| health_of(flow)).min(), silent) {
        _ if !reachable => (Health::Silent, Some("its gateway is out of reach".to_owned())),
        (Some(Health::Ok), Some(&(quantity, _))) => {
            let quantity = engine.sensors.directory.quantity(quantity);
            (Health::Ok, Some(format!("its gateway hears no `{quantity}` from it")))
        }
        (_, Some(_)) => (Health::Silent, Some("its gateway hears nothing from it".to_owned())),
        (best, None) => (best.unwrap_or_default(), None),
    };
    SensorView {
        node,
        source: "remote".to_owned(),
        health,
        reason,
        ..as_heard(sensor, engine, of_series)
    }
}

fn as_heard(
    sensor: SensorId,
    engine: &Engine,
    health_of: impl Fn(&Series) -> Health,
) -> SensorView {
    let directory = &engine.sensors.directory;
    let series = engine.sensors.get(sensor).map_or(&[][..], |health| &health.series);
    let values = series.iter().filter_map(|series| {
        let (time, value) = series.latest?;
        let (age_s, health) = ((engine.now() - time).secs_f64(), Some(health_of(series)));
        Some((
            directory.quantity(series.quantity).to_owned(),
            Latest { value, time, age_s, health },
        ))
    });
    let known = directory.sensor(sensor);
    SensorView {
        id: known.name.to_owned(),
        at: known.position.map(Into::into),
        tags: known.tags.clone(),
        values: values.collect(),
        period_s: series.iter().filter_map(|series| series.period).min().map(Span::secs_f64),
        ..SensorView::default()
    }
}

/// The sensor that a request names.
pub fn find_sensor(engine: &Engine, name: &str) -> Result<SensorId, Problem> {
    engine.sensors.directory.find_sensor(name).ok_or_else(|| {
        let problem = Problem::new(ProblemKind::NotFound, format!("there is no sensor {name:?}"));
        problem.with_help("`isotherm sensor list` shows those that there are")
    })
}

/// A sensor's latest readings, oldest first, once the store's thread has found them.
pub(super) fn recent(sensor: String, commits: &Commits) -> Answer {
    let (archive, (done, found)) = (commits.archive.reader(), oneshot::channel());
    commits
        .reader()
        .run(move |_| drop(done.send(archive.recent(&sensor, MAX_RECENT, MAX_SEARCHED))));
    Box::pin(async {
        let readings = found.await.map_err(Problem::stopping)??.into_iter();
        write(Vec::from_iter(readings.map(|(time, quantity, value)| Sample {
            time,
            quantity,
            value,
        })))
    })
}
