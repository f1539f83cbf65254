//! Reads dates and times of day as people spell them, leaving the order of day and month open.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

use crate::TimeFormat;
use crate::names::key;

/// A month's names in English, French, German and Spanish. Any start of one will do, from three
/// letters up, if it fits no other month.
const MONTHS: [&str; 12] = [
    "january janvier januar enero",
    "february fevrier februar febrero",
    "march mars marz mrz marzo",
    "april avril abril",
    "may mai mayo",
    "june juin juni junio",
    "july juillet juli julio",
    "august aout agosto",
    "september septembre septiembre",
    "october octobre oktober octubre",
    "november novembre noviembre",
    "december decembre dezember diciembre",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const FILLERS: &[&str] = &["t", "at", "of", "de", "st", "nd", "rd", "th", "年", "月", "日"];

/// What a cell says about its zone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Zone<'a> {
    Unstated,
    Offset(Offset),
    /// Such as `CET`, which does not name one offset for certain.
    Abbreviation(&'a str),
}

/// A date and time, taken apart.
pub(crate) struct Spelled<'a> {
    /// Each order of day, month and year that gives a real date.
    pub(crate) meanings: Vec<(TimeFormat, DateTime)>,
    /// The spelling allows only one order, and says nothing about other cells.
    pub(crate) certain: bool,
    /// The date has dots, which nearly always means that the day is first.
    pub(crate) dotted: bool,
    pub(crate) zone: Zone<'a>,
}

/// Takes `cell` apart; none unless it is a date, with or without a time of day.
pub(crate) fn parse(cell: &str) -> Option<Spelled<'_>> {
    let (before, clock, after) = split_clock(cell)?;
    let (mut zone, after) = split_offset(after)?;
    let (mut numbers, mut month) = (Vec::new(), None);
    for part in [before, after] {
        numbers.extend(part.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()));
        for word in part.split(|c: char| !c.is_alphabetic()).filter(|run| !run.is_empty()) {
            let name = key(word);
            if let Some(named) = month_named(&name) {
                month.replace(named).is_none().then_some(())?;
            } else if !FILLERS.contains(&name.as_str()) && !starts_any(WEEKDAYS, &name) {
                (zone == Zone::Unstated && is_abbreviation(word)).then_some(())?;
                zone = Zone::Abbreviation(word);
            }
        }
    }
    let (dates, certain) = dates(&numbers, month)?;
    let timed =
        |(order, date): (_, Date)| Some((order, DateTime::from(date).checked_add(clock).ok()?));
    let meanings: Vec<_> = dates.into_iter().filter_map(timed).collect();
    (!meanings.is_empty()).then_some(Spelled {
        meanings,
        certain,
        dotted: before.contains('.'),
        zone,
    })
}

pub(crate) fn is_abbreviation(word: &str) -> bool {
    (3..=5).contains(&word.len())
        && word.ends_with('T')
        && word.bytes().all(|b| b.is_ascii_uppercase())
}

fn starts_any(names: &str, start: &str) -> bool {
    start.len() >= 3 && names.split(' ').any(|name| name.starts_with(start))
}

fn month_named(name: &str) -> Option<i8> {
    let mut fits = (1..).zip(MONTHS).filter(|(_, names)| starts_any(names, name));
    fits.next().filter(|_| fits.next().is_none()).map(|(month, _)| month)
}

/// The dates that the numbers could spell, and whether their order is certain.
fn dates(numbers: &[&str], month: Option<i8>) -> Option<(Vec<(TimeFormat, Date)>, bool)> {
    use TimeFormat::{DayFirst, MonthFirst, YearFirst};
    let date = |order, year, month: Option<i8>, day: &str| {
        Some((order, Date::new(full_year(year)?, month?, day.parse().ok()?).ok()?))
    };
    let (dates, certain) = match (numbers, month) {
        (&[year, day], Some(_)) if year.len() == 4 => {
            (vec![date(YearFirst, year, month, day)], true)
        }
        (&[day, year], Some(_)) => (vec![date(DayFirst, year, month, day)], true),
        (&[a, b, c], None) => {
            let orders = vec![
                date(DayFirst, c, b.parse().ok(), a).filter(|_| a.len() <= 2),
                date(MonthFirst, c, a.parse().ok(), b).filter(|_| a.len() <= 2),
                date(YearFirst, a, b.parse().ok(), c).filter(|_| c.len() <= 2),
            ];
            (orders, a.len() == 4)
        }
        _ => return None,
    };
    Some((dates.into_iter().flatten().collect(), certain))
}

