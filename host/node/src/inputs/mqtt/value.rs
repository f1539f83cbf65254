//! The number that a field stands for.

use isotherm_core::text::quoted;

use super::advice;
use super::fault::{Cause, Fault};
use super::json::{Json, tidy};
use super::record::Record;
use crate::manifest::{Field, Format, Unit, UnitSource};

/// What the Arduino library for the DS18B20 gives when the probe does not answer.
const DISCONNECTED: f64 = -127.0;
/// How devices say that they have no value.
const NO_VALUE: [&str; 7] = ["", "null", "none", "unavailable", "unknown", "n/a", "na"];
/// What may follow a number, perhaps after one of [`PREFIXES`]. Any other word may change its
/// meaning, as in `404 error` or `1.5k`.
const UNITS: &str = "% %rh rh ° °c °f ℃ ℉ c f degc degf deg pa bar psi inhg mmhg v a w wh ah va var \
    varh hz ω ohm s j n lx lux lm ppm ppb db dba dbm m m2 m² m3 m³ g l min h hr d in ft mph kn kt \
    rpm ph ntu bq sv mol";
const PREFIXES: [&str; 9] = ["", "k", "h", "d", "c", "m", "u", "µ", "μ"];

/// A number, and the unit written after it. On and off are 1 and 0.
fn number<'a>(json: &'a Json) -> Option<(f64, Option<&'a str>)> {
    if let Some(number) = json.number() {
        return Some((number, None));
    }
    let text = match json {
        Json::Flag(flag) => return Some((u8::from(*flag).into(), None)),
        other => other.text()?.trim(),
    };
    let mut words = [("on", 1.0), ("true", 1.0), ("off", 0.0), ("false", 0.0)].into_iter();
    if let Some((_, number)) = words.find(|(word, _)| word.eq_ignore_ascii_case(text)) {
        return Some((number, None));
    }
    let (digits, unit) = text.split_at(text.find(|c| !matches!(c, '0'..='9' | '.' | '-' | '+'))?);
    let unit = unit.trim_start();
    let is_unit = |part: &str| {
        let mut bases = PREFIXES.iter().filter_map(|prefix| part.strip_prefix(prefix));
        bases.any(|base| UNITS.split(' ').any(|unit| unit == base))
    };
    let is_known = unit == "K" || unit.to_lowercase().split('/').all(is_unit);
    Some((digits.parse().ok().filter(|_| is_known)?, Some(unit)))
}

/// The field's value, converted; none if this record does not speak of it.
pub(super) fn of(record: Record, field: &Field) -> Result<Option<f64>, Fault> {
    let Some(found) = record.at(&field.from) else { return Ok(None) };
    let said = || format!("{} is {}", field.quantity, quoted(&found.to_string()));
    let failed = "the device could not measure it; check its probe and wiring";
    let Some((number, written)) = number(found) else {
        let text = found.to_string();
        if NO_VALUE.iter().any(|word| word.eq_ignore_ascii_case(text.trim())) {
            return Err(Cause::NotANumber.because(said(), failed));
        }
        let hint = match record.feed.format {
            Format::Number => advice::for_text(&text).unwrap_or_else(|| {
                "a bare number such as 21.5 is needed; for JSON use `fields`".into()
            }),
            _ => "a number is needed; check the pointer under `fields`".into(),
        };
        return Err(Cause::WrongType.because(said(), hint));
    };
    let is_named = |word| field.quantity.to_ascii_lowercase().contains(word);
    // `F` and `K` need not be degrees, and a soil's tension in kPa is not meant to be in hPa.
    let converts = |unit: &&str| {
        field.unit.is_some()
            || unit.starts_with(['°', '℉'])
            || is_named("temp")
            || is_named("press")
    };
    let unit = match written.filter(converts).and_then(Unit::named) {
        None => unit(record, field)?,
        written => written,
    };
    let value = unit.map_or(number, |unit| convert(number, unit));
    if !value.is_finite() {
        return Err(Cause::NotANumber.because(said(), failed));
    }
    let is_disconnected = (value == DISCONNECTED || number == DISCONNECTED) && is_named("temp");
    if is_disconnected || record.feed.invalid.contains(&number) {
        return Err(Cause::Sentinel.because(said(), failed));
    }
    Ok(Some(value))
}

fn unit(record: Record, field: &Field) -> Result<Option<Unit>, Fault> {
    let named = |json: Option<&Json>| json.and_then(Json::text).and_then(Unit::named);
    match &field.unit {
        Some(UnitSource::Fixed(unit)) => Ok(Some(*unit)),
        Some(UnitSource::At(pointer)) => named(record.at(pointer)).map(Some).ok_or_else(|| {
            let hint = "check the pointer, or name the unit itself, as in `unit: F`";
            Cause::BadUnit.because(format!("no known unit is at `{pointer}`"), hint)
        }),
        // In SenML, `F` is the farad and `C` the coulomb.
        None if record.feed.format == Format::Senml => {
            Ok(named(record.json.get("_unit")).filter(|u| matches!(u, Unit::Kelvin | Unit::Pascal)))
        }
        None => Ok(None),
    }
}

fn convert(value: f64, from: Unit) -> f64 {
    tidy(match from {
        Unit::Celsius | Unit::Hectopascal => return value,
        Unit::Fahrenheit => (value - 32.0) / 1.8,
        Unit::Kelvin => value - 273.15,
        Unit::Pascal => value / 100.0,
        Unit::Kilopascal => value * 10.0,
        Unit::InchOfMercury => value * 33.863_886,
        Unit::MillimetreOfMercury => value * 1.333_224,
    })
}
