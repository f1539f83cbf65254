//! Keeps compiled code on disk. Whatever goes wrong here only costs a compilation.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::Digest;
use crate::digest::digest_of;

/// Past this many bytes, the oldest files go.
const MAX_BYTES: u64 = 64 << 20;
/// Only files that end in this are ever deleted.
const SUFFIX: &str = ".compiled";
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// A folder of files that each hold a checksum, and then the code of one bundle for one engine.
pub(super) struct Cache {
    folder: PathBuf,
}

fn key(engine: &Engine, digest: Digest) -> Digest {
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    digest_of(&[&digest.0, &settings.finish().to_le_bytes()])
}

impl Cache {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    #[expect(unsafe_code, reason = "loading native code cannot be checked")]
    pub(super) fn compile(
        &self,
        engine: &Engine,
        (digest, component): (Digest, &[u8]),
    ) -> wasmtime::Result<Component> {
        let key = key(engine, digest);
        if let Some(component) = self.load(engine, key) {
            return Ok(component);
        }
        // An engine that has compiled keeps megabytes of scratch space, so a twin does that.
        let code = Engine::new(engine.config())?.precompile_component(component)?;
        if let Err(error) = self.store(key, &code) {
            tracing::debug!("cannot keep compiled code in {}: {error}", self.folder.display());
        }
        // SAFETY: these bytes are fresh from `precompile_component`.
        unsafe { Component::deserialize(engine, code) }
    }

    /// Whether it seems to have this code.
    pub(super) fn has(&self, engine: &Engine, digest: Digest) -> bool {
        self.path(key(engine, digest)).exists()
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
        if Digest(checksum) != digest_of(&[&key.0, code]) {
            return None;
        }
        // SAFETY: only this user can have written the file, and the checksum shows that these are
        // the bytes which `precompile_component` gave for this key. They are a private copy.
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    fn store(&self, key: Digest, code: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let bytes = [&digest_of(&[&key.0, code]).0, code].concat();
        isotherm_files::durable::replace(&self.path(key), &bytes, 0o600)?;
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

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::SystemTime;

    use super::*;
    use crate::fixture::EMPTY;

    const CODE: (Digest, &[u8]) = (Digest([1; 32]), EMPTY);

    /// Compiles a bundle with a cache in `folder`, and gives the name and inode of its file there.
    fn compile(folder: &Path) -> (PathBuf, u64) {
        Cache::new(folder).compile(&Engine::default(), CODE).unwrap();
        let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
        let file = files.max_by_key(|file| file.file_name().len()).unwrap();
        (file.path(), file.metadata().unwrap().ino())
    }

    #[test]
    fn sound_code_is_reused_and_any_other_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut inode) = compile(folder.path());
        assert_eq!(compile(folder.path()).1, inode);
        let mut flipped = fs::read(&path).unwrap();
        let middle = flipped.len() / 2;
        flipped[middle] ^= 1;
        let harms: [&dyn Fn() -> io::Result<()>; 3] =
            [&|| fs::write(&path, &flipped), &|| fs::write(&path, b""), &|| {
                fs::set_permissions(&path, fs::Permissions::from_mode(0o666))
            }];
        for harm in harms {
            harm().unwrap();
            let (_, replaced) = compile(folder.path());
            assert_ne!(replaced, inode);
            inode = replaced;
        }
    }

    #[test]
    fn writers_that_race_leave_one_file() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path());
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| cache.compile(&Engine::default(), CODE).unwrap());
            }
        });
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_folder_that_cannot_be_made_does_no_harm() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache::new(&file.path().join("below"));
        assert!(cache.compile(&Engine::default(), CODE).is_ok());
    }

    #[test]
    fn past_the_limit_the_oldest_compiled_file_goes_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let room = MAX_BYTES - fs::metadata(compile(folder.path()).0).unwrap().len();
        for (bytes, stays) in [(room, true), (room + 1, false)] {
            let paths = ["old.compiled", "notes.txt"].map(|name| folder.path().join(name));
            for file in paths.iter().map(|path| File::create(path).unwrap()) {
                file.set_len(bytes)
                    .and_then(|()| file.set_modified(SystemTime::UNIX_EPOCH))
                    .unwrap();
            }
            Cache::new(folder.path()).trim().unwrap();
            assert_eq!(paths.map(|path| path.exists()), [stays, true]);
        }
    }
}
