//! Builds the release binary for a 64-bit Pi.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{is_on_path, output};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const CONDA_RUST: &str = "1.95.0";

pub(super) fn build(work: &Path) -> Result<PathBuf> {
    let target_dir = crate::root().join("target");
    let mut cargo = cargo_build(work)?;
    cargo.args(["--release", "--locked", "--package", "isotherm", "--target", TARGET]);
    cargo.arg("--target-dir").arg(&target_dir).current_dir(crate::root());
    output(cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc"))?;
    Ok(target_dir.join(TARGET).join("release/isotherm"))
}

/// The Rust on `PATH` if it has the target; else conda-forge's if `micromamba` is there; else
/// whatever `rustup target add` makes of the first.
fn cargo_build(work: &Path) -> Result<Command> {
    let sysroot = output(Command::new("rustc").args(["--print", "sysroot"]))?;
    if !Path::new(sysroot.trim_end()).join("lib/rustlib").join(TARGET).is_dir() {
        if is_on_path("micromamba") {
            return conda_cargo_build(&work.join("rust"));
        }
        output(Command::new("rustup").args(["target", "add", TARGET]))
            .with_context(|| format!("cannot get a Rust for {TARGET}"))?;
    }
    let mut cargo = Command::new("cargo");
    cargo.arg("build");
    Ok(cargo)
}

/// It builds the standard library too, from its sources.
fn conda_cargo_build(prefix: &Path) -> Result<Command> {
    let bin = prefix.join("bin");
    if !prefix.join("lib/rustlib/src").is_dir() {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
        let packages = ["rust", "rust-src"].map(|name| format!("{name}={CONDA_RUST}"));
        output(micromamba.arg(prefix).args(packages))?;
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&path)))?;
    let mut cargo = Command::new(bin.join("cargo"));
    cargo.env("PATH", path).env("RUSTC", bin.join("rustc")).env("RUSTC_BOOTSTRAP", "1");
    cargo.args(["build", "-Zbuild-std"]);
    Ok(cargo)
}
