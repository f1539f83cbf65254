//! Tests of the readers, through their public functions.

mod messages;
mod order;
mod sensors;
mod spellings;

use isotherm_core::Directory;
use proptest::test_runner::{Config, RngSeed};
use tempfile::NamedTempFile;

use crate::sorter::Sizes;
use crate::{Counts, FileError, Options, Recording};

/// So that even short files need merging.
const TINY: Sizes = Sizes { block: 4, run: 16, buffer: 50 };

fn saved(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

/// The message, with a name that does not change from run to run.
fn message(error: FileError) -> String {
    FileError { file: "file.csv".into(), ..error }.to_string()
}

#[derive(Debug)]
struct Read {
    /// As `time sensor quantity value`.
    readings: Vec<String>,
    counts: Counts,
    notices: Vec<String>,
}

fn read_with(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Read, String> {
    let mut directory = Directory::default();
    let mut recording =
        Recording::read_in(TINY, saved(bytes).path(), options, &mut directory, &mut drop)
            .map_err(message)?;
    let mut readings = Vec::new();
    while let Some(batch) = recording.next_batch().unwrap() {
        readings.extend(batch.iter().map(|reading| {
            let (sensor, quantity) =
                (directory.name(reading.sensor), directory.quantity(reading.quantity));
            format!("{} {sensor} {quantity} {}", reading.time, reading.value)
        }));
    }
    Ok(Read { readings, counts: recording.counts(), notices: recording.notices().to_vec() })
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Read, String> {
    read_with(bytes, &Options::default())
}

fn in_paris() -> Options {
    let rules = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    Options { timezone: Some(rules), ..Options::default() }
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), ..Config::default() }
}
