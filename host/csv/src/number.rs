//! Reads numbers with either decimal mark, grouped thousands and units.

use std::borrow::Cow;

use isotherm_core::text::quoted;

use crate::evidence::{Convention, Evidence};
use crate::unit::unit_named;

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl Convention for Decimal {
    const ALL: &[Self] = &[Self::Point, Self::Comma];

    fn bit(self) -> u8 {
        1 << self as u8
    }

    fn flag(self) -> &'static str {
        match self {
            Self::Point => "--decimal point",
            Self::Comma => "--decimal comma",
        }
    }
}

/// What a cell holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    /// A finite number, and the unit after it, if any.
    Number(f64, Option<&'static str>),
    Missing,
    Invalid,
}

const MISSING: &[&str] = &[
    "",
    "nan",
    "-nan",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "n.a.",
    "null",
    "none",
    "nil",
    "\\n",
    "-",
    "--",
    "---",
    "–",
    "—",
    ".",
    "?",
    "missing",
    "unknown",
    "unavailable",
];

/// Reads the numbers of one file.
pub(crate) struct Numbers {
    pub(crate) evidence: Evidence<Decimal>,
    /// Semicolons are what spreadsheets write where `1.234` means a thousand and more.
    point_is_customary: bool,
}

impl Numbers {
    pub(crate) fn new(decimal: Option<Decimal>, separator: u8) -> Self {
        Self { evidence: Evidence::new(decimal), point_is_customary: separator != b';' }
    }

    /// Reads a cell on `line`. Pass no line if it does not matter which number the cell holds.
    #[inline(always)]
    pub(crate) fn read(&mut self, cell: &str, line: Option<u64>) -> Value {
        let Some((number, decimals, mark)) = plain(cell.as_bytes()) else {
            return self.read_spelled(cell, line);
        };
        match decimals {
            0 => {}
            3 if could_be_grouped(cell) => {
                return Value::Number(self.choose(cell, mark, number, line), None);
            }
            _ => self.evidence.prove(mark),
        }
        Value::Number(number, None)
    }

    /// Decides whether the one mark in a cell such as `1,234` is a decimal mark.
    #[inline(never)]
    fn choose(&mut self, cell: &str, mark: Decimal, fraction: f64, line: Option<u64>) -> f64 {
        let Some(line) = line else { return fraction };
        let grouped = (fraction * 1000.0).round();
        let other = if mark == Decimal::Point { Decimal::Comma } else { Decimal::Point };
        let customary = mark == Decimal::Point && self.point_is_customary;
        let describe = || format!("{} could be {fraction} or {grouped}", quoted(cell));
        let meanings = [(mark, fraction), (other, grouped)];
        self.evidence.pick(&meanings, customary, line, describe).unwrap_or(fraction)
    }

    #[inline(never)]
    fn read_spelled(&mut self, cell: &str, line: Option<u64>) -> Value {
        let cell = &*narrowed(cell.trim());
        if is_missing(cell) {
            return Value::Missing;
        }
        let Some((text, unit)) = split_unit(cell) else { return Value::Invalid };
        let text = with_leading_sign(text);
        match (parse_as(&text, Decimal::Point), parse_as(&text, Decimal::Comma)) {
            (None, None) => Value::Invalid,
            (Some(point), Some(comma)) if point == comma => Value::Number(point, unit),
            (Some(point), Some(comma)) => {
                let (mark, fraction) = match text.contains('.') {
                    true => (Decimal::Point, point),
                    false => (Decimal::Comma, comma),
                };
                Value::Number(self.choose(cell, mark, fraction, line), unit)
            }
            (Some(number), None) => {
                self.evidence.prove(Decimal::Point);
                Value::Number(number, unit)
            }
            (None, Some(number)) => {
                self.evidence.prove(Decimal::Comma);
                Value::Number(number, unit)
            }
        }
    }
}

pub(crate) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// Reads a short number such as `-20.35`, with its decimals and its mark. Both the digits and the
/// power of ten are exact as floats, so their quotient is correctly rounded.
#[inline]
fn plain(cell: &[u8]) -> Option<(f64, usize, Decimal)> {
    const POWERS: [f64; 15] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let (sign, text) = cell.strip_prefix(b"-").map_or((1.0, cell), |rest| (-1.0, rest));
    if text.len() > POWERS.len() || !text.last()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut decimals, mut mark) = (0_i64, 0, Decimal::Point);
    for (place, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if decimals == 0 => decimals = text.len() - place - 1,
            b',' if decimals == 0 => (decimals, mark) = (text.len() - place - 1, Decimal::Comma),
            _ => return None,
        }
    }
    Some((sign * digits as f64 / POWERS[decimals], decimals, mark))
}

/// Whether a plain number with three decimals starts as a grouped one would.
fn could_be_grouped(cell: &str) -> bool {
    let digits = cell.trim_start_matches('-');
    (5..=7).contains(&digits.len()) && !digits.starts_with('0')
}

/// Parts `21.5 °C` into its number and its unit; none if the unit is unknown.
fn split_unit(cell: &str) -> Option<(&str, Option<&'static str>)> {
    let number =
        cell.trim_end_matches(|c: char| !c.is_ascii_digit() && !matches!(c, ')' | '.' | '-'));
    match cell[number.len()..].trim_start() {
        "" => Some((number, None)),
        unit => Some((number, Some(unit_named(unit)?))),
    }
}

/// Spells `−5`, `5-` and `(5)` as `-5`, and drops the apostrophe that marks a cell as text.
pub(crate) fn with_leading_sign(text: &str) -> String {
    let text = text.strip_prefix('\'').unwrap_or(text);
    let bracketed = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    match bracketed.or(text.strip_suffix('-')).or(text.strip_prefix(['−', '–'])) {
        Some(magnitude) => ["-", magnitude].concat(),
        None => text.to_owned(),
    }
}

/// `cell` with the full-width digits and signs of East Asian keyboards as ASCII.
pub(crate) fn narrowed(cell: &str) -> Cow<'_, str> {
    const TO_ASCII: u32 = '！' as u32 - '!' as u32;
    let narrow = |c| match c {
        '！'..='～' => char::from_u32(c as u32 - TO_ASCII).unwrap_or(c),
        _ => c,
    };
    if cell.is_ascii() { cell.into() } else { cell.chars().map(narrow).collect() }
}

/// The number that `text` spells if `decimal` is the decimal mark.
fn parse_as(text: &str, decimal: Decimal) -> Option<f64> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let groups_digits = |c: char| c == other || c.is_whitespace() || matches!(c, '\'' | '’');
    let (whole, fraction) = text.split_at(text.find([mark, 'e', 'E']).unwrap_or(text.len()));
    if fraction.contains(other) {
        return None;
    }
    let mut groups = whole.trim_start_matches(['-', '+']).split(groups_digits);
    let first = groups.next()?;
    let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
    if !groups.all(|group| leads && group.len() == 3) {
        return None;
    }
    let fraction = fraction.chars().map(|c| if c == mark { '.' } else { c });
    let spelled: String = whole.chars().filter(|&c| !groups_digits(c)).chain(fraction).collect();
    spelled.parse().ok().filter(|number: &f64| number.is_finite())
}
