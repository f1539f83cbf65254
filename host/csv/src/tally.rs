//! What a pass has seen of each column of values, and of each quantity.

use isotherm_core::text::quoted;

use crate::error::Problem;
use crate::marker::Outliers;

/// What one column has held, of the quantities that are kept.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub(crate) valid: u64,
    pub(crate) missing: u64,
    pub(crate) invalid: u64,
    pub(crate) first_invalid: Option<(u64, String)>,
    pub(crate) outliers: Outliers,
}

impl Tally {
    #[cold]
    pub(crate) fn add_invalid(&mut self, cell: &str, line: u64) {
        self.invalid += 1;
        self.first_invalid.get_or_insert_with(|| (line, quoted(cell).to_string()));
    }

    pub(crate) fn is_text(&self) -> bool {
        self.valid == 0 && self.invalid > 0
    }
}

/// What is known of one quantity, over all the files.
#[derive(Clone)]
pub(crate) struct Quantity {
    pub(crate) kept: bool,
    /// It has a valid reading.
    pub(crate) present: bool,
    unit: Option<String>,
}

impl Quantity {
    pub(crate) fn new(kept: bool) -> Self {
        Self { kept, present: false, unit: None }
    }

    /// Values are never converted, so all of one quantity must share a unit.
    pub(crate) fn check_unit(&mut self, unit: &str, line: u64) -> Result<(), Problem> {
        let usual = self.unit.get_or_insert_with(|| unit.to_owned());
        if bare(unit) == bare(usual) {
            return Ok(());
        }
        let (unit, usual) = (quoted(unit), quoted(usual));
        let message =
            format!("values here are in {unit}, but earlier ones in {usual}; use one unit");
        Err(Problem::at(line, message))
    }
}

fn bare(unit: &str) -> &str {
    unit.trim_start_matches('°').trim_end_matches("RH")
}
