//! Bundles and manifests that are arriving in chunks. They wait on disk, so that a transfer resumes
//! after any break, a restart included.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use isotherm_bundles::Bundle;
use sha2::{Digest, Sha256};

use super::wire::ParcelId;
use crate::api::{Problem, ProblemKind};

/// The most parcels that are incomplete. A new one takes the place of the one left longest.
const MAX_PARCELS: usize = 4;
const MAX_BYTES: u64 = Bundle::MAX_PACKED as u64;

pub(super) fn id_of(contents: &[u8]) -> ParcelId {
    Sha256::digest(contents).into()
}

pub(super) struct Parcels {
    folder: PathBuf,
}

impl Parcels {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Appends `bytes` if the parcel ends at `offset`. Either way, gives where it ends then.
    pub(super) fn add(&self, id: ParcelId, offset: u64, bytes: &[u8]) -> Result<u64, Problem> {
        let end = offset.saturating_add(bytes.len() as u64);
        if end > MAX_BYTES {
            let message = format!("no more than {} MiB can be sent from afar", MAX_BYTES >> 20);
            return Err(Problem::new(ProblemKind::Invalid, message));
        }
        let append = || {
            let mut file = self.open(id)?;
            match file.metadata()?.len() {
                held if held == offset => file.write_all(bytes).map(|()| end),
                held => Ok(held),
            }
        };
        append().map_err(|error| self.failed(&error))
    }

    /// Gives a whole parcel, and forgets it.
    pub(super) fn take(&self, id: ParcelId) -> Result<Vec<u8>, Problem> {
        let path = self.path(id);
        let contents = fs::read(&path).and_then(|bytes| fs::remove_file(&path).map(|()| bytes));
        match contents {
            Ok(contents) if id_of(&contents) == id => Ok(contents),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.failed(&error)),
            _ => Err(Problem::new(ProblemKind::Failed, "what was sent is damaged or incomplete")
                .with_help("send it again")),
        }
    }

    fn path(&self, id: ParcelId) -> PathBuf {
        self.folder.join(hex::encode(id))
    }

    fn open(&self, id: ParcelId) -> io::Result<File> {
        let path = self.path(id);
        if !path.exists() {
            self.make_room()?;
        }
        File::options().append(true).create(true).open(path)
    }

    fn make_room(&self) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let dated = |entry: io::Result<fs::DirEntry>| {
            let entry = entry?;
            Ok((entry.metadata()?.modified()?, entry.path()))
        };
        let mut parcels = fs::read_dir(&self.folder)?.map(dated).collect::<io::Result<Vec<_>>>()?;
        parcels.sort();
        parcels.iter().rev().skip(MAX_PARCELS - 1).try_for_each(|(_, path)| fs::remove_file(path))
    }

    fn failed(&self, error: &io::Error) -> Problem {
        let message = format!("cannot keep what was sent in {}: {error}", self.folder.display());
        Problem::new(ProblemKind::Failed, message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_that_repeat_or_skip_change_nothing_and_tell_where_to_go_on() {
        let folder = tempfile::tempdir().unwrap();
        let (parcels, id) = (|| Parcels::new(folder.path().join("incoming")), id_of(b"abcdef"));
        assert_eq!(parcels().add(id, 0, b"abc"), Ok(3));
        assert_eq!(parcels().add(id, 0, b"abc"), Ok(3));
        assert_eq!(parcels().add(id, 5, b"f"), Ok(3));
        assert_eq!(parcels().add(id, 3, b"def"), Ok(6));
        assert_eq!(parcels().take(id).unwrap(), b"abcdef");
        assert!(parcels().take(id).is_err());
    }

    #[test]
    fn a_damaged_parcel_is_refused_and_starts_afresh() {
        let folder = tempfile::tempdir().unwrap();
        let (parcels, id) = (Parcels::new(folder.path().into()), id_of(b"abc"));
        parcels.add(id, 0, b"abd").unwrap();
        assert!(parcels.take(id).unwrap_err().message.contains("damaged"));
        assert_eq!(parcels.add(id, 3, b""), Ok(0));
    }

    #[test]
    fn only_so_many_parcels_wait_and_only_so_large() {
        let folder = tempfile::tempdir().unwrap();
        let parcels = Parcels::new(folder.path().into());
        (0..9).for_each(|number| assert_eq!(parcels.add([number; 32], 0, b"a"), Ok(1)));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), MAX_PARCELS);
        assert!(parcels.add([8; 32], MAX_BYTES - 1, b"a").is_ok());
        assert!(parcels.add([8; 32], MAX_BYTES, b"a").is_err());
    }
}
