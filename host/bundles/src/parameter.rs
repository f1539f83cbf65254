//! The typed parameters that a bundle declares, and the checking of values against them.

use std::cmp::Ordering;
use std::fmt;

use isotherm_core::Span;
use isotherm_core::query::Literal;
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, de};

/// The longest text value, in bytes.
const MAX_TEXT: usize = 4096;
/// Past this, a number as written in a query no longer names one integer.
const MAX_INTEGER: f64 = (1_u64 << 53) as f64;

/// What a parameter holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Type {
    /// A finite number.
    Number,
    /// A whole number.
    Integer,
    /// `true` or `false`.
    Flag,
    /// Any text, or one of the parameter's choices.
    Text,
    /// A length of time.
    Duration,
}

/// A value of some [`Type`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(untagged)]
#[expect(missing_docs, reason = "documented on `Type`")]
pub enum Value {
    Number(f64),
    Integer(i64),
    Flag(bool),
    Text(String),
    Duration(Span),
}

/// One parameter, as `bundle.yaml` declares it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Parameter {
    /// What it holds.
    pub r#type: Type,
    /// What it does, for users.
    pub description: String,
    /// Whether users must give it.
    pub required: bool,
    /// Its value when none is given.
    pub default: Option<Value>,
    /// The least value allowed.
    pub min: Option<Value>,
    /// The greatest value allowed.
    pub max: Option<Value>,
    /// The texts allowed; empty if any will do.
    pub choices: Vec<String>,
}

impl Parameter {
    /// The value that `literal` stands for. The error completes "the parameter ...".
    pub(crate) fn accept(&self, literal: &Literal) -> Result<Value, String> {
        let value = self.r#type.read(literal)?;
        if let Some(min) = &self.min
            && value.compare(min) == Some(Ordering::Less)
        {
            return Err(format!("must be at least {min}, not {value}"));
        }
        if let Some(max) = &self.max
            && value.compare(max) == Some(Ordering::Greater)
        {
            return Err(format!("must be at most {max}, not {value}"));
        }
        if let Value::Text(text) = &value
            && !(self.choices.is_empty() || self.choices.contains(text))
        {
            return Err(format!("must be one of '{}', not {value}", self.choices.join("', '")));
        }
        Ok(value)
    }
}

impl Type {
    fn read(self, literal: &Literal) -> Result<Value, String> {
        match (self, literal) {
            (Self::Number, &Literal::Number(n)) if n.is_finite() => Ok(Value::Number(n)),
            (Self::Integer, &Literal::Number(n)) if n.fract() == 0.0 && n.abs() <= MAX_INTEGER => {
                Ok(Value::Integer(n as i64))
            }
            (Self::Flag, &Literal::Flag(flag)) => Ok(Value::Flag(flag)),
            (Self::Text, Literal::Text(text)) if text.len() > MAX_TEXT => {
                Err(format!("must be at most {MAX_TEXT} bytes long"))
            }
            (Self::Text, Literal::Text(text)) => Ok(Value::Text(text.clone())),
            (Self::Duration, &Literal::Duration(span)) => Ok(Value::Duration(span)),
            // YAML has no durations of its own.
            (Self::Duration, Literal::Text(text)) => {
                text.parse().map(Value::Duration).map_err(|_| self.expectation())
            }
            _ => Err(self.expectation()),
        }
    }

    fn expectation(self) -> String {
        let example = match self {
            Self::Number => "a number, such as 0.5",
            Self::Integer => "a whole number, such as 3",
            Self::Flag => "true or false",
            Self::Text => "text in quotes",
            Self::Duration => "a duration with its unit, such as 10s",
        };
        format!("must be {example}")
    }
}

impl Value {
    fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.partial_cmp(b),
            (Self::Integer(a), Self::Integer(b)) => a.partial_cmp(b),
            (Self::Duration(a), Self::Duration(b)) => a.partial_cmp(b),
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Integer(integer) => integer.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::Text(text) => write!(f, "'{}'", text.escape_debug()),
            Self::Duration(span) => span.fmt(f),
        }
    }
}

/// A [`Parameter`] as written, before its values have met its type.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declaration {
    r#type: Type,
    description: String,
    #[serde(default)]
    required: bool,
    default: Option<Scalar>,
    min: Option<Scalar>,
    max: Option<Scalar>,
    #[serde(default)]
    choices: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, true, false or text")]
enum Scalar {
    Flag(bool),
    Number(f64),
    Text(String),
}

impl From<Scalar> for Literal {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Flag(flag) => Self::Flag(flag),
            Scalar::Number(number) => Self::Number(number),
            Scalar::Text(text) => Self::Text(text),
        }
    }
}

/// Unlike `#[serde(try_from)]`, a visitor lets an error name the parameter and point at it.
impl<'de> Deserialize<'de> for Parameter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Checked;
        impl<'de> de::Visitor<'de> for Checked {
            type Value = Parameter;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a parameter, with its `type` and `description`")
            }
            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Parameter, A::Error> {
                let declared = Declaration::deserialize(MapAccessDeserializer::new(map))?;
                declared.try_into().map_err(de::Error::custom)
            }
        }
        deserializer.deserialize_map(Checked)
    }
}

impl TryFrom<Declaration> for Parameter {
    type Error = String;

    fn try_from(declared: Declaration) -> Result<Self, String> {
        let Declaration { r#type, description, required, default, min, max, choices } = declared;
        if matches!(r#type, Type::Flag | Type::Text) && (min.is_some() || max.is_some()) {
            return Err("only numbers, integers and durations take `min` and `max`".into());
        }
        if r#type != Type::Text && !choices.is_empty() {
            return Err("only text takes `choices`".into());
        }
        if required && default.is_some() {
            return Err("a required parameter has no use for a `default`; remove one".into());
        }
        let description = description.trim().to_owned();
        let mut parameter =
            Self { r#type, description, required, choices, default: None, min: None, max: None };
        // In this order, each is also checked against the bounds before it.
        parameter.min = parameter.declared("min", min)?;
        parameter.max = parameter.declared("max", max)?;
        parameter.default = parameter.declared("default", default)?;
        Ok(parameter)
    }
}

impl Parameter {
    fn declared(&self, key: &str, scalar: Option<Scalar>) -> Result<Option<Value>, String> {
        let value = scalar.map(|scalar| self.accept(&scalar.into()));
        value.transpose().map_err(|problem| format!("`{key}` {problem}"))
    }
}
