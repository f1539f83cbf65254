//! Lets the oldest files go, by order of writing.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use isotherm_core::Time;

use crate::Error;
use crate::error::At;
use crate::folder;
use crate::segment::{Kind, Segment};
use crate::state::{Shared, State};

/// How much of the disk it leaves free, or a tenth of the disk if that is less.
const MARGIN: u64 = 256 << 20;
/// What it may take even within the margin.
const LEAST: u64 = 4 << 20;

/// The most that segments of this kind may take of `room`.
pub(super) fn share(kind: Kind, room: u64) -> u64 {
    match kind {
        Kind::Readings => room,
        Kind::Results => room / 10,
    }
}

pub(super) struct Evictor {
    /// Segments whose files are removed once no scan reads them.
    retired: Vec<Arc<Segment>>,
    /// The most that the archive has held.
    peak: u64,
    /// What the disk has room for.
    disk_room: u64,
}

impl Evictor {
    pub(super) fn new(shared: &Shared) -> Self {
        Self { retired: Vec::new(), peak: total(&shared.state()), disk_room: u64::MAX }
    }

    /// The most that the archive may take.
    pub(super) fn room(&self, state: &State) -> u64 {
        state.limits.bytes.min(self.disk_room)
    }

    pub(super) fn retire(&mut self, segments: Vec<Arc<Segment>>) {
        self.retired.extend(segments);
    }

    pub(super) fn evict(&mut self, shared: &Shared) -> Result<(), Error> {
        let path = shared.folder.path();
        let disk = rustix::fs::statvfs(path).map_err(std::io::Error::from).reading(path)?;
        let retired: u64 = self.retired.iter().map(|segment| segment.bytes).sum();
        let (size, free) = (disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize + retired);

        let mut state = shared.state();
        self.disk_room = disk_room(size, free, total(&state), self.peak);
        let journals = take_journals(&mut state);
        self.take_segments(&mut state);
        self.peak = self.peak.max(total(&state).min(self.disk_room));
        drop(state);

        journals.into_iter().try_for_each(|it| folder::remove(&shared.folder.sealed(it)))?;
        let mut unread = self.retired.extract_if(.., |segment| Arc::strong_count(segment) == 1);
        unread.try_for_each(|segment| folder::remove(&segment.path))
    }

    fn take_segments(&mut self, state: &mut State) {
        let room = self.room(state);
        let is_squeezed = room < state.limits.bytes;
        state.evictions.squeezed_to.take_if(|_| !is_squeezed);
        for kind in [Kind::Results, Kind::Readings] {
            let journals = state.sealed_bytes() + state.limits.journal_bytes();
            let others = journals + state.segment_bytes(Kind::Results);
            let allowed = match kind {
                Kind::Readings => room.saturating_sub(others).max(room / 2),
                Kind::Results => share(kind, room),
            };
            let mut bytes = state.segment_bytes(kind);
            while let Some(place) = state.segments.iter().position(|it| it.label.kind == kind) {
                let label = state.segments[place].label;
                let is_aged = state.limits.age.is_some_and(|age| label.written.1 + age < state.ran);
                if !is_aged && bytes <= allowed {
                    break;
                }
                if kind == Kind::Readings {
                    state.evictions.readings += u64::from(!is_aged);
                    for bookmark in state.bookmarks.iter().filter_map(Weak::upgrade) {
                        let is_behind = bookmark.number.load(Ordering::Relaxed) <= label.last;
                        bookmark.missed.fetch_add(is_behind.into(), Ordering::Relaxed);
                    }
                }
                if is_squeezed && !is_aged {
                    state.evictions.squeezed_to = Some(room);
                }
                bytes -= state.segments[place].bytes;
                self.retired.push(state.segments.remove(place));
            }
        }
    }
}

impl Drop for Evictor {
    fn drop(&mut self) {
        // A scan that outlives the archive has nobody left to answer.
        self.retired.iter().for_each(|segment| drop(folder::remove(&segment.path)));
    }
}

/// Takes out the sealed journals that windows no longer need or have no room for.
fn take_journals(state: &mut State) -> Vec<u64> {
    let later = state.unsealed.iter().map(|it| it.clock.ceiling).min().unwrap_or(Time::MAX);
    let mut latest = Vec::from_iter(state.sealed.iter().rev().scan(later, |ceiling, journal| {
        let latest = journal.clock.latest.min(*ceiling);
        *ceiling = journal.clock.ceiling.min(*ceiling);
        Some(latest)
    }));
    let (mut bytes, mut count) = (state.sealed_bytes(), 0);
    while let Some(latest) = latest.pop() {
        let is_aged = latest < state.arrivals_from;
        if !is_aged && bytes <= state.limits.arrival_bytes {
            break;
        }
        state.evictions.journals += u64::from(!is_aged);
        bytes -= state.sealed[count].bytes;
        count += 1;
    }
    state.sealed.drain(..count).map(|journal| journal.number).collect()
}

fn total(state: &State) -> u64 {
    let segments: u64 = state.segments.iter().map(|segment| segment.bytes).sum();
    segments + state.sealed_bytes() + state.unsealed_bytes()
}

/// The archive does not grow into the margin. Nor does it shrink for another program that fills
/// the disk, which would cost the whole past and only delay the end.
fn disk_room(size: u64, free: u64, held: u64, peak: u64) -> u64 {
    (held + free).saturating_sub(MARGIN.min(size / 10)).max(peak).max(LEAST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stops_growing_at_the_margin_and_does_not_shrink_for_others() {
        let room = |size: u64, free: u64, held: u64| {
            disk_room(size << 20, free << 20, held << 20, held << 20) >> 20
        };
        assert_eq!(room(16_000, 1000, 100), 844);
        assert_eq!(room(16_000, 256, 100), 100);
        assert_eq!(room(16_000, 0, 100), 100);
        assert_eq!(room(100, 50, 10), 50);
        assert_eq!(room(16_000, 20, 0), 4);
    }
}
