//! Merges sorted runs into one stream, and drops repeats.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use foldhash::HashSet;
use isotherm_core::{QuantityId, Reading, SensorId, Time};

use crate::sorter::Run;

pub(crate) struct Merge {
    /// Each run that has more to give, with its next reading.
    runs: Vec<(Run, Reading)>,
    /// The runs by their next time. On a tie the earlier run comes first, as in the file.
    queue: BinaryHeap<Reverse<(Time, usize)>>,
    repeats: Repeats,
    /// A batch ends with the instant at which it reaches this size.
    batch: usize,
}

impl Merge {
    pub(crate) fn new(sorted: Vec<Run>, batch: usize) -> io::Result<Self> {
        let (mut runs, mut queue) = (Vec::new(), BinaryHeap::new());
        for mut run in sorted {
            if let Some(first) = run.next()? {
                queue.push(Reverse((first.time, runs.len())));
                runs.push((run, first));
            }
        }
        Ok(Self { runs, queue, repeats: Repeats::default(), batch })
    }

    pub(crate) fn next_time(&self) -> Option<Time> {
        self.queue.peek().map(|&Reverse((time, _))| time)
    }

    pub(crate) fn repeated(&self) -> u64 {
        self.repeats.count
    }

    /// Appends whole instants to `batch`, up to and including `until`.
    pub(crate) fn fill(&mut self, batch: &mut Vec<Reading>, until: Time) -> io::Result<()> {
        while let Some(&Reverse((time, index))) = self.queue.peek() {
            let full =
                batch.len() >= self.batch && batch.last().is_some_and(|last| last.time < time);
            if full || time > until {
                break;
            }
            self.queue.pop();
            self.repeats.move_to(time);
            let (run, head) = &mut self.runs[index];
            let mut next = Some(*head);
            while let Some(reading) = next.filter(|reading| reading.time == time) {
                if self.repeats.is_first(&reading) {
                    batch.push(reading);
                }
                next = run.next()?;
            }
            if let Some(later) = next {
                *head = later;
                self.queue.push(Reverse((later.time, index)));
            }
        }
        Ok(())
    }
}

/// Remembers who has reported at the current instant.
#[derive(Default)]
struct Repeats {
    now: Time,
    /// Each sensor's latest instant, and its first quantity then. That spares most files the set.
    latest: Vec<(Time, QuantityId)>,
    others: HashSet<(SensorId, QuantityId)>,
    count: u64,
}

impl Repeats {
    fn move_to(&mut self, time: Time) {
        if time != self.now {
            self.now = time;
            self.others.clear();
        }
    }

    #[inline]
    fn is_first(&mut self, &Reading { sensor, quantity, time, .. }: &Reading) -> bool {
        if sensor.index() >= self.latest.len() {
            self.latest.resize(sensor.index() + 1, (Time::MIN, quantity));
        }
        let latest = &mut self.latest[sensor.index()];
        if latest.0 != time {
            *latest = (time, quantity);
            return true;
        }
        let first = latest.1 != quantity && self.others.insert((sensor, quantity));
        self.count += u64::from(!first);
        first
    }
}
