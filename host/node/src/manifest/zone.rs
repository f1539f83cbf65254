//! A time zone, as users name it.

use std::fmt;
use std::str::FromStr;

use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::TimeZone;

/// A zone of the system's database, or a fixed offset. It prints as text that parses back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone(pub TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        // POSIX reads `UTC+1` as an hour behind UTC, which nobody who types it means.
        let offset = name.strip_prefix("UTC").or(name.strip_prefix("GMT")).unwrap_or(name);
        let fixed = DateTimeParser::new().parse_time_zone(offset).ok();
        let zone =
            fixed.filter(|_| offset.starts_with(['+', '-'])).or_else(|| TimeZone::get(name).ok());
        zone.map(Self).ok_or("write a zone like Europe/Paris, or an offset like +01:00")
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&DateTimePrinter::new().time_zone_to_string(&self.0).map_err(|_| fmt::Error)?)
    }
}
