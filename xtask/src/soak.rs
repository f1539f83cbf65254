//! `cargo xtask soak`: five gateways under load and faults. The test is in `tests/soak`.

use anyhow::{Result, ensure};

use crate::seeded::Settings;

/// The test keeps every reading and result in memory.
const MAX_MINUTES: u64 = 240;

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let settings = Settings::parse(arguments, "--minutes", 15)?;
    ensure!((1..=MAX_MINUTES).contains(&settings.length), "--minutes is 1 to {MAX_MINUTES}");
    settings.run(settings.length * 60, &["--ignored", "soak::"])
}
