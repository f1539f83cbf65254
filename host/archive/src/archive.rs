//! The archive of a running gateway.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use isotherm_core::{Arrival, Directory, SensorId, Span, Time};

use crate::damage::DamageLog;
use crate::error::At;
use crate::folder::{self, Folder};
use crate::journal::{JournalFile, Sealed};
use crate::keeper::{self, Effort};
use crate::segment::Kind;
use crate::state::{Shared, State};
use crate::{
    Commit, Cursor, Damage, Error, Import, Limits, Line, Mark, Reader, Recall, cursor, recall,
};

/// How the archive is doing. Counts are since it was opened.
#[derive(Clone, Debug, Default)]
pub struct Status {
    /// The size of the segments of readings.
    pub reading_bytes: u64,
    /// The size of the segments of results.
    pub result_bytes: u64,
    /// The size of the journals, sealed or not.
    pub journal_bytes: u64,
    /// Readings that were never stored, because too many waited for the disk.
    pub unwritten_readings: u64,
    /// The same for results and changes of state.
    pub unwritten_lines: u64,
    /// Sealed journals that went before their time, for [`Limits::arrival_bytes`].
    pub journals_cut: u64,
    /// What the disk's margin leaves of [`Limits::bytes`], once that has cost something.
    pub squeezed_to: Option<u64>,
    /// The first few places of damage that have been met.
    pub damage: Vec<Damage>,
    /// Why the last sealing, merging or eviction failed.
    pub error: Option<Error>,
}

/// Takes readings and results without touching the disk. Dropping it stops its thread, and loses
/// what is not committed.
pub struct Archive {
    shared: Arc<Shared>,
    /// How long it had run before it was opened this time.
    ran_before: Span,
    keeper: Option<JoinHandle<()>>,
}

impl Archive {
    /// Opens or makes the archive at `path`, for which the caller holds a lock.
    ///
    /// `confirmed` is the mark that the last [`Commit::write_with`] stored.
    pub fn open(path: &Path, limits: Limits, confirmed: Option<Mark>) -> Result<Self, Error> {
        fs::create_dir_all(path).writing(path)?;
        let folder = Folder::new(path);
        let listing = folder.list()?;
        folder.mark_format()?;
        listing.leftovers.iter().try_for_each(|path| folder::remove(path))?;
        let sealed = listing.sealed.clone();
        let mut state = State::new(&folder, listing, limits)?;
        // Even if every file has been evicted, no number that is stored elsewhere comes again.
        let stored = confirmed.map_or(0, |mark| mark.journal).max(cursor::furthest(&folder)?);
        state.next_number = state.next_number.max(stored + 1);

        let shared = Shared::new(folder, state);
        read_journals(&shared, &sealed, confirmed)?;
        let ran_before = shared.state().ran;
        let keeper = keeper::start(shared.clone()).reading(path)?;
        Ok(Self { shared, ran_before, keeper: Some(keeper) })
    }

