//! Takes each row's time from its one or two columns.

use jiff::tz::TimeZone;

use crate::calendar::{self, Zone};
use crate::header::Header;
use crate::names::{key, split_note};
use crate::table::Row;
use crate::time_columns::TimeColumns;
use crate::times::{Moment, Times};
use crate::{Options, Problem};

pub(crate) struct Clock {
    pub(crate) times: Times,
    column: usize,
    time_of_day: Option<usize>,
    /// The second column is headed `hour` or the like, so `7` there is 07:00.
    in_hours: bool,
    /// The latest row's cells, and their meaning. Most rows repeat them.
    last: (String, String),
    moment: Option<Moment>,
}

impl Clock {
    pub(crate) fn new(header: &Header, columns: TimeColumns, options: &Options) -> Self {
        let name = &header.names[columns.time_of_day.unwrap_or(columns.time)];
        let zones_in_rows = header.usual(&["timezone", "tz", "utcoffset"]).is_some();
        let states_zone = |name: &&String| name.contains("UTC") || name.contains("GMT");
        let stating = [name, &header.names[columns.time]].into_iter().find(states_zone);
        let zone = zone_in(stating.unwrap_or(name)).filter(|_| !zones_in_rows);
        let in_milliseconds = split_note(name).1 == "ms" || name.ends_with("_ms");
        Self {
            times: Times::new(options, zone, in_milliseconds),
            column: columns.time,
            time_of_day: columns.time_of_day,
            in_hours: key(name).starts_with('h'),
            last: Default::default(),
            moment: None,
        }
    }

    /// None if the row has no time.
    #[inline]
    pub(crate) fn read(&mut self, row: Row) -> Result<Option<Moment>, Problem> {
        let (time, of_day) = (row.cell(self.column), self.time_of_day.map(|own| row.cell(own)));
        if time != self.last.0 || of_day.is_some_and(|cell| cell != self.last.1) {
            self.moment = match of_day {
                Some(_) => self.times.read(&self.cell(row), row.line)?,
                None => self.times.read(time, row.line)?,
            };
            time.clone_into(&mut self.last.0);
            of_day.unwrap_or_default().clone_into(&mut self.last.1);
        }
        Ok(self.moment)
    }

    /// The row's time as one cell. A date whose time of day is unreadable is made unreadable too,
    /// so that it cannot pass for midnight.
    pub(crate) fn cell(&self, row: Row) -> String {
        let date = row.cell(self.column);
        let Some(of_day) = self.time_of_day.map(|own| row.cell(own)) else { return date.into() };
        let is_clock = calendar::split_clock(of_day).is_some_and(|(before, ..)| before.is_empty());
        // A spreadsheet may give a date a time of its own, which is then midnight.
        let day = date.trim_end_matches(" 00:00:00");
        match of_day.len() {
            0 if date.contains(':') || date.is_empty() => date.into(),
            0 => format!("{day} ?:?"),
            _ if is_clock => format!("{day} {of_day}"),
            1 | 2 if self.in_hours => format!("{day} {of_day}:00"),
            // It is a whole time by itself.
            8.. => of_day.into(),
            _ => format!("{day} {of_day}:?"),
        }
    }
}

/// The zone that a header such as `Time (GMT+01:00)` gives; none if it only hints at one.
fn zone_in(header: &str) -> Option<TimeZone> {
    if let Some(start) = header.find("UTC").or(header.find("GMT")) {
        let (Zone::Offset(offset), _) = calendar::split_offset(&header[start..].replace(' ', ""))?
        else {
            return None;
        };
        return Some(TimeZone::fixed(offset));
    }
    let note = split_note(header).1;
    if note.contains('/')
        && let Ok(zone) = TimeZone::get(note)
    {
        return Some(zone);
    }
    let hints = calendar::is_abbreviation(note) || header.to_lowercase().contains("local");
    (!hints).then_some(TimeZone::UTC)
}
