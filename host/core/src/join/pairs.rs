//! The live pairs of a pair query, kept so that each positive tuple gets its negative one.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::num::Wrapping;
use std::ops::RangeBounds;

use foldhash::quality::FixedState;

use super::observer::Observer;
use super::pairing::Partner;
use super::window::{Id, Window};
use crate::Time;
use crate::row::Sign;

/// The sum of some pairs' hashes. It lets a swap pass over what agrees without reading it.
type Digest = Wrapping<u64>;

/// A reading's expiry and id.
type Key = (Time, Id);

const FIRST: Key = (Time::MIN, 0);

/// The partners that outlive one reading.
#[derive(Debug, Default)]
struct List {
    /// Ascending.
    others: Vec<Id>,
    digest: Digest,
}

#[derive(Debug, Default)]
pub(super) struct Pairs {
    /// A pair is filed under whichever reading expires first.
    by_expiry: BTreeMap<Key, List>,
    len: usize,
    digest: Digest,
    sorted: Vec<Id>,
}

impl Pairs {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Adds the pairs of the arrival `id`.
    pub(super) fn add(
        &mut self,
        id: Id,
        partners: &[Partner],
        window: &Window,
        observer: &mut impl Observer,
    ) {
        self.len += partners.len();
        // In order of arrival, so that the output does not depend on the join's index.
        self.sorted.clear();
        self.sorted.extend(partners.iter().map(|partner| partner.id));
        self.sorted.sort_unstable();
        for &other in &self.sorted {
            let (new, old) = ((window.expiry(id), id), (window.expiry(other), other));
            let hash = Wrapping(FixedState::default().hash_one((id, other)));
            let list = self.by_expiry.entry(new.min(old)).or_default();
            list.others.push(new.max(old).1);
            list.digest += hash;
            self.digest += hash;
            observer.pair(window[id].at, Sign::Plus, &window[id], &window[other]);
        }
    }

    pub(super) fn next_expiry(&self) -> Option<Time> {
        self.by_expiry.first_key_value().map(|(&(expiry, _), _)| expiry)
    }

    pub(super) fn expire(&mut self, now: Time, window: &Window, observer: &mut impl Observer) {
        while let Some(due) = self.by_expiry.first_entry().filter(|first| first.key().0 <= now) {
            let ((expiry, id), List { others, digest }) = due.remove_entry();
            self.len -= others.len();
            self.digest -= digest;
            for other in others {
                observer.pair(expiry, Sign::Minus, &window[id], &window[other]);
            }
        }
    }

    /// Roughly.
    pub(super) fn bytes(&self) -> usize {
        self.len * 2 * size_of::<Id>() + self.by_expiry.len() * 2 * size_of::<(Key, List)>()
    }

    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        (self.digest, self.len) == (other.digest, other.len)
    }

    /// Ends the pairs that `next` lacks, and forms those that only it has.
    pub(super) fn difference(
        &self,
        next: &Self,
        at: (Time, &Window),
        observer: &mut impl Observer,
    ) {
        if !self.agrees_with(next) {
            self.part_of_difference(next, FIRST, usize::MAX, at, observer);
        }
    }

    /// The same from the list `from` on, for about `work` lists and pairs. Gives the list to go on
    /// from, if one is left.
    fn part_of_difference(
        &self,
        next: &Self,
        from: Key,
        mut work: usize,
        (now, window): (Time, &Window),
        observer: &mut impl Observer,
    ) -> Option<Key> {
        let [mut olds, mut news] = [self, next].map(|it| it.by_expiry.range(from..).peekable());
        let none = List::default();
        loop {
            let key = *[olds.peek(), news.peek()].into_iter().flatten().map(|it| it.0).min()?;
            let Some(left) = work.checked_sub(1) else { return Some(key) };
            work = left;
            let [old, new] = [&mut olds, &mut news]
                .map(|lists| lists.next_if(|it| *it.0 == key).map_or(&none, |it| it.1));
            if (old.digest, old.others.len()) != (new.digest, new.others.len()) {
                compare(&old.others, &new.others, |sign, other| {
                    work = work.saturating_sub(1);
                    observer.pair(now, sign, &window[key.1], &window[other]);
                });
            }
        }
    }

    /// Forms the pairs of the lists within `keys`.
    pub(super) fn restate(
        &self,
        keys: impl RangeBounds<Key>,
        (now, window): (Time, &Window),
        observer: &mut impl Observer,
    ) {
        for (&(_, id), list) in self.by_expiry.range(keys) {
            let form = |&other: &Id| observer.pair(now, Sign::Plus, &window[id], &window[other]);
            list.others.iter().for_each(form);
        }
    }
}

/// What a swap has changed, and has yet to be written. The pairs in force stand still meanwhile.
pub(super) struct Difference {
    /// Those that were in force, from the list `from` on.
    old: Pairs,
    from: Key,
}

impl Difference {
    pub(super) fn from(old: Pairs) -> Self {
        Self { old, from: FIRST }
    }

    /// Writes about `work` lists and pairs, and gives what is left.
    pub(super) fn write(
        mut self,
        new: &Pairs,
        work: usize,
        at: (Time, &Window),
        observer: &mut impl Observer,
    ) -> Option<Self> {
        self.from = self.old.part_of_difference(new, self.from, work, at, observer)?;
        self.old.by_expiry = self.old.by_expiry.split_off(&self.from);
        Some(self)
    }

    /// Forms the pairs that are live for someone who has read all that is written so far.
    pub(super) fn restate(&self, new: &Pairs, at: (Time, &Window), observer: &mut impl Observer) {
        new.restate(..self.from, at, observer);
        self.old.restate(self.from.., at, observer);
    }
}

/// Reports what only one of two ascending lists has.
fn compare(mut old: &[Id], mut new: &[Id], mut report: impl FnMut(Sign, Id)) {
    while let ([a, old_rest @ ..], [b, new_rest @ ..]) = (old, new) {
        match a.cmp(b) {
            Ordering::Equal => (old, new) = (old_rest, new_rest),
            Ordering::Less => {
                report(Sign::Minus, *a);
                old = old_rest;
            }
            Ordering::Greater => {
                report(Sign::Plus, *b);
                new = new_rest;
            }
        }
    }
    old.iter().for_each(|&a| report(Sign::Minus, a));
    new.iter().for_each(|&b| report(Sign::Plus, b));
}
