//! The archive, as a running gateway uses it.

use std::fs;
use std::path::{Path, PathBuf};

use isotherm_archive::{Archive, Limits};
use isotherm_core::engine::Engine;
use isotherm_core::{Arrival, Time};
use isotherm_files::durable;

use super::StoreError;
use crate::manifest::{Manifest, Zone};

/// Holds the manifest's `timezone`, for those who read the archive while the gateway is stopped.
pub(super) const ZONE_FILE: &str = "timezone";

pub(crate) fn archive_folder(state: &Path) -> PathBuf {
    state.join("archive")
}

/// The name of the zone that the gateway last ran in; none for UTC.
pub(crate) fn stored_zone(state: &Path) -> Option<String> {
    Some(fs::read_to_string(state.join(ZONE_FILE)).ok()?.trim().to_owned())
}

pub(super) fn store_zone(state: &Path, zone: &Zone) {
    let (path, name) = (state.join(ZONE_FILE), zone.to_string());
    if stored_zone(state).unwrap_or_else(|| Zone::default().to_string()) != name
        && let Err(error) = durable::replace(&path, format!("{name}\n").as_bytes(), 0o644)
    {
        tracing::warn!("cannot write {}: {error}", path.display());
    }
}

pub(super) fn limits(Manifest { archive, history, .. }: &Manifest) -> Limits {
    Limits { bytes: archive.bytes, age: archive.age, arrival_bytes: history.bytes }
}

pub(super) fn add_arrivals(
    archive: &Archive,
    arrivals: &[Arrival],
    Engine { sensors, .. }: &Engine,
) {
    let entry_of = |sensor| sensors.entry_of(sensor).map(|it| &*sensors.entries[it].config.id);
    archive.add_arrivals(arrivals, &sensors.directory, entry_of);
}

/// Gives the engine the arrivals that it held when its clock was at `until`. Those that are now in
/// its future are never recalled again.
pub(super) fn recall(
    archive: &Archive,
    engine: &mut Engine,
    until: Time,
) -> Result<(), StoreError> {
    let (now, before) = (engine.now(), engine.input_losses().future);
    let mut recall = archive.recall(until.min(now) - engine.retention());
    if archive.latest() > Some(now) {
        archive.step_back(now);
    }
    while let Some(page) = recall.next_page(&mut engine.sensors.directory)? {
        engine.recall(page);
    }
    if let dropped @ 1.. = engine.input_losses().future - before {
        tracing::warn!(
            "the clock has stepped back to {now}; {dropped} readings dated after that leave the \
             windows, and stay in the archive"
        );
    }
    Ok(())
}

/// Each with its fix.
pub(super) fn problems(archive: &Archive) -> Vec<String> {
    let status = archive.status();
    let squeezed = status.squeezed_to.map(|bytes| {
        format!(
            "the disk is nearly full, so the archive keeps only {} MiB; free some space, or lower \
             `archive.bytes`",
            bytes >> 20
        )
    });
    let damage = status.damage.iter().map(ToString::to_string);
    status.error.iter().map(ToString::to_string).chain(squeezed).chain(damage).collect()
}
