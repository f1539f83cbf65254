//! The `queries` map.

use std::collections::BTreeMap;
use std::path::Path;

use isotherm_core::query::{Query, QueryError, parse};
use isotherm_hardware::Wiring;
use serde::Deserialize;

use super::output::WrittenOutput;
use super::shape::{Entries, TextOr};
use super::{Driven, KeyPath, Mistake, Output, SensorEntry, Source, check_name};

/// One entry of `queries`.
#[derive(Clone, Debug, PartialEq)]
pub struct QueryEntry {
    /// Unique, and passes [`check_name`].
    pub name: String,
    /// As written, so the places in `query` refer to it.
    pub sql: String,
    /// Parsed, but not yet bound to bundles.
    pub query: Query,
    /// Empty unless the query has a state.
    pub outputs: Vec<Output>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WrittenQuery {
    sql: String,
    #[serde(default)]
    outputs: Vec<WrittenOutput>,
}

pub(super) fn check_all(
    written: Entries<TextOr<WrittenQuery>>,
    base: &Path,
) -> Result<Vec<QueryEntry>, Mistake> {
    let entry = |(name, written)| match written {
        TextOr::Text(sql) => check(name, WrittenQuery { sql, outputs: Vec::new() }, base),
        TextOr::Map(written) => check(name, written, base),
    };
    written.0.into_iter().map(entry).collect()
}

fn check(name: String, written: WrittenQuery, base: &Path) -> Result<QueryEntry, Mistake> {
    check_name(&name).map_err(|error| KeyPath::from("queries").name(&name).mistake(error))?;
    let path = KeyPath::from("queries").key(&name);
    let query = parse(&written.sql).map_err(|error| blame(&name, error))?;
    query.check_live().map_err(|error| blame(&name, error))?;
    if !query.has_state() {
        let why = match query.summary() {
            Some(_) => {
                "follow a state, which a summary does not have; make it an alarm with `ALARM WHEN`"
            }
            None => {
                "follow a state, which only a query with a window has; add `WINDOW 1 min` or so"
            }
        };
        path.refuse_keys(&[("outputs", !written.outputs.is_empty())], why)?;
    }
    let output = |(output, n)| WrittenOutput::check(output, base, &path.key("outputs").item(n));
    let outputs = written.outputs.into_iter().zip(0..).map(output).collect::<Result<_, _>>()?;
    Ok(QueryEntry { name, sql: written.sql, query, outputs })
}

pub(super) fn blame(name: &str, error: QueryError) -> Mistake {
    let path = KeyPath::from("queries").key(name);
    Mistake { path, part: Some(error.place), message: error.message, help: error.help }
}

/// Checks that each output pin has no other use.
pub(super) fn check_pins(queries: &[QueryEntry], sensors: &[SensorEntry]) -> Result<(), Mistake> {
    let mut users = BTreeMap::new();
    for sensor in sensors {
        let pins = match &sensor.source {
            Source::Driver(Driven { wiring: Wiring::Gpio(gpio), .. }) => vec![gpio.pin],
            // The header's I2C bus is these two pins.
            Source::Driver(Driven { wiring: Wiring::I2c(i2c), .. }) if i2c.bus == 1 => vec![2, 3],
            _ => continue,
        };
        users.extend(pins.into_iter().map(|pin| (pin, format!("the sensor `{}`", sensor.id))));
    }
    for QueryEntry { name, outputs, .. } in queries {
        for (index, output) in outputs.iter().enumerate() {
            if let Output::Gpio(gpio) = output
                && let Some(user) = users.insert(gpio.pin, format!("the query `{name}`"))
            {
                let path = KeyPath::from("queries").key(name).key("outputs").item(index);
                let said = format!("{user} already uses pin {}; choose a free pin", gpio.pin);
                return Err(path.key("gpio").key("pin").mistake(said));
            }
        }
    }
    Ok(())
}
