//! `cargo xtask test`: sets the machine up, and runs every test.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::programs::{self, cargo};
use crate::{bundles, root};

/// `arguments` go to `cargo test`. With any, the fresh build of the bundles is left out.
pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let path = programs::set_up()?;
    // Tests of the author's commands would otherwise each try to install it.
    isotherm_builder::Toolchain::set_up()?;

    // Any other selection of packages would change features, and so build wasmtime again.
    let mut cargo = cargo();
    cargo.args(["test", "--workspace", "--locked", "--no-fail-fast"]).args(arguments);
    let status =
        cargo.current_dir(root()).env("PATH", path).status().context("cannot run cargo")?;
    ensure!(status.success(), "some tests failed");

    if arguments.is_empty() { test_fresh_bundles(&isotherm()?) } else { Ok(()) }
}

/// The tests above ran the committed components. This shows that their sources still build, and
/// that what they build into conforms.
fn test_fresh_bundles(isotherm: &Path) -> Result<()> {
    let out = tempfile::tempdir()?;
    for folder in bundles::build_afresh(out.path())? {
        let test = Command::new(isotherm).args(["bundle", "test"]).arg(&folder).output();
        let test = test.with_context(|| format!("cannot run {}", isotherm.display()))?;
        eprint!("{}", String::from_utf8_lossy(&test.stderr));
        ensure!(test.status.success(), "{}", String::from_utf8_lossy(&test.stdout));
    }
    Ok(())
}

/// The binary that the end-to-end tests built, which is beside this one.
fn isotherm() -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("isotherm"))
}
