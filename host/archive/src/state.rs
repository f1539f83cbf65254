//! What the archive's threads share: which files there are, and what waits in memory.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};

use isotherm_core::{Span, Time};

use crate::cursor::Bookmark;
use crate::folder::{Folder, Listing};
use crate::journal::{Journal, JournalFile, Sealed, Writer};
use crate::keeper::Orders;
use crate::pending::{Batch, Pending};
use crate::segment::{Kind, Segment};
use crate::{Damage, Error, Limits};

pub(crate) struct Shared {
    pub(crate) folder: Folder,
    /// Never held across I/O, since the thread of the live queries takes it.
    state: Mutex<State>,
    /// Tells of a change in [`State::orders`].
    pub(crate) orders_changed: Condvar,
    /// Held across a commit. Take it before `state`.
    writer: Mutex<Writer>,
    /// Held while an import looks for repeats and writes the rest.
    pub(crate) importing: Mutex<()>,
}

impl Shared {
    pub(crate) fn new(folder: Folder, state: State) -> Arc<Self> {
        let (orders_changed, writer, importing) = Default::default();
        Arc::new(Self { folder, state: state.into(), orders_changed, writer, importing })
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn writer(&self) -> MutexGuard<'_, Writer> {
        lock(&self.writer)
    }

    /// Everything as of now. Its files stay readable, whatever is merged or evicted meanwhile.
    pub(crate) fn snapshot(&self) -> Snapshot {
        let mut state = self.state();
        let count = state.pending.close();
        Snapshot {
            segments: state.segments.clone(),
            sealed: state.sealed.clone(),
            unsealed: state.unsealed.clone(),
            pending: state.pending.unwritten(count),
        }
    }
}

/// A panic in a scan must not take the gateway with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each list is in order of writing.
pub(crate) struct State {
    pub(crate) segments: Vec<Arc<Segment>>,
    pub(crate) sealed: Vec<Sealed>,
    pub(crate) unsealed: Vec<JournalFile>,
    pub(crate) pending: Pending,
    /// The number of the next journal or import.
    pub(crate) next_number: u64,
    /// How long the archive has been open, over its whole life.
    pub(crate) ran: Span,
    pub(crate) limits: Limits,
    /// Windows need nothing that arrived before this.
    pub(crate) arrivals_from: Time,
    pub(crate) bookmarks: Vec<Weak<Bookmark>>,
    pub(crate) orders: Orders,
    pub(crate) damage: Vec<Damage>,
    pub(crate) evictions: Evictions,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Evictions {
    /// Segments of readings that have gone for lack of room.
    pub(crate) readings: u64,
    /// Sealed journals that have gone before their time.
    pub(crate) journals: u64,
    /// What the disk's margin leaves of [`Limits::bytes`], if not all.
    pub(crate) squeezed_to: Option<u64>,
}

impl State {
    /// Opens the unsealed journals of `listing`, and reads nothing.
    pub(crate) fn new(folder: &Folder, listing: Listing, limits: Limits) -> Result<Self, Error> {
        let Listing { unsealed, sealed, segments, .. } = listing;
        let numbers = segments.iter().map(|it| &it.label.last).chain(&unsealed).chain(&sealed);
        let next_number = numbers.max().map_or(1, |last| last + 1);
        let open = |number| JournalFile::open(number, folder.unsealed(number));
        Ok(Self {
            ran: segments.iter().map(|it| it.label.written.1).max().unwrap_or_default(),
            segments: segments.into_iter().map(Arc::new).collect(),
            sealed: Vec::new(),
            unsealed: unsealed.into_iter().map(open).collect::<Result<_, _>>()?,
            pending: Pending::default(),
            next_number,
            limits,
            arrivals_from: Time::MIN,
            bookmarks: Vec::new(),
            orders: Orders::default(),
            damage: Vec::new(),
            evictions: Evictions::default(),
        })
    }

    pub(crate) fn take_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number - 1
    }

    pub(crate) fn segments(&self, kind: Kind) -> impl Iterator<Item = &Arc<Segment>> {
        self.segments.iter().filter(move |segment| segment.label.kind == kind)
    }

    pub(crate) fn add_segment(&mut self, segment: Segment) {
        let place = self.segments.partition_point(|it| it.label.first <= segment.label.first);
        self.segments.insert(place, Arc::new(segment));
    }

    pub(crate) fn segment_bytes(&self, kind: Kind) -> u64 {
        self.segments(kind).map(|segment| segment.bytes).sum()
    }

    pub(crate) fn sealed_bytes(&self) -> u64 {
        self.sealed.iter().map(|journal| journal.bytes).sum()
    }

    pub(crate) fn unsealed_bytes(&self) -> u64 {
        self.unsealed.iter().map(|journal| journal.bytes).sum()
    }
}

pub(crate) struct Snapshot {
    pub(crate) segments: Vec<Arc<Segment>>,
    pub(crate) sealed: Vec<Sealed>,
    pub(crate) unsealed: Vec<JournalFile>,
    pub(crate) pending: Vec<Arc<Batch>>,
}

impl Snapshot {
    /// What is not yet committed, as the journal that it would make.
    pub(crate) fn uncommitted(&self) -> Journal {
        Journal::of(&self.pending)
    }
}
