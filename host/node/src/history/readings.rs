//! A stream of past readings, wherever they come from.

use std::ops::RangeInclusive;

use isotherm_archive::Scan;
use isotherm_core::{Directory, Reading, Time};

use super::Gaps;
use crate::api::Problem;

/// Readings in order of time, each once, with their sensors' descriptions.
pub trait Readings: Send {
    /// What the readings' numbers stand for. It has every quantity that there is, wanted or not.
    fn directory(&self) -> &Directory;

    /// From the first reading of a wanted quantity to the last of any, whatever their values.
    fn period(&mut self) -> Result<Option<RangeInclusive<Time>>, Problem>;

    /// The next batch, which comes soon even if it is empty; none at the end.
    fn next_batch(&mut self) -> Result<Option<Batch>, Problem>;

    /// Complete once the last batch is out.
    fn gaps(&self) -> Gaps;
}

/// Some whole instants.
pub struct Batch {
    /// In order of time.
    pub readings: Vec<Reading>,
    /// Every reading before this time has now been given.
    pub reached: Time,
}

impl Readings for Scan {
    fn directory(&self) -> &Directory {
        self.directory()
    }

    fn period(&mut self) -> Result<Option<RangeInclusive<Time>>, Problem> {
        Ok(self.period()?)
    }

    fn next_batch(&mut self) -> Result<Option<Batch>, Problem> {
        let readings = self.next_batch()?.map(<[_]>::to_vec);
        Ok(readings.map(|readings| Batch { readings, reached: self.reached() }))
    }

    fn gaps(&self) -> Gaps {
        self.damage().iter().map(ToString::to_string).collect()
    }
}
