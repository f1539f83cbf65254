//! Checks that a file which is taken for one logger's does not name several in some column.

use isotherm_core::Time;
use isotherm_core::text::quoted;

use crate::error::Problem;
use crate::header::Header;
use crate::kind::kind_of;
use crate::layout::Layout;
use crate::names::{UNIT, VALUE, key};
use crate::number::{Numbers, Value, is_missing};
use crate::table::Row;
use crate::times::{is_clock, is_date};

/// Follows the columns of text, and the rows that share a time.
pub(crate) struct LoggerCheck<'a> {
    header: &'a Header,
    quantity: Option<usize>,
    /// Each column of text, with its cell in the latest row.
    texts: Vec<(usize, String)>,
    /// The latest row's time, and the quantity that it names.
    latest: (Time, String),
    /// The first column of text that changed, with its first two cells.
    changed: Option<String>,
    /// How many rows have the time of the row before, and how many have another.
    steps: [u64; 2],
}

impl<'a> LoggerCheck<'a> {
    pub(crate) fn new(header: &'a Header, layout: &Layout) -> Self {
        let is_text = |cell: &str| {
            Numbers::new(None, header.separator).read(cell, None) == Value::Invalid
                && !is_date(cell)
                && !is_clock(cell)
        };
        let has_value = header.usual(VALUE).is_some();
        let could_name = |&column: &usize| {
            let key = key(&header.names[column]);
            // InfluxDB numbers its series under `table`.
            let is_known = [UNIT, VALUE, &["", "table"]].iter().any(|keys| keys.contains(&&*key))
                || layout.times.contains(column)
                || Some(column) == layout.quantity
                || kind_of(&header.full_names[column], None).is_some();
            let is_id = |cell: &str| is_text(cell) || has_value && cell.parse::<u16>().is_ok();
            !is_known && header.holds(column, is_id)
        };
        let texts = (0..header.names.len()).filter(could_name).map(|it| (it, String::new()));
        let latest = (Time::MIN, String::new());
        Self {
            header,
            quantity: layout.quantity,
            texts: texts.collect(),
            latest,
            changed: None,
            steps: [0; 2],
        }
    }

    pub(crate) fn take(&mut self, row: Row, time: Time) -> Result<(), Problem> {
        let quantity = self.quantity.map_or("", |column| row.cell(column));
        let is_tie = time == self.latest.0 && quantity == self.latest.1;
        self.steps[usize::from(!is_tie)] += 1;
        self.latest.0 = time;
        quantity.clone_into(&mut self.latest.1);
        for (column, last) in &mut self.texts {
            let cell = row.cell(*column);
            if cell == last || is_missing(cell) {
                continue;
            }
            if !last.is_empty() && (is_tie || self.changed.is_none()) {
                let name = self.header.shown(*column);
                let found = format!("{name} holds both {} and {}", quoted(last), quoted(cell));
                // Beside a column that is headed as a value, text is there to say whose it is.
                if is_tie || self.header.usual(VALUE).is_some() {
                    let fix = "if it names sensors, pass --sensor-column, and if not, --sensor";
                    return Err(Problem::at(row.line, format!("{found}; {fix}")));
                }
                self.changed = Some(found);
            }
            cell.clone_into(last);
        }
        Ok(())
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let [ties, others] = self.steps;
        let crowded = (10 * ties > others)
            .then(|| format!("{ties} of its {} rows repeat a time", ties + others));
        let doubt = self.changed.clone().or(crowded)?;
        Some(format!(
            "the file is read as one sensor's, but {doubt}; if a column names sensors, pass --sensor-column"
        ))
    }
}
