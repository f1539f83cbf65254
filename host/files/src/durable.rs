//! Writes a file so that a power cut leaves all of it, or what was there before.
//!
//! An error names the step that failed, and leaves the path to the caller.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::{Builder, NamedTempFile, PersistError};

/// Makes `bytes` the contents of `path`, with the permissions `mode` less the umask.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    write(path, bytes, mode, |draft| draft.persist(path))
}

/// As [`replace`], but fails with [`io::ErrorKind::AlreadyExists`] if there is such a file.
pub fn create(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    write(path, bytes, mode, |draft| draft.persist_noclobber(path))
}

fn write(
    path: &Path,
    bytes: &[u8],
    mode: u32,
    rename: impl FnOnce(NamedTempFile) -> Result<File, PersistError>,
) -> io::Result<()> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let opened = File::open(folder).map_err(failed("opening its folder"))?;
    // A draft that a crash leaves behind ends as the file does, so that it can be found.
    let mut draft = Builder::new()
        .suffix(path.file_name().unwrap_or_default())
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)
        .map_err(failed("making a draft"))?;
    let file = draft.as_file_mut();
    file.write_all(bytes).and_then(|()| file.sync_all()).map_err(failed("writing a draft"))?;
    rename(draft).map_err(|refused| failed("renaming the draft")(refused.error))?;
    opened.sync_all().map_err(failed("syncing its folder"))
}

fn failed(step: &str) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{cause}, on {step}"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_file_is_replaced_whole_or_left_alone_and_no_draft_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key");
        create(&path, b"first", 0o644).unwrap();
        let refused = create(&path, b"second", 0o644).unwrap_err();
        assert_eq!(refused.kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(fs::read(&path).unwrap(), b"first");
        replace(&path, b"third", 0o600).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"third");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        let lost = replace(&folder.path().join("absent/key"), b"", 0o600).unwrap_err();
        assert!(lost.to_string().ends_with("on opening its folder"), "{lost}");
    }
}
