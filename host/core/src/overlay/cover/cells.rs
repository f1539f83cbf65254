//! Boxes over axes that have been cut into a finite number of cells.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

/// Some of the cells of one axis, a bit each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cells(SmallVec<[u64; 2]>);

impl Cells {
    /// The cells `chosen`, of an axis that has `length`.
    pub(super) fn new(length: usize, chosen: impl IntoIterator<Item = usize>) -> Self {
        let mut words: SmallVec<_> = smallvec![0; length.div_ceil(64)];
        for cell in chosen {
            words[cell / 64] |= 1 << (cell % 64);
        }
        Self(words)
    }

    /// As [`Self::new`], a word at a time.
    pub(super) fn run(length: usize, chosen: Range<usize>) -> Self {
        let from = |cell: usize, word: usize| {
            u64::MAX.unbounded_shl(cell.saturating_sub(64 * word) as u32)
        };
        Self(
            (0..length.div_ceil(64))
                .map(|word| from(chosen.start, word) & !from(chosen.end, word))
                .collect(),
        )
    }

    pub(super) fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub(super) fn has(&self, cell: usize) -> bool {
        self.0[cell / 64] & (1 << (cell % 64)) != 0
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(ours, theirs)| ours & theirs != 0)
    }

    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(ours, theirs)| ours & !theirs == 0)
    }

    pub(super) fn within(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(ours, theirs)| ours & theirs).collect())
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(ours, theirs)| ours & !theirs).collect())
    }
}

/// The product of some cells on each axis.
#[derive(Clone, Debug, Default)]
pub(super) struct Region(pub(super) Vec<Cells>);

impl Region {
    pub(super) fn has(&self, point: &[usize]) -> bool {
        self.0.iter().zip(point).all(|(cells, &cell)| cells.has(cell))
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(ours, theirs)| ours.meets(theirs))
    }

    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(ours, theirs)| ours.is_within(theirs))
    }

    pub(super) fn volume(&self) -> f64 {
        self.0.iter().map(|cells| cells.count() as f64).product()
    }
}
