//! What can go wrong with the state folder, and what to do about it.

use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::api::{Problem, ProblemKind};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum StoreError {
    #[error(
        "another gateway is already running on the state folder {0}; stop it, or give this one \
         its own `data` folder"
    )]
    Locked(PathBuf),
    #[error(
        "{path} is damaged ({detail}), and has been left as it is; restore the state folder from \
         a backup, or move it aside to start afresh"
    )]
    Damaged { path: PathBuf, detail: String },
    #[error("{path} is in format {format}, which a later Isotherm wrote; upgrade this one")]
    Format { path: PathBuf, format: u32 },
    #[error(
        "cannot write {path} ({detail}): the disk is full or failing; free some space, or lower \
         `archive.bytes` and `spool`"
    )]
    Full { path: PathBuf, detail: String },
    #[error("cannot use {path}: {detail}; check `data`, and that this user may write there")]
    Unusable { path: PathBuf, detail: String },
    #[error(transparent)]
    Archive(#[from] isotherm_archive::Error),
}

impl StoreError {
    pub(super) fn unusable(path: &Path, detail: impl ToString) -> Self {
        Self::Unusable { path: path.to_owned(), detail: detail.to_string() }
    }

    pub(super) fn sqlite(path: &Path, error: rusqlite::Error) -> Self {
        let (path, detail) = (path.to_owned(), error.to_string());
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::Full { path, detail },
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
            | None => Self::Damaged { path, detail },
            Some(_) => Self::Unusable { path, detail },
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self::new(ProblemKind::Failed, error)
    }
}
