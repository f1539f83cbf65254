//! The archive's folder: what its files are called, and how one is written durably.
//!
//! The names are the only catalogue, so a start reads no segment, and no one file can lose the rest.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::Error;
use crate::error::At;
use crate::record::FORMAT;
use crate::segment::{Kind, Label, Segment};

const UNSEALED: &str = "journal";
const SEALED: &str = "arrivals";
const DRAFT: &str = "draft";
const FORMAT_PREFIX: &str = "format-";

pub(crate) struct Folder(PathBuf);

/// The files of a folder, each kind in order of writing.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) unsealed: Vec<u64>,
    pub(crate) sealed: Vec<u64>,
    pub(crate) segments: Vec<Segment>,
    /// What a kill left half done, or had not yet removed.
    pub(crate) leftovers: Vec<PathBuf>,
}

impl Folder {
    pub(crate) fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn unsealed(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number:08}.{UNSEALED}"))
    }

    pub(crate) fn sealed(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number:08}.{SEALED}"))
    }

    pub(crate) fn format_mark(&self) -> PathBuf {
        self.0.join(format!("{FORMAT_PREFIX}{FORMAT}"))
    }

    /// Says which format the folder is in, by a name, in which no flipped bit can stop a start.
    pub(crate) fn mark_format(&self) -> Result<(), Error> {
        let path = self.format_mark();
        File::options().create(true).append(true).open(&path).map(drop).writing(&path)
    }

    pub(crate) fn list(&self) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        for entry in fs::read_dir(&self.0).reading(&self.0)? {
            let entry = entry.reading(&self.0)?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let format = name.strip_prefix(FORMAT_PREFIX).and_then(|it| it.parse().ok());
            if let Some(format) = format.filter(|&format| format > FORMAT) {
                return Err(Error::Format { path: self.0.clone(), format });
            }
            match name.rsplit_once('.') {
                Some((number, UNSEALED)) => listing.unsealed.extend(number.parse::<u64>()),
                Some((number, SEALED)) => listing.sealed.extend(number.parse::<u64>()),
                Some((_, DRAFT)) => listing.leftovers.push(path),
                _ => {
                    let Some(label) = Label::parse(&name) else { continue };
                    let bytes = entry.metadata().reading(&path)?.len();
                    listing.segments.push(Segment::new(path, label, bytes));
                }
            }
        }
        self.set_aside_leftovers(&mut listing);
        Ok(listing)
    }

    /// A journal is sealed once its sealed name exists, and a merge is done once its segment does.
    fn set_aside_leftovers(&self, listing: &mut Listing) {
        let Listing { unsealed, sealed, segments, leftovers } = listing;
        unsealed.sort_unstable();
        sealed.sort_unstable();
        let done = unsealed.extract_if(.., |number| sealed.binary_search(number).is_ok());
        leftovers.extend(done.map(|number| self.unsealed(number)));

        segments.sort_by_key(|it| (it.label.first, std::cmp::Reverse(it.label.last)));
        let mut covered = Kind::ALL.map(|_| 0);
        let spare = segments.extract_if(.., |Segment { label, .. }| {
            let covered = &mut covered[label.kind as usize];
            let is_merged = label.last <= *covered;
            *covered = label.last.max(*covered);
            is_merged || (label.first == label.last && unsealed.contains(&label.first))
        });
        leftovers.extend(spare.map(|segment| segment.path));
    }

    /// Begins a file that gets its real name only when it is whole.
    pub(crate) fn draft(&self, name: &str) -> Result<Draft, Error> {
        let path = self.0.join(format!("{name}.{DRAFT}"));
        let file = BufWriter::with_capacity(64 << 10, File::create(&path).writing(&path)?);
        Ok(Draft { file, path, bytes: 0 })
    }

    /// Gives `draft` its name, durably.
    pub(crate) fn publish(&self, mut draft: Draft, path: &Path) -> Result<(), Error> {
        draft.sync()?;
        self.rename(&draft.path, path)
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> Result<(), Error> {
        fs::rename(from, to).writing(to)?;
        self.sync()
    }

    pub(crate) fn sync(&self) -> Result<(), Error> {
        File::open(&self.0).and_then(|folder| folder.sync_all()).writing(&self.0)
    }
}

/// Removes a file, unless it is gone already.
pub(crate) fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.writing(path),
    }
}

/// A file that is being written. Dropping it unpublished removes it.
pub(crate) struct Draft {
    file: BufWriter<File>,
    path: PathBuf,
    pub(crate) bytes: u64,
}

impl Draft {
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.bytes += bytes.len() as u64;
        self.file.write_all(bytes).writing(&self.path)
    }

    pub(crate) fn sync(&mut self) -> Result<(), Error> {
        self.file.flush().and_then(|()| self.file.get_ref().sync_data()).writing(&self.path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // The next start removes what this cannot.
        remove(&self.path).ok();
    }
}
