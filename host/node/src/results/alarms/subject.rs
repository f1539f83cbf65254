//! What a message is about: a row of an alarm, or a result of one of the older forms.

use std::collections::BTreeMap;

use isotherm_core::engine::RunningQuery;
use isotherm_core::row::Row;
use isotherm_core::summary::{Cell, Key, Line};
use isotherm_core::{Directory, SensorId, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Subject {
    /// As they are published.
    pub(crate) fields: Map<String, Value>,
    /// Those that all its sensors have in common.
    pub(crate) tags: BTreeMap<String, String>,
}

impl Subject {
    pub(crate) fn new(row: &Row, sensors: &[SensorId], directory: &Directory) -> Self {
        let mut fields = json!(row.named(directory)).as_object_mut().map(std::mem::take);
        if let (Row::Summary(_), Some(fields)) = (row, &mut fields) {
            fields.retain(|name, _| !["event", "late"].contains(&&**name));
        }
        Self { fields: fields.unwrap_or_default(), ..Self::of_sensors(sensors, directory) }
    }

    /// One with tags alone.
    pub(crate) fn of_sensors(sensors: &[SensorId], directory: &Directory) -> Self {
        let mut each = sensors.iter().map(|&sensor| directory.sensor(sensor).tags);
        let mut tags = each.next().cloned().unwrap_or_default();
        each.for_each(|other| tags.retain(|name, value| other.get(name) == Some(value)));
        Self { fields: Map::new(), tags }
    }

    /// A row of `alarm` as it stands at `now`.
    pub(crate) fn of_row(
        alarm: &RunningQuery,
        (key, cells): (&Key, &[Cell]),
        directory: &Directory,
        now: Time,
    ) -> Self {
        let Some(summariser) = alarm.execution.summariser() else { return Self::default() };
        let line = Line {
            heading: summariser.heading().clone(),
            tick: now,
            period: None,
            event: None,
            key: key.clone(),
            cells: cells.to_vec(),
            late: false,
            partial: false,
            unfinished: false,
        };
        Self::new(&Row::Summary(line), &alarm.sensors_of(key, directory), directory)
    }

    /// The field called `name`, which may be like `lowest.value`.
    pub(crate) fn field(&self, name: &str) -> Option<&Value> {
        let nested =
            || name.split_once('.').and_then(|(it, inner)| self.fields.get(it)?.get(inner));
        self.fields.get(name).or_else(nested)
    }
}
