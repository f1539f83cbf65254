//! What a driver says its samples hold, once that has been checked.

use std::collections::BTreeSet;

use isotherm_core::Span;
use isotherm_core::service::{Cause, Fault};

use super::guest;
use super::imports::Loan;
use crate::sandbox::Instance;

/// The most sensors, and the most values, in one sample.
const MAX_VALUES: usize = 4096;
/// The longest name of a part or quantity, in bytes.
const MAX_NAME: usize = 64;
/// The farthest that a part may be from its entry along an axis, in metres.
const MAX_OFFSET: f64 = 100_000.0;
/// No driver is sampled more often, whatever it says.
const FASTEST: Span = Span::from_millis(1);

/// The sensors and quantities of a chip.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// Each has a name of its own.
    pub parts: Vec<Part>,
    /// The shortest period at which the chip gives fresh values.
    pub fastest: Span,
}

/// One sensor of a chip.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Empty for the entry itself.
    pub name: String,
    /// Metres from the entry along x, y and z, or east, north and up.
    pub offset: [f64; 3],
    /// What it measures, each once.
    pub quantities: Vec<String>,
}

pub(super) fn ask(instance: &mut Instance<guest::Guest, Loan>) -> Result<Description, Fault> {
    let given = instance.call(|guest, store| guest.call_describe(store))?;
    let parts = given.sensors.into_iter().map(|guest::Sensor { name, offset, quantities }| Part {
        name,
        offset: offset.into(),
        quantities,
    });
    let fastest = Span::from_micros(given.fastest).max(FASTEST);
    let description = Description { parts: parts.collect(), fastest };
    description.check().map_err(|problem| instance.fault(Cause::Nonsense(problem)))?;
    Ok(description)
}

impl Description {
    /// How many items a sample has.
    pub(super) fn width(&self) -> usize {
        self.parts.iter().map(|part| part.quantities.len()).sum()
    }

    fn check(&self) -> Result<(), String> {
        if self.width() == 0 || self.width().max(self.parts.len()) > MAX_VALUES {
            return Err(format!("a description must have 1 to {MAX_VALUES} values"));
        }
        check_names(self.parts.iter().map(|part| &part.name))?;
        for part in &self.parts {
            check_names(&part.quantities)?;
            if part.quantities.iter().any(String::is_empty) {
                return Err("a quantity without a name".into());
            }
            if !part.offset.iter().all(|metres| metres.abs() <= MAX_OFFSET) {
                return Err(format!("an offset that is not within {MAX_OFFSET} m"));
            }
        }
        Ok(())
    }
}

fn check_names<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for name in names {
        if name.len() > MAX_NAME || name.contains(char::is_control) {
            return Err(format!("a name of over {MAX_NAME} bytes, or with a control character"));
        }
        if !seen.insert(name) {
            return Err(format!("the name {name:?} twice"));
        }
    }
    Ok(())
}
