//! Lets a replay play a gateway's past.

use std::ops::RangeInclusive;

use isotherm_core::{Directory, Reading, Time};
use isotherm_csv::Counts;
use isotherm_lab::replay::{ReplayError, Source};
use isotherm_node::api::Problem;
use isotherm_node::history::{Batch, Readings, Wanted};

pub(super) const NO_READINGS: &str = "the archive has no readings in this range of time";

pub(super) struct PastSource {
    readings: Box<dyn Readings>,
    period: Option<RangeInclusive<Time>>,
    quantities: Vec<String>,
    notices: Vec<String>,
    is_filtered: bool,
    batch: Batch,
    /// How many of the batch's readings have been played.
    played: usize,
    used: u64,
}

impl PastSource {
    pub(super) fn open(
        mut readings: Box<dyn Readings>,
        wanted: &Wanted,
    ) -> Result<(Box<dyn Source>, Directory), Problem> {
        let (period, directory) = (readings.period()?, readings.directory().clone());
        let source = Self {
            readings,
            notices: Vec::from_iter(period.is_none().then(|| NO_READINGS.to_owned())),
            period,
            quantities: directory.quantities().map(str::to_owned).collect(),
            is_filtered: wanted.used_by.is_some(),
            batch: Batch { readings: Vec::new(), reached: Time::MIN },
            played: 0,
            used: 0,
        };
        Ok((Box::new(source), directory))
    }
}

impl Source for PastSource {
    fn period(&self) -> Option<RangeInclusive<Time>> {
        self.period.clone()
    }

    fn quantities(&self) -> &[String] {
        &self.quantities
    }

    fn next_batch_until(&mut self, until: Time) -> Result<Option<&[Reading]>, ReplayError> {
        if self.played == self.batch.readings.len() && self.batch.reached <= until {
            let next = self.readings.next_batch().map_err(|it| ReplayError::Source(it.into()))?;
            let Some(batch) = next else { return Ok(None) };
            (self.batch, self.played) = (batch, 0);
            if self.batch.readings.is_empty() {
                return Ok(Some(&[]));
            }
        }
        let rest = &self.batch.readings[self.played..];
        let due = &rest[..rest.partition_point(|reading| reading.time <= until)];
        self.played += due.len();
        self.used += due.len() as u64;
        Ok((!due.is_empty()).then_some(due))
    }

    fn counts(&self) -> Counts {
        Counts { used: self.used, ..Counts::default() }
    }

    fn notices(&self) -> &[String] {
        &self.notices
    }

    fn is_filtered(&self) -> bool {
        self.is_filtered
    }

    fn gaps(&self) -> Vec<String> {
        self.readings.gaps()
    }
}
