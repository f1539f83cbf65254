//! Tells notes, units, totals and footers from rows of readings whose time is wrong.

use isotherm_core::text::quoted;

use crate::Problem;
use crate::header::Header;
use crate::names::key;
use crate::number::is_missing;
use crate::table::Row;

const TOTALS: &[&str] = &[
    "total",
    "totals",
    "grandtotal",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "mean",
    "average",
    "avg",
    "moyenne",
    "mittelwert",
    "min",
    "minimum",
    "max",
    "maximum",
    "count",
];

pub(crate) fn is_total(label: &str) -> bool {
    TOTALS.contains(&key(label).as_str())
}

/// The rows without a time.
#[derive(Default)]
pub(crate) struct Strays {
    skipped: u64,
    first: Option<(u64, String)>,
    /// What is wrong with a row that is no footer, should more readings follow it.
    unless_footer: Option<Problem>,
}

impl Strays {
    /// Skips `row`, whose `time` is unreadable, or refuses it. `started` is whether readings came
    /// before it.
    #[cold]
    pub(crate) fn skip(
        &mut self,
        row: Row,
        time: &str,
        header: &Header,
        started: bool,
    ) -> Result<(), Problem> {
        let Some(label) = row.filled().find(|cell| !is_missing(cell)) else { return Ok(()) };
        if header.repeats(row) {
            return Ok(());
        }
        let numeric = |cell: &str| {
            cell.trim_start_matches(['-', '+']).starts_with(|c: char| c.is_ascii_digit())
        };
        let (alone, has_numbers) = (row.filled().count() == 1, row.filled().any(numeric));
        let is_comment = row.cell(0) == "#" || row.cell(0).starts_with("# ");
        let is_note = !has_numbers && (alone || !started || label.starts_with('#'));
        let is_aside = is_comment || is_note || (is_total(label) && !numeric(time));
        if !is_aside {
            let problem = Problem::at(row.line, complaint(time, header));
            let has_digits = time.contains(|c: char| c.is_ascii_digit());
            if !started || (!alone && has_numbers && has_digits) {
                return Err(problem);
            }
            self.unless_footer.get_or_insert(problem);
        }
        self.skipped += 1;
        self.first.get_or_insert_with(|| (row.line, quoted(label).to_string()));
        Ok(())
    }

    /// Call this for each row that has a time.
    #[inline]
    pub(crate) fn check(&mut self) -> Result<(), Problem> {
        if self.unless_footer.is_none() {
            return Ok(());
        }
        self.unless_footer.take().map_or(Ok(()), Err)
    }

    pub(crate) fn notice(&self) -> Option<String> {
        let (line, label) = self.first.as_ref()?;
        let others = match self.skipped - 1 {
            0 => String::new(),
            more => format!(", and {more} more like it"),
        };
        Some(format!("line {line}: skipped a row without a time ({label}){others}"))
    }
}

fn complaint(time: &str, header: &Header) -> String {
    if time.trim().is_empty() {
        "this row has no time; fill it in, or remove the row".to_owned()
    } else if header.names.iter().any(|name| !key(name).is_empty() && key(name) == key(time)) {
        "a second header starts here, with other columns; give each table its own file".to_owned()
    } else if time.contains("E+") {
        format!("{} has lost digits; export the times as whole numbers or as dates", quoted(time))
    } else {
        format!(
            "{} is not a time; write it like 2025-01-31T14:30:00Z, or check --time-column and \
             --time-format",
            quoted(time)
        )
    }
}
