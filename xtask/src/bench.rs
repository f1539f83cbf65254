//! `cargo xtask bench`: installs the rivals under `target/bench`, and runs the comparisons.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::programs::{self, cargo};
use crate::root;

/// Each comparison, and the benchmark target that holds it.
const COMPARISONS: [(&str, &str); 17] = [
    ("replay", "peers"),
    ("summary", "peers"),
    ("scale", "peers"),
    ("windows", "peers"),
    ("relay", "peers"),
    ("script", "peers"),
    ("footprint", "peers"),
    ("operators", "peers"),
    ("limits", "peers"),
    ("archive", "peers"),
    ("month", "peers"),
    ("links", "peers"),
    ("sandbox", "sandbox"),
    ("swap", "swap"),
    ("capture", "capture"),
    ("overlay", "overlay"),
    ("summaries", "summaries"),
];

pub(crate) fn run(names: &[String]) -> Result<()> {
    let known = COMPARISONS.map(|(name, _)| name);
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("there is no comparison `{unknown}`; there are {}", known.join(", "));
    }
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
    let rivals = root().join("target/bench");
    if is_wanted("replay") || is_wanted("summary") {
        install_python_rivals(&rivals.join("python"))?;
    }
    if is_wanted("relay") || is_wanted("script") {
        install_node_red(&rivals.join("node-red"))?;
    }
    let path = path(&rivals)?;
    for (name, target) in COMPARISONS.into_iter().filter(|(name, _)| is_wanted(name)) {
        // Any other selection of packages would change features, and so build wasmtime again.
        let mut cargo = cargo();
        cargo.args(["bench", "--quiet", "--workspace", "--locked", "--bench", target, "--", name]);
        succeed(cargo.current_dir(root()).env("PATH", &path))?;
    }
    Ok(())
}

fn path(rivals: &Path) -> Result<OsString> {
    let own = ["python/bin", "node-red/node_modules/.bin"].map(|folder| rivals.join(folder));
    Ok(env::join_paths(own.into_iter().chain(env::split_paths(&programs::set_up()?)))?)
}

fn install_python_rivals(folder: &Path) -> Result<()> {
    if !folder.exists() {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
    }
    succeed(Command::new(folder.join("bin/pip")).args([
        "install",
        "--quiet",
        "--disable-pip-version-check",
        "duckdb",
        "polars",
    ]))
}

fn install_node_red(folder: &Path) -> Result<()> {
    if folder.join("node_modules/.bin/node-red").exists() {
        return Ok(());
    }
    std::fs::create_dir_all(folder)?;
    let mut npm = Command::new("npm");
    succeed(
        npm.args(["install", "--silent", "--no-audit", "--no-fund", "node-red@4", "--prefix"])
            .arg(folder),
    )
}

fn succeed(command: &mut Command) -> Result<()> {
    let status =
        command.status().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
