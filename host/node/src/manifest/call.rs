//! A driver or an operator as a manifest names it: `smooth`, `smooth@1.2` or `{smooth: {over: 5s}}`.
//!
//! The places in these calls are not bytes but ordinals, 0 for the name and then one for each
//! argument, so that a call stays equal to itself when lines are added above it.

use std::fmt;

use isotherm_core::query::{Argument, Call, Literal, QueryError};
use serde::de::{self, Deserialize, Deserializer, Visitor};

use super::shape::{Entries, TextOr};
use super::{KeyPath, Mistake};

pub(super) type Arguments = Entries<Value>;
pub(super) type WrittenCall = TextOr<Entries<Arguments>>;

pub(super) struct Value(Literal);

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Any;
        impl Visitor<'_> for Any {
            type Value = Literal;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number, a duration, text, `true` or `false`")
            }
            fn visit_bool<E>(self, flag: bool) -> Result<Literal, E> {
                Ok(Literal::Flag(flag))
            }
            fn visit_i64<E>(self, number: i64) -> Result<Literal, E> {
                Ok(Literal::Number(number as f64))
            }
            fn visit_u64<E>(self, number: u64) -> Result<Literal, E> {
                Ok(Literal::Number(number as f64))
            }
            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Literal, E> {
                let finite = number.is_finite().then_some(Literal::Number(number));
                finite.ok_or_else(|| E::custom("this number is not finite; write an ordinary one"))
            }
            fn visit_str<E>(self, text: &str) -> Result<Literal, E> {
                Ok(text.parse().map_or_else(|_| Literal::Text(text.to_owned()), Literal::Duration))
            }
        }
        input.deserialize_any(Any).map(Self)
    }
}

/// `apart` is a sensor's `parameters`, the other way to give its driver arguments.
pub(super) fn check(
    written: WrittenCall,
    apart: Option<Arguments>,
    path: &KeyPath,
) -> Result<Call, Mistake> {
    let (label, arguments) = match (written, apart) {
        (TextOr::Text(label), apart) => (label, apart.unwrap_or_default()),
        (TextOr::Map(Entries(mut calls)), None) if calls.len() == 1 => calls.remove(0),
        (TextOr::Map(_), None) => {
            let fix = "write one bundle with its parameters, as in `{calibrate: {offset: -0.3}}`";
            return Err(path.mistake(format!("this does not name exactly one bundle; {fix}")));
        }
        (TextOr::Map(_), Some(_)) => {
            return Err(path.mistake("parameters are given twice; move these to `parameters`"));
        }
    };
    let (name, pin) = match label.split_once('@') {
        Some((name, pin)) => (name.to_owned(), Some(pin.to_owned())),
        None => (label, None),
    };
    let argument = |((name, Value(value)), n)| Argument { name, value, place: n..n + 1 };
    let arguments = arguments.0.into_iter().zip(1..).map(argument).collect();
    Ok(Call { name, pin, arguments, place: 0..1 })
}

/// Points an error at the argument that it is about, or else at the call, which is at `path`.
pub(super) fn blame(
    call: &Call,
    path: &KeyPath,
    apart: Option<KeyPath>,
    error: QueryError,
) -> Mistake {
    let label = match &call.pin {
        Some(pin) => format!("{}@{pin}", call.name),
        None => call.name.clone(),
    };
    let path = match call.arguments.iter().find(|argument| argument.place == error.place) {
        Some(argument) => apart.unwrap_or_else(|| path.key(&label)).name(&argument.name),
        None => path.name(&label),
    };
    Mistake { path, part: None, message: error.message, help: error.help }
}
