//! Starts and builds a bundle's crate. The binary carries the SDK, so this needs no checkout.

use std::path::{Path, PathBuf};
use std::{fs, io};

use include_dir::{Dir, include_dir};
pub use isotherm_builder::BuildError;
use isotherm_builder::{Toolchain, wrap};

use crate::manifest::check_name;
use crate::{Bundle, Kind, OpenError};

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");
static SDK_SOURCE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/src");
static SDK_WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/wit");

/// What a compiler of any language may leave in a bundle's folder, for [`build`] to wrap.
const MODULE: &str = "module.wasm";
const PACKAGE: &str = "package isotherm:bundle@1.0.0;";

/// Why a bundle could not be started or built.
#[derive(Debug, thiserror::Error)]
pub enum AuthorError {
    /// The name will not do.
    #[error("{0}")]
    Name(String),
    /// Bundles of this kind are always components.
    #[error(
        "a {0} cannot be a script; write it in Rust, or choose operator, decoder or similarity"
    )]
    NoScript(Kind),
    /// Starting a bundle would have replaced a file.
    #[error("{} exists; start the bundle in an empty folder", .0.display())]
    Exists(PathBuf),
    /// The folder holds no crate.
    #[error("{} has no Cargo.toml, module.wasm or script; start a bundle with `isotherm bundle new`", .0.display())]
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

/// What a bundle is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// A crate, with a copy of the SDK.
    Rust,
    /// A script.
    JavaScript,
}

/// Writes a working bundle of this kind into `folder`. It replaces nothing.
pub fn scaffold(
    folder: &Path,
    name: &str,
    kind: Kind,
    language: Language,
) -> Result<(), AuthorError> {
    check_name(name, '-').map_err(AuthorError::Name)?;
    let is_script = language == Language::JavaScript;
    if is_script && kind.function().is_none() {
        return Err(AuthorError::NoScript(kind));
    }
    let mut files = Vec::new();
    for (path, template) in embedded(&TEMPLATES) {
        let of_language =
            path.strip_prefix(if is_script { format!("js/{kind}") } else { "any".into() });
        let of_kind = path
            .strip_prefix(kind.to_string())
            .ok()
            .filter(|it| !is_script || !it.starts_with("src"));
        if let Some(path) = of_language.ok().or(of_kind) {
            let text =
                template.replace("{{name}}", name).replace("{{sdk}}", env!("CARGO_PKG_VERSION"));
            let text = if is_script { text.replace("abi: 1", "script: main.js") } else { text };
            // Templates end in `.in`, so that cargo and git do not take them for this project's own.
            files.push((folder.join(path.with_extension("")), text));
        }
    }
    let sdk = [("isotherm-sdk/src", &SDK_SOURCE), ("isotherm-sdk/wit", &SDK_WIT)];
    for (part, dir) in sdk.into_iter().filter(|_| !is_script) {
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

/// Makes the `bundle.wasm` of the crate or the core module in `folder`, and gives the bundle. A script
/// needs none.
pub fn build(folder: &Path) -> Result<Bundle, AuthorError> {
    if !has_sources(folder) {
        let script = Bundle::open(folder).ok().filter(|it| it.manifest().script.is_some());
        return script.ok_or_else(|| AuthorError::NoCrate(folder.to_owned()));
    }
    let (_, manifest) = Bundle::read_manifest(folder)?;
    let component = match fs::read(folder.join(MODULE)) {
        Ok(module) if !is_crate(folder) => {
            // In one text, only the first file may name the package.
            let files = Vec::from_iter(embedded(&SDK_WIT).into_iter().map(|(_, text)| text));
            let wit = files.concat().replace(PACKAGE, "");
            wrap(folder, module, &format!("{PACKAGE}{wit}"), &format!("{}-bundle", manifest.kind))?
        }
        _ => Toolchain::set_up()?.build(folder, None)?,
    };
    write(&folder.join(Bundle::COMPONENT), &component)?;
    Ok(Bundle::open(folder)?)
}

/// Opens a folder or a packed file. What can be built is built first, so its component is never stale.
pub fn open_fresh(path: &Path) -> Result<Bundle, AuthorError> {
    if has_sources(path) { build(path) } else { Ok(Bundle::open(path)?) }
}

/// Whether the `bundle.wasm` in `folder` is made from something else there.
pub fn has_sources(folder: &Path) -> bool {
    is_crate(folder) || folder.join(MODULE).exists()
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
