//! Picks the entries that pass a test, with as few branches as it can.

use isotherm_sdk::join::ReadingId;

use crate::shelf::{Entry, PAGE};

/// A power of two, so that an index into it needs a mask and no check.
const ROOM: usize = 8 * PAGE;

/// WASM looks at its deadline on each turn of a loop, so a turn deals with this many entries.
pub(crate) const STRIDE: usize = 4;

pub(crate) struct Sieve {
    ids: Box<[ReadingId; ROOM]>,
    len: usize,
}

/// A sieve that has room, with its length where a register can hold it.
pub(crate) struct Opening<'a> {
    ids: &'a mut [ReadingId; ROOM],
    len: usize,
}

impl Opening<'_> {
    /// Whether an id passes is a coin toss, so this writes each and advances without a branch.
    #[inline(always)]
    pub(crate) fn offer(&mut self, id: ReadingId, passes: bool) {
        self.ids[self.len % ROOM] = id;
        self.len += usize::from(passes);
    }
}

impl Sieve {
    pub(crate) fn new() -> Self {
        Self { ids: Box::new([ReadingId::default(); ROOM]), len: 0 }
    }

    /// Lets `fill` offer up to `count` ids, which are at most a page.
    #[inline(always)]
    pub(crate) fn open(
        &mut self,
        count: usize,
        partners: &mut Vec<ReadingId>,
        fill: impl FnOnce(&mut Opening),
    ) {
        if self.len + count >= ROOM {
            self.empty_into(partners);
        }
        let mut opening = Opening { ids: &mut self.ids, len: self.len };
        fill(&mut opening);
        self.len = opening.len;
    }

    /// Keeps the ids of those `entries`, at most a page of them, that pass `test`.
    #[inline(always)]
    pub(crate) fn sift(
        &mut self,
        entries: &[Entry],
        test: impl Fn(&Entry) -> bool,
        partners: &mut Vec<ReadingId>,
    ) {
        self.open(entries.len(), partners, |opening| {
            let mut offer = |entry: &Entry| opening.offer(entry.id, test(entry));
            let (strides, rest) = entries.as_chunks::<STRIDE>();
            strides.iter().for_each(|stride| stride.iter().for_each(&mut offer));
            rest.iter().for_each(offer);
        });
    }

    /// The same in a function of its own, where a long loop keeps its values in registers.
    #[inline(never)]
    pub(crate) fn sift_many(
        &mut self,
        entries: &[Entry],
        test: impl Fn(&Entry) -> bool,
        partners: &mut Vec<ReadingId>,
    ) {
        self.sift(entries, test, partners);
    }

    #[inline(never)]
    pub(crate) fn empty_into(&mut self, partners: &mut Vec<ReadingId>) {
        partners.extend_from_slice(&self.ids[..std::mem::take(&mut self.len)]);
    }
}
