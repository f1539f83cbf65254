//! The units that may stand in a cell or a header. They are compared, and never converted.

/// Only known units may follow a number, so that `3rd` and `12k` are not read as 3 and 12.
const UNITS: &[&str] = &[
    "°C", "°F", "K", "°", "%", "%RH", "hPa", "kPa", "Pa", "mbar", "bar", "psi", "inHg", "mmHg",
    "mm", "cm", "m", "km", "in", "ft", "m/s", "km/h", "mph", "kn", "kt", "mm/h", "lx", "lux",
    "ppm", "ppb", "µg/m³", "W/m²", "V", "mV", "A", "mA", "W", "kW", "Wh", "kWh", "Hz", "dB", "dBm",
    "g", "kg", "l", "ml", "s", "ms",
];

/// The usual spelling of a unit, if it is a known one.
pub(crate) fn unit_named(unit: &str) -> Option<&'static str> {
    let unit = match unit {
        "C" | "℃" | "ºC" | "° C" | "degC" | "Deg C" | "*C" => "°C",
        "F" | "℉" | "ºF" | "° F" | "degF" | "Deg F" | "*F" => "°F",
        "% RH" => "%RH",
        "Volts" => "V",
        unit => unit,
    };
    UNITS.iter().copied().find(|&known| known == unit)
}

/// The unit in a header such as `Temp (°C)`, `Temp, °F (No. 7)` or `Temp °C`.
pub(crate) fn unit_in(header: &str) -> Option<&'static str> {
    let notes = header.split(['(', ')', '[', ']', ',']).skip(1);
    let degrees = header.find('°').and_then(|at| header[at..].split(' ').next());
    // `(in)` and `(A)` more often tell sensors apart.
    notes
        .chain(degrees)
        .filter_map(|it| unit_named(it.trim()))
        .find(|it| !matches!(*it, "in" | "A"))
}
