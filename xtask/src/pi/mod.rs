//! `cargo xtask pi`: runs the real aarch64 binary on QEMU's Raspberry Pi 3B, with Debian's kernel.
//!
//! It needs a Debian 12 host. All that it downloads is unpacked under `target/pi`.

mod checks;
mod cross;
mod debian;
mod image;
mod machine;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use self::machine::Machine;

/// The host's programs that it runs, and the Debian packages that have them.
const TOOLS: [(&str, &str); 4] = [
    ("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu libc6-dev-arm64-cross"),
    ("apt-get", "apt"),
    ("cpio", "cpio"),
    ("fdtput", "device-tree-compiler"),
];

/// With `--board-only`, it checks the emulated board alone and builds nothing.
pub(crate) fn run(args: &[String]) -> Result<()> {
    let board_only = match args {
        [] => false,
        [flag] if flag == "--board-only" => true,
        _ => bail!("usage: cargo xtask pi [--board-only]"),
    };
    let missing = TOOLS.iter().filter(|(program, _)| !is_on_path(program)).map(|tool| tool.1);
    let missing = missing.collect::<Vec<_>>().join(" ");
    ensure!(missing.is_empty(), "some tools are missing: run `apt-get install {missing}`");

    let work = crate::root().join("target/pi");
    let qemu = debian::qemu(&work)?;
    let guest = debian::guest(&work)?;
    let binary = (!board_only).then(|| cross::build(&work)).transpose()?;
    let image = image::assemble(&work, &guest, binary.as_deref())?;

    let mut machine = Machine::boot(qemu, &image, &work.join("console.log"))?;
    checks::board(&mut machine)?;
    if !board_only {
        checks::gateway(&mut machine)?;
    }
    Ok(())
}

fn is_on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// Runs a program, and gives what it printed. Its errors go to the terminal.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let ran = command.stderr(Stdio::inherit()).output();
    let ran = ran.with_context(|| format!("cannot run {program}"))?;
    ensure!(ran.status.success(), "{program} failed ({})", ran.status);
    Ok(String::from_utf8_lossy(&ran.stdout).into_owned())
}

/// Makes `folder` empty, whether or not it exists.
fn fresh_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot empty {}", folder.display()))?;
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}
