//! Picks the entries that pass a test, with as few branches as it can.

use isotherm_sdk::join::ReadingId;

use crate::shelf::{Entry, PAGE};

/// A power of two, so that an index into it needs a mask and no check.
const ROOM: usize = 8 * PAGE;

/// WASM looks at its deadline on each turn of a loop, so a turn deals with this many entries.
const STRIDE: usize = 4;

pub(crate) struct Sieve {
    ids: Box<[ReadingId; ROOM]>,
    len: usize,
}

impl Sieve {
    pub(crate) fn new() -> Self {
        Self { ids: Box::new([ReadingId::default(); ROOM]), len: 0 }
    }

    /// Keeps the ids of those `entries`, at most a page of them, that pass `test`.
    #[inline(always)]
    pub(crate) fn sift(
        &mut self,
        entries: &[Entry],
        test: impl Fn(&Entry) -> bool,
        partners: &mut Vec<ReadingId>,
    ) {
        if self.len + entries.len() >= ROOM {
            self.empty_into(partners);
        }
        let (ids, mut len) = (&mut *self.ids, self.len);
        // Whether an entry passes is a coin toss, so write each and advance without a branch.
        let mut offer = |entry: &Entry| {
            ids[len % ROOM] = entry.id;
            len += usize::from(test(entry));
        };
        let (strides, rest) = entries.as_chunks::<STRIDE>();
        strides.iter().for_each(|stride| stride.iter().for_each(&mut offer));
        rest.iter().for_each(offer);
        self.len = len;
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

    pub(crate) fn empty_into(&mut self, partners: &mut Vec<ReadingId>) {
        partners.extend_from_slice(&self.ids[..std::mem::take(&mut self.len)]);
    }
}
