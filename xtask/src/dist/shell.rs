//! Runs the host's programs, and moves files, with errors that name them.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// Checks for programs, each given with the Debian packages that have it.
pub(crate) fn require(tools: &[(&str, &str)]) -> Result<()> {
    let missing = tools.iter().filter(|(program, _)| !is_on_path(program)).map(|tool| tool.1);
    let missing = missing.collect::<Vec<_>>().join(" ");
    ensure!(missing.is_empty(), "some tools are missing: run `apt-get install {missing}`");
    Ok(())
}

pub(crate) fn is_on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// Runs a program, and gives what it printed. Its errors go to the terminal.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let ran = command.stderr(Stdio::inherit()).output();
    let ran = ran.with_context(|| format!("cannot run {program}"))?;
    ensure!(ran.status.success(), "{program} failed ({})", ran.status);
    Ok(String::from_utf8_lossy(&ran.stdout).into_owned())
}

/// Makes `folder` empty, whether or not it exists.
pub(crate) fn fresh_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot empty {}", folder.display()))?;
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

/// Copies a file or a folder, making the folders on the way to it.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    output(Command::new("cp").args(["--recursive", "--no-target-directory"]).args([from, to]))
        .map(drop)
}
