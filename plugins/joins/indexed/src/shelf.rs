//! The readings of one cell, in order of key.

use isotherm_sdk::join::ReadingId;
use isotherm_sdk::similarity::Key;
use isotherm_sdk::{Point, SensorId, Time};

/// A page splits at this many entries, which bounds what an insertion has to move.
pub(crate) const PAGE: usize = 128;
const FEW: usize = 24;

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) key: f64,
    pub(crate) expiry: Time,
    pub(crate) at: Point,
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
    /// Every entry, if they are so few that testing each is quicker than a search.
    pub(crate) fn few(&self) -> Option<&[Entry]> {
        match &self.pages[..] {
            [page] if page.len() <= FEW => Some(page),
            _ => None,
        }
    }

    /// Shows `visit` the entries whose keys are in `range`, a page's worth at a time.
    pub(crate) fn search(&self, range: Key, mut visit: impl FnMut(&[Entry])) {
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
