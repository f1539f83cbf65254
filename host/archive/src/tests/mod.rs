//! The archive against a plain map, on real files.

mod cursors;
mod damage;
mod keeping;
mod kills;
mod model;
mod scans;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use isotherm_core::{Arrival, Directory, Reading, Span, Time};
use tempfile::TempDir;

use crate::{Archive, Imported, Limits, Line, LineKind, Reader, Scan, Selection};

/// Journals are sealed after two commits, and nothing is evicted.
const SMALL_JOURNALS: Limits = Limits { bytes: 1 << 30, age: None, arrival_bytes: 32 << 10 };
const ROOMY: Limits = Limits { bytes: 1 << 30, age: None, arrival_bytes: 1 << 28 };

/// Time in microseconds, sensor and quantity.
type Identity = (i64, String, String);
type Readings = BTreeMap<Identity, f64>;
/// A reading with names: sensor, quantity, microseconds and value.
type Plain<'a> = (&'a str, &'a str, i64, f64);

/// An archive in a folder of its own. Sensors called `far...` are another gateway's.
struct Rig {
    archive: Option<Archive>,
    folder: TempDir,
    directory: Directory,
    limits: Limits,
}

impl Rig {
    fn new(limits: Limits) -> Self {
        Self::in_folder(TempDir::new().unwrap(), limits)
    }

    fn in_folder(folder: TempDir, limits: Limits) -> Self {
        let archive = Some(Archive::open(folder.path(), limits, None).unwrap());
        Self { archive, folder, directory: Directory::default(), limits }
    }

    fn archive(&self) -> &Archive {
        self.archive.as_ref().unwrap()
    }

    /// Loses what is not committed.
    fn restart(&mut self) {
        self.archive = None;
        self.archive = Some(Archive::open(self.folder.path(), self.limits, None).unwrap());
        self.directory = Directory::default();
    }

    fn reading(&mut self, (sensor, quantity, time, value): Plain<'_>) -> Reading {
        Reading {
            sensor: self.directory.add_sensor(sensor).unwrap(),
            quantity: self.directory.add_quantity(quantity).unwrap(),
            time: Time::from_micros(time),
            value,
        }
    }

    fn arrive(&mut self, at: i64, reading: Plain<'_>) {
        let arrival = Arrival { at: Time::from_micros(at), reading: self.reading(reading) };
        let entry_of =
            |sensor| (!self.directory.name(sensor).starts_with("far")).then_some("entry");
        self.archive().add_arrivals(&[arrival], &self.directory, entry_of);
    }

    /// Commits a noisy reading of each of `sensors` for each of these seconds.
    fn feed(&mut self, sensors: &[&str], seconds: std::ops::Range<i64>) {
        for second in seconds {
            for sensor in sensors {
                let value = f64::from(fastrand::Rng::with_seed(second as u64).u16(..)) / 100.0;
                self.arrive(second * 1_000_000, (sensor, "t", second * 1_000_000, value));
            }
        }
        self.commit();
    }

    fn commit(&self) {
        self.archive().commit().write().unwrap();
    }

    fn import(&mut self, readings: &[Plain<'_>]) -> Imported {
        let readings = Vec::from_iter(readings.iter().map(|&it| self.reading(it)));
        let mut import = self.archive().import();
        readings.chunks(500).for_each(|it| import.add(it, &self.directory).unwrap());
        import.finish(&self.directory).unwrap()
    }

    fn run_until(&self, uptime: Span) {
        self.archive().maintain(self.limits, Time::MIN, uptime);
        self.archive().settle().unwrap();
    }

    fn readings(&self) -> Readings {
        all(&self.archive().reader())
    }

    fn files(&self, extension: &str) -> Vec<PathBuf> {
        let mut files = files(self.folder.path());
        files.retain(|path| path.extension().is_some_and(|it| it == extension));
        files
    }

    /// Time of arrival, identity and value.
    fn recalled(&self) -> Vec<(i64, Identity, f64)> {
        let (mut recall, mut directory) = (self.archive().recall(Time::MIN), Directory::default());
        let mut all = Vec::new();
        while let Some(page) = recall.next_page(&mut directory).unwrap() {
            for Arrival { at, reading } in page.arrivals {
                let is_far = directory.name(reading.sensor).starts_with("far");
                assert_eq!(page.entries.contains_key(&reading.sensor), !is_far);
                all.push((at.micros(), identity(&reading, &directory), reading.value));
            }
        }
        all
    }
}

fn identity(reading: &Reading, directory: &Directory) -> Identity {
    let (sensor, quantity) = (directory.name(reading.sensor), directory.quantity(reading.quantity));
    (reading.time.micros(), sensor.to_owned(), quantity.to_owned())
}

fn all(reader: &Reader) -> Readings {
    drain(&mut reader.scan(&Selection::default()).unwrap())
}

/// Also checks that readings come in order, each once, and that no instant is parted.
fn drain(scan: &mut Scan) -> Readings {
    let (directory, mut readings) = (scan.directory().clone(), Readings::new());
    let mut reached = Time::MIN;
    while let Some(batch) = scan.next_batch().unwrap() {
        for reading in batch {
            let identity = identity(reading, &directory);
            assert!(reading.time >= reached);
            assert!(readings.last_key_value().is_none_or(|(last, _)| *last < identity));
            readings.insert(identity, reading.value);
        }
        reached = scan.reached();
        assert!(readings.last_key_value().is_none_or(|(last, _)| last.0 < reached.micros()));
    }
    readings
}

fn line(time: i64, text: &str) -> Line {
    Line { time: Time::from_micros(time), kind: LineKind::Result, text: text.to_owned() }
}

fn lines(reader: &Reader, query: &str) -> Vec<Line> {
    let mut results = reader.results(query, Time::MIN..Time::MAX);
    std::iter::from_fn(|| results.next_batch().unwrap()).flatten().collect()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    paths
}

/// A new folder with the files of all these.
fn copy_of(folders: &[&Path]) -> TempDir {
    let copy = TempDir::new().unwrap();
    for path in folders.iter().flat_map(|folder| files(folder)) {
        fs::copy(&path, copy.path().join(path.file_name().unwrap())).unwrap();
    }
    copy
}
