//! What stops the archive from reading or writing. Damage does not: see [`crate::Damage`].

use std::io;
use std::path::{Path, PathBuf};

/// Why the archive cannot do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The disk takes no more.
    #[error(
        "cannot write {path} ({detail}): the disk is full or failing; free some space, or lower \
         `archive.bytes`"
    )]
    Full {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        detail: String,
    },
    /// A file or folder cannot be opened.
    #[error(
        "cannot use {path}: {detail}; check `data`, and that this user may read and write there"
    )]
    Unusable {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        detail: String,
    },
    /// The folder is of a later release.
    #[error("{path} is in format {format}, which a later Isotherm wrote; upgrade this one")]
    Format {
        /// The archive's folder.
        path: PathBuf,
        /// The format that it is in.
        format: u32,
    },
}

/// Names the path that an I/O error is about.
pub(crate) trait At<T> {
    fn reading(self, path: &Path) -> Result<T, Error>;

    fn writing(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn reading(self, path: &Path) -> Result<T, Error> {
        self.map_err(|error| Error::Unusable { path: path.to_owned(), detail: error.to_string() })
    }

    fn writing(self, path: &Path) -> Result<T, Error> {
        use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
        match self {
            Err(error) if !matches!(error.kind(), NotADirectory | NotFound | PermissionDenied) => {
                Err(Error::Full { path: path.to_owned(), detail: error.to_string() })
            }
            other => other.reading(path),
        }
    }
}
