//! Tests of the readers, through their public functions.

mod loggers;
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
    account: String,
}

fn read_with(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Read, String> {
    read_folder(&[("file.csv", bytes)], options)
}

/// Reads a folder of files with these names and contents.
fn read_folder(files: &[(&str, impl AsRef<[u8]>)], options: &Options) -> Result<Read, String> {
    let (folder, mut directory) = (tempfile::tempdir().unwrap(), Directory::default());
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let relative = |text: &str| text.replace(&format!("{}/", folder.path().display()), "");
    let mut recording = Recording::read_in(TINY, &[&folder], options, &mut directory, &mut drop)
        .map_err(|error| relative(&error.to_string()))?;
    let mut readings = Vec::new();
    while let Some(batch) = recording.next_batch().unwrap() {
        readings.extend(batch.iter().map(|reading| {
            let (sensor, quantity) =
                (directory.name(reading.sensor), directory.quantity(reading.quantity));
            format!("{} {sensor} {quantity} {}", reading.time, reading.value)
        }));
    }
    Ok(Read {
        readings,
        counts: recording.counts(),
        notices: recording.notices().iter().map(|notice| relative(notice)).collect(),
        account: relative(recording.account()),
    })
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
