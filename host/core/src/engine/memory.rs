//! Shares the gateway's memory among its queries, so that one that grows cannot starve the others.

use super::ticks::Ticker;
use crate::Execution;

/// A part of a query that holds more as more readings come.
pub(crate) trait Growing {
    /// Roughly what it takes now.
    fn bytes(&self) -> usize;

    /// Has it turn readings away, and count them, while it takes this many bytes or more.
    fn allow(&mut self, bytes: usize);
}

/// Those of one query.
pub(super) fn parts<'a>(
    ticker: Option<&'a mut Ticker>,
    execution: &'a mut Execution,
) -> impl Iterator<Item = &'a mut dyn Growing> {
    let own: &mut dyn Growing = match execution {
        Execution::Subscription(it) => &mut **it,
        Execution::Join(it) => &mut **it,
        Execution::Summary(it) => &mut **it,
    };
    let with = ticker.into_iter().flat_map(Ticker::parts_mut);
    with.map(|part| part as &mut dyn Growing).chain([own])
}

/// Each part may take what the others leave of `total`, and in any case an equal share.
pub(super) fn share(total: usize, parts: Vec<&mut dyn Growing>) {
    let taken: usize = parts.iter().map(|part| part.bytes()).sum();
    let equal = total / parts.len().max(1);
    for part in parts {
        part.allow(total.saturating_sub(taken - part.bytes()).max(equal));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Growing for (usize, usize) {
        fn bytes(&self) -> usize {
            self.0
        }

        fn allow(&mut self, bytes: usize) {
            self.1 = bytes;
        }
    }

    fn allowed(taken: [usize; 3]) -> [usize; 3] {
        let mut parts = taken.map(|bytes| (bytes, 0));
        share(90, parts.iter_mut().map(|part| part as &mut dyn Growing).collect());
        parts.map(|(_, allowed)| allowed)
    }

    #[test]
    fn a_large_query_may_take_what_is_free_and_gives_way_as_small_ones_grow() {
        assert_eq!(allowed([10, 5, 0]), [85, 80, 75]);
        assert_eq!(allowed([85, 5, 0]), [85, 30, 30]);
        assert_eq!(allowed([85, 25, 20]), [45, 30, 30]);
    }
}
