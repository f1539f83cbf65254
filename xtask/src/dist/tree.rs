//! Lays out the files that are installed under a prefix such as `/usr`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::shell::{copy, output};
use super::{Architecture, notices};
use crate::root;

pub(super) const BINARY: &str = "bin/isotherm";
pub(super) const DOCS: &str = "share/doc/isotherm";
/// Not among the docs, which some systems leave out.
pub(super) const MANIFEST: &str = "share/isotherm/node.yaml";

/// Each path in the checkout, with where it goes.
const FILES: [(&str, &str); 7] = [
    ("packaging/isotherm.service", "lib/systemd/system/isotherm.service"),
    ("packaging/sysusers.conf", "lib/sysusers.d/isotherm.conf"),
    ("packaging/udev.rules", "lib/udev/rules.d/60-isotherm.rules"),
    ("packaging/node.yaml", MANIFEST),
    ("LICENSE-APACHE", "share/doc/isotherm/LICENSE-APACHE"),
    ("docs", "share/doc/isotherm/docs"),
    ("manifests", "share/doc/isotherm/manifests"),
];

pub(super) fn lay_out(tree: &Path, architecture: Architecture) -> Result<()> {
    copy(&architecture.binary(), &tree.join(BINARY))?;
    for (from, to) in FILES {
        copy(&root().join(from), &tree.join(to))?;
    }

    let native = Architecture::of_this_machine()?.binary();
    output(Command::new(native).arg("shell-files").arg(tree.join("share")))?;
    compress(&tree.join("share/man"))?;

    let docs = tree.join(DOCS);
    let copyright = ["packaging/copyright", "LICENSE-MIT"].map(|path| root().join(path));
    fs::write(docs.join("copyright"), output(Command::new("cat").args(copyright))?)?;
    fs::write(docs.join("third-party"), notices::gather(architecture)?)?;
    compress(&docs.join("third-party"))?;
    open_to_all(tree)
}

/// Replaces a file, or each one in a folder, with its `.gz`.
pub(super) fn compress(path: &Path) -> Result<()> {
    output(Command::new("gzip").args(["--best", "--no-name", "--recursive"]).arg(path)).map(drop)
}

/// Takes the builder's umask out of the modes.
pub(super) fn open_to_all(folder: &Path) -> Result<()> {
    output(Command::new("chmod").args(["--recursive", "u=rwX,go=rX"]).arg(folder)).map(drop)
}
