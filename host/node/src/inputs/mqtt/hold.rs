//! The last values of sensors that report only on change, and when to repeat each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use isotherm_core::Span;
use isotherm_core::engine::{Input, Sample};

use super::fault::{Cause, Fault};
use crate::manifest::Hold;

/// Ids can come from messages, so the number of held values needs a bound.
pub(super) const MAX_HELD: usize = 100_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Held {
    value: f64,
    every: Duration,
    due: Instant,
    until: Instant,
    /// Whether the sensor has reported a fault since.
    ended: bool,
}

impl Held {
    /// A value that was already `age` old when it came.
    pub(super) fn new(value: f64, hold: Hold, age: Span, now: Instant) -> Self {
        let left = Duration::from(hold.duration).saturating_sub(age.into());
        let every = hold.every.into();
        Self { value, every, due: now + every, until: now + left, ended: false }
    }

    pub(super) fn due_at(self, due: Instant) -> Self {
        Self { due, ..self }
    }
}

/// An entry's index, a sensor and a quantity.
type Key = (usize, Arc<str>, Arc<str>);
type ByName<T> = HashMap<Arc<str>, T>;

#[derive(Debug, Default)]
pub(super) struct Holds {
    /// Nested, so that borrowed names can find a value.
    values: HashMap<usize, ByName<ByName<Held>>>,
    /// One alarm for each value. A new message moves `due` and leaves the alarm early, which
    /// keeps the heap off the path of messages.
    alarms: BinaryHeap<Reverse<(Instant, Key)>>,
}

impl Holds {
    fn find(&mut self, entry: usize, sensor: &str, quantity: &str) -> Option<&mut Held> {
        self.values.get_mut(&entry)?.get_mut(sensor)?.get_mut(quantity)
    }

    pub(super) fn keep(&mut self, entry: usize, sample: Sample, held: Held) -> Result<(), Fault> {
        if let Some(old) = self.find(entry, sample.sensor, sample.quantity) {
            // A value that would run out sooner was measured earlier, and has come out of order.
            if held.until >= old.until {
                *old = held;
            }
            return Ok(());
        }
        if self.alarms.len() >= MAX_HELD {
            let message = format!("{MAX_HELD} values are already held");
            return Err(Cause::NotHeld.because(message, "check where `mqtt.id` takes ids from"));
        }
        let (sensor, quantity): (Arc<str>, Arc<str>) =
            (sample.sensor.into(), sample.quantity.into());
        let of_sensor = self.values.entry(entry).or_default().entry(sensor.clone());
        of_sensor.or_default().insert(quantity.clone(), held);
        self.alarms.push(Reverse((held.due, (entry, sensor, quantity))));
        Ok(())
    }

    /// Each value that is still believed, with its entry's index and for how much longer.
    pub(super) fn live(&self, now: Instant) -> impl Iterator<Item = (usize, Sample<'_>, Span)> {
        self.alarms.iter().filter_map(move |Reverse((_, (entry, sensor, quantity)))| {
            let held = self.values.get(entry)?.get(sensor)?.get(quantity).filter(|it| !it.ended)?;
            let sample = Sample { sensor, quantity, time: None, value: held.value };
            Some((*entry, sample, held.until.checked_duration_since(now)?.into()))
        })
    }

    /// Stops repeating a value, because its sensor has since reported a fault.
    pub(super) fn end(&mut self, entry: usize, sensor: &str, quantity: &str) {
        if let Some(held) = self.find(entry, sensor, quantity) {
            held.ended = true;
        }
    }

    /// Keeps the values of the entries in `moves`, each under its new index.
    pub(super) fn renumber(&mut self, moves: &HashMap<usize, usize>) {
        let values = self.values.drain().filter_map(|(was, held)| Some((*moves.get(&was)?, held)));
        self.values = values.collect();
        let moved = |Reverse((at, (was, sensor, quantity)))| {
            Some(Reverse((at, (*moves.get(&was)?, sensor, quantity))))
        };
        self.alarms = self.alarms.drain().filter_map(moved).collect();
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.alarms.peek().map(|Reverse((at, _))| *at)
    }

    pub(super) fn tick(&mut self, now: Instant, mut emit: impl FnMut(usize, Input)) {
        while self.deadline().is_some_and(|at| at <= now)
            && let Some(Reverse((_, key))) = self.alarms.pop()
        {
            let (entry, sensor, quantity) = (key.0, &*key.1, &*key.2);
            let live = self.find(entry, sensor, quantity).filter(|h| !h.ended && now < h.until);
            let Some(held) = live else {
                emit(entry, Input::Lapsed(sensor, quantity));
                self.forget(&key);
                continue;
            };
            if held.due <= now {
                emit(
                    entry,
                    Input::Sample(Sample { sensor, quantity, time: None, value: held.value }),
                );
                // After a stall there is one repeat, not a burst of those that were missed.
                let on_time = held.due + held.every;
                held.due = if on_time > now { on_time } else { now + held.every };
            }
            let due = held.due;
            self.alarms.push(Reverse((due, key)));
        }
    }

    fn forget(&mut self, (entry, sensor, quantity): &Key) {
        let Some(sensors) = self.values.get_mut(entry) else { return };
        let Some(quantities) = sensors.get_mut(sensor) else { return };
        quantities.remove(quantity);
        if quantities.is_empty() {
            sensors.remove(sensor);
        }
    }
}
