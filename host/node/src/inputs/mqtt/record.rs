//! A payload's records, and the id and values in each.

use std::fmt::Write;

use isotherm_core::Directory;
use isotherm_core::text::quoted;

use super::fault::{Cause, Fault};
use super::json::{Json, tidy};
use super::{influx, senml};
use crate::manifest::{Feed, Field, Format, IdPart, Unit, UnitSource};

/// What the Arduino library for the DS18B20 gives when the probe does not answer.
const DISCONNECTED: f64 = -127.0;
/// How devices say that they have no value.
const NO_VALUE: [&str; 7] = ["", "null", "none", "unavailable", "unknown", "n/a", "na"];

/// What could be read of a payload, and why the rest could not.
pub(super) struct Payload<'a> {
    pub content: Option<Json<'a>>,
    pub fault: Option<Fault>,
}

impl<'a> Payload<'a> {
    pub(super) fn parse(format: Format, bytes: &'a [u8]) -> Self {
        let Ok(text) = std::str::from_utf8(bytes) else {
            let hint = "binary payloads are not read; check the topic";
            return Err(Cause::Unparsable.because("the payload is not UTF-8 text", hint)).into();
        };
        // Firmware in C often sends its string's terminator too.
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0').trim();
        let json = || {
            Json::parse(text).map_err(|error| {
                let hint = "check the topic; for a bare number use `quantity` in place of `fields`";
                Cause::Unparsable.because(format!("{} is not JSON: {error}", quoted(text)), hint)
            })
        };
        match format {
            Format::Number => Ok(Json::Text(text.trim_matches('"').into())).into(),
            Format::Json => json().into(),
            Format::Senml => json().and_then(senml::resolve).into(),
            Format::Influx => {
                let (points, fault) = influx::parse(text);
                Self { content: Some(Json::List(points)).filter(|p| p.get("0").is_some()), fault }
            }
        }
    }
}

impl<'a> From<Result<Json<'a>, Fault>> for Payload<'a> {
    fn from(whole: Result<Json<'a>, Fault>) -> Self {
        match whole {
            Ok(content) => Self { content: Some(content), fault: None },
            Err(fault) => Self { content: None, fault: Some(fault) },
        }
    }
}

/// One record, as one feed sees it.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub feed: &'a Feed,
    pub json: &'a Json<'a>,
}

/// A list is a batch of records, unless the feed's pointers index it.
pub(super) fn records<'a>(feed: &'a Feed, content: &'a Json) -> impl Iterator<Item = Record<'a>> {
    let indexes = |field: &Field| field.from.0.first().is_some_and(|k| k.parse::<usize>().is_ok());
    let records = match content {
        Json::List(items) if feed.format != Format::Json => items,
        Json::List(items) if !feed.fields.iter().any(indexes) => items,
        one => std::slice::from_ref(one),
    };
    records.iter().map(move |json| Record { feed, json })
}

