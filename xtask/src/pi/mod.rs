//! `cargo xtask pi`: runs the arm64 packages on QEMU's Raspberry Pi 3B, with Debian's kernel.
//!
//! It needs a Debian 12 host. All that it downloads is unpacked under `target/pi`.

mod checks;
mod debian;
mod image;
mod machine;
mod service;

use anyhow::{Result, bail};

use self::machine::Machine;
use crate::dist::{self, Architecture, shell};

/// The host's programs that it runs, and the Debian packages that have them.
const TOOLS: [(&str, &str); 3] =
    [("apt-get", "apt"), ("cpio", "cpio"), ("fdtput", "device-tree-compiler")];

/// With `--board-only`, it checks the emulated board alone and builds nothing. With `--packed`,
/// it takes the packages that `cargo xtask dist` left.
pub(crate) fn run(args: &[String]) -> Result<()> {
    shell::require(&TOOLS)?;
    let packages = match args {
        [] => Some(dist::build(Architecture::ARM64)?),
        [flag] if flag == "--packed" => Some(dist::Packages::of(Architecture::ARM64)),
        [flag] if flag == "--board-only" => None,
        _ => bail!("usage: cargo xtask pi [--packed | --board-only]"),
    };
    let work = crate::root().join("target/pi");
    let qemu = debian::qemu(&work)?;
    let image = image::assemble(&work, packages.as_ref())?;

    let mut machine = Machine::boot(qemu, &image, &work.join("console.log"))?;
    checks::board(&mut machine)?;
    if packages.is_some() {
        checks::gateway(&mut machine)?;
        service::check(&mut machine)?;
    }
    Ok(())
}
