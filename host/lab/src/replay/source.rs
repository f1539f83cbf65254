//! What a replay plays: a file, or a gateway's past.

use std::ops::RangeInclusive;

use isotherm_core::{Reading, Time};
use isotherm_csv::{Counts, Recording};

use super::ReplayError;

/// Valid readings, each once, in order of time.
pub trait Source: Send {
    /// From the first reading that is wanted to the last of any quantity; none if it has none.
    fn period(&self) -> Option<RangeInclusive<Time>>;

    /// The quantities that it has, wanted or not.
    fn quantities(&self) -> &[String];

    /// Some more whole instants, or no readings while it is still looking; none once it has
    /// given all up to and including `until`.
    fn next_batch_until(&mut self, until: Time) -> Result<Option<&[Reading]>, ReplayError>;

    /// Complete once the last batch is out.
    fn counts(&self) -> Counts;

    /// What was skipped or assumed, in words for the user.
    fn notices(&self) -> &[String];

    /// Whether it leaves out the readings that fail the query's conditions.
    fn is_filtered(&self) -> bool {
        false
    }

    /// What it should have given and could not, in words for the user.
    fn gaps(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Source for Recording {
    fn period(&self) -> Option<RangeInclusive<Time>> {
        self.period()
    }

    fn quantities(&self) -> &[String] {
        self.quantities()
    }

    fn next_batch_until(&mut self, until: Time) -> Result<Option<&[Reading]>, ReplayError> {
        Ok(self.next_batch_until(until)?)
    }

    fn counts(&self) -> Counts {
        self.counts()
    }

    fn notices(&self) -> &[String] {
        self.notices()
    }
}
