//! Tells from a name or a unit what sort of thing a column measures. This only ever draws a
//! warning or a hint, and never decides how a value is read.

use crate::names::{key, words};

/// The words and the units that show one sort of quantity.
#[derive(PartialEq)]
pub(crate) struct Kind(&'static str, &'static [&'static str]);

const KINDS: [Kind; 13] = [
    Kind(
        "temperature temperatures temperatur temperatura temp tempc tempf tc celsius",
        &["°C", "°F", "K"],
    ),
    Kind("humidity humidite humedad humid hum rh feuchte luftfeuchtigkeit", &["%RH", "%"]),
    Kind(
        "pressure pression press baro barometer druck luftdruck",
        &["hPa", "kPa", "Pa", "mbar", "bar", "psi", "inHg", "mmHg"],
    ),
    Kind("voltage volt volts battery batt bat vbat vbatt vcc", &["V", "mV"]),
    Kind("dew dewpoint dewpt taupunkt", &[]),
    Kind("moisture vwc", &[]),
    Kind("light illuminance intensity lux", &["lx", "lux", "W/m²"]),
    Kind("co2 voc tvoc pm10 pm25", &["ppm", "ppb", "µg/m³"]),
    Kind("wind gust", &["m/s", "km/h", "mph", "kn", "kt"]),
    Kind("rain rainfall precipitation", &["mm", "mm/h"]),
    Kind("power energy", &["W", "kW", "Wh", "kWh"]),
    Kind("rssi snr linkquality", &["dBm", "dB"]),
    Kind("lat latitude lon longitude elevation altitude", &[]),
];
const COUNTER: Kind =
    Kind("no nr num number index idx row record recordnumber entry entryid seq sample count", &[]);

/// The last telling word counts, as in `temp_sensor_battery`, and failing that the unit.
pub(crate) fn kind_of(name: &str, unit: Option<&str>) -> Option<&'static Kind> {
    let has = |kind: &Kind, word: &str| kind.0.split(' ').any(|own| own == word);
    if name == "#" || has(&COUNTER, &key(name)) {
        return Some(&COUNTER);
    }
    let by_word =
        words(name).iter().rev().find_map(|word| KINDS.iter().find(|kind| has(kind, word)));
    by_word.or_else(|| KINDS.iter().find(|kind| unit.is_some_and(|unit| kind.1.contains(&unit))))
}

/// Those of `names`, each with its unit, that seem not to measure `quantity` as the rest do.
pub(crate) fn misfits<'a>(
    quantity: &str,
    names: impl Iterator<Item = (&'a str, Option<&'a str>)>,
) -> Vec<&'a str> {
    let names = Vec::from_iter(names.map(|(name, unit)| (name, unit, kind_of(name, unit))));
    // Of a quantity that is unknown here, the first column tells the kind.
    let first = || names.iter().filter_map(|it| it.2).find(|&kind| *kind != COUNTER);
    let usual = kind_of(quantity, None).or_else(first);
    let is_alike = |kind: Option<&Kind>| kind.is_none() || kind == usual;
    let usual_unit = names.iter().filter(|it| is_alike(it.2)).find_map(|it| it.1);
    let fits = |unit: Option<&str>, kind| is_alike(kind) && (unit.is_none() || unit == usual_unit);
    names.iter().filter(|&&(_, unit, kind)| !fits(unit, kind)).map(|it| it.0).collect()
}
