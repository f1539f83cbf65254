//! The usual headers, and how headers are compared. Each list is of [`key`]s, the most telling first.

pub(crate) const TIME: &[&str] = &[
    "timestamp",
    "datetime",
    "time",
    "ts",
    "timeutc",
    "timestamputc",
    "datetimeutc",
    "utc",
    "unixtime",
    "timestampms",
    "timems",
    "localtime",
    "dateheure",
    "horodatage",
    "zeitstempel",
    "zeit",
    "lastchanged",
    "createdat",
    "date",
    "dateutc",
    "datum",
    "fecha",
    "epoch",
];
pub(crate) const DATE: &[&str] = &["date", "dateutc", "datum", "fecha"];
pub(crate) const CLOCK: &[&str] =
    &["time", "timeutc", "localtime", "zeit", "uhrzeit", "heure", "hora", "hour"];
pub(crate) const QUANTITY: &[&str] =
    &["quantity", "variable", "parameter", "metric", "measurement", "field"];
pub(crate) const VALUE: &[&str] = &["value", "reading", "valeur", "wert"];
pub(crate) const UNIT: &[&str] = &["unit", "units", "unitofmeasurement", "unite", "einheit"];
pub(crate) const SENSOR: &[&str] = &[
    "sensor",
    "sensorid",
    "station",
    "stationid",
    "device",
    "deviceid",
    "entityid",
    "node",
    "nodeid",
    "mote",
    "moteid",
    "capteur",
    "numersta",
    "numero",
    "sensorname",
    "devicename",
    "id",
    "stationname",
    "site",
    "siteid",
];

/// Parts `Temperature (°C)` into its name and its note.
pub(crate) fn split_note(header: &str) -> (&str, &str) {
    match header.split_once(['(', '[', '°']) {
        Some((name, note)) if !name.is_empty() => {
            (name.trim_end(), note.trim_end_matches([')', ']']).trim())
        }
        _ => (header, ""),
    }
}

/// A header without its case, accents, punctuation and note.
pub fn key(header: &str) -> String {
    let letters = split_note(header).0.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).map(unaccented).collect()
}

/// The words of a header, as [`key`]s: `BattV_Min` has `batt`, `v` and `min`.
pub(crate) fn words(header: &str) -> Vec<String> {
    let letters = Vec::from_iter(header.split(['(', '[']).next().unwrap_or_default().chars());
    let joined = |a: &char, b: &char| {
        a.is_alphanumeric() && b.is_alphanumeric() && !(a.is_lowercase() && b.is_uppercase())
    };
    let words = letters.chunk_by(joined).map(|word| key(&String::from_iter(word)));
    words.filter(|word| !word.is_empty()).collect()
}

fn unaccented(letter: char) -> char {
    match letter {
        'à'..='å' => 'a',
        'è'..='ë' => 'e',
        'ì'..='ï' => 'i',
        'ò'..='ö' => 'o',
        'ù'..='ü' => 'u',
        other => other,
    }
}
