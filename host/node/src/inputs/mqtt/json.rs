//! A JSON value that borrows its text from the payload. The other formats are read into it too.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::senml;
use crate::manifest::Pointer;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Json<'a> {
    Null,
    Flag(bool),
    /// Kept apart from other numbers, since ids and nanoseconds need more than 53 bits.
    Integer(Wide),
    Number(f64),
    Text(Cow<'a, str>),
    List(Box<[Self]>),
    /// Messages have few keys, so a search beats a hash table.
    Object(Box<[(Cow<'a, str>, Self)]>),
    /// An object that takes a third of the room.
    Senml(Box<senml::Record<'a>>),
}

/// With its usual alignment, an `i128` would make every value a third larger.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(Rust, packed(8))]
pub(super) struct Wide(pub i128);

impl<'a> Json<'a> {
    /// Also takes the bare `NaN`, `nan` and `Infinity` that Python and much firmware write, as
    /// `null`, so that one failed probe does not cost the rest of its message.
    pub(super) fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text).or_else(|error| {
            let mended = with_nulls(text);
            serde_json::from_str(&mended).map(Json::into_owned).map_err(|_| error)
        })
    }

    fn into_owned(self) -> Json<'static> {
        let own = |text: Cow<str>| Cow::Owned(text.into_owned());
        match self {
            // The parser never gives a SenML record.
            Self::Null | Self::Senml(_) => Json::Null,
            Self::Flag(flag) => Json::Flag(flag),
            Self::Integer(number) => Json::Integer(number),
            Self::Number(number) => Json::Number(number),
            Self::Text(text) => Json::Text(own(text)),
            Self::List(items) => Json::List(items.into_iter().map(Self::into_owned).collect()),
            Self::Object(pairs) => {
                Json::Object(pairs.into_iter().map(|(k, v)| (own(k), v.into_owned())).collect())
            }
        }
    }

    /// Of a key that comes twice, the last counts.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Object(pairs) => pairs.iter().rfind(|(k, _)| k == key).map(|(_, value)| value),
            Self::Senml(record) => record.get(key),
            Self::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => None,
        }
    }

    pub(super) fn at(&self, pointer: &Pointer) -> Option<&Self> {
        pointer.0.iter().try_fold(self, |value, key| value.get(key))
    }

    /// A number, even one written as text.
    pub(super) fn number(&self) -> Option<f64> {
        match self {
            &Self::Integer(Wide(number)) => Some(number as f64),
            Self::Number(number) => Some(*number),
            Self::Text(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

/// A scalar as its bare text, and anything else as its kind.
impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Flag(flag) => flag.fmt(f),
            &Self::Integer(Wide(number)) => number.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::List(_) => f.write_str("[...]"),
            Self::Object(_) | Self::Senml(_) => f.write_str("{...}"),
        }
    }
}

/// Replaces each word outside strings that Rust reads as a number, but not a finite one.
fn with_nulls(text: &str) -> String {
    let (mut quoted, mut escaped) = (false, false);
    let is_boundary = |c: char| {
        quoted ^= c == '"' && !escaped;
        escaped = quoted && c == '\\' && !escaped;
        !quoted && matches!(c, ',' | ':' | '[' | ']' | '}')
    };
    let mut mended = String::with_capacity(text.len());
    for piece in text.split_inclusive(is_boundary) {
        let word = piece.trim_end_matches([',', ']', '}']);
        match word.trim().parse::<f64>() {
            Ok(number) if !number.is_finite() => mended.extend(["null", &piece[word.len()..]]),
            _ => mended.push_str(piece),
        }
    }
    mended
}

impl<'de> Deserialize<'de> for Json<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Any)
    }
}

struct Any;

impl<'de> Visitor<'de> for Any {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Json::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Json::Integer(Wide(number.into())))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Json::Integer(Wide(number.into())))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Json::Number(number))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Json::Text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Json::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut pairs = Vec::new();
        while let Some((Json::Text(key), value)) = map.next_entry()? {
            pairs.push((key, value));
        }
        Ok(Json::Object(pairs.into()))
    }
}

/// Rounds arithmetic's noise away, so that 71.6 °F is exactly 22 °C to a query.
pub(super) fn tidy(value: f64) -> f64 {
    (value * 1e9).round() / 1e9
}
