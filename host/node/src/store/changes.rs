//! What one commit writes: all of it, or none.

use std::collections::BTreeMap;

use isotherm_archive::Commit;
use isotherm_bundles::{Bundle, Digest};
use isotherm_core::overlay::Record;
use rusqlite::Connection;
use serde::Serialize;

use super::{ChunkInfo, Store, StoreError};

/// The document that says how far the archive was at the last commit to SQLite.
pub(super) const MARK: &str = "archive";

pub(super) fn checksum(data: &[u8]) -> u32 {
    static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
    CRC.checksum(data)
}

struct Chunk {
    mark: i64,
    data: Vec<u8>,
}

/// `None` removes.
#[derive(Default)]
pub(crate) struct Changes {
    documents: BTreeMap<String, Option<String>>,
    bundles: BTreeMap<Digest, Option<Bundle>>,
    overlay: BTreeMap<String, Option<Vec<u8>>>,
    /// By log and id.
    chunks: BTreeMap<(String, u64), Option<Chunk>>,
    /// The readings and results that belong with all this.
    pub(super) archive: Option<Commit>,
}

impl Changes {
    pub(crate) fn put(&mut self, key: impl Into<String>, document: &impl Serialize) {
        let json = serde_json::to_string(document).expect("documents have text for keys");
        self.documents.insert(key.into(), Some(json));
    }

    pub(crate) fn remove(&mut self, key: String) {
        self.documents.insert(key, None);
    }

    pub(crate) fn set_bundle(&mut self, digest: Digest, bundle: Option<Bundle>) {
        self.bundles.insert(digest, bundle);
    }

    pub(crate) fn set_overlay(&mut self, records: Vec<Record>) {
        self.overlay.extend(records.into_iter().map(|Record { key, value }| (key, value)));
    }

    pub(super) fn put_chunk(
        &mut self,
        log: &str,
        id: u64,
        mark: i64,
        chunk: &impl Serialize,
    ) -> ChunkInfo {
        let data = postcard::to_stdvec(chunk).expect("chunks hold sequences of known length");
        let info = ChunkInfo { id, mark, bytes: data.len() as u64 };
        self.chunks.insert((log.to_owned(), id), Some(Chunk { mark, data }));
        info
    }

    pub(super) fn remove_chunk(&mut self, log: &str, id: u64) {
        self.chunks.insert((log.to_owned(), id), None);
    }

    /// Whether there is nothing for SQLite.
    pub(crate) fn is_empty(&self) -> bool {
        self.documents.is_empty()
            && self.bundles.is_empty()
            && self.overlay.is_empty()
            && self.chunks.is_empty()
    }

    pub(super) fn absorb(&mut self, later: Self) {
        self.documents.extend(later.documents);
        self.bundles.extend(later.bundles);
        self.overlay.extend(later.overlay);
        self.chunks.extend(later.chunks);
        self.archive = later.archive.or(self.archive.take());
    }

    pub(super) fn write(&mut self, store: &mut Store) -> Result<(), StoreError> {
        let archive = self.archive.take();
        let outcome = match &archive {
            Some(commit) if self.is_empty() => commit.write().map_err(StoreError::from),
            Some(commit) => commit.write_with(|mark| {
                self.put(MARK, &mark);
                self.transact(&mut store.db).map_err(|error| StoreError::sqlite(&store.path, error))
            }),
            None => self.transact(&mut store.db).map_err(|it| StoreError::sqlite(&store.path, it)),
        };
        self.archive = archive;
        outcome
    }

    fn transact(&self, db: &mut Connection) -> rusqlite::Result<()> {
        let db = db.transaction()?;
        for (key, json) in &self.documents {
            match json {
                Some(json) => db.execute("REPLACE INTO documents VALUES (?, ?)", (key, json))?,
                None => db.execute("DELETE FROM documents WHERE key = ?", [key])?,
            };
        }
        for (digest, bundle) in &self.bundles {
            let digest = digest.to_string();
            match bundle {
                Some(bundle) => {
                    db.execute("REPLACE INTO bundles VALUES (?, ?)", (digest, bundle.pack()))?
                }
                None => db.execute("DELETE FROM bundles WHERE digest = ?", [digest])?,
            };
        }
        for (key, value) in &self.overlay {
            match value {
                Some(value) => db.execute("REPLACE INTO overlay VALUES (?, ?)", (key, value))?,
                None => db.execute("DELETE FROM overlay WHERE key = ?", [key])?,
            };
        }
        for ((log, id), chunk) in &self.chunks {
            let id = id.cast_signed();
            match chunk {
                Some(Chunk { mark, data }) => {
                    let row = (log, id, mark, checksum(data), data);
                    db.execute("REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)", row)?
                }
                None => db.execute("DELETE FROM chunks WHERE log = ? AND id = ?", (log, id))?,
            };
        }
        db.commit()
    }
}
