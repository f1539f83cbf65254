//! Tells a state folder from a copy of it, by the one time of a file that no copy can keep.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use isotherm_files::durable;

use super::{Changes, Store, StoreError};

/// The name of both the file and the document.
const IDENTITY: &str = "identity";

/// When the file's inode last changed.
fn of(folder: &Path) -> Option<(i64, i64)> {
    fs::metadata(folder.join(IDENTITY)).ok().map(|file| (file.ctime(), file.ctime_nsec()))
}

/// None if the folder has no identity yet.
pub(super) fn is_intact(store: &Store) -> Result<Option<bool>, StoreError> {
    Ok(store.document(IDENTITY)?.map(|known| of(&store.folder) == Some(known)))
}

/// Gives the folder a new one. The file differs each time, so that `rsync` puts an old one back.
pub(super) fn renew(folder: &Path, changes: &mut Changes) {
    let text = format!("{}\n", jiff::Timestamp::now());
    // On a full disk the old one stays.
    durable::replace(&folder.join(IDENTITY), text.as_bytes(), 0o644).ok();
    of(folder).inspect(|identity| changes.put(IDENTITY, identity));
}

/// Has the next start take the folder for a copy.
pub(super) fn disown(changes: &mut Changes) {
    changes.put(IDENTITY, &(0, 0));
}
