//! A backup: the state folder as of one commit, in a gzipped tar file that begins with a label.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use isotherm_archive::Files;
use isotherm_core::Time;
use isotherm_core::overlay::Record;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::archive::ZONE_FILE;
use super::{Changes, Commits, FILE, Receipt, ResultQueue, Store, StoreError, identity};
use crate::api::{Problem, ProblemKind};

const VERSION: u32 = 1;
const LABEL: &str = "backup.json";
const MAX_LABEL: u64 = 64 << 10;
const ARCHIVE: &str = "archive";
/// Files of the state folder that are taken as they are. The first has the gateway's own token.
const SMALL_FILES: [&str; 2] = ["access.json", ZONE_FILE];

/// What a backup says of itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Label {
    version: u32,
    /// The gateway.
    pub node: String,
    /// Its clock then.
    pub time: Time,
    /// Whether it has the gateway's past.
    pub has_archive: bool,
}

impl Label {
    /// What a restored state folder calls the gateway's manifest file.
    pub const MANIFEST: &str = "node.yaml";

    pub(crate) fn new(node: &str, time: Time, has_archive: bool) -> Self {
        Self { version: VERSION, node: node.to_owned(), time, has_archive }
    }
}

/// The parts that must be of one moment.
struct Snapshot {
    database: File,
    archive: Option<Files>,
    small_files: Vec<(&'static str, Vec<u8>)>,
}

/// A backup that has been begun, and is yet to be written.
pub struct Backup {
    label: Label,
    manifest: String,
    commit: Receipt,
    snapshot: Receipt<Snapshot>,
}

impl Backup {
    /// It is of the state that `commit` leaves. Only the store's thread commits, so that takes it.
    pub(crate) fn begin(
        commit: Receipt,
        commits: &Commits,
        label: Label,
        manifest: String,
    ) -> Self {
        let archive = label.has_archive.then(|| commits.archive.reader());
        let snapshot = commits.reader().read(move |store| {
            let unusable = |error: io::Error| StoreError::unusable(&store.folder, error);
            let copy = NamedTempFile::new_in(&store.folder).map_err(unusable)?;
            store.checked(store.db.execute("VACUUM INTO ?", [copy.path().to_string_lossy()]))?;
            let small = |name| Some((name, fs::read(store.folder.join(name)).ok()?));
            Ok(Snapshot {
                database: copy.reopen().map_err(unusable)?,
                archive: archive.map(|archive| archive.files()).transpose()?,
                small_files: SMALL_FILES.into_iter().filter_map(small).collect(),
            })
        });
        Self { label, manifest, commit, snapshot }
    }

