//! Puts together what QEMU boots: a kernel, a device tree and an initramfs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{fresh_folder, output};

const CROSS_LIBRARIES: &str = "/usr/aarch64-linux-gnu/lib";
const LIBRARIES: [&str; 4] = ["ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6", "libgcc_s.so.1"];
const MODULES: [&str; 2] = ["i2c/busses/i2c-bcm2835.ko", "i2c/i2c-dev.ko"];

pub(super) struct Image {
    pub(super) kernel: PathBuf,
    pub(super) device_tree: PathBuf,
    pub(super) initramfs: PathBuf,
}

/// `guest` holds Debian's unpacked arm64 packages.
pub(super) fn assemble(work: &Path, guest: &Path, binary: Option<&Path>) -> Result<Image> {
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
    // With this node, the Bluetooth driver takes the console's input.
    let bluetooth = "/soc/serial@7e201000/bluetooth";
    output(Command::new("fdtput").arg("--remove").arg(&image.device_tree).arg(bluetooth))?;

    let drivers = guest.join(format!("lib/modules/{release}/kernel/drivers"));
    let programs = [guest.join("bin/busybox")].into_iter().chain(binary.map(Path::to_owned));
    let libraries = LIBRARIES.map(|name| Path::new(CROSS_LIBRARIES).join(name));
    let modules = MODULES.map(|name| drivers.join(name));
    let folders =
        [("bin", programs.collect()), ("lib", libraries.into()), ("modules", modules.into())];
    pack(&work.join("root"), &folders, &image.initramfs)?;
    Ok(image)
}

/// Lays the files out under `root`, and writes that as a cpio archive.
fn pack(root: &Path, folders: &[(&str, Vec<PathBuf>)], archive: &Path) -> Result<()> {
    let mut names = String::new();
    for (folder, files) in folders {
        fresh_folder(&root.join(folder))?;
        names += &format!("{folder}\n");
        for file in files {
            let name = format!("{folder}/{}", file.file_name().unwrap_or_default().display());
            copy(file, &root.join(&name))?;
            names += &format!("{name}\n");
        }
    }
    let list = root.join("names");
    fs::write(&list, names)?;
    let mut cpio = Command::new("cpio");
    cpio.args(["--create", "--quiet", "--format=newc", "--owner=0:0", "--file"]).arg(archive);
    output(cpio.current_dir(root).stdin(fs::File::open(list)?)).map(drop)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to).map(drop).with_context(|| format!("cannot copy {}", from.display()))
}
