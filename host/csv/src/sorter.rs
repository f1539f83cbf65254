//! Sorts more readings than fit in memory, through a temporary file of runs.
//!
//! A record is a sensor (4 bytes), a quantity (2) and a value (8). The sensor's top bit says that
//! a new time (8) follows. The file has no name and dies with the process, so it needs no version.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use isotherm_core::{Directory, QuantityId, Reading, SensorId, Time};

const NEW_TIME: u32 = 1 << 31;
const RECORD: usize = 14;
const TIMED_RECORD: usize = RECORD + 8;
/// The bytes for reading all the runs back, as long as each can have a few records.
const MAX_BUFFERS: u64 = 32 << 20;
const _: () = assert!(Directory::MAX_QUANTITIES <= u16::MAX as usize);

/// How much is handled at once. Larger sizes take more memory, and less time.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    /// How many readings wait in memory while they come in order, and are handed out together.
    pub(crate) block: usize,
    /// How many wait once they do not come in order.
    pub(crate) run: usize,
    /// How many bytes of a run are read at once.
    pub(crate) buffer: u64,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { block: 4096, run: 1 << 19, buffer: 32 << 10 }
    }
}

#[derive(Default)]
pub(crate) struct Sorter {
    sizes: Sizes,
    file: Option<File>,
    waiting: Vec<Reading>,
    disordered: bool,
    encoded: Vec<u8>,
    runs: Vec<Range<u64>>,
    /// The time of the latest record written.
    written: Option<Time>,
}

#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    runs: usize,
    end: u64,
    written: Option<Time>,
}

impl Sorter {
    pub(crate) fn new(sizes: Sizes) -> Self {
        Self { sizes, ..Self::default() }
    }

    #[inline]
    pub(crate) fn push(&mut self, reading: Reading) -> io::Result<()> {
        self.waiting.push(reading);
        if self.waiting.len() < if self.disordered { self.sizes.run } else { self.sizes.block } {
            return Ok(());
        }
        let times = self.waiting.iter().map(|reading| reading.time);
        if !self.disordered && !self.written.into_iter().chain(times).is_sorted() {
            self.disordered = true;
            return Ok(());
        }
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        // The sort is stable, so that of two repeats the earlier in the file stays the earlier.
        self.waiting.sort_by_key(|reading| reading.time);
        let Some(first) = self.waiting.first() else { return Ok(()) };
        let end = self.end();
        let continued = self.runs.pop_if(|_| self.written <= Some(first.time));
        if continued.is_none() {
            self.written = None;
        }
        let mut run = continued.unwrap_or(end..end);
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        for block in self.waiting.chunks(self.sizes.block) {
            self.encoded.clear();
            for reading in block {
                encode(reading, self.written != Some(reading.time), &mut self.encoded);
                self.written = Some(reading.time);
            }
            file.write_all(&self.encoded)?;
            run.end += self.encoded.len() as u64;
        }
        self.runs.push(run);
        self.waiting.clear();
        Ok(())
    }

    /// Writes out all that waits, and gives the point to [go back to](Self::roll_back).
    pub(crate) fn checkpoint(&mut self) -> io::Result<Checkpoint> {
        self.flush()?;
        self.disordered = false;
        Ok(Checkpoint { runs: self.runs.len(), end: self.end(), written: self.written })
    }

    /// Forgets what has come since `to`.
    pub(crate) fn roll_back(&mut self, to: Checkpoint) -> io::Result<()> {
        self.waiting.clear();
        self.runs.truncate(to.runs);
        if let Some(run) = self.runs.last_mut() {
            run.end = to.end;
        }
        self.written = to.written;
        self.file.as_mut().map_or(Ok(()), |file| file.seek(SeekFrom::Start(to.end)).map(drop))
    }

    fn end(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.end)
    }

    /// The runs, in the order that their readings came.
    pub(crate) fn finish(mut self) -> io::Result<Vec<Run>> {
        self.flush()?;
        let Some(file) = self.file.map(Arc::new) else { return Ok(Vec::new()) };
        // Each file may have a run of its own.
        let buffer = self.sizes.buffer.min((MAX_BUFFERS / self.runs.len().max(1) as u64).max(256));
        let open = |unread| Run {
            file: file.clone(),
            unread,
            buffer,
            bytes: Vec::new(),
            at: 0,
            time: Time::MIN,
        };
        Ok(self.runs.into_iter().map(open).collect())
    }
}

#[inline]
fn encode(reading: &Reading, new_time: bool, bytes: &mut Vec<u8>) {
    let mut record = [0; RECORD];
    let sensor = reading.sensor.0 | if new_time { NEW_TIME } else { 0 };
    record[..4].copy_from_slice(&sensor.to_le_bytes());
    record[4..6].copy_from_slice(&(reading.quantity.0 as u16).to_le_bytes());
    record[6..].copy_from_slice(&reading.value.to_le_bytes());
    bytes.extend_from_slice(&record);
    if new_time {
        bytes.extend_from_slice(&reading.time.micros().to_le_bytes());
    }
}

/// Reads one run back.
pub(crate) struct Run {
    file: Arc<File>,
    unread: Range<u64>,
    buffer: u64,
    bytes: Vec<u8>,
    at: usize,
    time: Time,
}

impl Run {
    #[inline]
    pub(crate) fn next(&mut self) -> io::Result<Option<Reading>> {
        if self.bytes.len() - self.at < TIMED_RECORD {
            self.refill()?;
        }
        let Some((record, rest)) = self.bytes[self.at..].split_first_chunk::<RECORD>() else {
            return Ok(None);
        };
        let [s0, s1, s2, s3, q0, q1, value @ ..] = *record;
        let sensor = u32::from_le_bytes([s0, s1, s2, s3]);
        self.at += RECORD;
        if sensor & NEW_TIME != 0 {
            let time = rest.first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
            self.time = Time::from_micros(i64::from_le_bytes(*time));
            self.at = self.at - RECORD + TIMED_RECORD;
        }
        Ok(Some(Reading {
            sensor: SensorId(sensor & !NEW_TIME),
            quantity: QuantityId(u16::from_le_bytes([q0, q1]).into()),
            time: self.time,
            value: f64::from_le_bytes(value),
        }))
    }

    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        self.bytes.drain(..self.at);
        self.at = 0;
        let (kept, length) =
            (self.bytes.len(), self.buffer.min(self.unread.end - self.unread.start));
        self.bytes.resize(kept + length as usize, 0);
        self.file.seek(SeekFrom::Start(self.unread.start))?;
        self.unread.start += length;
        self.file.read_exact(&mut self.bytes[kept..])
    }
}