    /// Writes it, which takes as long as the disk and `out` do. The gateway goes on meanwhile.
    pub fn write(self, out: impl Write) -> Result<(), Problem> {
        self.commit.wait()?;
        let Snapshot { mut database, archive, small_files } = self.snapshot.wait()?;
        let write = || {
            let mut tar = tar::Builder::new(GzEncoder::new(out, Compression::fast()));
            let mut add = |name: &str, length: u64, contents: &mut dyn Read| {
                let mut header = tar::Header::new_gnu();
                header.set_size(length);
                header.set_mode(0o600);
                header.set_mtime((self.label.time.micros() / 1_000_000).unsigned_abs());
                tar.append_data(&mut header, name, contents)
            };
            let own = [
                (LABEL, serde_json::to_vec(&self.label)?),
                (Label::MANIFEST, self.manifest.into()),
            ];
            for (name, bytes) in own.into_iter().chain(small_files) {
                add(name, bytes.len() as u64, &mut &bytes[..])?;
            }
            if let Some(files) = archive {
                files.each(|name, length, contents| {
                    add(&format!("{ARCHIVE}/{name}"), length, contents)
                })?;
            }
            // It comes last, so that a backup that has it is whole.
            add(FILE, database.metadata()?.len(), &mut database)?;
            tar.into_inner()?.finish()?.flush()
        };
        write().map_err(|error: io::Error| {
            Problem::new(ProblemKind::Failed, format!("the backup broke off: {error}"))
        })
    }
}

fn invalid(message: String) -> Problem {
    Problem::new(ProblemKind::Invalid, message)
}

/// Reads a backup to its end, gives `take` each of its files, and checks that it is whole.
fn read(
    path: &Path,
    mut take: impl FnMut(&str, &mut dyn Read) -> io::Result<()>,
) -> Result<Label, Problem> {
    let shown = path.display();
    let file =
        File::open(path).map_err(|error| invalid(format!("cannot read {shown}: {error}")))?;
    let mut tar = tar::Archive::new(GzDecoder::new(BufReader::new(file)));
    let foreign =
        || invalid(format!("{shown} is no backup")).with_help("make one with `isotherm backup`");
    let mut entries = tar.entries().map_err(|_| foreign())?;
    let first =
        entries.next().and_then(Result::ok).filter(|it| *it.path_bytes() == *LABEL.as_bytes());
    let label: serde_json::Value = first
        .and_then(|it| serde_json::from_reader(it.take(MAX_LABEL)).ok())
        .ok_or_else(foreign)?;
    if label["version"].as_u64() > Some(VERSION.into()) {
        return Err(invalid(format!("{shown} is from a later release of Isotherm"))
            .with_help("use that release"));
    }
    let mut has_database = false;
    let taken = entries.try_for_each(|entry| {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let is_known = match name.split_once('/') {
            Some((folder, file)) => {
                folder == ARCHIVE && !file.contains('/') && !file.starts_with('.')
            }
            None => [FILE, Label::MANIFEST].iter().chain(&SMALL_FILES).any(|known| *known == name),
        };
        has_database |= name == FILE;
        if is_known { take(&name, &mut entry) } else { Err(io::ErrorKind::InvalidData.into()) }
    });
    // The checksum comes after the last file.
    let checked = taken.and_then(|()| io::copy(&mut tar.into_inner(), &mut io::sink()));
    let damaged =
        || invalid(format!("{shown} is damaged or cut short")).with_help("use another backup");
    match checked {
        Ok(_) if has_database => serde_json::from_value(label).map_err(|_| damaged()),
        Err(error) if error.raw_os_error().is_some() => {
            Err(Problem::new(ProblemKind::Failed, format!("cannot unpack {shown}: {error}")))
        }
        _ => Err(damaged()),
    }
}

/// Checks that the file at `path` is a whole backup.
pub fn inspect(path: &Path) -> Result<Label, Problem> {
    read(path, |_, _| Ok(()))
}

/// Makes `folder`, which must hold nothing yet, the state folder that the backup at `path` is of.
pub fn restore(path: &Path, folder: &Path) -> Result<Label, Problem> {
    let unusable = |error: io::Error| StoreError::unusable(folder, error);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
    if fs::read_dir(folder).map_err(unusable)?.flatten().any(|it| it.file_name() != "lost+found") {
        return Err(Problem::new(
            ProblemKind::Conflict,
            format!("{} is not empty", folder.display()),
        )
        .with_help("stop any gateway that runs there, and move the folder aside"));
    }
    let draft = tempfile::tempdir_in(folder).map_err(unusable)?;
    fs::create_dir(draft.path().join(ARCHIVE)).map_err(unusable)?;
    let label = read(path, |name, contents| {
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(draft.path().join(name))?;
        io::copy(contents, &mut file).and_then(|_| file.sync_all())
    })?;
    forget_what_was_sent(draft.path())?;
    let sync = |folder: &Path| File::open(folder)?.sync_all();
    let move_up = || {
        sync(&draft.path().join(ARCHIVE))?;
        let names = [ARCHIVE, Label::MANIFEST].into_iter().chain(SMALL_FILES).chain([FILE]);
        for name in names.filter(|name| draft.path().join(name).exists()) {
            fs::rename(draft.path().join(name), folder.join(name))?;
        }
        sync(folder)
    };
    move_up().map_err(unusable)?;
    Ok(label)
}

/// The gateway went on after its backup, and sent the readings and results that waited then.
fn forget_what_was_sent(folder: &Path) -> Result<(), StoreError> {
    let (mut store, mut changes) = (Store::open(folder)?, Changes::default());
    let keys =
        store.overlay()?.into_iter().map(|(key, _)| key).filter(|key| Record::is_in_transit(key));
    changes.set_overlay(keys.map(|key| Record { key, value: None }).collect());
    ResultQueue::discard(&store, &mut changes)?;
    identity::disown(&mut changes);
    changes.write(&mut store)?;
    let path = store.path;
    store.db.close().map_err(|(_, error)| StoreError::sqlite(&path, error))
}
