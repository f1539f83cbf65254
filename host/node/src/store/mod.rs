//! The state folder: the archive and one SQLite file, written by a thread of their own so that a
//! slow SD card never holds up a reading.
//!
//! Readings and results go to the archive, so a routine commit leaves SQLite alone. That holds four
//! kinds of thing. *Documents* are small JSON values by key. *Chunks* are the pieces of append-only
//! logs, such as the spool. *Bundles* are packed bundles by digest. The *overlay* keeps records of
//! its own.

mod archive;
pub(crate) mod backup;
mod changes;
mod commits;
mod error;
mod identity;
mod migration;
mod result_queue;
#[cfg(test)]
mod tests;
mod thread;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use isotherm_bundles::Digest;
use rusqlite::{Connection, OptionalExtension};
use serde::de::DeserializeOwned;

pub(crate) use self::archive::{archive_folder, stored_zone};
pub(crate) use self::changes::Changes;
pub(crate) use self::commits::Commits;
pub(crate) use self::error::StoreError;
pub(crate) use self::result_queue::ResultQueue;
pub(crate) use self::thread::{Progress, Reader, Receipt};

/// The version of the schema and of all that it holds, kept as SQLite's `user_version`.
const FORMAT: u32 = 2;

const FILE: &str = "isotherm.db";
const HEADER_BYTES: u64 = 100;

const SCHEMA: &str = "
    CREATE TABLE documents (key TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TABLE bundles (digest TEXT PRIMARY KEY, packed BLOB NOT NULL) STRICT;
    CREATE TABLE overlay (key TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT;
    CREATE TABLE chunks (
        log TEXT NOT NULL, id INTEGER NOT NULL, mark INTEGER NOT NULL,
        crc INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (log, id)
    ) STRICT;
";

/// What is known of a chunk without reading it.
#[derive(Clone, Copy, Debug)]
struct ChunkInfo {
    id: u64,
    /// Means what its log says.
    mark: i64,
    bytes: u64,
}

/// The open store. It holds the folder's lock.
pub(crate) struct Store {
    db: Connection,
    folder: PathBuf,
    path: PathBuf,
    /// What a migration at this start could not bring along.
    losses: Vec<String>,
    /// The folder has been copied or restored, so another may have gone on from the same state.
    pub(crate) is_copy: bool,
    _lock: File,
}

impl Store {
    /// Opens the store in `folder`, making it if need be.
    pub(crate) fn open(folder: &Path) -> Result<Self, StoreError> {
        let lock = lock(folder)?;
        let path = folder.join(FILE);
        let failed = |error| StoreError::sqlite(&path, error);
        let damaged =
            |detail: &str| StoreError::Damaged { path: path.clone(), detail: detail.into() };
        // SQLite takes a file without a header for a new one, and deletes the log beside it.
        match (size_of(&path)?, size_of(&path.with_extension("db-wal"))?) {
            (None, None | Some(0)) => create(&path)?,
            (None, Some(_)) => return Err(damaged("it is missing, though its `-wal` is there")),
            (Some(..HEADER_BYTES), _) => return Err(damaged("it is empty")),
            (Some(_), _) => {}
        }
        let db = connect(&path).map_err(failed)?;
        let format =
            db.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)?;
        match format {
            0 => return Err(damaged("it holds nothing of a gateway")),
            1..=FORMAT => {}
            format => return Err(StoreError::Format { path, format }),
        }
        let verdict: String =
            db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).map_err(failed)?;
        if verdict != "ok" {
            return Err(damaged(&verdict.replace('\n', " ")));
        }
        let mut store = Self {
            db,
            folder: folder.to_owned(),
            path,
            losses: Vec::new(),
            is_copy: false,
            _lock: lock,
        };
        if format < FORMAT {
            store.losses = migration::migrate(&mut store, &archive_folder(folder))?;
        }
        store.is_copy = identity::is_intact(&store)? == Some(false);
        Ok(store)
    }

    pub(crate) fn document<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, StoreError> {
        let sql = "SELECT json FROM documents WHERE key = ?";
        let json: Option<String> =
            self.checked(self.db.query_one(sql, [key], |row| row.get(0)).optional())?;
        json.map(|json| self.parse(key, &json)).transpose()
    }

    /// The documents whose keys begin with `prefix`, by the rest of their keys.
    pub(crate) fn documents<T: DeserializeOwned>(
        &self,
        prefix: &str,
    ) -> Result<Vec<(String, T)>, StoreError> {
        let sql =
            "SELECT substr(key, length(?1) + 1), json FROM documents WHERE instr(key, ?1) = 1";
        let rows: Vec<(String, String)> = self.rows(sql, [prefix], |row| row.try_into())?;
        let parse = |(name, json): (String, String)| Ok((name, self.parse(prefix, &json)?));
        rows.into_iter().map(parse).collect()
    }

    pub(crate) fn bundle(&self, digest: Digest) -> Result<Option<Vec<u8>>, StoreError> {
        let sql = "SELECT packed FROM bundles WHERE digest = ?";
        self.checked(self.db.query_one(sql, [digest.to_string()], |row| row.get(0)).optional())
    }

    pub(crate) fn overlay(&self) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        self.rows("SELECT key, value FROM overlay", (), |row| row.try_into())
    }

    /// A log's chunks, oldest first.
    fn chunks(&self, log: &str) -> Result<Vec<ChunkInfo>, StoreError> {
        let sql = "SELECT id, mark, length(data) FROM chunks WHERE log = ? ORDER BY id";
        self.rows(sql, [log], |row| {
            let (id, mark, bytes): (i64, i64, i64) = row.try_into()?;
            Ok(ChunkInfo { id: id.cast_unsigned(), mark, bytes: bytes.cast_unsigned() })
        })
    }

    fn chunk<T: DeserializeOwned>(&self, log: &str, id: u64) -> Result<T, StoreError> {
        let sql = "SELECT crc, data FROM chunks WHERE log = ? AND id = ?";
        let row = self.db.query_one(sql, (log, id.cast_signed()), |row| row.try_into());
        let (crc, data): (u32, Vec<u8>) = self.checked(row)?;
        let chunk = postcard::from_bytes(&data).ok().filter(|_| crc == changes::checksum(&data));
        chunk.ok_or_else(|| self.damaged(format!("chunk {id} of the {log} fails its checksum")))
    }

    pub(crate) fn damaged(&self, detail: impl ToString) -> StoreError {
        StoreError::Damaged { path: self.path.clone(), detail: detail.to_string() }
    }

    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        row: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let mut statement = self.checked(self.db.prepare(sql))?;
        self.checked(statement.query_map(parameters, row).and_then(Iterator::collect))
    }

    fn parse<T: DeserializeOwned>(&self, key: &str, json: &str) -> Result<T, StoreError> {
        serde_json::from_str(json).map_err(|error| self.damaged(format!("`{key}`: {error}")))
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T, StoreError> {
        result.map_err(|error| StoreError::sqlite(&self.path, error))
    }
}

