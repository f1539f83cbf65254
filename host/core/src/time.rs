//! Instants and durations, in microseconds.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An instant, printed as RFC 3339 in UTC. Arithmetic saturates, so no input can overflow it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(type = "string"))]
pub struct Time(i64);

/// Text that is not an RFC 3339 time.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a time; write it like 2025-01-31T14:30:00Z")]
pub struct TimeError(String);

impl Time {
    /// Before every reading.
    pub const MIN: Self = Self(i64::MIN);
    /// After every reading.
    pub const MAX: Self = Self(i64::MAX);

    /// The instant this many microseconds after 1970 began.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// The instant this many seconds after 1970 began.
    pub const fn from_secs(secs: i64) -> Self {
        Self(secs.saturating_mul(1_000_000))
    }

    /// Microseconds since 1970 began.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// As the clocks in `zone` show it; none beyond the years that a calendar has.
    pub fn in_zone(self, zone: &jiff::tz::TimeZone) -> Option<jiff::ZonedDateTime> {
        Some(jiff::Timestamp::from_microsecond(self.0).ok()?.to_zoned_datetime(zone.clone()))
    }

    fn nearest(self) -> jiff::Timestamp {
        let end = if self.0 < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
        jiff::Timestamp::from_microsecond(self.0).unwrap_or(end)
    }

    /// Appends it as it is displayed, but without the cost of a formatter.
    pub fn write(self, out: &mut Vec<u8>) {
        let printer = jiff::fmt::temporal::DateTimePrinter::new();
        printer.print_timestamp(&self.nearest(), out).expect("a vector grows");
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

impl Add<Span> for Time {
    type Output = Self;
    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Time {
    type Output = Self;
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl Sub for Time {
    type Output = Span;
    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.nearest())
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Time {
    type Err = TimeError;

    /// Reads ISO 8601. A time without a zone, or a plain date, is in UTC.
    fn from_str(text: &str) -> Result<Self, TimeError> {
        let in_utc = |_| jiff::tz::Offset::UTC.to_timestamp(text.parse::<jiff::civil::DateTime>()?);
        let parsed = text.parse::<jiff::Timestamp>().or_else(in_utc);
        parsed.map(Self::from).map_err(|_| TimeError(text.to_owned()))
    }
}

/// A length of time, written like `10 min` or `1.5s`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(type = "string"))]
pub struct Span(i64);

/// Text that is not a duration.
#[derive(Debug, thiserror::Error)]
pub enum SpanError {
    /// A bare number.
    #[error("`{0}` needs a unit: ms, s, min, h or d, as in `{0}s`")]
    NoUnit(String),
    /// Anything else.
    #[error("`{0}` is not a duration; write a number and ms, s, min, h or d, as in `10min`")]
    Malformed(String),
}

impl Span {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// The clock's resolution.
    pub const TICK: Self = Self(1);

    /// Twenty-four hours.
    pub const DAY: Self = Self::from_secs(86_400);

    /// Each unit's spellings, the printed one first, from the longest unit down.
    pub const UNITS: [(&[&str], Self); 5] = [
        (&["d", "day", "days"], Self::DAY),
        (&["h", "hr", "hrs", "hour", "hours"], Self::from_secs(3600)),
        (&["min", "mins", "minute", "minutes"], Self::from_secs(60)),
        (&["s", "sec", "secs", "second", "seconds"], Self::from_secs(1)),
        (&["ms", "millisecond", "milliseconds"], Self::from_millis(1)),
    ];

    /// This many microseconds.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// This many milliseconds.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1000))
    }

    /// This many seconds.
    pub const fn from_secs(secs: i64) -> Self {
        Self(secs.saturating_mul(1_000_000))
    }

    /// The unit with this name, in any case.
    pub fn unit(name: &str) -> Option<Self> {
        let named = |spellings: &[&str]| spellings.iter().any(|s| s.eq_ignore_ascii_case(name));
        Self::UNITS.iter().find(|(spellings, _)| named(spellings)).map(|&(_, unit)| unit)
    }

    /// The length in microseconds.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// The length in seconds.
    pub fn secs_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// This span times `factor`, to the nearest microsecond.
    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round() as i64)
    }
}

impl From<Span> for std::time::Duration {
    /// A negative span is no wait at all.
    fn from(span: Span) -> Self {
        Self::from_micros(span.0.max(0).unsigned_abs())
    }
}

impl From<std::time::Duration> for Span {
    fn from(duration: std::time::Duration) -> Self {
        Self(duration.as_micros().try_into().unwrap_or(i64::MAX))
    }
}

impl Add for Span {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Span {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::UNITS.iter().find(|(_, unit)| self.0 % unit.0 == 0) {
            Some(_) if self.0 == 0 => f.write_str("0 s"),
            Some((spellings, unit)) => write!(f, "{} {}", self.0 / unit.0, spellings[0]),
            None => write!(f, "{} ms", self.0 as f64 / 1e3),
        }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Span {
    type Err = SpanError;

    fn from_str(text: &str) -> Result<Self, SpanError> {
        let text = text.trim();
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let malformed = || SpanError::Malformed(text.to_owned());
        let number: f64 = text[..text.len() - unit.len()].parse().map_err(|_| malformed())?;
        match unit.trim_start() {
            "" => Err(SpanError::NoUnit(text.to_owned())),
            unit => Ok(Self::unit(unit).ok_or_else(malformed)?.scaled(number)),
        }
    }
}

/// Text in JSON and YAML, and microseconds in binary formats.
macro_rules! serde_as_text_or_micros {
    ($type:ident, $expecting:literal) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    serializer.serialize_i64(self.0)
                }
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Text;
                impl de::Visitor<'_> for Text {
                    type Value = $type;
                    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                        f.write_str($expecting)
                    }
                    fn visit_str<E: de::Error>(self, text: &str) -> Result<$type, E> {
                        text.parse().map_err(E::custom)
                    }
                }
                if deserializer.is_human_readable() {
                    deserializer.deserialize_str(Text)
                } else {
                    i64::deserialize(deserializer).map(Self)
                }
            }
        }
    };
}

serde_as_text_or_micros!(Time, "a time such as 2025-01-31T14:30:00Z");
serde_as_text_or_micros!(Span, "a duration such as 10min");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_back_as_printed() {
        for (text, printed) in
            [("90s", "90 s"), ("1.5 Hours", "90 min"), ("0.25ms", "0.25 ms"), ("48h", "2 d")]
        {
            let span: Span = text.parse().unwrap();
            assert_eq!(span.to_string(), printed);
            assert_eq!(printed.parse::<Span>().unwrap(), span);
        }
        assert!(matches!("10".parse::<Span>(), Err(SpanError::NoUnit(_))));
        assert!(matches!("-1s".parse::<Span>(), Err(SpanError::Malformed(_))));
    }

    #[test]
    fn times_without_a_zone_are_utc() {
        for text in ["2025-01-31", "2025-01-31 00:00", "2025-01-31T01:00:00+01:00"] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), "2025-01-31T00:00:00Z");
        }
    }
}
