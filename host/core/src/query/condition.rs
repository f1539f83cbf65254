//! The conditions of a `WHERE` clause, and what passes them.

use std::ops::RangeInclusive;

use super::Axis;
use super::summary::{Clause, Op, Variable};
use crate::{Sensor, Span, Time};

/// One test of a reading or of its sensor.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// `value > 30`
    Value(Comparison<f64>),
    /// `ts >= '2025-01-31'`
    Time(Comparison<Time>),
    /// `x BETWEEN 0 AND 50`
    Position(Axis, Comparison<f64>),
    /// `sensor IN ('a', 'b')`
    Sensor(Choice),
    /// `tag.zone <> 'outside'`
    Tag(String, Choice),
    /// The whole `WHERE` of a summary or an alarm.
    Where(Clause),
}

/// How a number or a time is compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison<T> {
    /// `<`
    Below(T),
    /// `<=`
    AtMost(T),
    /// `=`
    Equal(T),
    /// `>=`
    AtLeast(T),
    /// `>`
    Above(T),
    /// `BETWEEN`, with both ends.
    Between(T, T),
}

/// Texts that are wanted, or that are not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// At least one.
    pub texts: Vec<String>,
    /// True for `<>` and `NOT IN`.
    pub negated: bool,
}

impl Condition {
    /// Whether `sensor` passes. Every sensor passes a condition on value or time.
    pub(super) fn covers(&self, sensor: Sensor<'_>) -> bool {
        match self {
            Self::Value(_) | Self::Time(_) => true,
            Self::Position(axis, comparison) => {
                axis.of(sensor).is_some_and(|coordinate| comparison.range().contains(&coordinate))
            }
            Self::Where(clause) => clause.selects(sensor),
            Self::Sensor(choice) => choice.admits(Some(sensor.name)),
            Self::Tag(name, choice) => choice.admits(sensor.tags.get(name).map(String::as_str)),
        }
    }

    /// Whether this tests nothing but the sensor's id.
    pub(crate) fn is_by_id(&self) -> bool {
        let is_other = |op: &Op| matches!(op, Op::Load(variable) if *variable != Variable::Sensor);
        match self {
            Self::Where(clause) => !clause.program.iter().any(is_other),
            other => matches!(other, Self::Sensor(_)),
        }
    }

    /// Whether this tests a coordinate that `sensor` does not have.
    pub(super) fn cannot_place(&self, sensor: Sensor<'_>) -> bool {
        matches!(self, Self::Position(axis, _) if axis.of(sensor).is_none())
    }

    pub(super) fn sensors(&self) -> Option<&Choice> {
        if let Self::Sensor(choice) = self { Some(choice) } else { None }
    }

    pub(super) fn values(&self) -> RangeInclusive<f64> {
        match self {
            Self::Value(comparison) => comparison.range(),
            _ => f64::MIN..=f64::MAX,
        }
    }

    pub(super) fn times(&self) -> RangeInclusive<Time> {
        match self {
            Self::Time(comparison) => comparison.range(),
            _ => Time::MIN..=Time::MAX,
        }
    }
}

impl Comparison<f64> {
    fn range(self) -> RangeInclusive<f64> {
        match self {
            Self::Below(bound) => f64::MIN..=bound.next_down(),
            Self::AtMost(bound) => f64::MIN..=bound,
            Self::Equal(bound) => bound..=bound,
            Self::AtLeast(bound) => bound..=f64::MAX,
            Self::Above(bound) => bound.next_up()..=f64::MAX,
            Self::Between(low, high) => low..=high,
        }
    }
}

impl Comparison<Time> {
    fn range(self) -> RangeInclusive<Time> {
        match self {
            Self::Below(bound) => Time::MIN..=bound - Span::TICK,
            Self::AtMost(bound) => Time::MIN..=bound,
            Self::Equal(bound) => bound..=bound,
            Self::AtLeast(bound) => bound..=Time::MAX,
            Self::Above(bound) => bound + Span::TICK..=Time::MAX,
            Self::Between(low, high) => low..=high,
        }
    }
}

impl Choice {
    /// A missing tag equals no text, so it passes `<>` and `NOT IN`.
    pub(super) fn admits(&self, text: Option<&str>) -> bool {
        text.is_some_and(|text| self.texts.iter().any(|listed| listed == text)) != self.negated
    }
}
