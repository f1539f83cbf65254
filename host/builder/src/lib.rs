//! Builds a bundle's crate into a WASM component, for xtask and `isotherm bundle build`.
//!
//! This is a crate of its own so that xtask can have it without wasmtime.

mod toolchain;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs, io};

pub use toolchain::Toolchain;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

const TARGET: &str = "wasm32-unknown-unknown";

/// Why there is no component.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    /// No Rust for WASM is installed, and none could be.
    #[error(
        "building a bundle needs Rust with the {TARGET} target; install rustup from \
         https://rustup.rs and run `rustup target add {TARGET}`"
    )]
    NoToolchain,
    /// Cargo could not be started, or its output read.
    #[error("cannot run cargo: {0}")]
    Cargo(#[from] io::Error),
    /// Cargo has printed why.
    #[error("the crate in {} does not compile", .0.display())]
    Compile(PathBuf),
    /// The module is not what its interface asks for.
    #[error("cannot make a component of the module in {}: {}", .0.display(), .1)]
    Encode(PathBuf, String),
}

impl Toolchain {
    /// Builds the library in `folder` with its workspace's `guest` profile, and wraps it.
    ///
    /// Cargo's own progress and errors go to standard error.
    pub fn build(&self, folder: &Path, target_dir: Option<&Path>) -> Result<Vec<u8>, BuildError> {
        let mut cargo = self.command("cargo");
        // Asking for the crate type here keeps native builds and tests of a bundle plain.
        cargo.args([
            "rustc",
            "--lib",
            "--crate-type=cdylib",
            "--profile=guest",
            "--target",
            TARGET,
        ]);
        cargo.arg("--message-format=json-render-diagnostics");
        if let Some(target_dir) = target_dir {
            cargo.arg("--target-dir").arg(target_dir);
        }
        cargo.current_dir(folder).env("CARGO_ENCODED_RUSTFLAGS", self.flags().join("\x1f"));
        let output = cargo.stderr(Stdio::inherit()).output()?;
        let module = module_path(&output.stdout).filter(|_| output.status.success());
        let module = fs::read(module.ok_or_else(|| BuildError::Compile(folder.to_owned()))?)?;
        encode(&module).map_err(|error| BuildError::Encode(folder.to_owned(), format!("{error:#}")))
    }

    /// Panic messages name source files. The workspace's own are relative; the rest are remapped,
    /// so that a bundle tells nothing of the machine that built it.
    fn flags(&self) -> Vec<String> {
        let home = env::home_dir();
        let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from);
        let cargo_home = cargo_home.or_else(|| Some(home.as_ref()?.join(".cargo")));
        let registries = cargo_home.iter().flat_map(|it| fs::read_dir(it.join("registry/src")));
        let registries = registries.flatten().flatten().map(|entry| (Some(entry.path()), "crates"));
        // The last prefix that matches wins.
        let prefixes = [(home, "home"), (cargo_home.clone(), "cargo"), (self.sysroot(), "rust")];
        let remap = |(from, to): (Option<PathBuf>, &str)| {
            Some(format!("--remap-path-prefix={}={to}", from?.display()))
        };
        let remaps = prefixes.into_iter().chain(registries).filter_map(remap);
        remaps.chain(["-Ctarget-feature=+simd128".to_owned()]).collect()
    }
}

/// Makes a component of the core `module` from `folder`, which exports `world` of the package in `wit`.
pub fn wrap(
    folder: &Path,
    mut module: Vec<u8>,
    wit: &str,
    world: &str,
) -> Result<Vec<u8>, BuildError> {
    let mut resolve = wit_parser::Resolve::default();
    let mut wrap = || {
        let package = resolve.push_str("bundle.wit", wit)?;
        let world = resolve.select_world(&[package], Some(world))?;
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
        encode(&module)
    };
    wrap().map_err(|error| BuildError::Encode(folder.to_owned(), format!("{error:#}")))
}

fn encode(module: &[u8]) -> anyhow::Result<Vec<u8>> {
    ComponentEncoder::default().module(module)?.validate(true).encode()
}

/// Finds the module among cargo's messages, of which the last artifact is the crate's own.
fn module_path(messages: &[u8]) -> Option<PathBuf> {
    messages.rsplit(|&byte| byte == b'\n').find_map(|line| {
        let message: serde_json::Value = serde_json::from_slice(line).ok()?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(|file| file.as_str());
        files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
    })
}
