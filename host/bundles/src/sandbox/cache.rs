//! Keeps compiled code on disk. Whatever goes wrong here only costs a compilation.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::{Bundle, Digest};

/// Past this many bytes, the oldest files go.
pub(super) const MAX_BYTES: u64 = 64 << 20;
/// Only files that end in this are ever deleted.
const SUFFIX: &str = ".compiled";
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// A folder of files that each hold a checksum, and then the code of one bundle for one engine.
pub(super) struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    pub(super) fn compile(&self, engine: &Engine, bundle: &Bundle) -> wasmtime::Result<Component> {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let key = Digest::of(&[&bundle.digest().0, &settings.finish().to_le_bytes()]);
        if let Some(component) = self.load(engine, key) {
            return Ok(component);
        }
        let component = Component::from_binary(engine, bundle.component())?;
        if let Err(error) = self.store(key, &component) {
            tracing::debug!("cannot keep compiled code in {}: {error}", self.folder.display());
        }
        Ok(component)
    }

    #[expect(unsafe_code, reason = "loading native code cannot be checked")]
    fn load(&self, engine: &Engine, key: Digest) -> Option<Component> {
        let file = File::open(self.path(key)).ok()?;
        let metadata = file.metadata().ok()?;
        let ours = metadata.uid() == rustix::process::geteuid().as_raw();
        if !ours || metadata.mode() & WRITABLE_BY_OTHERS != 0 {
            return None;
        }
        let mut bytes = Vec::new();
        file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        let (&checksum, code) = bytes.split_first_chunk()?;
        if Digest(checksum) != Digest::of(&[&key.0, code]) {
            return None;
        }
        // SAFETY: only this user can have written the file, and the checksum shows that these are
        // the bytes which `Component::serialize` gave for this key. They are a private copy.
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    fn store(&self, key: Digest, component: &Component) -> io::Result<()> {
        let code = component.serialize().map_err(io::Error::other)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // With the suffix, a file that a crash leaves behind is trimmed like any other.
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(&Digest::of(&[&key.0, &code]).0)?;
        file.write_all(&code)?;
        file.persist(self.path(key))?;
        self.trim()
    }

    fn trim(&self) -> io::Result<()> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let entry = entry.ok()?;
            entry.file_name().to_str()?.strip_suffix(SUFFIX)?;
            let metadata = entry.metadata().ok()?;
            Some((Reverse(metadata.modified().ok()?), metadata.len(), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (_, bytes, path) in files {
            total += bytes;
            if total > MAX_BYTES {
                // Another process may be trimming too.
                fs::remove_file(path).ok();
            }
        }
        Ok(())
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.folder.join(format!("{key}{SUFFIX}"))
    }
}
