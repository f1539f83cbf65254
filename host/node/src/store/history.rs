//! The readings that have reached the queries, in order of arrival.
//!
//! Windows are never written out. After a restart they are rebuilt from this log.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use isotherm_core::engine::{Engine, Page, Sensors};
use isotherm_core::{Arrival, Directory, Position, Reading, SensorId, Span, Time};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::thread::Reader;
use super::{Changes, ChunkInfo, Store, StoreError};
use crate::api::Sample;

const LOG: &str = "history";
const CHUNK_READINGS: usize = 32_768;
/// The most readings that wait in memory for a disk that takes no more.
const MAX_UNSEALED: usize = 1_000_000;
/// A sensor's recent readings: at most so many, from among the gateway's latest so many.
const MAX_RECENT: usize = 600;
const MAX_SEARCHED: usize = 100_000;

/// Stands alone, so that it opens whatever has become of the manifest.
#[derive(Default, Serialize, Deserialize)]
struct Chunk {
    sensors: Vec<StoredSensor>,
    quantities: Vec<String>,
    rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
struct StoredSensor {
    name: String,
    position: Option<Position>,
    tags: BTreeMap<String, String>,
    /// The manifest entry that it came from; none if it is another gateway's.
    entry: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Row {
    sensor: u32,
    quantity: u32,
    /// Since the row before, or since 1970.
    elapsed: Span,
    lateness: Span,
    value: f64,
}

pub(crate) struct History {
    /// Each is marked with its last arrival's time.
    chunks: VecDeque<ChunkInfo>,
    next_id: u64,
    bytes: u64,
    unsealed: Vec<Arrival>,
    /// Readings that were never written, for lack of disk.
    pub(crate) unwritten: u64,
    /// Chunks that went before their time, for the limit on bytes.
    pub(crate) cut_short: u64,
}

impl History {
    pub(crate) fn open(store: &Store) -> Result<Self, StoreError> {
        let chunks = VecDeque::from(store.chunks(LOG)?);
        Ok(Self {
            next_id: chunks.back().map_or(0, |chunk| chunk.id + 1),
            bytes: chunks.iter().map(|chunk| chunk.bytes).sum(),
            chunks,
            unsealed: Vec::new(),
            unwritten: 0,
            cut_short: 0,
        })
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The latest arrival that is stored. A step back of the clock on a full disk can leave it
    /// ahead of later chunks.
    pub(crate) fn latest(&self) -> Option<Time> {
        self.chunks.iter().map(|chunk| Time::from_micros(chunk.mark)).max()
    }

    pub(crate) fn append(&mut self, arrivals: &[Arrival]) {
        let taken = arrivals.len().min(MAX_UNSEALED - self.unsealed.len());
        self.unsealed.extend_from_slice(&arrivals[..taken]);
        self.unwritten += (arrivals.len() - taken) as u64;
    }

    /// Whether so much waits that the next commit should come early.
    pub(crate) fn is_pressing(&self) -> bool {
        self.unsealed.len() >= MAX_UNSEALED / 8
    }

    /// Adds what has been appended to `changes`.
    pub(crate) fn seal(&mut self, sensors: &Sensors, changes: &mut Changes) {
        for arrivals in std::mem::take(&mut self.unsealed).chunks(CHUNK_READINGS) {
            let last = arrivals.last().map_or(0, |arrival| arrival.at.micros());
            let chunk = Chunk::of(arrivals, sensors);
            let info = changes.put_chunk(LOG, self.next_id, last, &chunk);
            self.chunks.push_back(info);
            self.next_id += 1;
            self.bytes += info.bytes;
        }
    }

    /// Lets go of what arrived before `keep_from`, and of the oldest beyond `max_bytes`.
    pub(crate) fn trim(&mut self, keep_from: Time, max_bytes: u64, changes: &mut Changes) {
        while let Some(&oldest) = self.chunks.front() {
            let aged = oldest.mark < keep_from.micros();
            if !aged && self.bytes <= max_bytes {
                break;
            }
            self.cut_short += u64::from(!aged);
            self.bytes -= oldest.bytes;
            self.chunks.pop_front();
            changes.remove_chunk(LOG, oldest.id);
        }
    }

    /// Gives the engine every arrival, and then drops those dated after its clock.
    pub(super) fn recall(
        &mut self,
        engine: &mut Engine,
        store: &Reader,
        changes: &mut Changes,
    ) -> Result<(), StoreError> {
        let now = engine.now();
        let sealed = self.chunks.iter_mut().try_for_each(|info| {
            let id = info.id;
            let mut chunk: Chunk = store.read(move |store| store.chunk(LOG, id)).wait()?;
            let page = chunk.read(&mut engine.sensors.directory);
            engine.recall(page);
            if info.mark > now.micros() {
                chunk.rewind(now);
                self.bytes -= info.bytes;
                *info = changes.put_chunk(LOG, id, now.micros(), &chunk);
                self.bytes += info.bytes;
            }
            Ok(())
        });
        engine.recall(Page { arrivals: self.unsealed.clone(), ..Page::default() });
        self.unsealed.retain(|arrival| arrival.reading.time <= now);
        self.unsealed.iter_mut().for_each(|arrival| arrival.at = arrival.at.min(now));
        sealed
    }

    /// A sensor's latest readings, oldest first, once the store's thread has found them.
    pub(crate) fn recent(
        &self,
        sensor: SensorId,
        directory: &Directory,
        store: &Reader,
    ) -> oneshot::Receiver<Vec<Sample>> {
        let its = move |sensor, Arrival { reading, .. }: &Arrival, directory: &Directory| {
            let quantity = || directory.quantity(reading.quantity).to_owned();
            (Some(reading.sensor) == sensor).then(|| Sample {
                time: reading.time,
                quantity: quantity(),
                value: reading.value,
            })
        };
        let unsealed = self.unsealed.iter().rev().take(MAX_SEARCHED);
        let (searched, name) = (unsealed.len(), directory.name(sensor).to_owned());
        let newest = Vec::from_iter(
            unsealed.filter_map(|it| its(Some(sensor), it, directory)).take(MAX_RECENT),
        );
        let ids = Vec::from_iter(self.chunks.iter().rev().map(|chunk| chunk.id));
        let (done, samples) = oneshot::channel();
        store.run(move |store| {
            let chunks = ids.into_iter().filter_map(|id| store.chunk::<Chunk>(LOG, id).ok());
            let stored = chunks.flat_map(|chunk| {
                let mut directory = Directory::default();
                let arrivals = chunk.read(&mut directory).arrivals.into_iter().rev();
                let sensor = directory.find_sensor(&name);
                arrivals.map(move |arrival| its(sensor, &arrival, &directory))
            });
            let latest_first =
                newest.into_iter().chain(stored.take(MAX_SEARCHED - searched).flatten());
            let mut samples = Vec::from_iter(latest_first.take(MAX_RECENT));
            samples.sort_by_key(|sample| sample.time);
            done.send(samples).ok();
        });
        samples
    }
}

impl Chunk {
    fn of(arrivals: &[Arrival], known: &Sensors) -> Self {
        let directory = &known.directory;
        let mut chunk = Self::default();
        let (mut sensors, mut quantities) = (HashMap::default(), HashMap::default());
        let mut clock = Time::default();
        for &Arrival { at, reading } in arrivals {
            let sensor = *sensors.entry(reading.sensor).or_insert_with(|| {
                let entry =
                    known.entry_of(reading.sensor).map(|it| known.entries[it].config.id.clone());
                let known = directory.sensor(reading.sensor);
                chunk.sensors.push(StoredSensor {
                    name: known.name.to_owned(),
                    position: known.position,
                    tags: known.tags.clone(),
                    entry,
                });
                chunk.sensors.len() as u32 - 1
            });
            let quantity = *quantities.entry(reading.quantity).or_insert_with(|| {
                chunk.quantities.push(directory.quantity(reading.quantity).to_owned());
                chunk.quantities.len() as u32 - 1
            });
            let (elapsed, lateness) = (at - std::mem::replace(&mut clock, at), at - reading.time);
            chunk.rows.push(Row { sensor, quantity, elapsed, lateness, value: reading.value });
        }
        chunk
    }

