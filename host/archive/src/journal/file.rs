//! A journal's file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Clock, Journal};
use crate::damage::DamageLog;
use crate::error::At;
use crate::folder::Folder;
use crate::{Damage, Error};

const PAGE: usize = super::writer::PAGE;

/// A journal as far as it was committed at some moment. It stays readable when it is renamed.
#[derive(Clone)]
pub(crate) struct JournalFile {
    pub(crate) number: u64,
    pub(crate) path: PathBuf,
    pub(super) file: Arc<File>,
    pub(crate) bytes: u64,
    pub(crate) clock: Clock,
    /// Whether commits still go to it.
    pub(crate) is_open: bool,
}

impl JournalFile {
    /// Its clock is not known until it has been read.
    pub(crate) fn open(number: u64, path: PathBuf) -> Result<Self, Error> {
        let file = File::open(&path).reading(&path)?;
        let bytes = file.metadata().reading(&path)?.len();
        Ok(Self { number, path, file: file.into(), bytes, clock: Clock::default(), is_open: false })
    }

    pub(crate) fn contents(&self) -> std::io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.bytes as usize];
        self.file.read_exact_at(&mut bytes, 0).map(|()| bytes)
    }

    pub(crate) fn read(&self, log: &mut DamageLog) -> Journal {
        let mut bytes = vec![0; self.bytes as usize];
        if self.file.read_exact_at(&mut bytes, 0).is_err() {
            // A page that the disk cannot read must not cost the others.
            for (page, offset) in bytes.chunks_mut(PAGE).zip((0..).step_by(PAGE)) {
                if self.file.read_exact_at(page, offset).is_err() {
                    log.note(Damage::at(&self.path, offset));
                }
            }
        }
        let journal = Journal::parse(bytes, &self.path);
        journal.damage.iter().for_each(|damage| log.note(damage.clone()));
        journal
    }
}

/// A journal that segments have been made of, and that is kept for the sake of windows.
#[derive(Clone, Copy)]
pub(crate) struct Sealed {
    pub(crate) number: u64,
    pub(crate) bytes: u64,
    pub(crate) clock: Clock,
}

impl Sealed {
    /// None if it has been evicted since.
    pub(crate) fn open(&self, folder: &Folder) -> Result<Option<JournalFile>, Error> {
        let path = folder.sealed(self.number);
        match JournalFile::open(self.number, path.clone()) {
            Err(_) if !path.exists() => Ok(None),
            opened => opened.map(Some),
        }
    }
}