impl Record<'_> {
    /// Whether it meets the feed's `where`.
    pub(super) fn is_wanted(&self) -> bool {
        self.feed.conditions.iter().all(|(pointer, wanted)| match self.json.at(pointer) {
            Some(Json::Text(text)) => text == wanted,
            Some(Json::Integer(number)) => wanted.parse() == Ok(*number),
            Some(Json::Number(number)) => wanted.parse() == Ok(*number),
            Some(Json::Flag(flag)) => wanted.parse() == Ok(*flag),
            _ => false,
        })
    }

    pub(super) fn has_a_field(&self) -> bool {
        self.feed.fields.iter().any(|field| self.json.at(&field.from).is_some())
    }

    /// Says what the record has, at the place where the first field's pointer goes astray.
    pub(super) fn no_field(&self) -> Fault {
        let pointer = &self.feed.fields[0].from;
        let steps =
            pointer.0.iter().scan(self.json, |value, key| value.get(key).inspect(|v| *value = v));
        let found = match steps.last().unwrap_or(self.json) {
            Json::Object(pairs) => Vec::from_iter(pairs.iter().map(|(key, _)| &**key)).join(", "),
            other => other.to_string(),
        };
        let message =
            format!("nothing is at `{pointer}`, where the message has {}", quoted(&found));
        Cause::NoField.because(message, "check the pointers under `fields`; case matters")
    }

    /// The sensor's id, put together in `id`; none if it is the entry's.
    pub(super) fn id<'i>(&self, topic: &str, id: &'i mut String) -> Result<Option<&'i str>, Fault> {
        let Some(parts) = &self.feed.id else { return Ok(None) };
        let wrong = |message| Cause::BadId.because(message, "check the template in `mqtt.id`");
        id.clear();
        for part in parts {
            match part {
                IdPart::Text(text) => id.push_str(text),
                IdPart::Level(index) => id.extend(topic.split('/').nth(*index)),
                IdPart::Rest(index) => id.extend(topic.splitn(index + 1, '/').nth(*index)),
                IdPart::Value(pointer) => match self.json.at(pointer) {
                    None | Some(Json::Null | Json::List(_) | Json::Object(_)) => {
                        return Err(wrong(format!("no text or number is at `{pointer}`")));
                    }
                    Some(scalar) => write!(id, "{scalar}").unwrap_or_default(),
                },
            }
        }
        if !(1..=Directory::MAX_NAME).contains(&id.len()) || id.contains(char::is_control) {
            return Err(wrong(format!("the id {} is empty, too long or unprintable", quoted(id))));
        }
        Ok(Some(id))
    }

    /// The field's value, converted; none if this record does not speak of it.
    pub(super) fn value(&self, field: &Field) -> Result<Option<f64>, Fault> {
        let Some(found) = self.json.at(&field.from) else { return Ok(None) };
        let said = || format!("{} is {}", field.quantity, quoted(&found.to_string()));
        let failed = "the device could not measure it; check its probe and wiring";
        let Some(number) = found.number() else {
            let text = found.to_string();
            if NO_VALUE.iter().any(|word| word.eq_ignore_ascii_case(text.trim())) {
                return Err(Cause::NotANumber.because(said(), failed));
            }
            let hint = match self.feed.format {
                Format::Number => "a bare number such as 21.5 is needed; for JSON use `fields`",
                _ => "a number is needed; check the pointer under `fields`",
            };
            return Err(Cause::WrongType.because(said(), hint));
        };
        let unit = self.unit(field)?;
        let value = unit.map_or(number, |unit| convert(number, unit));
        if !value.is_finite() {
            return Err(Cause::NotANumber.because(said(), failed));
        }
        let is_disconnected = (value == DISCONNECTED || number == DISCONNECTED)
            && field.quantity.to_ascii_lowercase().contains("temp");
        if is_disconnected || self.feed.invalid.contains(&number) {
            return Err(Cause::Sentinel.because(said(), failed));
        }
        Ok(Some(value))
    }

    fn unit(&self, field: &Field) -> Result<Option<Unit>, Fault> {
        let named = |json: Option<&Json>| json.and_then(Json::text).and_then(Unit::named);
        match &field.unit {
            Some(UnitSource::Fixed(unit)) => Ok(Some(*unit)),
            Some(UnitSource::At(pointer)) => {
                named(self.json.at(pointer)).map(Some).ok_or_else(|| {
                    let hint = "check the pointer, or name the unit itself, as in `unit: F`";
                    Cause::BadUnit.because(format!("no known unit is at `{pointer}`"), hint)
                })
            }
            // In SenML, `F` is the farad and `C` the coulomb.
            None if self.feed.format == Format::Senml => {
                Ok(named(self.json.get("u")).filter(|u| matches!(u, Unit::Kelvin | Unit::Pascal)))
            }
            None => Ok(None),
        }
    }
}

fn convert(value: f64, from: Unit) -> f64 {
    tidy(match from {
        Unit::Celsius | Unit::Hectopascal => return value,
        Unit::Fahrenheit => (value - 32.0) / 1.8,
        Unit::Kelvin => value - 273.15,
        Unit::Pascal => value / 100.0,
        Unit::Kilopascal => value * 10.0,
        Unit::InchOfMercury => value * 33.863_886,
        Unit::MillimetreOfMercury => value * 1.333_224,
    })
}
