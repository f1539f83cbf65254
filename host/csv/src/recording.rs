//! A readings file, checked whole and then handed out in order of time.

use std::io::Seek;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use isotherm_core::{Directory, Reading, Time};

use crate::header::Header;
use crate::layout::{Layout, time_columns};
use crate::merge::Merge;
use crate::readings::{Findings, Pass, Settled};
use crate::sorter::{Sizes, Sorter};
use crate::times::looks_like_time;
use crate::{FileError, Options, Problem, calendar, text};

/// What became of the cells of the quantities that were kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Handed out so far.
    pub used: u64,
    /// Empty, `NaN`, `NA` and the like.
    pub missing: u64,
    /// Text, or infinite.
    pub invalid: u64,
    /// Dropped so far, because an earlier row has the same sensor, quantity and time.
    pub repeated: u64,
}

/// The valid readings of a file, each once, in order of time. They wait in a temporary file.
pub struct Recording {
    path: PathBuf,
    merge: Merge,
    batch: Vec<Reading>,
    period: Option<RangeInclusive<Time>>,
    quantities: Vec<String>,
    counts: Counts,
    notices: Vec<String>,
}

impl Recording {
    /// Reads all of `path`, or of standard input if it is `-`, and adds its sensors and quantities
    /// to `directory`. Read any sensors file first, so that headers can take its spelling.
    pub fn read(
        path: &Path,
        options: &Options,
        directory: &mut Directory,
    ) -> Result<Self, FileError> {
        Self::read_with_progress(path, options, directory, &mut |_| {})
    }

    /// As [`Self::read`], now and then telling `progress` the share of the file that is done.
    pub fn read_with_progress(
        path: &Path,
        options: &Options,
        directory: &mut Directory,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, FileError> {
        Self::read_in(Sizes::default(), path, options, directory, progress)
    }

    pub(crate) fn read_in(
        sizes: Sizes,
        path: &Path,
        options: &Options,
        directory: &mut Directory,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, FileError> {
        let Findings { sorter, latest, quantities, missing, invalid, notices } =
            survey(sizes, path, options, directory, progress)
                .map_err(|problem| problem.in_file(path))?;
        let merge = sorter.finish().and_then(|runs| Merge::new(runs, sizes.block));
        let merge = merge.map_err(|error| Problem::Temporary(error).in_file(path))?;
        let period = latest.map(|latest| merge.next_time().unwrap_or(latest)..=latest);
        let counts = Counts { missing, invalid, ..Counts::default() };
        Ok(Self {
            path: path.to_owned(),
            merge,
            batch: Vec::new(),
            period,
            quantities,
            counts,
            notices,
        })
    }

    /// The next few thousand readings, never parting an instant; none at the end.
    pub fn next_batch(&mut self) -> Result<Option<&[Reading]>, FileError> {
        self.next_batch_until(Time::MAX)
    }

    /// As [`Self::next_batch`], but none later than `until`.
    pub fn next_batch_until(&mut self, until: Time) -> Result<Option<&[Reading]>, FileError> {
        self.batch.clear();
        let filled = self.merge.fill(&mut self.batch, until);
        filled.map_err(|error| Problem::Temporary(error).in_file(&self.path))?;
        self.counts.used += self.batch.len() as u64;
        self.counts.repeated = self.merge.repeated();
        Ok((!self.batch.is_empty()).then_some(&self.batch))
    }

    /// From the first reading that was kept to the last valid one, kept or not; none if the file
    /// has no valid reading.
    pub fn period(&self) -> Option<RangeInclusive<Time>> {
        self.period.clone()
    }

    /// The quantities that the file has, kept or not.
    pub fn quantities(&self) -> &[String] {
        &self.quantities
    }

    /// Complete once the last batch is out.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// What was skipped or assumed, in words for the user.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}

/// Reads the file once or, if it proves a guess wrong, twice.
fn survey(
    sizes: Sizes,
    path: &Path,
    options: &Options,
    directory: &mut Directory,
    progress: &mut dyn FnMut(f64),
) -> Result<Findings, Problem> {
    let file = text::open(path)?;
    let size = file.metadata().map_err(Problem::Read)?.len();
    // A title such as `Date,2025-01-31` has the right word, but is no header.
    let is_title =
        |header: &Header| header.names.len() == 2 && calendar::parse(&header.names[1]).is_some();
    let witness =
        |header: &Header| Some(time_columns(header, options).filter(|_| !is_title(header))?.0);
    let header = Header::find(&file, witness, looks_like_time)?;
    let layout = Layout::new(&header, options, directory)?;
    let decimals = vec![options.decimal; layout.values.len()];
    let mut settled = Settled { time_format: options.time_format, decimals };
    let rows_per_report = (1 << 16) / header.names.len() + 1;
    loop {
        let mut pass =
            Pass::new(&header, &layout, options, &settled, Sorter::new(sizes), directory);
        let mut table = header.rows(&file)?;
        'rows: loop {
            for _ in 0..rows_per_report {
                let Some(row) = table.next_row()? else { break 'rows };
                pass.take(row)?;
            }
            progress((&file).stream_position().map_err(Problem::Read)? as f64 / size as f64);
        }
        let verdict = pass.settled()?;
        if verdict == settled {
            return Ok(pass.finish());
        }
        settled = verdict;
    }
}
