//! SenML (RFC 8428) in JSON: applies a pack's base fields to each of its records.

use super::fault::{Cause, Fault};
use super::json::{Json, tidy};

/// Base names and units are copied into each record, so they are bounded.
const MAX_BASE: usize = 256;

/// Each record gets its value under its own name. It also gets `bn`, `n`, `u` and `v`, but for any
/// that is a record's name, and `_unit` and `_time`.
pub(super) fn resolve(pack: Json) -> Result<Json, Fault> {
    let wrong = |what| Cause::Unparsable.because(what, "check `format`, and the device's settings");
    let Json::List(records) = pack else { return Err(wrong("a SenML pack must be a JSON array")) };
    let (mut base_name, mut base_unit) = (Json::Text("".into()), Json::Null);
    let (mut base_time, mut base_value) = (0.0, 0.0);
    let is_name = |key| records.iter().any(|it| it.get("n").and_then(Json::text) == Some(key));
    let keys = ["bn", "n", "u", "v"].map(|key| (!is_name(key)).then_some(key));
    let mut resolved = Vec::with_capacity(records.len());
    for record in &records {
        let number = |key| match record.get(key) {
            Some(value) => {
                value.number().map(Some).ok_or_else(|| wrong("`bt`, `t` or `bv` is no number"))
            }
            None => Ok(None),
        };
        for (key, base) in [("bn", &mut base_name), ("bu", &mut base_unit)] {
            match record.get(key) {
                Some(Json::Text(text)) if text.len() <= MAX_BASE => {
                    *base = Json::Text(text.clone())
                }
                Some(_) => return Err(wrong("`bn` and `bu` must be text of at most 256 bytes")),
                None => {}
            }
        }
        base_time = number("bt")?.unwrap_or(base_time);
        base_value = number("bv")?.unwrap_or(base_value);

        let Some(value) = ["v", "vs", "vb"].into_iter().find_map(|key| record.get(key)) else {
            continue;
        };
        let value = match value.number() {
            Some(number) if base_value != 0.0 => Json::Number(tidy(base_value + number)),
            _ => value.clone(),
        };
        let name =
            if let Some(Json::Text(name)) = record.get("n") { name.clone() } else { "".into() };
        let unit = record.get("u").unwrap_or(&base_unit).clone();
        let time = Json::Number(base_time + number("t")?.unwrap_or(0.0));
        let own = [base_name.clone(), Json::Text(name.clone()), unit.clone(), value.clone()];
        let own = keys.into_iter().zip(own).filter_map(|(key, value)| Some((key?.into(), value)));
        let always = [(name, value), ("_unit".into(), unit), ("_time".into(), time)];
        resolved.push(Json::Object(own.chain(always).collect()));
    }
    Ok(Json::List(resolved))
}
