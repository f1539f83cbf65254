//! Range scans: the readings that pass some terms, merged by time, in bounded memory.

mod catalog;
mod filter;
mod slices;
mod thinned;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use isotherm_core::query::Term;
use isotherm_core::{Directory, Reading, Time};

use self::catalog::Catalog;
use self::filter::Filter;
pub(crate) use self::slices::Row;
use self::slices::Slices;
use crate::damage::DamageLog;
use crate::index::Period;
use crate::segment::Kind;
use crate::source::Source;
use crate::state::Shared;
use crate::{Damage, Error};

/// A batch ends with the instant at which it reaches this size.
const BATCH: usize = 4096;

/// Which readings a scan gives. The default is all of them.
#[derive(Clone, Debug)]
pub struct Selection {
    /// The readings' own times.
    pub times: Range<Time>,
    /// Only those of the sensors with these ids, unless there are none.
    pub sensors: Vec<String>,
    /// Only those that pass one of these, unless there are none.
    pub terms: Vec<Term>,
}

impl Default for Selection {
    fn default() -> Self {
        Self { times: Time::MIN..Time::MAX, sensors: Vec::new(), terms: Vec::new() }
    }
}

/// The gateway's own readings as of when the scan began, each once, in order of time and then of
/// sensor and quantity. It works only when asked for a batch, so dropping it stops it.
pub struct Scan {
    times: Range<Time>,
    catalog: Catalog,
    filter: Filter,
    slices: Slices,
    /// How many rows of the present slice have been handed out.
    handed_out: usize,
    batch: Vec<Reading>,
    log: DamageLog,
}

impl Scan {
    /// Holds at most about `max_rows` readings at a time.
    pub(crate) fn new(
        shared: &Arc<Shared>,
        selection: &Selection,
        max_rows: usize,
    ) -> Result<Self, Error> {
        let mut log = DamageLog::new(shared);
        let sources = Source::all(&shared.snapshot(), Kind::Readings, &mut log);
        let catalog = Catalog::new(sources, selection, &mut log)?;
        Ok(Self {
            times: selection.times.clone(),
            filter: Filter::new(&selection.terms, &catalog.directory),
            slices: Slices::new(&catalog, selection.times.clone(), max_rows),
            catalog,
            handed_out: 0,
            batch: Vec::new(),
            log,
        })
    }

    /// The selected sensors that may have readings in the range, and all the archive's quantities,
    /// numbered in order of name.
    ///
    /// A sensor is described as it was at the end of the range. A position or tag that it lacked
    /// then is the latest that it has had.
    pub fn directory(&self) -> &Directory {
        &self.catalog.directory
    }

    /// From the selected sensors' first reading of a quantity that a term names, if there is one,
    /// to their last reading of any, whatever the terms' conditions. A replay's clock runs so.
    pub fn period(&mut self) -> Result<Option<RangeInclusive<Time>>, Error> {
        let period @ Period { first, last } = self.catalog.period(&self.times, &mut self.log)?;
        let Some(filter) = self.filter.without_conditions().filter(|_| !period.is_empty()) else {
            return Ok((!period.is_empty()).then_some(first..=last));
        };
        let mut slices = Slices::new(&self.catalog, first..self.times.end, BATCH);
        while slices.advance(&self.catalog, &filter, &mut self.log)? && slices.rows().is_empty() {}
        Ok(Some(slices.rows().first().map_or(last, |row| row.reading.time)..=last))
    }

    /// The next few thousand readings, never parting an instant; none at the end.
    ///
    /// Each call does a bounded amount of work, so where few readings pass a batch may be empty.
    pub fn next_batch(&mut self) -> Result<Option<&[Reading]>, Error> {
        if self.handed_out == self.slices.rows().len() {
            self.handed_out = 0;
            if !self.slices.advance(&self.catalog, &self.filter, &mut self.log)? {
                return Ok(None);
            }
        }
        let rest = &self.slices.rows()[self.handed_out..];
        let last = rest.get(BATCH - 1).map_or(Time::MAX, |row| row.reading.time);
        let rows = &rest[..rest.partition_point(|row| row.reading.time <= last)];
        self.handed_out += rows.len();
        self.batch.clear();
        self.batch.extend(rows.iter().map(|row| row.reading));
        Ok(Some(&self.batch))
    }

    /// Every reading before this time has been given.
    pub fn reached(&self) -> Time {
        let next = self.slices.rows().get(self.handed_out);
        next.map_or(self.slices.reached(), |row| row.reading.time)
    }

    /// The damage met so far.
    pub fn damage(&self) -> &[Damage] {
        &self.log.met
    }
}
