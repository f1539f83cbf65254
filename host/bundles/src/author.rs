//! Starts and builds a bundle's crate. The binary carries the SDK, so this needs no checkout.

use std::path::{Path, PathBuf};
use std::{fs, io};

use include_dir::{Dir, include_dir};
pub use isotherm_builder::BuildError;
use isotherm_builder::Toolchain;

use crate::manifest::check_name;
use crate::{Bundle, Kind, OpenError};

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");
static SDK_SOURCE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/src");
static SDK_WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/wit");

/// Why a bundle could not be started or built.
#[derive(Debug, thiserror::Error)]
pub enum AuthorError {
    /// The name will not do.
    #[error("{0}")]
    Name(String),
    /// Starting a bundle would have replaced a file.
    #[error("{} exists; start the bundle in an empty folder", .0.display())]
    Exists(PathBuf),
    /// The folder holds no crate.
    #[error("{} has no Cargo.toml; start a bundle with `isotherm bundle new`", .0.display())]
    NoCrate(PathBuf),
    /// A file could not be written.
    #[error("cannot write {}: {}", .0.display(), .1)]
    Write(PathBuf, io::Error),
    /// The crate gave no component.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// The folder is no bundle, even with its component.
    #[error(transparent)]
    Open(#[from] OpenError),
}

/// Writes a working bundle of this kind into `folder`, with a copy of the SDK. It replaces nothing.
pub fn scaffold(folder: &Path, name: &str, kind: Kind) -> Result<(), AuthorError> {
    check_name(name, '-').map_err(AuthorError::Name)?;
    let mut files = Vec::new();
    for (path, template) in embedded(&TEMPLATES) {
        if let Ok(path) = path.strip_prefix("any").or_else(|_| path.strip_prefix(kind.to_string()))
        {
            let text =
                template.replace("{{name}}", name).replace("{{sdk}}", env!("CARGO_PKG_VERSION"));
            // Templates end in `.in`, so that cargo and git do not take them for this project's own.
            files.push((folder.join(path.with_extension("")), text));
        }
    }
    for (part, dir) in [("isotherm-sdk/src", &SDK_SOURCE), ("isotherm-sdk/wit", &SDK_WIT)] {
        let copy = |(path, text): (&Path, &str)| (folder.join(part).join(path), text.to_owned());
        files.extend(embedded(dir).into_iter().map(copy));
    }
    // A fresh repository often has one, and it is not worth refusing over.
    files.retain(|(path, _)| !(path.ends_with(".gitignore") && path.exists()));
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.exists()) {
        return Err(AuthorError::Exists(taken.clone()));
    }
    files.iter().try_for_each(|(path, text)| write(path, text.as_bytes()))
}

/// Compiles the crate in `folder` into its `bundle.wasm`, and gives the bundle.
pub fn build(folder: &Path) -> Result<Bundle, AuthorError> {
    if !is_crate(folder) {
        return Err(AuthorError::NoCrate(folder.to_owned()));
    }
    if !folder.join(Bundle::MANIFEST).exists() {
        return Err(OpenError::NoManifest(folder.to_owned()).into());
    }
    let component = Toolchain::set_up()?.build(folder, None)?;
    write(&folder.join(Bundle::COMPONENT), &component)?;
    Ok(Bundle::open(folder)?)
}

/// Opens a folder or a packed file. A crate is built first, so its component is never stale.
pub fn open_fresh(path: &Path) -> Result<Bundle, AuthorError> {
    if is_crate(path) { build(path) } else { Ok(Bundle::open(path)?) }
}

/// Writes a packed bundle, so that `path` holds either all of it or what it held before.
pub fn write_packed(bundle: &Bundle, path: &Path) -> Result<(), AuthorError> {
    isotherm_files::durable::replace(path, &bundle.pack(), 0o666)
        .map_err(|error| AuthorError::Write(path.to_owned(), error))
}

fn is_crate(folder: &Path) -> bool {
    folder.join("Cargo.toml").exists()
}

/// Every text file under `dir`.
fn embedded(dir: &'static Dir<'static>) -> Vec<(&'static Path, &'static str)> {
    let own = dir.files().filter_map(|file| Some((file.path(), file.contents_utf8()?)));
    own.chain(dir.dirs().flat_map(embedded)).collect()
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), AuthorError> {
    let parent = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = parent.and_then(|()| fs::write(path, bytes));
    written.map_err(|error| AuthorError::Write(path.to_owned(), error))
}
