//! `cargo xtask schedules`: runs the engine's seeded test of whole sites on many more schedules.

use anyhow::{Context, Result, ensure};

use crate::programs::cargo;
use crate::root;
use crate::seeded::Settings;

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let Settings { seed, length } = Settings::parse(arguments, "--count", 10_000)?;
    eprintln!("the first seed is {seed}");
    let mut cargo = cargo();
    cargo.args(["test", "--release", "--locked", "--package", "isotherm-core", "--lib", "--"]);
    cargo.args(["--no-capture", "engine::tests::schedules"]).current_dir(root());
    cargo.env("ISOTHERM_SEED", seed.to_string()).env("ISOTHERM_SCHEDULES", length.to_string());
    let status = cargo.status().context("cannot run cargo")?;
    ensure!(status.success(), "it failed; pass the seed that it names as --seed, with --count 1");
    Ok(())
}
