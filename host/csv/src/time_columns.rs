//! Finds the column or two that hold each row's time, by their headers and by what they hold.

use isotherm_core::text::listed;

use crate::error::Problem;
use crate::header::{Header, place};
use crate::names::{CLOCK, DATE, TIME, words};
use crate::options::Options;
use crate::times::{is_clock, is_date};

/// A time of day under one of these words is something measured, and not when it was.
const EVENTS: &[&str] = &[
    "max", "min", "hi", "high", "low", "peak", "gust", "sunrise", "sunset", "duration", "elapsed",
    "uptime",
];

#[derive(Clone, Copy)]
pub(crate) struct TimeColumns {
    /// Whole times, or dates.
    pub(crate) time: usize,
    /// The time of day, where `time` holds only the date.
    pub(crate) time_of_day: Option<usize>,
}

impl TimeColumns {
    /// The column that a row's names alone point to, if it could be the header.
    pub(crate) fn by_name(header: &Header, options: &Options) -> Option<usize> {
        match &options.time_column {
            Some(name) if place(name).is_none() => header.named(name),
            // A data frame's index is saved without a header.
            _ => header.usual(TIME).or(header.names.first()?.is_empty().then_some(0)),
        }
    }

    pub(crate) fn new(header: &Header, options: &Options) -> Result<Self, Problem> {
        let all = 0..header.names.len();
        let dates = || Vec::from_iter(all.clone().filter(|&column| header.holds(column, is_date)));
        let time = match (&options.time_column, header.usual(TIME)) {
            (Some(name), _) => header.require(name, "--time-column")?,
            (None, Some(usual)) => usual,
            (None, None) => unnamed(header, &dates())?,
        };
        if is_date(&header.names[time]) || header.names[time].parse::<f64>().is_ok_and(|n| n > 1e8)
        {
            return Err(no_header(header));
        }
        let pair = |time, clock| Self { time, time_of_day: Some(clock) };
        if let (Some(date), Some(clock)) = (header.usual(DATE), header.usual(CLOCK))
            && (time == date || time == clock)
        {
            return Ok(pair(date, clock));
        }
        if header.holds(time, is_clock) {
            let dates = dates();
            let beside = dates.iter().find(|date| date.abs_diff(time) == 1);
            let date = beside.or(dates.first().filter(|_| dates.len() == 1));
            let fix = "a time of day needs a date beside it, or check --time-column";
            return Ok(pair(
                *date.ok_or_else(|| header.lacks("single column of dates", fix))?,
                time,
            ));
        }
        let is_plain_date =
            |cell: &str| !cell.trim_end_matches(" 00:00:00").contains(':') && is_date(cell);
        let tells_when = |&column: &usize| {
            let words = words(&header.names[column]);
            let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
            (column.abs_diff(time) == 1 || has(CLOCK)) && !has(EVENTS)
        };
        let clocks =
            all.clone().filter(|&column| header.holds(column, is_clock)).filter(tells_when);
        let nearest = || clocks.min_by_key(|column| column.abs_diff(time));
        Ok(Self { time, time_of_day: header.holds(time, is_plain_date).then(nearest).flatten() })
    }

    pub(crate) fn contains(self, column: usize) -> bool {
        column == self.time || Some(column) == self.time_of_day
    }
}

/// The time column where no header names one.
fn unnamed(header: &Header, dates: &[usize]) -> Result<usize, Problem> {
    let has_index = header.names.first().is_some_and(String::is_empty);
    let counts_rows = header.holds(0, |cell| cell.parse::<u32>().is_ok_and(|n| n < 10_000_000));
    match dates {
        &[only] if !has_index || counts_rows => Ok(only),
        _ if has_index => Ok(0),
        [] if header.names.iter().any(|name| is_date(name)) => Err(no_header(header)),
        [] => Err(header.lacks(
            "time column",
            "name it with --time-column, or the header's line with --header",
        )),
        several => {
            let names =
                listed(&Vec::from_iter(several.iter().map(|&column| &header.names[column])));
            Err(header.problem(format!("{names} all hold dates; name one with --time-column")))
        }
    }
}

fn no_header(header: &Header) -> Problem {
    header.problem(
        "this row has a time, so it is no header; if the file has none, pass --header 0 \
                    and name the columns with --column",
    )
}
