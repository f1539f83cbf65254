//! Packs one sensor's readings into a block, and unpacks them.

use std::collections::BTreeMap;
use std::ops::Range;

use isotherm_core::{QuantityId, Reading, Time};

use crate::columns::{Integers, Values};
use crate::index::Period;
use crate::record::{Column, Description, Readings};

/// A block ends with the instant at which one quantity has this many readings,
const COLUMN_READINGS: usize = 8192;
/// or all of them together this many.
const BLOCK_READINGS: usize = 49_152;

#[derive(Default)]
pub(super) struct BlockBuilder {
    times: Vec<Time>,
    columns: BTreeMap<QuantityId, ColumnBuilder>,
    count: usize,
    longest: usize,
}

#[derive(Default)]
struct ColumnBuilder {
    next_row: usize,
    gaps: Vec<i64>,
    values: Vec<f64>,
}

impl BlockBuilder {
    pub(super) fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    pub(super) fn has_room_for(&self, reading: &Reading) -> bool {
        (self.longest < COLUMN_READINGS && self.count < BLOCK_READINGS)
            || self.times.last() == Some(&reading.time)
    }

    /// Takes readings in order of time, with no repeats.
    pub(super) fn push(&mut self, reading: &Reading) {
        if self.times.last() != Some(&reading.time) {
            self.times.push(reading.time);
        }
        let column = self.columns.entry(reading.quantity).or_default();
        column.gaps.push((self.times.len() - 1 - column.next_row) as i64);
        column.values.push(reading.value);
        column.next_row = self.times.len();
        self.count += 1;
        self.longest = self.longest.max(column.values.len());
    }

    pub(super) fn pack(self, sensor: &Description, quantities: &[String]) -> Readings<'static> {
        let column = |(quantity, ColumnBuilder { gaps, values, .. }): (QuantityId, _)| Column {
            quantity: quantities[quantity.index()].clone(),
            low: values.iter().copied().fold(f64::MAX, f64::min),
            high: values.iter().copied().fold(f64::MIN, f64::max),
            count: values.len() as u32,
            gaps: Integers::pack(gaps),
            values: Values::pack(&values),
        };
        Readings {
            sensor: sensor.clone(),
            period: Period::of(self.times.iter().copied()),
            rows: self.times.len() as u32,
            times: Integers::pack(self.times.iter().map(|time| time.micros())),
            columns: self.columns.into_iter().map(column).collect(),
        }
    }
}

/// Gives the readings within `range` of each column that `label` has a label for.
pub(crate) fn unpack<L: Copy>(
    block: &Readings<'_>,
    range: &Range<Time>,
    label: impl Fn(usize) -> Option<L>,
    mut sink: impl FnMut(L, Time, f64),
) -> Option<()> {
    let times = block.times.unpack(block.rows)?;
    for (number, column) in block.columns.iter().enumerate() {
        let Some(label) = label(number) else { continue };
        let (gaps, values) =
            (column.gaps.unpack(column.count)?, column.values.unpack(column.count)?);
        let mut rows = times.iter();
        for (gap, value) in gaps.into_iter().zip(values) {
            let time = Time::from_micros(*rows.nth(gap as usize)?);
            if range.contains(&time) {
                sink(label, time, value);
            }
        }
    }
    Some(())
}