/// The lock goes with the process, however that ends.
fn lock(folder: &Path) -> Result<File, StoreError> {
    let unusable = |error: io::Error| StoreError::unusable(folder, error);
    // The folder holds the token, and manifests that may hold passwords.
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
    let file = File::options().create(true).append(true).open(folder.join("lock"));
    let file = file.map_err(unusable)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::Locked(folder.to_owned())),
        Err(TryLockError::Error(error)) => Err(unusable(error)),
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open(path)?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA cache_size = -256; PRAGMA journal_size_limit = 8388608;",
    )?;
    Ok(db)
}

/// None if there is no such file.
fn size_of(path: &Path) -> Result<Option<u64>, StoreError> {
    match path.metadata() {
        Ok(metadata) => Ok(Some(metadata.len())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(StoreError::unusable(path, error)),
    }
}

/// The store gets its name only once it is whole, so an empty one is never a first start's.
fn create(path: &Path) -> Result<(), StoreError> {
    let draft = path.with_extension("new");
    let unusable = |error| StoreError::unusable(path, error);
    let file = File::create(&draft).map_err(unusable)?;
    let sql = format!("PRAGMA journal_mode = OFF; {SCHEMA} PRAGMA user_version = {FORMAT};");
    let written = Connection::open(&draft).and_then(|db| db.execute_batch(&sql));
    written.map_err(|error| StoreError::sqlite(path, error))?;
    // SQLite syncs the folder when it makes the log, before the first commit.
    file.sync_all().and_then(|()| fs::rename(&draft, path)).map_err(unusable)
}
