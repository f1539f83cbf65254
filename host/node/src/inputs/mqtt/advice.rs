//! Which key would read a message that the manifest's own keys do not.

use super::influx;
use super::json::Json;
use crate::manifest::Pointer;

/// How deep in a message records are looked for.
const MAX_DEPTH: usize = 4;

/// For a payload that is neither JSON nor a bare number.
pub(super) fn for_text(text: &str) -> Option<String> {
    if text.starts_with(['{', '[']) {
        return None;
    }
    if influx::parse(text).1.is_none() && text.contains('=') {
        return Some("for line protocol use `format: influx`, with `fields`".into());
    }
    let separator = [';', '\t', '|', ',', ' '].into_iter().find(|&it| text.contains(it))?;
    let split =
        format!("`split: {:?}`, with `fields` at `/0`, `/1` and so on", separator.to_string());
    Some(match text.replacen(',', ".", 1).parse::<f64>() {
        Ok(_) => {
            format!("have the device write a decimal point; if these are two values, use {split}")
        }
        Err(_) => format!("for delimited text use {split}"),
    })
}

/// For a record that has nothing at `field`.
pub(super) fn for_record(record: &Json, field: &Pointer) -> Option<String> {
    if record.number().is_some() {
        return Some("for a bare number use `quantity` in place of `fields`".into());
    }
    let named = record.get("n").and_then(Json::text).filter(|_| record.get("v").is_some());
    if named.is_some() {
        return Some("for SenML use `format: senml`".into());
    }
    let mut keys = Vec::new();
    let place = holds_records(record, field, &mut keys).then(|| Pointer(keys.into()))?;
    Some(format!("it is further in; use `records: \"{place}\"`, or a longer pointer"))
}

/// Extends `place` to the first list or object whose items have something at `field`.
fn holds_records(json: &Json, field: &Pointer, place: &mut Vec<String>) -> bool {
    let has_it = |item: &Json| item.at(field).is_some();
    match json {
        Json::List(items) => items.iter().any(has_it),
        Json::Object(members) if members.iter().any(|(_, item)| has_it(item)) => true,
        Json::Object(members) if place.len() < MAX_DEPTH => members.iter().any(|(key, item)| {
            place.push(key.to_string());
            let is_printable = key.len() <= 64 && !key.contains(char::is_control);
            let is_found = is_printable && holds_records(item, field, place);
            place.truncate(place.len() - usize::from(!is_found));
            is_found
        }),
        _ => false,
    }
}
