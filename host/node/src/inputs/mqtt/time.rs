//! A record's own time.

use isotherm_core::text::quoted;
use isotherm_core::{Span, Time};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::fault::{Cause, Fault};
use super::json::{Json, Wide};
use super::record::Record;
use crate::manifest::Format;

/// 2001-09-09. A device whose clock is not set counts from 1970 or from 2000.
const EARLIEST: Time = Time::from_secs(1_000_000_000);
/// SenML times under this many seconds are relative to the present.
const SENML_RELATIVE: f64 = (1 << 28) as f64;

/// What a record says of when it was measured.
#[derive(Clone, Copy)]
pub(super) enum Stamp {
    None,
    /// Counted from its arrival, so it says nothing of a retained message's age.
    Relative(Time),
    Absolute(Time),
}

impl Stamp {
    pub(super) fn time(self) -> Option<Time> {
        match self {
            Self::None => None,
            Self::Relative(time) | Self::Absolute(time) => Some(time),
        }
    }

    /// Checks that a retained message is known to be younger than `limit`.
    pub(super) fn check_fresh(self, now: Time, limit: Span) -> Result<(), Fault> {
        match self {
            Self::Absolute(time) if now - time < limit => Ok(()),
            Self::Absolute(time) => Err(Cause::StaleRetained.because(
                format!("the retained message dates from {time}"),
                "the device has sent nothing since; check that it is running",
            )),
            _ => Err(Cause::StaleRetained.because(
                "a retained message of unknown age was passed over",
                "wait for the next message, or set `time`, or `retained: accept`",
            )),
        }
    }
}

pub(super) fn of(record: Record, now: Time) -> Result<Stamp, Fault> {
    let Record { feed, json, .. } = record;
    let written = match (feed.format, &feed.time) {
        (Format::Senml, _) => match json.get("_time").and_then(Json::number) {
            None | Some(0.0) => None,
            Some(seconds @ ..SENML_RELATIVE) => return relative(seconds, now),
            Some(_) => json.get("_time"),
        },
        (Format::Influx, _) => json.get("_time"),
        (_, Some(pointer)) if feed.is_time_optional => {
            record.at(pointer).filter(|written| **written != Json::Null)
        }
        (_, Some(pointer)) => Some(record.at(pointer).ok_or_else(|| {
            let hint = "check the pointer, or remove `time` to use the time of arrival";
            Cause::BadTime.because(format!("no time is at `{pointer}`"), hint)
        })?),
        (_, None) => None,
    };
    let Some(written) = written else { return Ok(Stamp::None) };
    let wrong = |hint| {
        Cause::BadTime.because(format!("the time is {}", quoted(&written.to_string())), hint)
    };
    match read(written, feed.timezone.as_ref(), now).map_err(wrong)? {
        time if time < EARLIEST => {
            Err(wrong("the device's clock is not set; give it a time server"))
        }
        time => Ok(Stamp::Absolute(time)),
    }
}

fn relative(seconds: f64, now: Time) -> Result<Stamp, Fault> {
    let time = now + Span::from_secs(1).scaled(seconds);
    // The gateway's own clock may be unset, which is no fault of the message.
    if time < EARLIEST && now >= EARLIEST {
        let hint = "a small or negative SenML time counts from now; check `bt` and `t`";
        return Err(Cause::BadTime.because("the time is before September 2001", hint));
    }
    Ok(Stamp::Relative(time))
}

/// The error is a hint.
fn read(written: &Json, zone: Option<&TimeZone>, now: Time) -> Result<Time, &'static str> {
    let unreadable = "ISO 8601 or a Unix time is needed; remove `time` to use the time of arrival";
    if let Some(number) = written.number() {
        return since_1970(written, number).ok_or(unreadable);
    }
    let text = written.text().ok_or(unreadable)?.trim();
    if let Ok(timestamp) = text.parse::<Timestamp>() {
        return Ok(timestamp.into());
    }
    let local: DateTime = text.parse().map_err(|_| unreadable)?;
    let zone = zone.ok_or("it names no zone; set `timezone` to the device's, or to `UTC`")?;
    // In the hour that comes twice in autumn, a message is from the nearer of the two.
    let ambiguous = zone.to_ambiguous_timestamp(local);
    let readings = [ambiguous.earlier(), ambiguous.later()].into_iter().flatten().map(Time::from);
    readings.min_by_key(|time| (*time - now).micros().unsigned_abs()).ok_or(unreadable)
}

/// Seconds, milliseconds, microseconds or nanoseconds, told apart by size.
fn since_1970(written: &Json, number: f64) -> Option<Time> {
    let micros = match (written, number) {
        (_, ..1e11) => (number * 1e6).round() as i64,
        (_, ..1e14) => (number * 1e3).round() as i64,
        (_, ..1e17) => number.round() as i64,
        (&Json::Integer(Wide(nanos)), _) => (nanos / 1000).try_into().ok()?,
        (_, ..1e20) => (number / 1e3).round() as i64,
        _ => return None,
    };
    Timestamp::from_microsecond(micros).ok().map(Time::from)
}
