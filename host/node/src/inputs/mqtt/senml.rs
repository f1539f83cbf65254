//! SenML (RFC 8428) in JSON: applies a pack's base fields to each of its records.

use std::rc::Rc;

use super::fault::{Cause, Fault};
use super::json::{Json, tidy};

const MAX_BASE: usize = 256;
/// The keys that each record has, but for any that is some record's name.
const LABELS: [&str; 4] = ["bn", "n", "u", "v"];

/// One record, with its pack's base fields applied.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Record<'a> {
    base_name: Rc<Json<'a>>,
    name: Json<'a>,
    unit: Rc<Json<'a>>,
    value: Json<'a>,
    time: Json<'a>,
    has_label: [bool; 4],
}

impl<'a> Record<'a> {
    /// Its value is under its own name too.
    pub(super) fn pairs(&self) -> impl DoubleEndedIterator<Item = (&str, &Json<'a>)> {
        let Self { base_name, name, unit, value, time, has_label } = self;
        let labelled = LABELS.into_iter().zip([&**base_name, name, unit, value]).zip(has_label);
        let always = [(name.text().unwrap_or_default(), value), ("_unit", unit), ("_time", time)];
        labelled.filter_map(|(pair, has)| has.then_some(pair)).chain(always)
    }

    pub(super) fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.pairs().rfind(|&(own, _)| own == key).map(|(_, value)| value)
    }
}

pub(super) fn resolve(pack: Json) -> Result<Json, Fault> {
    let wrong = |what| Cause::Unparsable.because(what, "check `format`, and the device's settings");
    let Json::List(records) = pack else { return Err(wrong("a SenML pack must be a JSON array")) };
    let (mut base_name, mut base_unit) = (Rc::new(Json::Text("".into())), Rc::new(Json::Null));
    let (mut base_time, mut base_value) = (0.0, 0.0);
    let is_name = |key| records.iter().any(|it| it.get("n").and_then(Json::text) == Some(key));
    let has_label = LABELS.map(|key| !is_name(key));
    let mut resolved = Vec::with_capacity(records.len());
    for record in records {
        let number = |key| match record.get(key) {
            Some(value) => {
                value.number().map(Some).ok_or_else(|| wrong("`bt`, `t` or `bv` is no number"))
            }
            None => Ok(None),
        };
        for (key, base) in [("bn", &mut base_name), ("bu", &mut base_unit)] {
            match record.get(key) {
                Some(Json::Text(text)) if text.len() <= MAX_BASE => {
                    *base = Rc::new(Json::Text(text.clone()))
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
        let name = record.get("n").filter(|name| name.text().is_some()).cloned();
        resolved.push(Json::Senml(Box::new(Record {
            base_name: base_name.clone(),
            name: name.unwrap_or(Json::Text("".into())),
            unit: record.get("u").map_or_else(|| base_unit.clone(), |own| Rc::new(own.clone())),
            value,
            time: Json::Number(base_time + number("t")?.unwrap_or(0.0)),
            has_label,
        })));
    }
    Ok(Json::List(resolved.into()))
}
