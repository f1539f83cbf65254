//! What has been handed to the archive and is not yet in a journal.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use isotherm_core::{Arrival, Directory, QuantityId, Reading, SensorId, Time};

use crate::Line;
use crate::record::{Description, NamedSensor, Names};

/// The most readings that wait for a disk that takes no more.
const MAX_READINGS: usize = 1_000_000;
/// The same for results, in bytes.
pub(crate) const MAX_TEXT: usize = 32 << 20;

/// Stands alone: its readings' numbers index its own names.
#[derive(Default)]
pub(crate) struct Batch {
    /// Before all else in it, the clock stepped back to this time.
    pub(crate) stepped_back: Option<Time>,
    pub(crate) names: Names,
    pub(crate) arrivals: Vec<Arrival>,
    /// By query.
    pub(crate) lines: BTreeMap<String, Vec<Line>>,
}

impl Batch {
    fn is_empty(&self) -> bool {
        self.stepped_back.is_none() && self.arrivals.is_empty() && self.lines.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct Pending {
    closed: VecDeque<Arc<Batch>>,
    /// How many batches have ever been written.
    written: u64,
    open: Batch,
    /// The open batch's numbers, by the directory's, as of that revision of it.
    sensors: HashMap<SensorId, SensorId>,
    quantities: HashMap<QuantityId, QuantityId>,
    revision: u64,
    readings: usize,
    text: usize,
    pub(crate) dropped_readings: u64,
    pub(crate) dropped_lines: u64,
}

impl Pending {
    pub(crate) fn add_arrivals<'a>(
        &mut self,
        arrivals: &[Arrival],
        directory: &Directory,
        entry_of: impl Fn(SensorId) -> Option<&'a str>,
    ) {
        if std::mem::replace(&mut self.revision, directory.revision()) != self.revision {
            self.sensors.clear();
        }
        let taken = arrivals.len().min(MAX_READINGS - self.readings);
        self.readings += taken;
        self.dropped_readings += (arrivals.len() - taken) as u64;
        let names = &mut self.open.names;
        for &Arrival { at, reading } in &arrivals[..taken] {
            let sensor = *self.sensors.entry(reading.sensor).or_insert_with(|| {
                names.sensors.push(Arc::new(NamedSensor {
                    description: Description::of(directory.sensor(reading.sensor)),
                    entry: entry_of(reading.sensor).map(str::to_owned),
                    since: reading.time,
                }));
                SensorId(names.sensors.len() as u32 - 1)
            });
            let quantity = *self.quantities.entry(reading.quantity).or_insert_with(|| {
                names.quantities.push(directory.quantity(reading.quantity).to_owned());
                QuantityId(names.quantities.len() as u32 - 1)
            });
            self.open
                .arrivals
                .push(Arrival { at, reading: Reading { sensor, quantity, ..reading } });
        }
    }

    pub(crate) fn add_line(&mut self, query: &str, line: Line) {
        if self.text + line.size() > MAX_TEXT {
            self.dropped_lines += 1;
            return;
        }
        self.text += line.size();
        match self.open.lines.get_mut(query) {
            Some(lines) => lines.push(line),
            None => drop(self.open.lines.insert(query.to_owned(), vec![line])),
        }
    }

    pub(crate) fn step_back(&mut self, now: Time) {
        self.close();
        self.open.stepped_back = Some(now);
    }

    /// Ends the open batch, and says how many there have ever been.
    pub(crate) fn close(&mut self) -> u64 {
        if !self.open.is_empty() {
            self.closed.push_back(Arc::new(std::mem::take(&mut self.open)));
            self.sensors.clear();
            self.quantities.clear();
        }
        self.written + self.closed.len() as u64
    }

    /// Those of the first `count` batches that are not yet written.
    pub(crate) fn unwritten(&self, count: u64) -> Vec<Arc<Batch>> {
        self.closed.iter().take(count.saturating_sub(self.written) as usize).cloned().collect()
    }

    /// Lets go of the `count` oldest batches, which a journal now holds.
    pub(crate) fn release(&mut self, count: usize) {
        for batch in self.closed.drain(..count) {
            self.readings -= batch.arrivals.len();
            self.text -= batch.lines.values().flatten().map(Line::size).sum::<usize>();
        }
        self.written += count as u64;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.closed.is_empty() && self.open.is_empty()
    }

    pub(crate) fn is_pressing(&self) -> bool {
        self.readings >= MAX_READINGS / 8 || self.text >= MAX_TEXT / 8
    }
}
