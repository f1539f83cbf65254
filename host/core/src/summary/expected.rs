//! Sensors that will belong to an alarm even if they never report.

use std::collections::VecDeque;

use foldhash::HashSet;

use crate::{SensorId, Time};

#[derive(Default)]
pub(super) struct Expected {
    /// Each with the time from which it belongs, in order of that.
    waiting: VecDeque<(Time, SensorId)>,
    /// No sensor is expected twice, so one that has been forgotten stays so.
    known: HashSet<SensorId>,
}

impl Expected {
    pub(super) fn add(&mut self, sensor: SensorId, from: Time) {
        if self.known.insert(sensor) {
            self.waiting.push_back((from, sensor));
        }
    }

    pub(super) fn remove(&mut self, sensor: SensorId) {
        self.known.insert(sensor);
        self.waiting.retain(|&(_, other)| other != sensor);
    }

    #[inline]
    pub(super) fn earliest(&self) -> Time {
        self.waiting.front().map_or(Time::MAX, |&(time, _)| time)
    }

    /// Takes out the next sensor that belongs at `tick`.
    pub(super) fn pop(&mut self, tick: Time) -> Option<SensorId> {
        self.waiting.pop_front_if(|(time, _)| *time <= tick).map(|(_, sensor)| sensor)
    }
}
