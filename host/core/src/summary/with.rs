//! `WITH`: a stage in front of a query of any form, which adds its summaries' values to the readings.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::line::Line;
use super::queue::Queue;
use super::summariser::Summariser;
use super::table::Limits;
use crate::query::summary::{Column, Part, Rows, Type};
use crate::{Directory, DirectoryError, QuantityId, Reading, SensorId, Span, Time};

/// The running summaries of a `WITH`. It must always be given the same directory.
pub struct With {
    stages: Vec<Stage>,
    /// What has passed every stage, or come out of one.
    passed: Queue,
    max_waiting: usize,
    /// Values and readings for which there was no room.
    overflow: u64,
    lines: Vec<Line>,
}

struct Stage {
    name: String,
    summariser: Summariser,
    /// For each column of numbers, the quantity that it gives and hides.
    quantities: Vec<Option<Result<QuantityId, DirectoryError>>>,
}

impl With {
    /// Starts `parts`. They judge every tick that their readings reach, even before a registration.
    pub fn new(parts: &[Part], zone: &TimeZone, limits: Limits, directory: &mut Directory) -> Self {
        let stages = parts.iter().map(|Part { name, summary }| {
            let quantity =
                |it: &Column| (it.kind == Type::Number).then(|| directory.add_quantity(&it.name));
            Stage {
                name: name.clone(),
                quantities: summary.columns.iter().map(quantity).collect(),
                summariser: Summariser::new(Arc::clone(summary), zone, Time::MIN, limits),
            }
        });
        let (passed, max_waiting) = (Queue::default(), limits.waiting);
        Self { stages: stages.collect(), passed, max_waiting, overflow: 0, lines: Vec::new() }
    }

    /// The time by which every part has had a tick, from `time` on.
    pub fn first_tick(&self, time: Time) -> Option<Time> {
        self.summarisers().map(|part| part.tick_from(time)).max()
    }

    /// Takes a reading of any quantity.
    pub fn push(&mut self, reading: Reading, directory: &Directory) {
        self.offer(0, reading, directory);
    }

    /// Hands `reading` to the stages from `first` on, as far as one that hides its quantity.
    fn offer(&mut self, first: usize, reading: Reading, directory: &Directory) {
        for stage in &mut self.stages[first..] {
            stage.summariser.push(reading, directory);
            if stage.quantities.contains(&Some(Ok(reading.quantity))) {
                return;
            }
        }
        match self.passed.len() < self.max_waiting {
            true => self.passed.push(reading),
            false => self.overflow += 1,
        }
    }

    /// Goes on to `until`, or to the next tick if that is sooner, and says how far it got. What
    /// the query that follows is to read up to then goes to `out`, in order of time.
    pub fn step(&mut self, until: Time, directory: &mut Directory, out: &mut Vec<Reading>) -> Time {
        self.stages.iter_mut().for_each(|stage| stage.summariser.skip_idle_ticks(until));
        let ticks = self.summarisers().filter_map(Summariser::deadline);
        let reached = ticks.fold(until, Time::min);
        let mut lines = std::mem::take(&mut self.lines);
        for at in 0..self.stages.len() {
            self.stages[at].summariser.advance(reached, directory, &mut |line| lines.push(line));
            lines.drain(..).for_each(|line| self.derive(at, &line, directory));
        }
        self.lines = lines;
        out.clear();
        while self.passed.pop_instant(reached, out).is_some() {}
        reached
    }

    /// Makes a reading of each number in a line of the stage at `at`.
    fn derive(&mut self, at: usize, line: &Line, directory: &mut Directory) {
        let Ok(sensor) = self.stages[at].sensor_of(line, directory) else {
            return self.overflow += 1;
        };
        for (column, cell) in line.cells.iter().enumerate() {
            match self.stages[at].quantities[column].as_ref().zip(cell.number()) {
                Some((&Ok(quantity), value)) => {
                    self.offer(
                        at + 1,
                        Reading { sensor, quantity, time: line.tick, value },
                        directory,
                    );
                }
                Some((Err(_), _)) => self.overflow += 1,
                None => {}
            }
        }
    }

    /// The time up to which [`Self::step`] can give nothing, unless more readings come.
    pub fn deadline(&self) -> Option<Time> {
        self.summarisers().filter_map(Summariser::deadline).chain(self.passed.earliest()).min()
    }

    /// The earliest time of a reading that matters to the values from `time` on.
    pub fn earliest_needed(&self, time: Time) -> Time {
        self.summarisers().rfold(time, |time, stage| time.min(stage.earliest_needed(time)))
    }

    /// Where a replay ends that runs on from its `last` reading for the summary that `follows`:
    /// with the last period that holds that instant, or a value that sums it up.
    pub fn end_of_periods(with: Option<&Self>, follows: &Summariser, last: Time) -> Time {
        let stages = with.into_iter().flat_map(Self::summarisers).chain([follows]);
        let ends = stages.scan(last, |instant, stage| {
            Some(stage.end_of_period(*instant).inspect(|&end| *instant = end - Span::TICK))
        });
        ends.flatten().last().unwrap_or(last)
    }

    /// Each part, in order.
    pub fn summarisers(&self) -> impl DoubleEndedIterator<Item = &Summariser> {
        self.stages.iter().map(|stage| &stage.summariser)
    }

    pub(crate) fn summarisers_mut(&mut self) -> impl Iterator<Item = &mut Summariser> {
        self.stages.iter_mut().map(|stage| &mut stage.summariser)
    }

    /// Takes `sensor` out of every part, until it reports again.
    pub fn forget(&mut self, sensor: SensorId, directory: &Directory) {
        self.stages.iter_mut().for_each(|stage| stage.summariser.forget(sensor, directory));
    }

    /// How many readings and values there was no room for, between the parts.
    pub fn overflow(&self) -> u64 {
        self.overflow
    }
}

impl Stage {
    /// The row's sensor, or else one of the row's own, with its keys as tags.
    fn sensor_of(
        &self,
        line: &Line,
        directory: &mut Directory,
    ) -> Result<SensorId, DirectoryError> {
        let mut values = line.key.iter().map(|value| value.as_deref().unwrap_or_default());
        if self.summariser.plan().rows == Rows::EachSensor {
            return directory.add_sensor(values.next().unwrap_or_default());
        }
        let id = values.fold(self.name.clone(), |id, value| id + "/" + value);
        let sensor = directory.add_sensor(&id)?;
        // Another query may have given the same sensor other tags, and it keeps those.
        let (position, mut tags) =
            (directory.sensor(sensor).position, directory.sensor(sensor).tags.clone());
        let keys = line.heading.keys.iter().zip(line.key.iter());
        tags.extend(
            keys.filter_map(|(name, value)| Some((name.clone(), value.as_deref()?.to_owned()))),
        );
        directory.describe(sensor, position, tags);
        Ok(sensor)
    }
}
