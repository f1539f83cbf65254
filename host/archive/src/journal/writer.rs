//! Commits: appends to the open journal.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use isotherm_core::Span;
use rustix::fs::{FallocateFlags, fallocate};
use serde::{Deserialize, Serialize};

use super::{Clock, Encoder, JournalFile};
use crate::error::At;
use crate::record::Record;
use crate::state::Shared;
use crate::{Error, frame, keeper};

/// A commit is padded to whole pages, so that the next one need not write any of it again.
pub(super) const PAGE: usize = 4096;
/// Bounds the memory that sealing takes, however well readings compress.
const JOURNAL_READINGS: usize = 200_000;

/// A place in the journals. A store that commits jointly with the archive keeps the latest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub(crate) journal: u64,
    pub(crate) offset: u64,
}

/// Everything that the archive was given up to some moment. Any thread may write it.
///
/// What fails to be written waits in memory, and goes with the next commit.
pub struct Commit {
    pub(crate) shared: Arc<Shared>,
    pub(crate) batches: u64,
}

impl Commit {
    /// Returns once it is on disk.
    pub fn write(&self) -> Result<(), Error> {
        let mut writer = self.shared.writer();
        writer.append(self, false)?;
        writer.close_if_full(&self.shared);
        Ok(())
    }

    /// Writes it as one with a commit to another store, which `other` makes and which must keep
    /// the mark. After a kill between the two, [`crate::Archive::open`] takes this half back.
    pub fn write_with<E: From<Error>>(
        &self,
        other: impl FnOnce(Mark) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut writer = self.shared.writer();
        writer.append(self, true)?;
        other(match &writer.open {
            Some(Open { file, .. }) => Mark { journal: file.number, offset: file.bytes },
            None => Mark { journal: self.shared.state().next_number, offset: 0 },
        })?;
        writer.close_if_full(&self.shared);
        Ok(())
    }
}

/// A journal is begun by the first commit that needs one, and never continued after a restart.
#[derive(Default)]
pub(crate) struct Writer {
    open: Option<Open>,
}

struct Open {
    file: JournalFile,
    encoder: Encoder,
    readings: usize,
    begun: Span,
}

impl Writer {
    fn append(&mut self, Commit { shared, batches }: &Commit, is_joint: bool) -> Result<(), Error> {
        let (batches, ran, limits) = {
            let state = shared.state();
            (state.pending.unwritten(*batches), state.ran, state.limits)
        };
        if batches.is_empty() {
            return Ok(());
        }
        let open = match &mut self.open {
            Some(open) => open,
            none => none.insert(Open::begin(shared, ran)?),
        };
        let (mut bytes, known) = (Vec::new(), open.encoder.known());
        frame::put(&mut bytes, &Record::Begin { ran, is_joint });
        open.encoder.encode(&batches, &mut bytes);
        bytes.resize(bytes.len().next_multiple_of(PAGE), 0);

        let JournalFile { file, path, bytes: end, clock, .. } = &mut open.file;
        reserve(file, *end, *end + bytes.len() as u64, limits.journal_bytes());
        if let Err(error) = file.write_all_at(&bytes, *end).and_then(|()| file.sync_data()) {
            // The next try is no shorter and starts at the same place, so this is only for a stop.
            file.set_len(*end).ok();
            open.encoder.forget_since(known);
            return Err(error).writing(path);
        }
        *end += bytes.len() as u64;
        *clock = batches.iter().fold(*clock, |clock, batch| clock.then(Clock::of(batch)));
        open.readings += batches.iter().map(|batch| batch.arrivals.len()).sum::<usize>();

        let mut state = shared.state();
        state.pending.release(batches.len());
        state.unsealed.pop_if(|last| last.is_open);
        state.unsealed.push(open.file.clone());
        Ok(())
    }

    /// Closes the journal if it is large enough, or has been open for too long.
    pub(crate) fn close_if_full(&mut self, shared: &Shared) {
        let Some(open) = &self.open else { return };
        let (limits, ran) = {
            let state = shared.state();
            (state.limits, state.ran)
        };
        if open.file.bytes >= limits.journal_bytes()
            || open.readings >= JOURNAL_READINGS
            || limits.file_span().is_some_and(|span| open.begun + span < ran)
        {
            self.close(shared);
        }
    }

    /// Leaves the open journal to be sealed.
    pub(crate) fn close(&mut self, shared: &Shared) {
        if self.open.take().is_some() {
            shared.state().unsealed.iter_mut().for_each(|journal| journal.is_open = false);
            keeper::wake(shared);
        }
    }
}

/// Has the file system set blocks aside, twice as many each time. Otherwise every commit also
/// rewrites its tables of free blocks, which can be more than the commit itself.
fn reserve(file: &File, old_end: u64, new_end: u64, most: u64) {
    if old_end.next_power_of_two() < new_end {
        let length = new_end.next_power_of_two().min(most);
        // Where it cannot, the commit only costs more.
        fallocate(file, FallocateFlags::KEEP_SIZE, 0, length).ok();
    }
}

impl Open {
    fn begin(shared: &Shared, begun: Span) -> Result<Self, Error> {
        let number = shared.state().next_number;
        let path = shared.folder.unsealed(number);
        let file = File::options().read(true).write(true).create(true).truncate(true).open(&path);
        let file = Arc::new(file.writing(&path)?);
        shared.folder.sync()?;
        let file =
            JournalFile { number, path, file, bytes: 0, clock: Clock::default(), is_open: true };
        let mut state = shared.state();
        state.take_number();
        state.unsealed.push(file.clone());
        Ok(Self { file, encoder: Encoder::default(), readings: 0, begun })
    }
}
