//! Values, and the machine that works out a program.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::program::{Constant, Function, Op, Variable};
use crate::{Sensor, Time};

/// What an expression gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value<'a> {
    Null,
    /// A tag that the sensor lacks. It is null, except that it surely equals nothing.
    NoTag,
    /// Always finite.
    Number(f64),
    Truth(bool),
    Text(&'a str),
    Time(Time),
}

impl<'a> Value<'a> {
    /// What is missing or not finite is null.
    pub(crate) fn number(number: impl Into<Option<f64>>) -> Self {
        number.into().filter(|number| number.is_finite()).map_or(Self::Null, Self::Number)
    }

    /// A variable that depends only on the sensor. Any other is null.
    pub(crate) fn of_sensor(variable: &Variable, sensor: Sensor<'a>) -> Self {
        match variable {
            Variable::Sensor => Self::Text(sensor.name),
            Variable::Tag(name) => {
                sensor.tags.get(&**name).map_or(Self::NoTag, |it| Self::Text(it))
            }
            Variable::Axis(axis) => Self::number(axis.of(sensor)),
            _ => Self::Null,
        }
    }

    pub(crate) fn is_null(self) -> bool {
        matches!(self, Self::Null | Self::NoTag)
    }

    pub(crate) fn truth(self) -> Option<bool> {
        if let Self::Truth(truth) = self { Some(truth) } else { None }
    }

    pub(crate) fn is_true(self) -> bool {
        self == Self::Truth(true)
    }

    fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.partial_cmp(&b),
            (Self::Truth(a), Self::Truth(b)) => Some(a.cmp(&b)),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Time(a), Self::Time(b)) => Some(a.cmp(&b)),
            _ => None,
        }
    }

    fn equals(self, other: Self) -> Option<bool> {
        match (self, other) {
            (Self::NoTag, _) | (_, Self::NoTag) => Some(false),
            _ => self.order(other).map(Ordering::is_eq),
        }
    }
}

/// Works out `program`, asking `load` for its variables.
#[inline]
pub(crate) fn run<'a>(program: &'a [Op], load: impl Fn(&'a Variable) -> Value<'a>) -> Value<'a> {
    if let [Op::Load(variable)] = program {
        return load(variable);
    }
    let mut stack = SmallVec::<[Value<'a>; 8]>::new();
    for op in program {
        let value = match op {
            Op::Constant(Constant::Null) => Value::Null,
            Op::Constant(Constant::Number(number)) => Value::Number(*number),
            Op::Constant(Constant::Truth(truth)) => Value::Truth(*truth),
            Op::Constant(Constant::Text(text)) => Value::Text(text),
            Op::Constant(Constant::Time(time)) => Value::Time(*time),
            Op::Load(variable) => load(variable),
            &Op::Apply(function, count) => {
                let first = stack.len() - count;
                let result = apply(function, &stack[first..]);
                stack.truncate(first);
                result
            }
        };
        stack.push(value);
    }
    stack[0]
}

fn apply<'a>(function: Function, values: &[Value<'a>]) -> Value<'a> {
    let ordered =
        |a: usize, b: usize, holds: fn(Ordering) -> bool| values[a].order(values[b]).map(holds);
    let truths = || values.iter().map(|value| value.truth());
    let truth = match function {
        Function::Below => ordered(0, 1, Ordering::is_lt),
        Function::AtMost => ordered(0, 1, Ordering::is_le),
        Function::AtLeast => ordered(0, 1, Ordering::is_ge),
        Function::Above => ordered(0, 1, Ordering::is_gt),
        Function::Equal => values[0].equals(values[1]),
        Function::Unequal => values[0].equals(values[1]).map(|equal| !equal),
        Function::Between => {
            decided_by(false, [ordered(0, 1, Ordering::is_ge), ordered(0, 2, Ordering::is_le)])
        }
        Function::In => decided_by(true, values[1..].iter().map(|&it| values[0].equals(it))),
        Function::IsNull => Some(values[0].is_null()),
        Function::Not => values[0].truth().map(|truth| !truth),
        Function::And => decided_by(false, truths()),
        Function::Or => decided_by(true, truths()),
        Function::Case => {
            let chosen = values.chunks_exact(2).find(|branch| branch[0].is_true());
            return chosen.map_or(values[values.len() - 1], |branch| branch[1]);
        }
        Function::Coalesce => {
            return values.iter().copied().find(|it| !it.is_null()).unwrap_or(Value::Null);
        }
        _ => return Value::number(calculate(function, values)),
    };
    truth.map_or(Value::Null, Value::Truth)
}

/// SQL's `OR` if one true decides, and its `AND` if one false does.
fn decided_by(decisive: bool, truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(!decisive);
    for truth in truths {
        if truth == Some(decisive) {
            return truth;
        }
        result = result.and(truth);
    }
    result
}

fn calculate(function: Function, values: &[Value<'_>]) -> Option<f64> {
    let number = |value: &Value<'_>| if let Value::Number(it) = *value { Some(it) } else { None };
    let a = number(&values[0])?;
    let b = values.get(1).map_or(Some(0.0), number)?;
    let pick = |of: fn(f64, f64) -> f64| values.iter().try_fold(a, |a, b| Some(of(a, number(b)?)));
    Some(match function {
        Function::Negate => -a,
        Function::Add => a + b,
        Function::Subtract => a - b,
        Function::Multiply => a * b,
        Function::Divide => a / b,
        Function::Abs => a.abs(),
        Function::Sqrt => a.sqrt(),
        Function::Exp => a.exp(),
        Function::Ln => a.ln(),
        Function::Pow => a.powf(b),
        Function::Round => round(a, b),
        Function::Least => pick(f64::min)?,
        Function::Greatest => pick(f64::max)?,
        Function::DewPoint => {
            let gamma = (b / 100.0).ln() + magnus(a);
            243.12 * gamma / (17.62 - gamma)
        }
        Function::Vpd => 0.6112 * magnus(a).exp() * (1.0 - b / 100.0),
        Function::WetBulb => wet_bulb(a, b),
        _ => return None,
    })
}

fn round(number: f64, digits: f64) -> f64 {
    let scale = 10_f64.powi(digits.abs().min(308.0) as i32);
    if digits < 0.0 {
        return (number / scale).round() * scale;
    }
    Some((number * scale).round() / scale).filter(|it| it.is_finite()).unwrap_or(number)
}

/// The exponent in the Magnus formula for the pressure of saturated vapour.
fn magnus(celsius: f64) -> f64 {
    17.62 * celsius / (243.12 + celsius)
}

/// After Stull (2011).
fn wet_bulb(t: f64, rh: f64) -> f64 {
    t * (0.151_977 * (rh + 8.313_659).sqrt()).atan() + (t + rh).atan() - (rh - 1.676_331).atan()
        + 0.003_918_38 * rh.powf(1.5) * (0.023_101 * rh).atan()
        - 4.686_035
}
