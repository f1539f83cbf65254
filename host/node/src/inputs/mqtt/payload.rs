//! A payload's bytes, read into one shape whatever its format.

use isotherm_core::text::quoted;

use super::fault::{Cause, Fault};
use super::json::Json;
use super::{advice, influx, senml};
use crate::manifest::Format;

/// What could be read of a payload, and why the rest could not.
pub(super) struct Payload<'a> {
    pub content: Option<Json<'a>>,
    pub fault: Option<Fault>,
}

impl<'a> Payload<'a> {
    pub(super) fn parse(format: Format, bytes: &'a [u8]) -> Self {
        let Ok(text) = std::str::from_utf8(bytes) else {
            let hint = "check the topic; a binary payload needs a `decoder`";
            return Err(Cause::Unparsable.because("the payload is not UTF-8 text", hint)).into();
        };
        // Firmware in C often sends its string's terminator too.
        let whole = text.trim_start_matches('\u{feff}').trim_end_matches(['\0', '\r', '\n']);
        let text = whole.trim();
        let json = || {
            Json::parse(text).map_err(|error| {
                let hint = advice::for_text(text).unwrap_or_else(|| {
                    "check the topic; for a bare number use `quantity` in place of `fields`".into()
                });
                Cause::Unparsable.because(format!("{} is not JSON: {error}", quoted(text)), hint)
            })
        };
        match format {
            Format::Number => Ok(Json::Text(text.trim_matches('"').into())).into(),
            Format::Delimited(separator) => Ok(delimited(whole, separator)).into(),
            Format::Json => json().into(),
            Format::Senml => json().and_then(senml::resolve).into(),
            Format::Influx => {
                let (points, fault) = influx::parse(text);
                Self { content: (!points.is_empty()).then(|| Json::List(points.into())), fault }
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

/// A list of values for each line. A run of spaces is one separator, as in aligned columns.
fn delimited(text: &str, separator: char) -> Json<'_> {
    let lines = text.split_terminator(|c| c == '\n' && separator != '\n');
    let lines = lines.filter(|line| !line.trim().is_empty()).map(|line| {
        let values = line.split(separator).map(str::trim);
        let values = values.filter(|value| separator != ' ' || !value.is_empty());
        Json::List(values.map(|value| Json::Text(value.trim_matches('"').into())).collect())
    });
    Json::List(lines.collect())
}
