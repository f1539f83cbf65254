//! Runs end-to-end tests that take a seed and a length.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use crate::programs::{self, cargo};
use crate::root;

pub(crate) struct Settings {
    pub(crate) seed: u64,
    /// In the unit of the flag that gave it.
    pub(crate) length: u64,
}

impl Settings {
    /// Reads `--seed`, which is otherwise new for each run, and `length_flag`.
    pub(crate) fn parse(arguments: &[String], length_flag: &str, length: u64) -> Result<Self> {
        let seed = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        let mut settings = Self { seed, length };
        for pair in arguments.chunks(2) {
            let setting = match pair[0].as_str() {
                "--seed" => &mut settings.seed,
                flag if flag == length_flag => &mut settings.length,
                flag => bail!("`{flag}` is not a flag here; there are --seed and {length_flag}"),
            };
            let number = pair.get(1).and_then(|text| text.parse().ok());
            *setting = number.with_context(|| format!("{} takes a whole number", pair[0]))?;
        }
        Ok(settings)
    }

    /// Runs the tests that `selection` picks, each for `seconds`.
    pub(crate) fn run(&self, seconds: u64, selection: &[&str]) -> Result<()> {
        eprintln!("the seed is {}", self.seed);
        // The same packages as `cargo xtask test`, so that nothing is built twice.
        let mut cargo = cargo();
        cargo.args(["test", "--workspace", "--locked", "--test", "e2e", "--", "--no-capture"]);
        cargo.args(selection).current_dir(root()).env("PATH", programs::set_up()?);
        cargo.env("ISOTHERM_SEED", self.seed.to_string());
        cargo.env("ISOTHERM_SECONDS", seconds.to_string());
        let status = cargo.status().context("cannot run cargo")?;
        ensure!(status.success(), "it failed; to try the same again, pass --seed {}", self.seed);
        Ok(())
    }
}
