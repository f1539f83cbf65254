//! A query's rows, and which of them must be judged when.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;

use super::alarm::Status;
use super::line::{Cell, Key};
use crate::Time;

/// A sensor, a group of sensors, or all of them.
pub(super) struct Row {
    pub(super) key: Key,
    /// Places among the query's members. They are put in order of id before they are judged, so
    /// that sums do not depend on who reported first.
    pub(super) members: Vec<usize>,
    pub(super) is_sorted: bool,
    /// Only an alarm uses it.
    pub(super) status: Status,
    /// Its columns at the last tick, while it is raised.
    pub(super) cells: Vec<Cell>,
    /// Its earliest timer.
    wake: Time,
}

/// Rows by their place. One that has lost its sensors stays, and is never due.
#[derive(Default)]
pub(super) struct Rows {
    rows: Vec<Row>,
    places: HashMap<Key, usize>,
    /// To be judged at the next tick.
    due: Vec<usize>,
    /// For each row. Every reading asks, so it is kept apart from the rest of the row.
    is_due: Vec<bool>,
    timers: BinaryHeap<Reverse<(Time, usize)>>,
}

impl Rows {
    pub(super) fn find(&self, key: &Key) -> Option<usize> {
        self.places.get(key).copied()
    }

    /// The place of the row with `key`, which is added if it is new.
    pub(super) fn add(&mut self, key: Key) -> usize {
        *self.places.entry(key).or_insert_with_key(|key| {
            self.rows.push(Row {
                key: key.clone(),
                members: Vec::new(),
                is_sorted: true,
                status: Status::default(),
                cells: Vec::new(),
                wake: Time::MAX,
            });
            self.is_due.push(false);
            self.rows.len() - 1
        })
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = &Row> {
        self.rows.iter()
    }

    /// Has `row` judged at the next tick.
    #[inline]
    pub(super) fn touch(&mut self, row: usize) {
        if !std::mem::replace(&mut self.is_due[row], true) {
            self.due.push(row);
        }
    }

    pub(super) fn are_all_due(&self) -> bool {
        self.due.len() == self.rows.len()
    }

    pub(super) fn touch_all(&mut self) {
        if !self.are_all_due() {
            (0..self.rows.len()).for_each(|row| self.touch(row));
        }
    }

    /// Has `row` judged at the first tick from `time` on, if not before. A row that is woken too
    /// early sets its timer again, so none is ever taken back, and one that is due needs none.
    pub(super) fn wake(&mut self, row: usize, time: Time) {
        if !self.is_due[row] && time < self.rows[row].wake {
            self.rows[row].wake = time;
            self.timers.push(Reverse((time, row)));
        }
    }

    /// The time from which some row must be judged.
    #[inline]
    pub(super) fn next_due(&self) -> Time {
        match self.due.is_empty() {
            true => self.timers.peek().map_or(Time::MAX, |&Reverse((time, _))| time),
            false => Time::MIN,
        }
    }

    /// The rows that are due at `tick`.
    pub(super) fn due(&mut self, tick: Time) -> &[usize] {
        while let Some(&Reverse((time, row))) = self.timers.peek().filter(|it| it.0.0 <= tick) {
            self.timers.pop();
            if self.rows[row].wake == time {
                self.rows[row].wake = Time::MAX;
                self.touch(row);
            }
        }
        &self.due
    }

    /// Moves the rows that are due to `out`.
    pub(super) fn take_due(&mut self, out: &mut Vec<usize>) {
        out.clear();
        std::mem::swap(&mut self.due, out);
        out.iter().for_each(|&row| self.is_due[row] = false);
    }
}

impl Index<usize> for Rows {
    type Output = Row;
    fn index(&self, row: usize) -> &Row {
        &self.rows[row]
    }
}

impl IndexMut<usize> for Rows {
    fn index_mut(&mut self, row: usize) -> &mut Row {
        &mut self.rows[row]
    }
}
