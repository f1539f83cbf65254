//! Which segments to merge. Slow sensors compress well only over days, so small segments are merged
//! again and again; but the disk wears, so fast sensors' readings are merged just once.

use std::sync::Arc;

use isotherm_core::Span;

use crate::segment::Segment;

/// How many segments are worth a merge, while more can still join them.
const FAN_IN: usize = 16;

pub(super) struct Policy {
    /// The most bytes in one merge. A segment of a quarter of that is left alone.
    pub(super) max_bytes: u64,
    /// The longest time over which one segment may have been written.
    pub(super) max_span: Option<Span>,
    /// The numbers at which cursors stand.
    pub(super) bookmarks: Vec<u64>,
    /// Whether to merge without waiting for more.
    pub(super) is_eager: bool,
}

impl Policy {
    /// Some neighbours among `segments`, which are in order of writing.
    pub(super) fn next_merge<'a>(
        &self,
        segments: &'a [Arc<Segment>],
    ) -> Option<&'a [Arc<Segment>]> {
        let is_apart = |a: &Segment, b: &Segment| {
            self.bookmarks.iter().any(|number| (a.label.first..=b.label.last).contains(number))
        };
        segments.chunk_by(|a, b| !is_apart(a, b)).find_map(|mut rest| {
            loop {
                let run = rest.split_off(..self.fitting(rest).max(1))?;
                let is_complete = self.is_eager || !rest.is_empty();
                let chosen = if is_complete { Some(run) } else { balanced(run) };
                if let Some(chosen) = chosen.filter(|chosen| chosen.len() > 1) {
                    return Some(chosen);
                }
            }
        })
    }

    /// How many of the first `segments` may become one.
    fn fitting(&self, segments: &[Arc<Segment>]) -> usize {
        let mut bytes = 0;
        let fits = |segment: &&Arc<Segment>| {
            bytes += segment.bytes;
            let (from, to) = (segments[0].label.written.0, segment.label.written.1);
            segment.bytes < self.max_bytes / 4
                && bytes <= self.max_bytes
                && self.max_span.is_none_or(|span| to <= from + span)
                && !segment.is_damaged()
        };
        segments.iter().take_while(fits).count()
    }
}

/// The longest end of `run` that is worth a merge, and in which every segment at least doubles.
fn balanced(run: &[Arc<Segment>]) -> Option<&[Arc<Segment>]> {
    (0..=run.len().checked_sub(FAN_IN)?).map(|start| &run[start..]).find(|end| {
        let total: u64 = end.iter().map(|segment| segment.bytes).sum();
        end.iter().all(|segment| 2 * segment.bytes <= total)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::segment::{Kind, Label};

    /// How often a byte is merged on average, and how many segments are left.
    fn run(count: u64, bytes: u64) -> (f64, usize) {
        let policy =
            Policy { max_bytes: 8 << 20, max_span: None, bookmarks: vec![], is_eager: false };
        let segment = |first, last, bytes| {
            let label = Label { kind: Kind::Readings, first, last, written: Default::default() };
            Arc::new(Segment::new("".into(), label, bytes))
        };
        let (mut segments, mut written) = (Vec::new(), 0);
        for number in 0..count {
            segments.push(segment(number, number, bytes));
            while let Some(run) = policy.next_merge(&segments) {
                let (first, last) = (run[0].label.first, run[run.len() - 1].label.last);
                let merged = segment(first, last, run.iter().map(|it| it.bytes).sum());
                written += merged.bytes;
                segments.retain(|it| !(first..=last).contains(&it.label.first));
                segments.insert(segments.partition_point(|it| it.label.first < first), merged);
            }
        }
        (written as f64 / (count * bytes) as f64, segments.len())
    }

    #[test]
    fn fast_sensors_are_merged_once_and_slow_ones_into_few_files() {
        assert_eq!(run(2000, 300_000), (1.0, 125));
        let (merges, files) = run(2000, 2000);
        assert!(merges < 8.0 && files < 24, "{merges} merges, {files} files");
    }
}
