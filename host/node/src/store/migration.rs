//! Moves the history of a store in format 1, which kept it in SQLite, into the archive.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use foldhash::HashMap;
use isotherm_archive::{Archive, Limits};
use isotherm_core::{Arrival, Directory, Position, Reading, Span, Time};
use serde::Deserialize;

use super::{FORMAT, Store, StoreError};

const LOG: &str = "history";
/// Nothing goes before the gateway has said what it needs.
const LIMITS: Limits = Limits { bytes: u64::MAX, age: None, arrival_bytes: u64::MAX };

#[derive(Deserialize)]
struct Chunk {
    sensors: Vec<StoredSensor>,
    quantities: Vec<String>,
    rows: Vec<Row>,
}

#[derive(Deserialize)]
struct StoredSensor {
    name: String,
    position: Option<Position>,
    tags: BTreeMap<String, String>,
    /// The manifest entry that it came from; none if it is another gateway's.
    entry: Option<String>,
}

#[derive(Deserialize)]
struct Row {
    sensor: u32,
    quantity: u32,
    /// Since the row before, or since 1970.
    elapsed: Span,
    lateness: Span,
    value: f64,
}

/// Gives what could not be moved, in words for the user.
///
/// The archive is built aside and renamed before the store changes, so a kill at any moment leaves
/// either a folder that release 0.1.0 still opens, or one that is migrated.
pub(super) fn migrate(store: &mut Store, archive: &Path) -> Result<Vec<String>, StoreError> {
    let mut losses = Vec::new();
    if !archive.exists() {
        let draft = archive.with_extension("new");
        let unusable = |error| StoreError::unusable(&draft, error);
        if draft.exists() {
            fs::remove_dir_all(&draft).map_err(unusable)?;
        }
        losses = copy_history(store, &Archive::open(&draft, LIMITS, None)?)?;
        fs::rename(&draft, archive).map_err(unusable)?;
        File::open(archive.join("..")).and_then(|folder| folder.sync_all()).map_err(unusable)?;
    }
    let finished = store.db.transaction().and_then(|db| {
        db.execute("DELETE FROM chunks WHERE log = ?", [LOG])?;
        db.pragma_update(None, "user_version", FORMAT)?;
        db.commit()
    });
    store.checked(finished)?;
    // Every start checks the whole file. Without room for this, it only stays large.
    store.db.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").ok();
    Ok(losses)
}

fn copy_history(store: &Store, archive: &Archive) -> Result<Vec<String>, StoreError> {
    let (mut directory, mut damaged) = (Directory::default(), 0);
    for info in store.chunks(LOG)? {
        match store.chunk::<Chunk>(LOG, info.id) {
            Ok(chunk) => chunk.add_to(archive, &mut directory),
            Err(StoreError::Damaged { .. }) => damaged += 1,
            Err(error) => return Err(error),
        }
        if archive.is_pressing() {
            archive.commit().write()?;
        }
    }
    archive.commit().write()?;
    let loss = format!(
        "{damaged} pieces of the history in {} were damaged, and are not in the archive; check the disk",
        store.path.display()
    );
    Ok(Vec::from_iter((damaged > 0).then_some(loss)))
}

impl Chunk {
    fn add_to(self, archive: &Archive, directory: &mut Directory) {
        let mut entries = HashMap::default();
        let enter = |StoredSensor { name, position, tags, entry }| {
            let sensor = directory.add_sensor(&name).ok()?;
            directory.describe(sensor, position, tags);
            entries.extend(entry.map(|entry| (sensor, entry)));
            Some(sensor)
        };
        let sensors = Vec::from_iter(self.sensors.into_iter().map(enter));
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
        archive
            .add_arrivals(&arrivals, directory, |sensor| entries.get(&sensor).map(String::as_str));
    }
}
