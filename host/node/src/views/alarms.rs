//! What is raised, in doubt or silenced.

use isotherm_core::engine::{Engine, Report};

use crate::api::{AlarmView, Alarms, RaisedView};
use crate::manifest::template::Vocabulary;
use crate::results::alarms::{Board, Cause, Raised};
use crate::results::outputs::Outputs;

/// The most rows of one alarm that are listed.
const MAX_LISTED: usize = 1000;

pub(super) fn alarms(outputs: &Outputs, engine: &Engine) -> Alarms {
    let (now, silences) = (engine.now(), outputs.silences());
    let alarm = |(name, board): (&String, &Board)| {
        let query = engine.queries.get(name)?;
        let Report { state, since, .. } = query.report().unwrap_or(Report::unknown(now));
        let Vocabulary { is_alarm, keys, amounts, .. } = Vocabulary::of(&query.query);
        let shown = Vec::from_iter(keys.iter().filter(|_| !is_alarm).chain(&amounts));
        let muting = silences.of(name, &engine.sensors.directory, now);
        let row =
            |Raised { key, since, subject, sensors, acknowledged, doubt }: &Raised| RaisedView {
                key: key.iter().map(|part| part.as_deref().map(str::to_owned)).collect(),
                since: *since,
                values: shown
                    .iter()
                    .filter_map(|&it| Some((it.clone(), subject.field(it)?.clone())))
                    .collect(),
                tags: subject.tags.clone(),
                acknowledged: *acknowledged,
                silenced: muting.covers(sensors),
                doubt: doubt.clone(),
            };
        let raised = board.rows.values().take(MAX_LISTED).map(row).collect();
        let (mut silent_sensors, mut silent_gateways) = (Vec::new(), Vec::new());
        for cause in board.outage.keys().cloned() {
            match cause {
                Cause::Sensor(id) => silent_sensors.push(id),
                Cause::Gateway(node) => silent_gateways.push(node),
                Cause::State => {}
            }
        }
        let (name, count, keys) =
            (name.clone(), board.rows.len(), if is_alarm { keys } else { Vec::new() });
        Some(AlarmView { name, state, since, keys, count, raised, silent_sensors, silent_gateways })
    };
    Alarms { alarms: outputs.boards().filter_map(alarm).collect(), silences: silences.list(), now }
}
