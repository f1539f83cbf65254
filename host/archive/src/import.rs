//! Puts old readings straight into segments, leaving out those that the archive holds.

use std::collections::BTreeSet;
use std::sync::Arc;

use isotherm_core::{Directory, Reading, SensorId, Span};

use crate::index::Period;
use crate::keeper::{self, Effort};
use crate::record::Description;
use crate::segment::{Kind, Label, SegmentWriter};
use crate::state::{Shared, lock};
use crate::{Error, Reader, Selection};

/// What an import did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    /// Readings that are new to the archive.
    pub added: u64,
    /// Readings whose sensor, quantity and time it held already.
    pub repeated: u64,
    /// Whether readings that were written earlier had to go meanwhile, for lack of room.
    pub has_evicted: bool,
}

/// An import under way. What it has written stays if it is dropped, so it can simply be run again.
pub struct Import {
    shared: Arc<Shared>,
    buffer: Vec<Reading>,
    evictions_before: u64,
    outcome: Imported,
}

impl Import {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        let evictions_before = shared.state().evictions.readings;
        Self { shared, buffer: Vec::new(), evictions_before, outcome: Imported::default() }
    }

    /// Takes finite readings, best in order of time. `directory` may only grow between calls.
    pub fn add(&mut self, readings: &[Reading], directory: &Directory) -> Result<(), Error> {
        self.buffer.extend_from_slice(readings);
        if self.buffer.len() >= self.shared.state().limits.import_readings() {
            self.write(directory)?;
            keeper::wake(&self.shared);
        }
        Ok(())
    }

    /// Returns once all is on disk and merged.
    pub fn finish(mut self, directory: &Directory) -> Result<Imported, Error> {
        self.write(directory)?;
        if self.outcome.added > 0 {
            keeper::finish(&self.shared, Effort::Utmost)?;
        }
        let has_evicted = self.shared.state().evictions.readings > self.evictions_before;
        Ok(Imported { has_evicted, ..self.outcome })
    }

    fn write(&mut self, directory: &Directory) -> Result<(), Error> {
        let (shared, mut readings) = (&self.shared, std::mem::take(&mut self.buffer));
        if readings.is_empty() {
            return Ok(());
        }
        let _alone = lock(&shared.importing);
        let offered = readings.len() as u64;
        let redescribed = keep_new(&mut readings, directory, &Reader(shared.clone()))?;
        let added = readings.len() as u64;

        let quantities = directory.quantities().map(str::to_owned).collect();
        let mut writer = SegmentWriter::new(shared.folder.draft("import")?, quantities);
        let describe = |sensor| Description::of(directory.sensor(sensor));
        redescribed.into_iter().try_for_each(|sensor| writer.begin(&describe(sensor)))?;
        writer.push_all(readings, describe)?;
        if let Some(segment) = writer.finish()? {
            // A cursor goes by numbers, so nothing may be added under a lower one after this.
            let mut journal = shared.writer();
            journal.close(shared);
            let (number, ran) = {
                let mut state = shared.state();
                (state.take_number(), state.ran)
            };
            let label =
                Label { kind: Kind::Readings, first: number, last: number, written: (ran, ran) };
            let segment = segment.publish(&shared.folder, label)?;
            shared.state().add_segment(segment);
        }
        self.outcome.added += added;
        self.outcome.repeated += offered - added;
        Ok(())
    }
}

/// Drops the repeats from `readings`, and gives the sensors that have a position or tag for which
/// the archive has none.
fn keep_new(
    readings: &mut Vec<Reading>,
    directory: &Directory,
    reader: &Reader,
) -> Result<Vec<SensorId>, Error> {
    let identity = |it: &Reading| (it.time, it.sensor, it.quantity);
    readings.sort_by_key(identity);
    readings.dedup_by_key(|it| identity(it));
    let Period { first, last } = Period::of(readings.iter().map(|it| it.time));
    let sensors = BTreeSet::from_iter(readings.iter().map(|it| it.sensor));
    let mut scan = reader.scan(&Selection {
        times: first..last + Span::TICK,
        sensors: sensors.iter().map(|&sensor| directory.name(sensor).to_owned()).collect(),
        terms: Vec::new(),
    })?;

    let stored = scan.directory();
    let sensors = Vec::from_iter(stored.sensors().map(|it| directory.find_sensor(stored.name(it))));
    let quantities = Vec::from_iter(stored.quantities().map(|it| directory.find_quantity(it)));
    let redescribed = Vec::from_iter(stored.sensors().filter_map(|known| {
        let sensor = sensors[known.index()]?;
        let (old, new) = (stored.sensor(known), directory.sensor(sensor));
        let has_new_tag = new.tags.keys().any(|tag| !old.tags.contains_key(tag));
        (has_new_tag || (old.position.is_none() && new.position.is_some())).then_some(sensor)
    }));

    let mut is_new = vec![true; readings.len()];
    while let Some(batch) = scan.next_batch()? {
        for held in batch {
            if let Some(sensor) = sensors[held.sensor.index()]
                && let Some(quantity) = quantities[held.quantity.index()]
                && let Ok(at) =
                    readings.binary_search_by_key(&(held.time, sensor, quantity), identity)
            {
                is_new[at] = false;
            }
        }
    }
    let mut is_new = is_new.into_iter();
    readings.retain(|_| is_new.next() == Some(true));
    Ok(redescribed)
}
