//! Turns a time cell into an instant.

use isotherm_core::text::quoted;
use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use isotherm_core::Time;

use crate::calendar::{self, Zone};
use crate::dotted::DottedDates;
use crate::evidence::{Convention, Evidence};
use crate::{Options, Problem};

/// How a file writes times that could be read in several ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    /// `31/01/2025`
    DayFirst,
    /// `01/31/2025`
    MonthFirst,
    /// `25/01/31` or `20250131`
    YearFirst,
    /// Seconds since 1970, or milliseconds from 10^11 up.
    Unix,
    /// Days since 30 December 1899, as spreadsheets count.
    Excel,
}

impl Convention for TimeFormat {
    const ALL: &[Self] =
        &[Self::DayFirst, Self::MonthFirst, Self::YearFirst, Self::Unix, Self::Excel];

    fn bit(self) -> u8 {
        1 << self as u8
    }

    fn flag(self) -> &'static str {
        match self {
            Self::DayFirst => "--time-format dmy",
            Self::MonthFirst => "--time-format mdy",
            Self::YearFirst => "--time-format ymd",
            Self::Unix => "--time-format unix",
            Self::Excel => "--time-format excel",
        }
    }
}

/// When a row was measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    At(Time),
    /// The clocks went back, and showed this time at both of these instants.
    Twice(Time, Time),
}

/// A meaning of a cell, before the zone is applied.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Instant(Timestamp),
    Local(DateTime),
}

/// Spreadsheet days from 1980 to 2050. As Unix seconds they are all on the first day of 1970.
const LIKELY_SERIALS: std::ops::Range<i128> = 29_221..55_154;
const BILLION: i128 = 1_000_000_000;

/// Reads the times of one file.
pub(crate) struct Times {
    pub(crate) evidence: Evidence<TimeFormat>,
    /// None if the header says that times are local, and nobody has said where.
    zone: Option<TimeZone>,
    in_milliseconds: bool,
    /// Some time had no zone of its own.
    pub(crate) needed_zone: bool,
    pub(crate) dotted: Option<DottedDates>,
}

impl Times {
    /// `zone` and `in_milliseconds` are what the header says.
    pub(crate) fn new(options: &Options, zone: Option<TimeZone>, in_milliseconds: bool) -> Self {
        let zone = options.timezone.clone().or(zone);
        Self {
            evidence: Evidence::new(options.time_format),
            zone,
            in_milliseconds,
            needed_zone: false,
            dotted: None,
        }
    }

    /// The zone that the times were read in, for the user.
    pub(crate) fn zone_used(&self) -> String {
        let Some(zone) = self.zone.as_ref().filter(|_| self.needed_zone) else {
            return "which need no zone".to_owned();
        };
        match (zone.iana_name(), zone.to_fixed_offset()) {
            (Some(name), _) => format!("in {name}"),
            (None, Ok(offset)) if offset.is_zero() => "in UTC".to_owned(),
            (None, Ok(offset)) => format!("in UTC{offset}"),
            (None, Err(_)) => "in the zone of --timezone".to_owned(),
        }
    }

    /// None if the cell is no time at all.
    pub(crate) fn read(&mut self, cell: &str, line: u64) -> Result<Option<Moment>, Problem> {
        let cell = cell.trim().trim_start_matches('\'');
        let found = match billionths(cell) {
            Some(number) => {
                self.number(cell, number, line).map(|meaning| (meaning, Zone::Unstated))
            }
            None => iso(cell).or_else(|| self.spelled(cell, line)),
        };
        match found {
            None => Ok(None),
            Some((Meaning::Instant(instant), _)) => Ok(Some(Moment::At(instant.into()))),
            Some((Meaning::Local(local), zone)) => self
                .place(local, zone)
                .map_err(|cause| Problem::at(line, format!("{} {cause}", quoted(cell)))),
        }
    }

