//! How much the archive keeps, and the sizes of files that follow from that.

use isotherm_core::Span;

/// How much the archive may keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Of all its files. Results may take a tenth.
    pub bytes: u64,
    /// Counted from when something was written, and only while the archive is open, since a
    /// clock that is wrong must delete nothing.
    pub age: Option<Span>,
    /// Of the sealed journals that windows are rebuilt from. They count towards `bytes`, but push
    /// out no more than half of the readings.
    pub arrival_bytes: u64,
}

impl Limits {
    /// What is evicted at one go is about this share of the whole, or less.
    const PARTS: u64 = 16;

    /// The size at which a journal is sealed. Every scan reads the open one.
    pub(crate) fn journal_bytes(&self) -> u64 {
        (self.bytes / Self::PARTS).min(self.arrival_bytes / 4).clamp(8 << 10, 1 << 20)
    }

    /// The most bytes that are merged into one segment, out of a share of `bytes`.
    pub(crate) fn segment_bytes(bytes: u64) -> u64 {
        (bytes / Self::PARTS).min(8 << 20)
    }

    /// The most readings that an import holds in memory, and writes as one segment.
    pub(crate) fn import_readings(&self) -> usize {
        (self.bytes / Self::PARTS / 2).clamp(1 << 10, 1 << 18) as usize
    }

    /// The longest that one file may be written to.
    pub(crate) fn file_span(&self) -> Option<Span> {
        self.age.map(|age| age.scaled(1.0 / Self::PARTS as f64))
    }
}
