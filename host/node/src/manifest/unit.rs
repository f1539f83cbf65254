//! The units that values are converted from.

use std::str::FromStr;

use super::Pointer;

/// How a value's unit is known.
#[derive(Clone, Debug, PartialEq)]
pub enum UnitSource {
    /// The manifest names it.
    Fixed(Unit),
    /// The record names it.
    At(Pointer),
}

/// A unit of temperature, converted to °C, or of pressure, converted to hPa.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is its name")]
pub enum Unit {
    Celsius,
    Fahrenheit,
    Kelvin,
    Pascal,
    Hectopascal,
    Kilopascal,
    InchOfMercury,
    MillimetreOfMercury,
}

impl Unit {
    const NAMES: [(Self, &[&str]); 8] = [
        (Self::Celsius, &["C", "Cel", "celsius", "degC", "℃"]),
        (Self::Fahrenheit, &["F", "fahrenheit", "degF", "℉"]),
        (Self::Kelvin, &["K", "kelvin"]),
        (Self::Pascal, &["Pa"]),
        (Self::Hectopascal, &["hPa", "mbar"]),
        (Self::Kilopascal, &["kPa"]),
        (Self::InchOfMercury, &["inHg"]),
        (Self::MillimetreOfMercury, &["mmHg"]),
    ];

    /// The unit with this name, in any case, with or without a degree sign.
    pub fn named(name: &str) -> Option<Self> {
        let is_it = |known: &&str| known.eq_ignore_ascii_case(name.trim_start_matches('°'));
        Self::NAMES.iter().find(|(_, names)| names.iter().any(is_it)).map(|&(unit, _)| unit)
    }
}

impl FromStr for UnitSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with('/') {
            return text.parse().map(Self::At);
        }
        Unit::named(text).map(Self::Fixed).ok_or_else(|| {
            let known = Unit::NAMES.map(|(_, names)| names[0]).join(", ");
            format!("unknown unit `{text}`; use one of {known}, or a pointer such as /TempUnit")
        })
    }
}
