//! Files of readings, checked whole and then handed out in order of time.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use isotherm_core::text::{listed, quoted, visible};
use isotherm_core::{Directory, Reading, Time};

use crate::merge::Merge;
use crate::names::key;
use crate::readings::Findings;
use crate::sorter::{Sizes, Sorter};
use crate::survey::survey;
use crate::{FileError, Options, Problem, paths};

const MAX_NOTICES: usize = 20;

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

/// The valid readings of some files, each once, in order of time. They wait in a temporary file.
pub struct Recording {
    /// The first of the files, for errors that are no one file's.
    path: PathBuf,
    merge: Merge,
    batch: Vec<Reading>,
    period: Option<RangeInclusive<Time>>,
    quantities: Vec<String>,
    counts: Counts,
    notices: Vec<String>,
    account: String,
}

impl Recording {
    /// Reads a file, a folder of them, or `-` for standard input, and adds the sensors and
    /// quantities to `directory`. Read any sensors file first, so that headers take its spelling.
    pub fn read(
        path: &Path,
        options: &Options,
        directory: &mut Directory,
    ) -> Result<Self, FileError> {
        Self::read_all(&[path], options, directory, &mut |_| {})
    }

    /// As [`Self::read`] for several paths, now and then telling `progress` the share that is done.
    pub fn read_all(
        paths: &[impl AsRef<Path>],
        options: &Options,
        directory: &mut Directory,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, FileError> {
        Self::read_in(Sizes::default(), paths, options, directory, progress)
    }

    pub(crate) fn read_in(
        sizes: Sizes,
        paths: &[impl AsRef<Path>],
        options: &Options,
        directory: &mut Directory,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, FileError> {
        let (mut notices, mut unused) = (Vec::new(), Vec::new());
        let files = paths::files_in(paths, options.sensors_file.as_deref(), &mut notices)?;
        let mut findings = Findings { sorter: Sorter::new(sizes), ..Findings::default() };
        let several = files.len() > 1;
        for (done, path) in files.iter().enumerate() {
            let name = path.to_string_lossy();
            let prefix = if several { format!("{}: ", visible(&name)) } else { String::new() };
            findings.account.prefix.clone_from(&prefix);
            let progress = &mut |share| progress((done as f64 + share) / files.len() as f64);
            let (own, gave_readings) =
                survey(path, several, options, &mut findings, directory, progress)
                    .map_err(|problem| problem.in_file(path))?;
            notices.extend(own.into_iter().map(|notice| format!("{prefix}{notice}")));
            unused.extend((several && !gave_readings).then_some(name));
            progress(1.0);
        }
        let Findings { sorter, latest, quantities, missing, invalid, mut account } = findings;
        account.prefix.clear();
        if !unused.is_empty() {
            account.warn(format!("no reading is used from {}", listed(&unused)));
        }
        if notices.len() > MAX_NOTICES {
            let more = notices.split_off(MAX_NOTICES).len();
            notices.push(format!("and {more} more"));
        }
        let known = directory.quantities().zip(&quantities).filter(|(_, it)| it.present || it.kept);
        let quantities = Vec::from_iter(known.map(|(name, _)| name.to_owned()));
        notices.extend(near_miss(&quantities, options));

        let path = files.first().cloned().unwrap_or_default();
        let merge = sorter.finish().and_then(|runs| Merge::new(runs, sizes.block));
        let merge = merge.map_err(|error| Problem::Temporary(error).in_file(&path))?;
        Ok(Self {
            period: latest.map(|latest| merge.next_time().unwrap_or(latest)..=latest),
            counts: Counts { missing, invalid, ..Counts::default() },
            account: account.tell(files.len(), &quantities, options, directory),
            batch: Vec::new(),
            path,
            merge,
            quantities,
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

    /// Whole lines for the user: how the files were understood, and then any warnings.
    pub fn account(&self) -> &str {
        &self.account
    }
}

/// Points out a quantity that was left out, and is spelled almost as one that is wanted.
fn near_miss(quantities: &[String], options: &Options) -> Option<String> {
    quantities.iter().filter(|name| !options.keeps(name)).find_map(|name| {
        let wanted = options.keep.iter().find(|wanted| key(wanted) == key(name))?;
        Some(format!("{} is not spelled as {}, so it was left out", quoted(name), quoted(wanted)))
    })
}