    /// Takes arrivals, in order. A sensor that `entry_of` gives no manifest entry for is another
    /// gateway's, and its readings are kept only to be [recalled](Self::recall).
    pub fn add_arrivals<'a>(
        &self,
        arrivals: &[Arrival],
        directory: &Directory,
        entry_of: impl Fn(SensorId) -> Option<&'a str>,
    ) {
        self.shared.state().pending.add_arrivals(arrivals, directory, entry_of);
    }

    /// Takes a result of `query`, or a change of its state.
    pub fn add_line(&self, query: &str, line: Line) {
        self.shared.state().pending.add_line(query, line);
    }

    /// Notes that the clock has stepped back to `now`. Readings that are dated later are no longer
    /// recalled, but scans still give them.
    pub fn step_back(&self, now: Time) {
        self.shared.state().pending.step_back(now);
    }

    /// Whether anything waits for a commit.
    pub fn has_uncommitted(&self) -> bool {
        !self.shared.state().pending.is_empty()
    }

    /// Whether so much waits that the next commit should come early.
    pub fn is_pressing(&self) -> bool {
        self.shared.state().pending.is_pressing()
    }

    /// A commit of all that it has taken so far.
    pub fn commit(&self) -> Commit {
        Commit { batches: self.shared.state().pending.close(), shared: self.shared.clone() }
    }

    /// Has its thread enforce `limits`, and let go of journals that end before `arrivals_from`.
    /// Call this every few seconds. `uptime` is the monotonic time since it was opened.
    pub fn maintain(&self, limits: Limits, arrivals_from: Time, uptime: Span) {
        let mut state = self.shared.state();
        (state.limits, state.arrivals_from) = (limits, arrivals_from);
        state.ran = self.ran_before + uptime;
        drop(state);
        keeper::wake(&self.shared);
    }

    /// Waits until its thread has done what is due.
    pub fn settle(&self) -> Result<(), Error> {
        keeper::finish(&self.shared, Effort::Due)
    }

    /// Seals all that is committed and merges all that can be, without waiting for more to come.
    pub fn compact(&self) -> Result<(), Error> {
        self.shared.writer().close(&self.shared);
        keeper::finish(&self.shared, Effort::Utmost)
    }

    /// What has arrived from `from` on.
    pub fn recall(&self, from: Time) -> Recall {
        Recall::new(&self.shared, from)
    }

    /// The time of the latest arrival that can be recalled.
    pub fn latest(&self) -> Option<Time> {
        recall::latest(&self.shared)
    }

    /// A handle for other threads to scan through.
    pub fn reader(&self) -> Reader {
        Reader(self.shared.clone())
    }

    /// Begins an import, which any thread may carry out.
    pub fn import(&self) -> Import {
        Import::new(self.shared.clone())
    }

    /// Opens the cursor called `name`, which must be fit for a file's name. A new one begins with
    /// the oldest reading.
    pub fn cursor(&self, name: &str) -> Result<Cursor, Error> {
        Cursor::open(self.shared.clone(), name)
    }

    /// How it is doing.
    pub fn status(&self) -> Status {
        let state = self.shared.state();
        Status {
            reading_bytes: state.segment_bytes(Kind::Readings),
            result_bytes: state.segment_bytes(Kind::Results),
            journal_bytes: state.sealed_bytes() + state.unsealed_bytes(),
            unwritten_readings: state.pending.dropped_readings,
            unwritten_lines: state.pending.dropped_lines,
            journals_cut: state.evictions.journals,
            squeezed_to: state.evictions.squeezed_to,
            damage: state.damage.clone(),
            error: state.orders.error.clone(),
        }
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        keeper::stop(&self.shared);
        self.keeper.take().map(JoinHandle::join);
    }
}

/// Learns what the clock did in each journal, and takes back a joint commit that was not finished.
fn read_journals(shared: &Arc<Shared>, sealed: &[u64], mark: Option<Mark>) -> Result<(), Error> {
    let mut log = DamageLog::new(shared);
    for &number in sealed {
        let file = JournalFile::open(number, shared.folder.sealed(number))?;
        let clock = file.read(&mut log).clock;
        shared.state().sealed.push(Sealed { number, bytes: file.bytes, clock });
    }
    let unsealed = std::mem::take(&mut shared.state().unsealed);
    for mut file in unsealed {
        let mut journal = file.read(&mut log);
        let (number, bytes) = (file.number, file.bytes);
        let at = |offset| Mark { journal: number, offset };
        if let Some(offset) =
            journal.last_joint.filter(|&it| mark.is_some_and(|mark| mark <= at(it)))
        {
            let opened = File::options().write(true).open(&file.path);
            opened.and_then(|it| it.set_len(offset).and(it.sync_data())).writing(&file.path)?;
            file.bytes = offset;
            journal = file.read(&mut log);
        }
        if mark.is_some_and(|mark| mark.journal == number && mark.offset > bytes) {
            log.note(Damage::at(&file.path, bytes));
        }
        file.clock = journal.clock;
        let mut state = shared.state();
        state.ran = state.ran.max(journal.written.unwrap_or_default().1);
        state.unsealed.push(file);
    }
    Ok(())
}
