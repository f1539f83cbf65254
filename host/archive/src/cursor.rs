//! A durable place in the order of writing, from which an export goes on.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use isotherm_core::{Arrival, Directory, Reading, Time};
use serde::{Deserialize, Serialize};

use crate::damage::DamageLog;
use crate::error::At;
use crate::folder::Folder;
use crate::index::Head;
use crate::journal::JournalFile;
use crate::segment::{Kind, Segment};
use crate::source::Source;
use crate::state::Shared;
use crate::{Error, frame};

const EXTENSION: &str = "cursor";
/// A delivery ends with the block at which it reaches this many readings.
const DELIVERY: usize = 4096;

/// Everything under a lower number has been delivered, and this much of `number`.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Place {
    number: u64,
    within: Within,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Within {
    #[default]
    Nothing,
    /// So many of a journal's arrivals.
    Arrivals(u64),
    /// The blocks before `offset`, of the segment that covers the numbers from `first` to `last`.
    Blocks { first: u64, last: u64, offset: u64 },
}

/// What the archive's thread knows of an open cursor.
#[derive(Default)]
pub(crate) struct Bookmark {
    /// No merge reaches across it, so that nothing is delivered twice for that.
    pub(crate) number: AtomicU64,
    /// Segments that were evicted before it had passed them.
    pub(crate) missed: AtomicU64,
}

/// Some readings, in no particular order.
pub struct Delivery {
    /// Their sensors, as they were when they were written.
    pub directory: Directory,
    /// Perhaps none.
    pub readings: Vec<Reading>,
    end: Place,
}

/// Gives each of the gateway's own committed readings at least once, whatever its date, so also
/// those that come late or are imported.
pub struct Cursor {
    shared: Arc<Shared>,
    name: String,
    place: Place,
    saved: Place,
    bookmark: Arc<Bookmark>,
}

impl Cursor {
    pub(crate) fn open(shared: Arc<Shared>, name: &str) -> Result<Self, Error> {
        let place = load(&path(&shared.folder, name))?;
        let bookmark = Arc::new(Bookmark { number: place.number.into(), ..Bookmark::default() });
        let mut state = shared.state();
        state.bookmarks.retain(|bookmark| bookmark.strong_count() > 0);
        state.bookmarks.push(Arc::downgrade(&bookmark));
        drop(state);
        Ok(Self { shared, name: name.to_owned(), place, saved: place, bookmark })
    }

    /// What comes next, until it is [passed](Self::pass); none if the cursor has caught up.
    pub fn peek(&self) -> Result<Option<Delivery>, Error> {
        let Place { number, within } = self.place;
        let state = self.shared.state();
        let segment = state.segments(Kind::Readings).find(|it| it.label.last >= number).cloned();
        let unsealed = state.unsealed.iter().find(|it| it.number >= number).cloned();
        let begun = matches!(within, Within::Arrivals(_));
        let sealed = state.sealed.iter().find(|it| begun && it.number == number).copied();
        drop(state);

        let sealed = sealed.map(|it| it.open(&self.shared.folder)).transpose()?.flatten();
        match (sealed.or(unsealed), segment) {
            (Some(journal), None) => Ok(self.peek_journal(&journal)),
            (Some(journal), Some(segment)) if journal.number <= segment.label.first.max(number) => {
                Ok(self.peek_journal(&journal))
            }
            (_, segment) => segment.map(|segment| self.peek_segment(segment)).transpose(),
        }
    }

    /// Moves past `delivery`. That is durable only after [`Self::save`].
    pub fn pass(&mut self, delivery: &Delivery) {
        self.place = delivery.end;
        self.bookmark.number.store(self.place.number, Ordering::Relaxed);
    }

    /// Stores its place, if that has moved. Each call costs the disk a few pages.
    pub fn save(&mut self) -> Result<(), Error> {
        if self.place != self.saved {
            let (folder, mut bytes) = (&self.shared.folder, Vec::new());
            (0..2).for_each(|_| frame::put(&mut bytes, &self.place));
            let mut draft = folder.draft(&format!("{}.{EXTENSION}", self.name))?;
            draft.write(&bytes)?;
            folder.publish(draft, &path(folder, &self.name))?;
            self.saved = self.place;
        }
        Ok(())
    }

    /// How many segments have been evicted before it had passed them, since it was opened.
    pub fn missed(&self) -> u64 {
        self.bookmark.missed.load(Ordering::Relaxed)
    }

