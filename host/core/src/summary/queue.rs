//! Readings that wait for their turn, handed out in order of time.

use std::collections::{BTreeMap, VecDeque};

use crate::{Reading, Time};

/// Costs next to nothing while readings come in order.
#[derive(Default)]
pub(super) struct Queue {
    in_order: VecDeque<Reading>,
    /// Those that came after a later one, by time and turn.
    overtaken: BTreeMap<(Time, u64), Reading>,
    turns: u64,
}

impl Queue {
    #[inline]
    pub(super) fn push(&mut self, reading: Reading) {
        if self.in_order.back().is_none_or(|last| last.time <= reading.time) {
            self.in_order.push_back(reading);
        } else {
            self.push_overtaken(reading);
        }
    }

    #[cold]
    fn push_overtaken(&mut self, reading: Reading) {
        self.turns += 1;
        self.overtaken.insert((reading.time, self.turns), reading);
    }

    pub(super) fn len(&self) -> usize {
        self.in_order.len() + self.overtaken.len()
    }

    /// The time of the earliest reading.
    pub(super) fn earliest(&self) -> Option<Time> {
        let overtaken = self.overtaken.first_key_value().map(|(_, reading)| reading);
        self.in_order.front().into_iter().chain(overtaken).map(|reading| reading.time).min()
    }

    /// Appends the readings of the earliest instant to `out`, if that is no later than `until`.
    pub(super) fn pop_instant(&mut self, until: Time, out: &mut Vec<Reading>) -> Option<Time> {
        let time = self.earliest().filter(|&time| time <= until)?;
        let count = self.in_order.partition_point(|it| it.time <= time);
        out.extend(self.in_order.range(..count));
        self.in_order.drain(..count);
        while let Some(first) = self.overtaken.first_entry().filter(|it| it.key().0 == time) {
            out.push(first.remove());
        }
        Some(time)
    }
}
