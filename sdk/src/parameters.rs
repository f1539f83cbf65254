//! The values that a query or manifest gives a bundle.

use std::time::Duration;

use crate::abi::types;
use crate::{Error, time};

/// A parameter's value, of the type that `bundle.yaml` declares.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are named as the types in bundle.yaml")]
pub enum Value {
    Number(f64),
    Integer(i64),
    Flag(bool),
    Text(String),
    Duration(Duration),
}

/// Every declared parameter that was given or has a default. The host has checked types and ranges.
///
/// Each getter fails if there is no such parameter of that type; use `.ok()` for an optional one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters(Vec<(String, Value)>);

macro_rules! parameter_type {
    ($getter:ident, $variant:ident, $type:ty) => {
        impl Parameters {
            #[doc = concat!("The parameter called `name`, declared as `", stringify!($getter), "`.")]
            pub fn $getter(&self, name: &str) -> Result<$type, Error> {
                match self.0.iter().rfind(|(given, _)| given == name) {
                    Some((_, Value::$variant(value))) => Ok(value.to_owned()),
                    _ => Err(format!("`{name}` needs a value of type {}", stringify!($getter)).into()),
                }
            }
        }

        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }
    };
}

parameter_type!(number, Number, f64);
parameter_type!(integer, Integer, i64);
parameter_type!(flag, Flag, bool);
parameter_type!(text, Text, String);
parameter_type!(duration, Duration, Duration);

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Parameters {
    /// No parameters. Tests add theirs with [`Self::with`].
    pub fn new() -> Self {
        Self::default()
    }

    /// These parameters, with `name` set to `value`.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.push((name.to_owned(), value.into()));
        self
    }

    pub(crate) fn from_abi(parameters: types::Parameters) -> Self {
        let convert = |value| match value {
            types::Value::Number(number) => Value::Number(number),
            types::Value::Integer(integer) => Value::Integer(integer),
            types::Value::Flag(flag) => Value::Flag(flag),
            types::Value::Text(text) => Value::Text(text),
            types::Value::Duration(micros) => Value::Duration(time::duration(micros)),
        };
        Self(parameters.into_iter().map(|(name, value)| (name, convert(value))).collect())
    }
}
