//! The archive's journals and segments, with every checksum made right.
//!
//! An input is the number of a file, and then its records, each after two bytes of length.

use std::fs;
use std::path::{Path, PathBuf};

use isotherm_archive::{Archive, Error, Limits, Line, LineKind, Reader, Selection};
use isotherm_core::{Arrival, Directory, Reading, Span, Time};

use super::Target;

const MAGIC: &[u8] = b"\xf5ISO";
/// The magic number, the length and the checksum.
const HEADER: usize = 12;
const START: Time = Time::from_secs(1_761_480_000);

/// Whatever a file holds, its readings come in order and reading it comes to an end.
pub(crate) fn files() -> Target {
    let folder = tempfile::tempdir().unwrap();
    let paths = fill(folder.path());
    let sample = |(number, path): (u8, &PathBuf)| {
        let sample = [vec![number], records(&fs::read(path).unwrap())].concat();
        fs::remove_file(path).map(|()| sample).unwrap()
    };
    Target::new((0..).zip(&paths).map(sample).collect(), "", move |input| {
        let Some((&number, records)) = input.split_first() else { return false };
        let path = &paths[usize::from(number) % paths.len()];
        fs::write(path, framed(records, is_segment(path))).unwrap();
        let is_sound = read(folder.path()).unwrap();
        fs::remove_file(path).map(|()| is_sound).unwrap()
    })
}

fn is_segment(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "readings" || it == "results")
}

/// Makes a file of each kind, and gives their paths.
fn fill(folder: &Path) -> Vec<PathBuf> {
    let limits = Limits { bytes: 1 << 30, age: None, arrival_bytes: 1 << 30 };
    let (archive, mut directory) =
        (Archive::open(folder, limits, None).unwrap(), Directory::default());
    let mut commit = |steps: std::ops::Range<usize>| {
        for step in steps {
            let sensor = directory.add_sensor(["a", "b"][step % 2]).unwrap();
            let quantity = directory.add_quantity(["t", "h", "t"][step % 3]).unwrap();
            let time = START + Span::from_millis((step * step) as i64);
            let reading = Reading { sensor, quantity, time, value: (step % 7) as f64 / 10.0 };
            archive.add_arrivals(&[Arrival::from(reading)], &directory, |_| Some("entry"));
        }
        archive.add_line("q", Line { time: START, kind: LineKind::Result, text: "{}".into() });
        archive.commit().write().unwrap();
    };
    commit(0..30);
    archive.compact().unwrap();
    commit(30..50);
    drop(archive);
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut paths =
        Vec::from_iter(paths.filter(|it| fs::read(it).is_ok_and(|it| it.starts_with(MAGIC))));
    paths.sort();
    paths
}

fn records(mut file: &[u8]) -> Vec<u8> {
    let mut records = Vec::new();
    while let Some(&[low, high, ..]) = file.strip_prefix(MAGIC) {
        let (record, rest) = file[HEADER..].split_at(u16::from_le_bytes([low, high]).into());
        records.extend([&[low, high], record].concat());
        file = rest;
    }
    records
}

fn framed(mut records: &[u8], is_segment: bool) -> Vec<u8> {
    let (mut file, mut last) = (Vec::new(), 0);
    while let Some((&length, rest)) = records.split_first_chunk() {
        let record;
        (record, records) = rest.split_at(rest.len().min(u16::from_le_bytes(length).into()));
        let checksum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(record);
        last = file.len() as u64;
        file.extend(
            [MAGIC, &(record.len() as u32).to_le_bytes(), &checksum.to_le_bytes(), record].concat(),
        );
    }
    // A segment ends with the place of its head.
    file.extend(is_segment.then(|| last.to_le_bytes()).into_iter().flatten());
    file
}

/// Says whether it met no damage.
fn read(folder: &Path) -> Result<bool, Error> {
    let reader = Reader::open(folder)?;
    let (mut scan, mut latest) = (reader.scan(&Selection::default())?, Time::MIN);
    scan.period()?;
    while let Some(batch) = scan.next_batch()? {
        for reading in batch {
            assert!(std::mem::replace(&mut latest, reading.time) <= reading.time);
        }
    }
    reader.recent("a", 10, 100)?;
    let mut results = reader.results("q", Time::MIN..Time::MAX);
    while results.next_batch()?.is_some() {}
    Ok(scan.damage().is_empty() && results.damage().is_empty())
}
