//! Builds the release binary, for this machine or for the other architecture.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::shell::{is_on_path, output, require};
use crate::programs;

const CONDA_RUST: &str = "1.95.0";

/// A processor, by its two names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Architecture {
    pub(crate) debian: &'static str,
    rust: &'static str,
}

impl Architecture {
    pub(crate) const ARM64: Self = Self { debian: "arm64", rust: "aarch64" };
    pub(super) const ALL: [Self; 2] = [Self { debian: "amd64", rust: "x86_64" }, Self::ARM64];

    pub(super) fn of_this_machine() -> Result<Self> {
        let found = Self::ALL.into_iter().find(|it| it.is_native());
        found.context("packages are built on amd64 or arm64")
    }

    pub(super) fn target(self) -> String {
        format!("{}-unknown-linux-gnu", self.rust)
    }

    fn is_native(self) -> bool {
        self.rust == env::consts::ARCH
    }

    /// In a shared folder, each compiler would have the other's build scripts run again.
    fn target_dir(self) -> PathBuf {
        crate::root().join(if self.is_native() { "target" } else { "target/cross" })
    }

    /// Where [`Self::build`] leaves it.
    pub(super) fn binary(self) -> PathBuf {
        let target = if self.is_native() { String::new() } else { self.target() };
        self.target_dir().join(target).join("release/isotherm")
    }

    pub(super) fn build(self) -> Result<()> {
        let mut cargo = if self.is_native() { cargo_build() } else { self.cross_build()? };
        cargo.args(["--release", "--locked", "--package", "isotherm", "--target-dir"]);
        output(cargo.arg(self.target_dir()).current_dir(crate::root())).map(drop)
    }

    fn cross_build(self) -> Result<Command> {
        let (target, linker) = (self.target(), format!("{}-linux-gnu-gcc", self.rust));
        let gcc = format!("gcc-{}-linux-gnu", self.rust.replace('_', "-"));
        require(&[(&linker, &format!("{gcc} libc6-dev-{}-cross", self.debian))])?;
        let mut cargo = cargo_build_for(&target)?;
        cargo.args(["--target", &target, "--config"]);
        cargo.arg(format!("target.{target}.linker = '{linker}'"));
        Ok(cargo)
    }
}

fn cargo_build() -> Command {
    let mut cargo = programs::cargo();
    cargo.arg("build");
    cargo
}

/// The Rust on `PATH` if it has the target; else conda-forge's if `micromamba` is there; else
/// whatever `rustup target add` makes of the first.
fn cargo_build_for(target: &str) -> Result<Command> {
    let sysroot = output(Command::new("rustc").args(["--print", "sysroot"]))?;
    if !Path::new(sysroot.trim_end()).join("lib/rustlib").join(target).is_dir() {
        if is_on_path("micromamba") {
            return conda_cargo_build(&crate::root().join("target/pi/rust"));
        }
        output(Command::new("rustup").args(["target", "add", target]))
            .with_context(|| format!("cannot get a Rust for {target}"))?;
    }
    Ok(cargo_build())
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
    // `cargo run` points this at its own toolchain, whose compiler and sysroot would then be used.
    cargo.env_remove("LD_LIBRARY_PATH").args(["build", "-Zbuild-std"]);
    Ok(cargo)
}
