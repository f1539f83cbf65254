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

impl Sieve {
    pub(crate) fn new() -> Self {
        Self { ids: Box::new([ReadingId::default(); ROOM]), len: 0 }
    }

    /// Keeps the ids of those `items`, at most a page of them, that `judge` passes.
    #[inline(always)]
    pub(crate) fn sift<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        partners: &mut Vec<ReadingId>,
        mut judge: impl FnMut(T) -> (ReadingId, bool),
    ) {
        if self.len + items.len() >= ROOM {
            self.empty_into(partners);
        }
        let (ids, mut len) = (&mut *self.ids, self.len);
        // Whether an item passes is a coin toss, so write each and advance without a branch.
        for (id, passes) in items.map(&mut judge) {
            ids[len % ROOM] = id;
            len += usize::from(passes);
        }
        self.len = len;
    }

    /// Keeps the ids of those `entries` that pass `test`.
    #[inline(always)]
    pub(crate) fn sift_page(
        &mut self,
        entries: &[Entry],
        test: impl Fn(&Entry) -> bool,
        partners: &mut Vec<ReadingId>,
    ) {
        let (strides, rest) = entries.as_chunks::<STRIDE>();
        for stride in strides {
            self.sift(stride.iter(), partners, |it| (it.id, test(it)));
        }
        self.sift(rest.iter(), partners, |it| (it.id, test(it)));
    }

    /// The same in a function of its own, where a long loop keeps its values in registers.
    #[inline(never)]
    pub(crate) fn sift_many(
        &mut self,
        entries: &[Entry],
        test: impl Fn(&Entry) -> bool,
        partners: &mut Vec<ReadingId>,
    ) {
        self.sift_page(entries, test, partners);
    }

    #[inline(never)]
    pub(crate) fn empty_into(&mut self, partners: &mut Vec<ReadingId>) {
        partners.extend_from_slice(&self.ids[..std::mem::take(&mut self.len)]);
    }
}
