//! Finds, or installs, a Rust that builds for WASM.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::{BuildError, TARGET};

/// conda-forge has no WASM library for the oldest Rust that builds the host.
const CONDA_RUST: &str = "1.96.0";

/// A Rust that has the `wasm32-unknown-unknown` target.
#[derive(Debug)]
pub struct Toolchain {
    /// The folder of its programs, unless it is the one on `PATH`.
    bin: Option<PathBuf>,
}

impl Toolchain {
    /// The Rust on `PATH` if it has the target; else conda-forge's, kept in the user's cache
    /// folder, if it is there or `micromamba` is; else whatever `rustup target add` makes of it.
    pub fn set_up() -> Result<Self, BuildError> {
        let ready = |toolchain: Self| toolchain.has_target().then_some(toolchain);
        let stock = || ready(Self { bin: None });
        let cached = || ready(Self { bin: Some(cache_folder()?.join("bin")) });
        stock()
            .or_else(cached)
            .or_else(|| install_from_conda().and_then(|()| cached()))
            .or_else(|| {
                install(Command::new("rustup").args(["target", "add", TARGET]))
                    .and_then(|()| stock())
            })
            .ok_or(BuildError::NoToolchain)
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let Some(bin) = &self.bin else {
            return Command::new(program);
        };
        let mut command = Command::new(bin.join(program));
        // Under `cargo run` the library path leads to another toolchain's compiler and sysroot.
        command.env("RUSTC", bin.join("rustc")).env_remove("LD_LIBRARY_PATH");
        // Its linker for build scripts is there too.
        let path = env::var_os("PATH").unwrap_or_default();
        if let Ok(path) = env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&path)))
        {
            command.env("PATH", path);
        }
        command
    }

    pub(crate) fn sysroot(&self) -> Option<PathBuf> {
        let output = self.command("rustc").args(["--print", "sysroot"]).output().ok()?;
        let printed = String::from_utf8(output.stdout).ok()?;
        output.status.success().then(|| printed.trim_end().into())
    }

    fn has_target(&self) -> bool {
        self.sysroot().is_some_and(|root| root.join("lib/rustlib").join(TARGET).is_dir())
    }
}

fn cache_folder() -> Option<PathBuf> {
    let set = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(set.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("isotherm/guest-rust"))
}

fn install_from_conda() -> Option<()> {
    let mut micromamba = Command::new("micromamba");
    micromamba.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
    micromamba.arg(cache_folder()?);
    install(
        micromamba.args([format!("rust={CONDA_RUST}"), format!("rust-std-{TARGET}={CONDA_RUST}")]),
    )
}

fn install(command: &mut Command) -> Option<()> {
    let mut installer = command.stdout(std::io::stderr()).spawn().ok()?;
    eprintln!("Installing Rust for {TARGET} with {}", command.get_program().display());
    installer.wait().ok()?.success().then_some(())
}
