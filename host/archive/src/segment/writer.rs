//! Writes a segment, one sensor or query after another.

use isotherm_core::{Reading, SensorId, Time};

use super::block::BlockBuilder;
use super::{Label, Segment};
use crate::Error;
use crate::folder::{Draft, Folder};
use crate::frame::{self, Extent};
use crate::index::Index;
use crate::record::{Description, Record};

pub(crate) struct SegmentWriter {
    draft: Draft,
    index: Index,
    /// What the readings' numbers stand for.
    quantities: Vec<String>,
    sensor: Description,
    block: BlockBuilder,
}

impl SegmentWriter {
    pub(crate) fn new(draft: Draft, quantities: Vec<String>) -> Self {
        let (index, sensor, block) = Default::default();
        Self { draft, index, quantities, sensor, block }
    }

    /// Lists `sensor`, whose readings come next.
    pub(crate) fn begin(&mut self, sensor: &Description) -> Result<(), Error> {
        self.end_block()?;
        self.index.add_owner(sensor, Time::MAX);
        self.sensor = sensor.clone();
        Ok(())
    }

    /// Takes the sensor's readings in order of time, with no repeats.
    pub(crate) fn push(&mut self, reading: &Reading) -> Result<(), Error> {
        if !self.block.has_room_for(reading) {
            self.end_block()?;
        }
        self.block.push(reading);
        Ok(())
    }

    /// Writes readings of any sensors, in any order. Of repeats, the first stays.
    pub(crate) fn push_all(
        &mut self,
        mut readings: Vec<Reading>,
        describe: impl Fn(SensorId) -> Description,
    ) -> Result<(), Error> {
        let identity = |it: &Reading| (it.sensor, it.time, it.quantity);
        readings.sort_by_key(identity);
        readings.dedup_by_key(|it| identity(it));
        for readings in readings.chunk_by(|a, b| a.sensor == b.sensor) {
            self.begin(&describe(readings[0].sensor))?;
            readings.iter().try_for_each(|reading| self.push(reading))?;
        }
        Ok(())
    }

    pub(crate) fn put(&mut self, record: &Record<'_>) -> Result<(), Error> {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, record);
        self.index.add(Extent { offset: self.draft.bytes, length: bytes.len() as u32 }, record);
        self.draft.write(&bytes)
    }

    fn end_block(&mut self) -> Result<(), Error> {
        if self.block.is_empty() {
            return Ok(());
        }
        let block = std::mem::take(&mut self.block).pack(&self.sensor, &self.quantities);
        self.put(&Record::Readings(block))
    }

    /// Writes the index, and waits for the disk. None if there is nothing to keep.
    pub(crate) fn finish(mut self) -> Result<Option<Finished>, Error> {
        self.end_block()?;
        let Index { head, pieces } = std::mem::take(&mut self.index);
        if head.owners.is_empty() {
            return Ok(None);
        }
        let pieces_start = self.draft.bytes;
        self.put(&Record::Pieces(pieces))?;
        let head_start = self.draft.bytes;
        self.put(&Record::Head(head, pieces_start))?;
        self.draft.write(&head_start.to_le_bytes())?;
        self.draft.sync()?;
        Ok(Some(Finished(self.draft)))
    }
}

/// A whole segment that has no name yet.
pub(crate) struct Finished(Draft);

impl Finished {
    pub(crate) fn publish(self, folder: &Folder, label: Label) -> Result<Segment, Error> {
        let (path, bytes) = (folder.path().join(label.name()), self.0.bytes);
        folder.publish(self.0, &path)?;
        Ok(Segment::new(path, label, bytes))
    }
}
