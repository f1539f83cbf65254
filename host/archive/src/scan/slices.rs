//! Merges blocks by time, one slice of time after another.
//!
//! A slice takes its share of every block that it touches, and is then sorted. If it grows too
//! large it is cut short. So memory is bounded however many sensors and files overlap, at the
//! price of unpacking a block once for each slice.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use isotherm_core::{Reading, Span, Time};

use super::catalog::{Catalog, Numbering};
use super::filter::Filter;
use crate::Error;
use crate::damage::DamageLog;
use crate::index::{Index, Piece};

/// How many times its own size a slice may unpack, where few readings pass.
const MAX_WORK: usize = 16;

/// A reading, and the place of its file and block in the order of writing.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) reading: Reading,
    pub(crate) rank: (u32, u32),
}

impl Row {
    /// Sorts by time, and keeps the first written of each identity.
    pub(crate) fn sort(rows: &mut Vec<Self>) {
        let identity =
            |Self { reading, .. }: &Self| (reading.time, reading.sensor, reading.quantity);
        rows.sort_by_key(|row| (identity(row), row.rank));
        rows.dedup_by_key(|row| identity(row));
    }
}

/// A piece that is still to be read, or read to its end.
pub(super) struct Part {
    piece: Piece,
    rank: (u32, u32),
    numbering: Arc<Numbering>,
    pub(super) may_be_repeated: bool,
}

pub(super) struct Slices {
    /// What is still to come.
    times: Range<Time>,
    max_rows: usize,
    /// How long a slice is likely to fit.
    length: Span,
    /// The sources whose indexes are not yet read, with their first times; the earliest is last.
    unopened: Vec<(Time, usize)>,
    /// In order of their first times.
    parts: Vec<Part>,
    rows: Vec<Row>,
    takes_only_repeats: bool,
}

impl Slices {
    pub(super) fn new(catalog: &Catalog, times: Range<Time>, max_rows: usize) -> Self {
        let mut unopened = Vec::from_iter(catalog.sources.iter().map(|it| it.1.first).zip(0..));
        unopened.sort_by_key(|&(first, _)| Reverse(first));
        let length = Span::from_micros(i64::MAX);
        let (parts, rows, takes_only_repeats) = Default::default();
        Self { times, max_rows, length, unopened, parts, rows, takes_only_repeats }
    }

    /// Leaves out, from the start, the parts that can hold no repeat.
    pub(super) fn keep_to_possible_repeats(&mut self) {
        self.takes_only_repeats = true;
    }

    pub(super) fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub(super) fn reached(&self) -> Time {
        self.times.start
    }

    /// Fills the rows with the next slice, and says whether there was one.
    pub(super) fn advance(
        &mut self,
        catalog: &Catalog,
        filter: &Filter,
        log: &mut DamageLog,
    ) -> Result<bool, Error> {
        self.rows.clear();
        self.parts.retain(|part| part.piece.period.last >= self.times.start);
        let firsts = [self.parts.first().map(Part::first), self.unopened.last().map(|it| it.0)];
        let start = firsts.into_iter().flatten().min().unwrap_or(Time::MAX).max(self.times.start);
        if start >= self.times.end {
            self.times.start = self.times.end;
            return Ok(false);
        }
        let mut slice = start..self.times.end.min(start + self.length);
        let (mut next, mut work, mut read_until) = (0, 0, start);
        while self.open_sources(next, slice.end, catalog, filter, log)?
            && let part = &self.parts[next]
        {
            // Here it can end with no block read in vain.
            let is_clean = part.first() > read_until && self.rows.len() > self.max_rows / 16;
            if is_clean || (work > MAX_WORK * self.max_rows && part.first() > start) {
                slice.end = part.first();
                break;
            }
            let keep = |reading| self.rows.push(Row { reading, rank: part.rank });
            part.read(&slice, catalog, filter, log, keep)?;
            (next, work) = (next + 1, work + part.piece.count as usize);
            read_until = read_until.max(part.piece.period.last);
            while self.rows.len() > self.max_rows && slice.end > start + Span::TICK {
                slice.end = median_time(&self.rows).max(start + Span::TICK);
                self.rows.retain(|row| row.reading.time < slice.end);
            }
        }
        self.rows.retain(|row| row.reading.time < slice.end);
        let growth = (0.8 * self.max_rows as f64 / self.rows.len() as f64).min(16.0);
        self.length = (slice.end - start).scaled(growth).max(Span::TICK);
        self.times.start = slice.end;
        Row::sort(&mut self.rows);
        self.rows.retain(|row| filter.passes(&row.reading));
        Ok(true)
    }

    /// Reads indexes until the part at `next` is the earliest of all that are left, and says
    /// whether it begins before `end`.
    fn open_sources(
        &mut self,
        next: usize,
        end: Time,
        catalog: &Catalog,
        filter: &Filter,
        log: &mut DamageLog,
    ) -> Result<bool, Error> {
        loop {
            let first = self.parts.get(next).map_or(end, Part::first).min(end);
            let Some((_, source)) = self.unopened.pop_if(|(start, _)| *start < first) else {
                return Ok(first < end);
            };
            let parts = parts_of(source, &self.times, catalog, filter, log)?.into_iter();
            self.parts.extend(parts.filter(|it| it.may_be_repeated || !self.takes_only_repeats));
            self.parts[next..].sort_by_key(Part::first);
        }
    }
}

/// Those of a source that a scan needs.
pub(super) fn parts_of(
    source: usize,
    times: &Range<Time>,
    catalog: &Catalog,
    filter: &Filter,
    log: &mut DamageLog,
) -> Result<Vec<Part>, Error> {
    let Index { head, pieces } = catalog.sources[source].0.index(log)?;
    let numbering = Arc::new(catalog.numbering(&head));
    let parts = pieces.into_iter().zip(0..).map(|(piece, number)| Part {
        may_be_repeated: catalog.may_be_repeated(&piece, &numbering),
        piece,
        rank: (source as u32, number),
        numbering: numbering.clone(),
    });
    Ok(parts.filter(|part| part.is_needed(times, filter)).collect())
}

impl Part {
    fn first(&self) -> Time {
        self.piece.period.first
    }

    fn is_needed(&self, times: &Range<Time>, filter: &Filter) -> bool {
        let Self { piece, numbering, .. } = self;
        numbering.may_select(piece, times)
            && piece.sensor().is_none_or(|sensor| {
                piece.columns.iter().any(|&column| {
                    numbering.series(sensor, column.quantity()).is_some_and(|series| {
                        filter.may_pass(series, piece.period, column)
                            || (self.may_be_repeated && filter.wants(series))
                    })
                })
            })
    }

    pub(super) fn read(
        &self,
        slice: &Range<Time>,
        catalog: &Catalog,
        filter: &Filter,
        log: &mut DamageLog,
        mut sink: impl FnMut(Reading),
    ) -> Result<(), Error> {
        let (source, _) = &catalog.sources[self.rank.0 as usize];
        let rename = |sensor, quantity| {
            self.numbering.series(sensor, quantity).filter(|&it| filter.wants(it))
        };
        source.readings(&self.piece, slice, rename, log, |reading| {
            if self.may_be_repeated || filter.passes(&reading) {
                sink(reading);
            }
        })
    }
}

fn median_time(rows: &[Row]) -> Time {
    let sample = rows.iter().step_by(rows.len() / 512 + 1);
    let mut times = Vec::from_iter(sample.map(|row| row.reading.time));
    let middle = times.len() / 2;
    *times.select_nth_unstable(middle).1
}