    fn number(&mut self, cell: &str, billionths: i128, line: u64) -> Option<Meaning> {
        let chosen = self.evidence.chosen();
        let unix = (TimeFormat::Unix, Meaning::Instant(self.unix(billionths)?));
        let could_be_serial = chosen == Some(TimeFormat::Excel)
            || (LIKELY_SERIALS.contains(&(billionths / BILLION)) && !self.in_milliseconds);
        // A data frame may have made a float of it.
        let is_float = cell.contains('.');
        let whole =
            (is_float && billionths % BILLION == 0).then(|| (billionths / BILLION).to_string());
        let digits = whole.as_deref().unwrap_or(cell);
        if let Some(date) = compact(digits) {
            let describe =
                || format!("{} could be a date without dashes or Unix time", quoted(cell));
            // Ten digits are also what Unix time has today.
            let meanings = [(TimeFormat::YearFirst, Meaning::Local(date)), unix];
            self.evidence.pick(&meanings, digits.len() != 10, line, describe)
        } else if could_be_serial {
            let describe =
                || format!("{} could be Unix seconds or a spreadsheet's days", quoted(cell));
            let meanings = [unix, (TimeFormat::Excel, Meaning::Local(serial(billionths)?))];
            self.evidence.pick(&meanings, false, line, describe)
        } else {
            self.evidence.prove(TimeFormat::Unix);
            Some(unix.1)
        }
    }

    fn unix(&self, billionths: i128) -> Option<Timestamp> {
        let per_second = match (billionths / BILLION).abs() {
            1_000_000_000_000_000_000.. => BILLION,
            1_000_000_000_000_000.. => 1_000_000,
            100_000_000_000.. => 1000,
            _ if self.in_milliseconds => 1000,
            _ => 1,
        };
        Timestamp::from_microsecond((billionths / (per_second * 1000)).try_into().ok()?).ok()
    }

    fn spelled<'a>(&mut self, cell: &'a str, line: u64) -> Option<(Meaning, Zone<'a>)> {
        let spelled = calendar::parse(cell)?;
        let (order, first) = spelled.meanings[0];
        let describe = || {
            let days =
                spelled.meanings.iter().map(|(_, day)| day.strftime("%-d %B %Y").to_string());
            format!("{} could be {}", quoted(cell), days.collect::<Vec<_>>().join(" or "))
        };
        let customary = spelled.dotted && order == TimeFormat::DayFirst;
        if spelled.dotted && !spelled.certain {
            use TimeFormat::{DayFirst, MonthFirst, YearFirst};
            let meaning = |order| spelled.meanings.iter().find(|it| it.0 == order).map(|it| it.1);
            let meanings = [DayFirst, MonthFirst, YearFirst].map(meaning);
            self.dotted
                .get_or_insert_with(|| DottedDates::new(cell, line, meanings))
                .take(meanings);
        }
        let local = match spelled.certain {
            true => first,
            false => self.evidence.pick(&spelled.meanings, customary, line, describe)?,
        };
        Some((Meaning::Local(local), spelled.zone))
    }

    /// Applies the zone. An error is the rest of a sentence about the cell.
    fn place(&mut self, local: DateTime, stated: Zone) -> Result<Option<Moment>, &'static str> {
        let at = |offset: Offset| offset.to_timestamp(local).ok();
        if let Zone::Offset(offset) = stated {
            return Ok(at(offset).map(|instant| Moment::At(instant.into())));
        }
        self.needed_zone = true;
        let zone = self.zone.as_ref().ok_or(
            "is local time, says the header; name the place, as in --timezone Europe/Paris",
        )?;
        let instants = match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => [at(offset), None],
            AmbiguousOffset::Fold { before, after } => [at(before), at(after)],
            // Where clocks go forward at midnight, a plain date still means the start of the day.
            AmbiguousOffset::Gap { before, .. } if local == local.start_of_day() => {
                [at(before), None]
            }
            AmbiguousOffset::Gap { .. } => {
                return Err("was skipped when the clocks went forward; if the logger ignores \
                            summer time, give its fixed offset, as in --timezone +01:00");
            }
        };
        let fits = |&instant: &Timestamp| match stated {
            Zone::Abbreviation(name) => zone.to_offset_info(instant).abbreviation() == name,
            _ => true,
        };
        match instants.map(|instant| instant.filter(fits).map(Time::from)) {
            [Some(first), Some(second)] => Ok(Some(Moment::Twice(first, second))),
            [Some(only), None] | [None, Some(only)] => Ok(Some(Moment::At(only))),
            [None, None] if stated == Zone::Unstated => Ok(None),
            [None, None] => Err("has a zone abbreviation, which several places may share; name \
                                 the place that uses it, as in --timezone Europe/Paris"),
        }
    }
}

