//! Why a file was refused.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

/// A file that could not be read.
#[derive(Debug, thiserror::Error)]
pub struct FileError {
    /// Its path, or `standard input`.
    pub file: String,
    /// What went wrong.
    pub problem: Problem,
}

/// What went wrong with a file.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// It is absent, forbidden or damaged.
    #[error("cannot read it: {0}")]
    Read(io::Error),
    /// What it holds is wrong or ambiguous.
    #[error("{message}")]
    Content {
        /// Counted from 1; none if the whole file is at fault.
        line: Option<u64>,
        /// The cause and the fix.
        message: String,
    },
    /// The temporary file failed, which is no fault of the input.
    #[error("cannot use a temporary file: {0}; free some space, or set TMPDIR to another folder")]
    Temporary(io::Error),
}

impl Problem {
    #[cold]
    pub(crate) fn at(line: u64, message: impl Display) -> Self {
        Self::Content { line: Some(line), message: message.to_string() }
    }

    pub(crate) fn whole(message: impl Display) -> Self {
        Self::Content { line: None, message: message.to_string() }
    }

    pub(crate) fn in_file(self, path: &Path) -> FileError {
        let file = if path == "-" { "standard input".into() } else { path.display().to_string() };
        FileError { file, problem: self }
    }
}

impl Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.problem {
            Problem::Content { line: Some(line), message } => {
                write!(f, "{}, line {line}: {message}", self.file)
            }
            problem => write!(f, "{}: {problem}", self.file),
        }
    }
}