    /// Sensors that `directory` lacks enter it as they were then, if it has room.
    fn read(&self, directory: &mut Directory) -> Page {
        let mut entries = HashMap::default();
        let mut enter = |StoredSensor { name, position, tags, entry }: &StoredSensor| {
            let is_new = directory.find_sensor(name).is_none();
            let sensor = directory.add_sensor(name).ok()?;
            if is_new {
                directory.describe(sensor, *position, tags.clone());
            }
            entries.extend(entry.clone().map(|entry| (sensor, entry)));
            Some(sensor)
        };
        let sensors = Vec::from_iter(self.sensors.iter().map(&mut enter));
        let quantities =
            Vec::from_iter(self.quantities.iter().map(|it| directory.add_quantity(it).ok()));
        let mut at = Time::default();
        let arrivals = Vec::from_iter(self.rows.iter().filter_map(|row| {
            at = at + row.elapsed;
            let sensor = (*sensors.get(row.sensor as usize)?)?;
            let quantity = (*quantities.get(row.quantity as usize)?)?;
            let reading = Reading { sensor, quantity, time: at - row.lateness, value: row.value };
            Some(Arrival { at, reading })
        }));
        Page { unnamed: (self.rows.len() - arrivals.len()) as u64, arrivals, entries }
    }

    fn rewind(&mut self, now: Time) {
        let (mut was_at, mut is_at) = (Time::default(), Time::default());
        self.rows.retain_mut(|row| {
            was_at = was_at + row.elapsed;
            let (time, at) = (was_at - row.lateness, was_at.min(now));
            if time <= now {
                (row.elapsed, row.lateness) = (at - std::mem::replace(&mut is_at, at), at - time);
            }
            time <= now
        });
    }
}
