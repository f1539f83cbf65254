//! Text in aligned columns.

use std::fmt::{self, Display};

use isotherm_core::Time;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::terminal;

/// A longer cell pushes its own row out of line, and leaves the others narrow.
const MAX_WIDTH: usize = 56;

/// As the clocks in `zone` show it. The offset tells apart the hour that they repeat in autumn.
pub(crate) fn local_time(time: Time, zone: &TimeZone) -> String {
    match Timestamp::from_microsecond(time.micros()) {
        Ok(instant) if zone.to_fixed_offset().ok() != Some(Offset::UTC) => {
            instant.display_with_offset(zone.to_offset(instant)).to_string()
        }
        _ => time.to_string(),
    }
}

#[derive(Default)]
pub(crate) struct Table<const COLUMNS: usize> {
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub(crate) fn headed(headings: [&str; COLUMNS]) -> Self {
        Self { rows: vec![headings.map(str::to_owned)] }
    }

    pub(crate) fn row(&mut self, cells: [&dyn Display; COLUMNS]) {
        self.rows.push(cells.map(|cell| terminal::line(&cell.to_string())));
    }
}

impl Table<2> {
    /// A label and a value.
    pub(crate) fn field(&mut self, label: &str, value: impl Display) {
        self.row([&label, &value]);
    }

    /// A row for each value, with the label on the first.
    pub(crate) fn fields(&mut self, label: &str, values: impl IntoIterator<Item = impl Display>) {
        for (index, value) in values.into_iter().enumerate() {
            self.field(if index == 0 { label } else { "" }, value);
        }
    }
}

impl<const COLUMNS: usize> Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            let widths = self.rows.iter().map(|row| row[column].chars().count());
            widths.max().unwrap_or(0).min(MAX_WIDTH)
        });
        for row in &self.rows {
            let padded = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
            writeln!(f, "{}", padded.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}