/// Two digits are read as POSIX does: 69 is 1969, and 68 is 2068.
fn full_year(digits: &str) -> Option<i16> {
    match (digits.len(), digits.parse().ok()?) {
        (4, year) => Some(year),
        (2, year @ ..69) => Some(2000 + year),
        (2, year) => Some(1900 + year),
        _ => None,
    }
}

fn leading_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// What stands before the time of day, the time since midnight, and what follows it.
pub(crate) fn split_clock(cell: &str) -> Option<(&str, SignedDuration, &str)> {
    let pieces = cell.split_once(':');
    let Some((head, tail)) = pieces else { return Some((cell, SignedDuration::ZERO, "")) };
    let before = head.trim_end_matches(|c: char| c.is_ascii_digit());
    let hours: u8 = head[before.len()..].parse().ok()?;
    let (minutes, rest) = leading_digits(tail);
    let (seconds, rest) = rest.strip_prefix(':').map_or(("0", rest), leading_digits);
    let (fraction, rest) = rest.strip_prefix(['.', ',']).map_or(("", rest), leading_digits);
    let (minutes, seconds): (u8, u8) = (minutes.parse().ok()?, seconds.parse().ok()?);
    let nanos =
        fraction.bytes().chain([b'0'; 9]).take(9).fold(0, |n, b| n * 10 + i32::from(b - b'0'));
    let (hours, rest) = twenty_four_hours(hours, rest.trim_start())?;
    let total = i64::from(hours) * 3600 + i64::from(minutes) * 60 + i64::from(seconds.min(59));
    // Loggers write the end of a day as 24:00.
    let real = minutes < 60 && seconds <= 60 && total <= 86_400;
    real.then(|| (before, SignedDuration::new(total, nanos), rest))
}

fn twenty_four_hours(hours: u8, rest: &str) -> Option<(u8, &str)> {
    for (mark, added) in [("am", 0), ("a.m.", 0), ("a", 0), ("pm", 12), ("p.m.", 12), ("p", 12)] {
        let Some((start, rest)) = rest.split_at_checked(mark.len()) else { continue };
        if start.eq_ignore_ascii_case(mark) && !rest.starts_with(char::is_alphabetic) {
            return (hours <= 12).then(|| (hours % 12 + added, rest.trim_start()));
        }
    }
    Some((hours, rest))
}

/// Takes a leading `Z`, `UTC`, `+01:00` or `GMT-0500`.
pub(crate) fn split_offset(text: &str) -> Option<(Zone<'static>, &str)> {
    let named = ["UTC", "GMT", "Z", "utc"].iter().find_map(|name| text.strip_prefix(name));
    let rest = named.unwrap_or(text);
    let Some(signed) = rest.strip_prefix(['+', '-', '−']) else {
        return Some((named.map_or(Zone::Unstated, |_| Zone::Offset(Offset::UTC)), rest));
    };
    let (hours, minutes, after) = match leading_digits(signed) {
        (digits, after) if digits.len() == 4 => (&digits[..2], &digits[2..], after),
        (hours, after) => {
            let (minutes, after) = after.strip_prefix(':').map_or(("0", after), leading_digits);
            (hours, minutes, after)
        }
    };
    let seconds =
        i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
    let offset =
        Offset::from_seconds(if rest.starts_with('+') { seconds } else { -seconds }).ok()?;
    // What is left may be a year, or the zone again in words, as in `+0000 UTC` or `+0100 (CET)`.
    let year = after.trim_end_matches(|c: char| !c.is_ascii_digit());
    Some((Zone::Offset(offset), year))
}