    fn peek_journal(&self, file: &JournalFile) -> Option<Delivery> {
        let (journal, number) = (file.read(&mut DamageLog::new(&self.shared)), file.number);
        let passed = match self.place.within {
            Within::Arrivals(passed) if self.place.number == number => passed,
            _ => 0,
        };
        if file.is_open && passed >= journal.count() {
            return None;
        }
        // Damage shifts the count, so such a journal goes whole, rather than with a gap.
        let (passed, most) =
            if journal.damage.is_empty() { (passed, DELIVERY) } else { (0, usize::MAX) };
        let (mut delivery, head, mut count) = (Gathering::default(), journal.head(), 0_u64);
        for frame in &journal.frames {
            let skipped = passed.saturating_sub(count) as usize;
            count += u64::from(frame.piece.count);
            if count > passed {
                let arrivals = journal.arrivals(&frame.piece).into_iter().skip(skipped);
                let own = arrivals.filter(|arrival| journal.is_own(&arrival.reading));
                own.for_each(|Arrival { reading, .. }| delivery.add(reading, &head));
            }
            if delivery.readings.len() >= most {
                break;
            }
        }
        Some(delivery.until(match file.is_open || count < journal.count() {
            true => Place { number, within: Within::Arrivals(count) },
            false => Place { number: number + 1, within: Within::Nothing },
        }))
    }

    fn peek_segment(&self, segment: Arc<Segment>) -> Result<Delivery, Error> {
        let (first, last) = (segment.label.first, segment.label.last);
        let passed = match self.place.within {
            Within::Blocks { first: from, last: to, offset } if (from, to) == (first, last) => {
                offset
            }
            _ => 0,
        };
        let (source, log) = (Source::Segment(segment), &mut DamageLog::new(&self.shared));
        let (index, mut delivery) = (source.index(log)?, Gathering::default());
        for piece in index.pieces.iter().filter(|piece| piece.extent.offset >= passed) {
            if delivery.readings.len() >= DELIVERY {
                let within = Within::Blocks { first, last, offset: piece.extent.offset };
                return Ok(delivery.until(Place { number: first, within }));
            }
            let same = |sensor, quantity| Some((sensor, quantity));
            let add = |reading| delivery.add(reading, &index.head);
            source.readings(piece, &(Time::MIN..Time::MAX), same, log, add)?;
        }
        Ok(delivery.until(Place { number: last + 1, within: Within::Nothing }))
    }
}

#[derive(Default)]
struct Gathering {
    directory: Directory,
    readings: Vec<Reading>,
}

impl Gathering {
    /// Takes a reading whose numbers index `head`.
    fn add(&mut self, reading: Reading, head: &Head) {
        let described = &head.owners[reading.sensor.index()].description;
        let quantity = self.directory.add_quantity(&head.quantities[reading.quantity.index()]);
        let (Ok(sensor), Ok(quantity)) = (self.directory.add_sensor(&described.name), quantity)
        else {
            return;
        };
        let known = self.directory.sensor(sensor);
        if (known.position, known.tags) != (described.position, &described.tags) {
            self.directory.describe(sensor, described.position, described.tags.clone());
        }
        self.readings.push(Reading { sensor, quantity, ..reading });
    }

    fn until(self, end: Place) -> Delivery {
        Delivery { directory: self.directory, readings: self.readings, end }
    }
}

fn path(folder: &Folder, name: &str) -> PathBuf {
    folder.path().join(format!("{name}.{EXTENSION}"))
}

/// A cursor that is new, or whose file is damaged through and through, is at the beginning.
fn load(path: &Path) -> Result<Place, Error> {
    let bytes = if path.exists() { fs::read(path).reading(path)? } else { Vec::new() };
    Ok(frame::walk(&bytes).flatten().next().map(|(_, place)| place).unwrap_or_default())
}

/// The highest number at which any stored cursor stands.
pub(crate) fn furthest(folder: &Folder) -> Result<u64, Error> {
    paths(folder)?.iter().try_fold(0, |furthest, path| Ok(load(path)?.number.max(furthest)))
}

/// The files of all cursors, open or not.
pub(crate) fn paths(folder: &Folder) -> Result<Vec<PathBuf>, Error> {
    let paths = fs::read_dir(folder.path()).reading(folder.path())?.flatten().map(|it| it.path());
    Ok(paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION)).collect())
}
