//! Bundles and manifests that are arriving in chunks. They wait on disk, so that a transfer resumes
//! after any break, a restart included.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use isotherm_bundles::Bundle;
use sha2::{Digest, Sha256};

use super::wire::UploadId;
use crate::api::{Problem, ProblemKind};

/// The most uploads that are incomplete. A new one takes the place of the one left longest.
const MAX_UPLOADS: usize = 4;
const MAX_BYTES: u64 = Bundle::MAX_PACKED as u64;

pub(super) fn id_of(contents: &[u8]) -> UploadId {
    Sha256::digest(contents).into()
}

pub(super) struct Uploads {
    folder: PathBuf,
}

impl Uploads {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Appends `bytes` if the upload ends at `offset`. Either way, gives where it ends then.
    pub(super) fn add(&self, id: UploadId, offset: u64, bytes: &[u8]) -> Result<u64, Problem> {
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

    /// Gives a whole upload, and forgets it.
    pub(super) fn take(&self, id: UploadId) -> Result<Vec<u8>, Problem> {
        let path = self.path(id);
        let contents = fs::read(&path).and_then(|bytes| fs::remove_file(&path).map(|()| bytes));
        match contents {
            Ok(contents) if id_of(&contents) == id => Ok(contents),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.failed(&error)),
            _ => Err(Problem::new(ProblemKind::Failed, "what was sent is damaged or incomplete")
                .with_help("send it again")),
        }
    }

    fn path(&self, id: UploadId) -> PathBuf {
        self.folder.join(hex::encode(id))
    }

    fn open(&self, id: UploadId) -> io::Result<File> {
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
        let mut uploads = fs::read_dir(&self.folder)?.map(dated).collect::<io::Result<Vec<_>>>()?;
        uploads.sort();
        uploads.iter().rev().skip(MAX_UPLOADS - 1).try_for_each(|(_, path)| fs::remove_file(path))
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
        let (uploads, id) = (|| Uploads::new(folder.path().join("incoming")), id_of(b"abcdef"));
        assert_eq!(uploads().add(id, 0, b"abc"), Ok(3));
        assert_eq!(uploads().add(id, 0, b"abc"), Ok(3));
        assert_eq!(uploads().add(id, 5, b"f"), Ok(3));
        assert_eq!(uploads().add(id, 3, b"def"), Ok(6));
        assert_eq!(uploads().take(id).unwrap(), b"abcdef");
        assert!(uploads().take(id).is_err());
    }

    #[test]
    fn a_damaged_upload_is_refused_and_starts_afresh() {
        let folder = tempfile::tempdir().unwrap();
        let (uploads, id) = (Uploads::new(folder.path().into()), id_of(b"abc"));
        uploads.add(id, 0, b"abd").unwrap();
        assert!(uploads.take(id).unwrap_err().message.contains("damaged"));
        assert_eq!(uploads.add(id, 3, b""), Ok(0));
    }

    #[test]
    fn only_so_many_uploads_wait_and_only_so_large() {
        let folder = tempfile::tempdir().unwrap();
        let uploads = Uploads::new(folder.path().into());
        (0..9).for_each(|number| assert_eq!(uploads.add([number; 32], 0, b"a"), Ok(1)));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), MAX_UPLOADS);
        assert!(uploads.add([8; 32], MAX_BYTES - 1, b"a").is_ok());
        assert!(uploads.add([8; 32], MAX_BYTES, b"a").is_err());
    }
}
