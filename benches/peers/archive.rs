//! What the archive takes: bytes a reading on real data, and bytes written a day.

use std::path::Path;

use anyhow::{Result, ensure};
use isotherm_archive::{Archive, Limits};
use isotherm_core::{Arrival, Directory, Reading, Span, Time};
use isotherm_csv::{Options, Recording};

use crate::mqtt::Broker;
use crate::process::{isotherm, size_of_folder, written_by_self};
use crate::verdict;

/// A manifest's defaults.
pub(crate) const LIMITS: Limits = Limits { bytes: 1 << 30, age: None, arrival_bytes: 256 << 20 };
const COMMIT: Span = Span::from_secs(5);
const HISTORY: Span = Span::from_secs(3600);

/// A name, a file in the folder `ISOTHERM_BENCH_DATA`, its quantity if it names none, and the aim.
const DATA: [(&str, &str, Option<&str>, f64); 2] = [
    ("St Bernard", "stbernard/readings.csv.gz", None, 1.58),
    ("Intel lab", "intel-lab/readings.csv", Some("temperature"), 0.6),
];

pub(crate) fn measure() -> Result<()> {
    let shipped =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/australia/readings.csv");
    println!(
        "  Australia, imported, bytes a reading: {:.3}",
        imported(&shipped, Some("temperature"))?
    );
    if let Some(folder) = std::env::var_os("ISOTHERM_BENCH_DATA") {
        for (name, file, quantity, most) in DATA {
            let path = Path::new(&folder).join(file);
            verdict(
                &format!("{name}, imported, bytes a reading"),
                imported(&path, quantity)?,
                most,
            );
            println!("  {name}, live, bytes a reading: {:.3}", live(&path, quantity)?);
        }
    }
    verdict("100 sensors at 1 Hz, MB written a day", written_a_day()?, 120.0);
    Ok(())
}

/// What `isotherm import` adds to a running gateway's state folder.
fn imported(path: &Path, quantity: Option<&str>) -> Result<f64> {
    let broker = Broker::start()?;
    let (_gateway, state) = (broker.gateway("")?, broker.folder.path().join("state"));
    let before = size_of_folder(&state)?;
    let mut import = isotherm();
    import.args(["import", "--format", "json", "--data"]).args([&state, path]);
    let output = import.args(quantity.iter().flat_map(|it| ["--quantity", it])).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let counts: isotherm_node::api::Imported = serde_json::from_slice(&output.stdout)?;
    Ok((size_of_folder(&state)? - before) / counts.added as f64)
}

/// The segments that the same readings make when they are committed as they come. The archive is
/// in memory, since weeks of commits would wait for the disk for an hour.
fn live(path: &Path, quantity: Option<&str>) -> Result<f64> {
    let (folder, mut directory) = (tempfile::tempdir_in("/dev/shm")?, Directory::default());
    let options = Options { quantity: quantity.map(str::to_owned), ..Options::default() };
    let mut recording = Recording::read(path, &options, &mut directory)?;
    let mut gateway = Committer::new(Archive::open(folder.path(), LIMITS, None)?);
    while let Some(batch) = recording.next_batch()? {
        gateway.take(batch, &directory)?;
    }
    gateway.commit()?;
    drop(gateway);
    // A start seals the last journal.
    let archive = Archive::open(folder.path(), LIMITS, None)?;
    archive.settle()?;
    Ok(archive.status().reading_bytes as f64 / recording.counts().used as f64)
}

/// Half a day, which takes in two merges. Times have a millisecond of jitter, and values a degree
/// of noise. Commits follow each other at once, so the file system rewrites its own tables far less
/// often than under a gateway; `footprint` has what commits cost in real time.
fn written_a_day() -> Result<f64> {
    const SECONDS: i64 = 43_200;
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let (mut directory, mut rng) = (Directory::default(), fastrand::Rng::with_seed(1));
    let quantity = directory.add_quantity("temperature")?;
    (0..100).try_for_each(|n| directory.add_sensor(&format!("s{n}")).map(drop))?;
    let (mut gateway, before) =
        (Committer::new(Archive::open(folder.path(), LIMITS, None)?), written_by_self()?);
    for second in 0..SECONDS {
        let readings = Vec::from_iter(directory.sensors().map(|sensor| {
            let offset = Span::from_micros(i64::from(sensor.0) * 10_000 + rng.i64(0..1000));
            let value = f64::from(rng.i32(2000..2100)) / 100.0;
            Reading { sensor, quantity, time: Time::from_secs(second) + offset, value }
        }));
        gateway.take(&readings, &directory)?;
    }
    Ok((written_by_self()? - before) / 1e6 * 86_400.0 / SECONDS as f64)
}

/// Drives an archive as a gateway does, but by the readings' own clock.
pub(crate) struct Committer {
    pub(crate) archive: Archive,
    next_commit: Time,
}

impl Committer {
    pub(crate) fn new(archive: Archive) -> Self {
        Self { archive, next_commit: Time::MIN }
    }

    pub(crate) fn take(&mut self, readings: &[Reading], directory: &Directory) -> Result<()> {
        for &reading in readings {
            if reading.time >= self.next_commit {
                self.commit()?;
                self.next_commit = reading.time + COMMIT;
            }
            let entry_of = |sensor| Some(directory.name(sensor));
            self.archive.add_arrivals(&[Arrival::from(reading)], directory, entry_of);
        }
        Ok(())
    }

    pub(crate) fn commit(&mut self) -> Result<()> {
        self.archive.commit().write()?;
        self.archive.maintain(LIMITS, self.next_commit - HISTORY, Span::ZERO);
        Ok(self.archive.settle()?)
    }
}