/// Reads a time that stands alone; none if it is ambiguous, or no time.
pub fn read_time(text: &str, options: &Options) -> Option<Time> {
    let mut times = Times::new(options, Some(TimeZone::UTC), false);
    match (times.read(text, 1), times.evidence.verdict()) {
        (Ok(Some(Moment::At(time))), Ok(_)) => Some(time),
        _ => None,
    }
}

/// Whether `cell` could be a time under any convention.
pub(crate) fn looks_like_time(cell: &str) -> bool {
    let cell = cell.trim().trim_start_matches('\'');
    billionths(cell).is_some() || iso(cell).is_some() || calendar::parse(cell).is_some()
}

/// Whether `cell` is a date, with or without a time of day, and not just some number.
pub(crate) fn is_date(cell: &str) -> bool {
    match billionths(cell) {
        Some(_) => cell.len() >= 10 && compact(cell).is_some(),
        None => cell.len() >= 6 && looks_like_time(cell),
    }
}

/// Whether `cell` is a time of day alone.
pub(crate) fn is_clock(cell: &str) -> bool {
    let is_alone = |(before, _, after): (&str, _, &str)| {
        before.is_empty()
            && calendar::split_offset(after)
                .is_some_and(|(_, rest)| !rest.contains(char::is_numeric))
    };
    cell.contains(':') && calendar::split_clock(cell).is_some_and(is_alone)
}

fn iso(cell: &str) -> Option<(Meaning, Zone<'static>)> {
    let pieces = Pieces::parse(cell).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    match (pieces.to_numeric_offset(), pieces.to_time_zone()) {
        (Some(offset), _) => Some((Meaning::Local(local), Zone::Offset(offset))),
        (None, Ok(None)) => Some((Meaning::Local(local), Zone::Unstated)),
        (None, zone) => {
            let instant = zone.ok()??.to_ambiguous_timestamp(local).unambiguous().ok()?;
            Some((Meaning::Instant(instant), Zone::Unstated))
        }
    }
}

/// A decimal number, exactly, in billionths. An exponent is refused if it stands for lost digits,
/// as in a spreadsheet's `1.76723E+09`.
fn billionths(cell: &str) -> Option<i128> {
    if let Ok(whole) = cell.parse::<i64>() {
        return Some(i128::from(whole) * BILLION);
    }
    let (sign, cell) = cell.strip_prefix('-').map_or((1, cell), |rest| (-1, rest));
    let (number, exponent) = cell.split_once(['e', 'E']).unwrap_or((cell, "0"));
    let (whole, fraction) = number.split_once(['.', ','])?;
    let exponent: usize = exponent.parse().ok().filter(|&exponent| exponent <= fraction.len())?;
    let digits = || whole.bytes().chain(fraction.bytes());
    if whole.is_empty() || whole.len() + exponent > 19 || !digits().all(|b| b.is_ascii_digit()) {
        return None;
    }
    let kept = digits().chain([b'0'; 9]).take(whole.len() + exponent + 9);
    Some(sign * kept.fold(0, |number, digit| number * 10 + i128::from(digit - b'0')))
}

/// `20250131`, with hours, minutes and seconds or without.
fn compact(cell: &str) -> Option<DateTime> {
    if !matches!(cell.len(), 8 | 10 | 12 | 14) || !matches!(cell.get(..2)?, "19" | "20") {
        return None;
    }
    let pair = |at: usize| cell.get(at..at + 2).map_or(Some(0), |digits| digits.parse().ok());
    let year = cell.get(..4)?.parse().ok()?;
    DateTime::new(year, pair(4)?, pair(6)?, pair(8)?, pair(10)?, pair(12)?, 0).ok()
}

/// Spreadsheets keep too few digits for less than a second to mean anything.
fn serial(billionths: i128) -> Option<DateTime> {
    let seconds = (billionths * 86_400 + BILLION / 2) / BILLION;
    let zero = DateTime::from(Date::constant(1899, 12, 30));
    zero.checked_add(SignedDuration::from_secs(seconds.try_into().ok()?)).ok()
}
