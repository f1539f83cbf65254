//! Finds the terms whose range holds a value, without testing each.

use std::ops::RangeInclusive;

#[derive(Debug)]
struct Entry<T> {
    low: f64,
    high: f64,
    /// The greatest `high` in the subtree of which this is the root.
    reach: f64,
    item: T,
}

/// An interval tree laid out in a sorted vector, each slice with its root in the middle. It is
/// built on the first search after a change, so that adding many terms costs one sort.
#[derive(Debug)]
pub(super) struct Index<T> {
    entries: Vec<Entry<T>>,
    built: bool,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), built: true }
    }
}

impl<T: Copy> Index<T> {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn insert(&mut self, values: &RangeInclusive<f64>, item: T) {
        let (low, high) = (*values.start(), *values.end());
        self.entries.push(Entry { low, high, reach: high, item });
        self.built = false;
    }

    pub(super) fn retain(&mut self, keep: impl Fn(T) -> bool) {
        self.entries.retain(|entry| keep(entry.item));
        self.built = false;
    }

    /// Adds to `found` the items whose range holds `value`, and returns how many were tested.
    pub(super) fn find(&mut self, value: f64, found: &mut Vec<T>) -> u64 {
        if !std::mem::replace(&mut self.built, true) {
            self.entries.sort_by(|a, b| a.low.total_cmp(&b.low));
            build(&mut self.entries);
        }
        search(&self.entries, value, found)
    }
}

fn build<T>(entries: &mut [Entry<T>]) -> f64 {
    let (left, rest) = entries.split_at_mut(entries.len() / 2);
    let Some((root, right)) = rest.split_first_mut() else { return f64::NEG_INFINITY };
    root.reach = root.high.max(build(left)).max(build(right));
    root.reach
}

fn search<T: Copy>(entries: &[Entry<T>], value: f64, found: &mut Vec<T>) -> u64 {
    let (left, rest) = entries.split_at(entries.len() / 2);
    let Some((root, right)) = rest.split_first() else { return 0 };
    if root.reach < value {
        return 1;
    }
    let mut tested = 1 + search(left, value, found);
    if root.low <= value {
        if value <= root.high {
            found.push(root.item);
        }
        tested += search(right, value, found);
    }
    tested
}
