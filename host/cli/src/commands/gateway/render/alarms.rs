//! The list of what is raised, unknown or silenced.

use isotherm_core::Time;
use isotherm_core::engine::State;
use isotherm_core::text::listed;
use isotherm_node::api::{AlarmView, Alarms, RaisedView, Silence};
use serde_json::Value;

use super::lists::{BLANK, figure, list};
use super::{Shown, duration};
use crate::table::Table;

/// A row's key, as `alarm ack` takes it.
pub(crate) fn key(key: &[Option<impl AsRef<str>>]) -> String {
    Vec::from_iter(key.iter().map(|part| part.as_ref().map_or(BLANK, AsRef::as_ref))).join(" ")
}

fn value(value: &Value) -> String {
    match value {
        Value::Null => BLANK.to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(self::value)).join(" "),
        _ => value.as_f64().map_or_else(|| value.to_string(), figure),
    }
}

pub(super) fn show(Alarms { alarms, silences, now }: &Alarms) -> Shown {
    let mut table = Table::headed(["alarm", "key", "state", "for", "values"]);
    let (age, mut remarks) = (|since: Time| duration((*now - since).secs_f64()), Vec::new());
    for AlarmView { name, state, since, count, raised, silent_sensors, silent_gateways, .. } in
        alarms
    {
        for row @ RaisedView { acknowledged, silenced, doubt, values, .. } in raised {
            let marks = [
                ("raised", true),
                ("in doubt", doubt.is_some()),
                ("acknowledged", *acknowledged),
                ("silenced", *silenced),
            ];
            let marks = Vec::from_iter(marks.into_iter().filter(|it| it.1).map(|it| it.0));
            let values =
                Vec::from_iter(values.iter().map(|(name, it)| format!("{name} {}", value(it))));
            let key = if row.key.is_empty() { BLANK.to_owned() } else { key(&row.key) };
            table.row([name, &key, &marks.join(", "), &age(row.since), &values.join(", ")]);
            remarks.extend(doubt.iter().map(|doubt| format!("{name} {key}: {doubt}")));
        }
        if raised.is_empty() || *state == State::Unknown {
            table.row([name, &BLANK, state, &age(*since), &""]);
        }
        if *count > raised.len() {
            remarks.push(format!("{name}: {} more rows are raised", count - raised.len()));
        }
        for (kind, silent) in [("gateway", silent_gateways), ("sensor", silent_sensors)] {
            remarks.extend(
                (!silent.is_empty())
                    .then(|| format!("{name}: no word from {kind} {}", listed(silent))),
            );
        }
    }
    for Silence { name, condition, until, note, .. } in silences {
        let name = name.as_deref().unwrap_or("every alarm");
        let condition = condition.as_ref().map(|it| format!(" where {it}")).unwrap_or_default();
        let note = note.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        let left = duration((*until - *now).secs_f64());
        remarks.push(format!("{name} is silenced{condition} for {left} more{note}"));
    }
    let none = "There are no alarms; add one with `isotherm query add NAME \"ALARM WHEN ...\"`";
    list(&table, &remarks, (alarms.is_empty() && silences.is_empty()).then_some(none))
}
