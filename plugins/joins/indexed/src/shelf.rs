//! The readings of one cell, in order of key.

use isotherm_sdk::join::ReadingId;
use isotherm_sdk::similarity::Key;
use isotherm_sdk::{SensorId, Time};

use crate::sieve::Sieve;

/// A page splits at this many entries, which bounds what an insertion has to move.
pub(crate) const PAGE: usize = 128;
/// Up to this many, testing each entry is quicker than a search.
const FEW: usize = 24;

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) key: f64,
    pub(crate) expiry: Time,
    pub(crate) sensor: SensorId,
    pub(crate) id: ReadingId,
}

/// A sorted list in pages, none of them empty. Expired entries go in bulk, now and then.
#[derive(Default)]
pub(crate) struct Shelf {
    pages: Vec<Vec<Entry>>,
    /// Insertions left before the next tidying.
    credit: usize,
}

impl Shelf {
    /// Sifts out the entries whose keys are in `range`, and that pass `test`.
    #[inline(always)]
    pub(crate) fn gather(
        &self,
        range: Key,
        test: impl Fn(&Entry) -> bool + Copy,
        sieve: &mut Sieve,
        partners: &mut Vec<ReadingId>,
    ) {
        let in_range = move |it: &Entry| (range.low <= it.key) & (it.key <= range.high);
        match &self.pages[..] {
            [] => {}
            [few] if few.len() <= FEW => sieve.sift(few, |it| in_range(it) & test(it), partners),
            _ => self.search(range, |page| sieve.sift_many(page, test, partners)),
        }
    }

    /// Shows `visit` the entries whose keys are in `range`, a page's worth at a time.
    #[inline(never)]
    fn search(&self, range: Key, mut visit: impl FnMut(&[Entry])) {
        for page in &self.pages[self.page_for(range.low)..] {
            let (start, end) = match &page[..] {
                [first, .., last] if range.low <= first.key && last.key <= range.high => {
                    (0, page.len())
                }
                _ => (
                    page.partition_point(|entry| entry.key < range.low),
                    page.partition_point(|entry| entry.key <= range.high),
                ),
            };
            visit(&page[start..end]);
            if end < page.len() {
                break;
            }
        }
    }

    pub(crate) fn insert(&mut self, entry: Entry, now: Time) {
        if self.credit == 0 {
            self.tidy(now);
        }
        self.credit -= 1;
        let number = self.page_for(entry.key);
        let Some(page) = self.pages.get_mut(number) else { return self.pages.push(vec![entry]) };
        page.insert(page.partition_point(|other| other.key <= entry.key), entry);
        if page.len() >= PAGE {
            let upper = page.split_off(PAGE / 2);
            self.pages.insert(number + 1, upper);
        }
    }

    /// Drops what has expired. It is due again once the shelf has grown by a quarter.
    pub(crate) fn tidy(&mut self, now: Time) {
        self.pages.retain_mut(|page| {
            page.retain(|entry| entry.expiry > now);
            !page.is_empty()
        });
        self.credit = self.pages.iter().map(Vec::len).sum::<usize>() / 4 + 2;
    }

    /// The first page that reaches up to `key`, or else the last.
    fn page_for(&self, key: f64) -> usize {
        let all_but_last = &self.pages[..self.pages.len().saturating_sub(1)];
        all_but_last.partition_point(|page| page.last().is_some_and(|last| last.key < key))
    }
}
