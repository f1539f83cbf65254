//! Puts together what QEMU boots: a kernel, a device tree and an initramfs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::debian;
use crate::dist::Packages;
use crate::dist::shell::{copy, fresh_folder, output};

const MODULES: [&str; 5] = [
    "i2c/busses/i2c-bcm2835.ko",
    "i2c/i2c-dev.ko",
    "w1/masters/w1-gpio.ko",
    "w1/slaves/w1_therm.ko",
    "w1/wire.ko",
];

pub(super) struct Image {
    pub(super) kernel: PathBuf,
    pub(super) device_tree: PathBuf,
    pub(super) initramfs: PathBuf,
}

/// The guest finds BusyBox, the modules and the packages in `/opt`.
pub(super) fn assemble(work: &Path, packages: Option<&Packages>) -> Result<Image> {
    let (guest, system) = (debian::guest(work)?, debian::system(work)?);
    let release =
        fs::read_dir(guest.join("lib/modules"))?.next().context("no kernel is unpacked")?;
    let release = release?.file_name().display().to_string();
    let image = Image {
        kernel: guest.join(format!("boot/vmlinuz-{release}")),
        device_tree: work.join("pi.dtb"),
        initramfs: work.join("initramfs"),
    };

    let trees = guest.join(format!("usr/lib/linux-image-{release}/broadcom"));
    copy(&trees.join("bcm2837-rpi-3-b.dtb"), &image.device_tree)?;
    amend(&image.device_tree)?;

    let opt = system.join("opt");
    fresh_folder(&opt)?;
    let drivers = guest.join(format!("lib/modules/{release}/kernel/drivers"));
    for file in MODULES.iter().map(|name| drivers.join(name)).chain([guest.join("bin/busybox")]) {
        copy(&file, &opt.join(file.file_name().unwrap_or_default()))?;
    }
    if let Some(Packages { deb, tarball }) = packages {
        copy(deb, &opt.join("isotherm.deb"))?;
        copy(tarball, &opt.join("isotherm.tar.gz"))?;
    }
    pack(&system, &image.initramfs)?;
    Ok(image)
}

fn amend(device_tree: &Path) -> Result<()> {
    let edit = |program, arguments: &str| {
        output(Command::new(program).arg(device_tree).args(arguments.split_whitespace()))
    };
    // With this node, the Bluetooth driver takes the console's input.
    edit("fdtput", "--remove /soc/serial@7e201000/bluetooth")?;
    // A 1-Wire bus on GPIO 4, with nothing on it.
    let pins = edit("fdtget", "/soc/gpio@7e200000 phandle")?;
    edit("fdtput", "--auto-path --type s /onewire compatible w1-gpio")?;
    edit("fdtput", &format!("/onewire gpios {pins} 4 0")).map(drop)
}

/// Writes `root` as a cpio archive, without the bulk that nothing reads.
fn pack(root: &Path, archive: &Path) -> Result<()> {
    let list = archive.with_extension("names");
    let mut find = Command::new("find");
    find.args([".", "-regex", "./usr/share/[^/]*/.*", "-prune", "-o", "-print"]);
    fs::write(&list, output(find.current_dir(root))?)?;
    let mut cpio = Command::new("cpio");
    cpio.args(["--create", "--quiet", "--format=newc", "--owner=0:0", "--file"]).arg(archive);
    output(cpio.current_dir(root).stdin(fs::File::open(list)?)).map(drop)
}
