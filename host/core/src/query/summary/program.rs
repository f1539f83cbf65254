//! An expression in its flat form: the steps of a stack machine, with slots in place of names.

use std::sync::Arc;

use crate::query::Axis;
use crate::{Span, Time};

/// The steps of one expression, operands before their operator.
pub(crate) type Program = Vec<Op>;

/// One step of a [`Program`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    Constant(Constant),
    Load(Variable),
    /// Replaces this many values with the function's result.
    Apply(Function, usize),
}

/// A literal.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Constant {
    Null,
    Number(f64),
    Truth(bool),
    Text(Arc<str>),
    Time(Time),
}

impl Constant {
    pub(super) fn kind(&self) -> Type {
        match self {
            Self::Null => Type::Null,
            Self::Number(_) => Type::Number,
            Self::Truth(_) => Type::Truth,
            Self::Text(_) => Type::Text,
            Self::Time(_) => Type::Time,
        }
    }
}

/// A value that depends on the sensor, the row or the time.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Variable {
    /// By its place among the plan's inputs.
    Quantity(usize),
    /// By its place among the plan's pins.
    Pin(usize),
    /// By its place among the plan's aggregates.
    Aggregate(usize),
    Sensor,
    Tag(Arc<str>),
    Axis(Axis),
    /// From one time of day up to another.
    During(Span, Span),
    Weekday,
}

/// An operator or a function of single values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Negate,
    Add,
    Subtract,
    Multiply,
    Divide,
    Below,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Above,
    Between,
    /// The value, and then the list.
    In,
    IsNull,
    Not,
    And,
    Or,
    /// Each condition and its result, and then the result of `ELSE`.
    Case,
    Abs,
    Sqrt,
    Exp,
    Ln,
    Pow,
    Round,
    Least,
    Greatest,
    Coalesce,
    DewPoint,
    Vpd,
    WetBulb,
}

/// What an expression gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// A 64-bit float.
    Number,
    /// A sensor's id, a tag or a literal.
    Text,
    /// An instant.
    Time,
    /// True or false.
    Truth,
    /// The literal `NULL`, which suits every place.
    Null,
}

impl Type {
    /// What a message calls it.
    pub(super) fn described(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Text => "text",
            Self::Time => "a time",
            Self::Truth => "a condition",
            Self::Null => "null",
        }
    }
}
