//! `cargo xtask fuzz`: gives each parser damaged input for a while. The tests are in `tests/fuzz`.

use anyhow::Result;

use crate::seeded::Settings;

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let settings = Settings::parse(arguments, "--seconds", 60)?;
    settings.run(settings.length, &["fuzz::"])
}
