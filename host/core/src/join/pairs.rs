//! The live pairs of a pair query, kept so that each positive tuple gets its negative one.

use std::collections::BTreeMap;

use super::book::Observer;
use super::pairing::Partner;
use super::window::{Id, Window};
use crate::Time;
use crate::row::Sign;

/// The most live pairs.
const MAX_PAIRS: usize = if cfg!(test) { 50_000 } else { 20_000_000 };

#[derive(Debug, Default)]
pub(super) struct Pairs {
    /// A pair is filed under whichever reading expires first. Each list ascends.
    by_expiry: BTreeMap<(Time, Id), Vec<Id>>,
    len: usize,
    sorted: Vec<Id>,
}

impl Pairs {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Adds the pairs of the arrival `id`, or none of them if there is no room.
    pub(super) fn add(
        &mut self,
        id: Id,
        partners: &[Partner],
        window: &Window,
        observer: &mut impl Observer,
    ) -> bool {
        if self.len + partners.len() > MAX_PAIRS {
            return false;
        }
        self.len += partners.len();
        // In order of arrival, so that the output does not depend on the join's index.
        self.sorted.clear();
        self.sorted.extend(partners.iter().map(|partner| partner.id));
        self.sorted.sort_unstable();
        for &other in &self.sorted {
            let (new, old) = ((window.expiry(id), id), (window.expiry(other), other));
            self.by_expiry.entry(new.min(old)).or_default().push(new.max(old).1);
            observer.pair(window[id].at, Sign::Plus, &window[id], &window[other]);
        }
        true
    }

    pub(super) fn next_expiry(&self) -> Option<Time> {
        self.by_expiry.first_key_value().map(|(&(expiry, _), _)| expiry)
    }

    pub(super) fn expire(&mut self, now: Time, window: &Window, observer: &mut impl Observer) {
        while let Some(due) = self.by_expiry.first_entry().filter(|first| first.key().0 <= now) {
            let ((expiry, id), others) = due.remove_entry();
            self.len -= others.len();
            for other in others {
                observer.pair(expiry, Sign::Minus, &window[id], &window[other]);
            }
        }
    }

    /// Ends the pairs that `next` lacks, and forms those that only it has.
    pub(super) fn difference(
        &self,
        next: &Self,
        now: Time,
        window: &Window,
        observer: &mut impl Observer,
    ) {
        for (sign, these, those) in [(Sign::Minus, self, next), (Sign::Plus, next, self)] {
            let mut their_lists = those.by_expiry.iter().peekable();
            for (key, ours) in &these.by_expiry {
                while their_lists.next_if(|(theirs, _)| *theirs < key).is_some() {}
                let theirs = their_lists.next_if(|(theirs, _)| *theirs == key);
                let theirs = theirs.map_or(&[][..], |(_, list)| list);
                if ours != theirs {
                    for other in ours.iter().filter(|other| theirs.binary_search(other).is_err()) {
                        observer.pair(now, sign, &window[key.1], &window[*other]);
                    }
                }
            }
        }
    }
}
