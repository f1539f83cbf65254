//! Weighs the custom that a date with dots has its day first against the order of the rows.

use isotherm_core::text::quoted;
use jiff::civil::DateTime;

/// What the rows look like under one order of day, month and year.
#[derive(Clone, Copy)]
struct Course {
    first: DateTime,
    latest: DateTime,
    /// All the steps from row to row, in seconds. A wrong order turns a day into a month or a year.
    travelled: f64,
}

/// In the order of the meanings that [`DottedDates::take`] is given.
const FLAGS: [&str; 3] = ["dmy", "mdy", "ymd"];

pub(crate) struct DottedDates {
    line: u64,
    cell: String,
    /// None for an order that some row rules out.
    courses: [Option<Course>; 3],
    has_clocks: bool,
}

impl DottedDates {
    /// `meanings` are those of `cell` with the day, the month and the year first.
    pub(crate) fn new(cell: &str, line: u64, meanings: [Option<DateTime>; 3]) -> Self {
        let start = |first| Course { first, latest: first, travelled: 0.0 };
        let courses = meanings.map(|meaning| meaning.map(start));
        Self { line, cell: cell.to_owned(), courses, has_clocks: cell.contains(':') }
    }

    pub(crate) fn take(&mut self, meanings: [Option<DateTime>; 3]) {
        for (course, meaning) in self.courses.iter_mut().zip(meanings) {
            *course = course.zip(meaning).map(|(course, latest)| {
                let step = latest.duration_since(course.latest).as_secs_f64().abs();
                Course { latest, travelled: course.travelled + step, ..course }
            });
        }
    }

    pub(crate) fn notice(&self) -> Option<String> {
        let day = |course: Course| course.first.strftime("%-d %B %Y").to_string();
        let start = |course| {
            format!("line {}: {} is read as {}", self.line, quoted(&self.cell), day(course))
        };
        let [Some(usual), month_first, year_first] = self.courses else {
            let proved = self.courses.into_iter().flatten().next()?;
            return Some(format!(
                "{}, since not all the dates can have their day first",
                start(proved)
            ));
        };
        // Few put the month before a dot, and monthly values would pass for daily ones.
        let month_first =
            month_first.filter(|it| self.has_clocks && 10.0 * it.travelled < usual.travelled);
        let year_first = year_first.filter(|it| it.travelled <= usual.travelled);
        let others = [None, month_first, year_first].into_iter().zip(FLAGS);
        let (other, flag) = others
            .filter_map(|(course, flag)| Some((course?, flag)))
            .min_by(|a, b| a.0.travelled.total_cmp(&b.0.travelled))?;
        let how = if other.travelled < usual.travelled {
            "lie closer together"
        } else {
            "make as much sense"
        };
        Some(format!(
            "{}, but the rows {how} if it is {}; pass --time-format {flag} or dmy",
            start(usual),
            day(other)
        ))
    }
}
