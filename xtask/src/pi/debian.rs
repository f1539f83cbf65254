//! Fetches QEMU and the guest's system from Debian, without changing the host's own packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::dist::shell::{fresh_folder, output};

const ARCHIVE: &str =
    "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian";
const QEMU: &str = "qemu-system-aarch64";
/// The first whose Pi has I2C controllers.
const OLDEST_QEMU: u32 = 9;
const SYSTEM: &str =
    "base-files coreutils dash diffutils dpkg init-system-helpers libc-bin perl-base systemd udev";
const DOWNLOAD: [&str; 4] = ["install", "--download-only", "--yes", "--no-install-recommends"];

/// A QEMU that is new enough: the host's, or else one from Debian's backports.
pub(super) fn qemu(work: &Path) -> Result<Command> {
    if qemu_version().is_some_and(|major| major >= OLDEST_QEMU) {
        return Ok(Command::new(QEMU));
    }
    let root = unpacked(&work.join("qemu"), &["bookworm", "bookworm-backports"], |apt| {
        output(apt.command("apt-get").arg("update"))?;
        let mut install = apt.command("apt-get");
        install.args(DOWNLOAD);
        output(install.args(["--target-release", "bookworm-backports", "qemu-system-arm"]))
    })?;
    let mut qemu = Command::new(root.join("usr/bin").join(QEMU));
    let libraries = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let libraries = [root.join("usr").join(&libraries), root.join(&libraries)];
    qemu.env("LD_LIBRARY_PATH", std::env::join_paths(libraries)?);
    Ok(qemu)
}

/// The folder where the arm64 kernel and BusyBox are unpacked.
pub(super) fn guest(work: &Path) -> Result<PathBuf> {
    unpacked(&work.join("guest"), &["bookworm"], |apt| {
        output(apt.for_guest("apt-get").arg("update"))?;
        // The package with the kernel itself changes its name with each release.
        let depends = output(apt.for_guest("apt-cache").args(["depends", "linux-image-arm64"]))?;
        let kernel = depends.lines().find_map(|line| line.trim().strip_prefix("Depends: "));
        let kernel = kernel.context("linux-image-arm64 names no kernel")?;
        output(apt.for_guest("apt-get").args(["download", kernel, "busybox-static"]))
    })
}

/// The folder where enough of Debian is unpacked to install a package and run its service.
pub(super) fn system(work: &Path) -> Result<PathBuf> {
    unpacked(&work.join("system"), &["bookworm"], |apt| {
        output(apt.for_guest("apt-get").arg("update"))?;
        output(apt.for_guest("apt-get").args(DOWNLOAD).args(SYSTEM.split(' ')))
    })
}

fn qemu_version() -> Option<u32> {
    let printed = output(Command::new(QEMU).arg("--version")).ok()?;
    printed.split_once("version ")?.1.split('.').next()?.parse().ok()
}

/// Unpacks into `root` the packages that `download` fetches, unless that was done before.
fn unpacked(
    root: &Path,
    suites: &[&str],
    download: impl FnOnce(&Apt) -> Result<String>,
) -> Result<PathBuf> {
    if root.exists() {
        return Ok(root.to_owned());
    }
    eprintln!("{:>12} {}", "Downloading", root.display());
    let apt = Apt::new(root.with_extension("partial"), suites)?;
    download(&apt)?;
    let staged = apt.0.join("unpacked");
    for entry in fs::read_dir(apt.packages())? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "deb") {
            output(Command::new("dpkg-deb").arg("--extract").args([&path, &staged]))?;
        }
    }
    fs::rename(staged, root).context("apt downloaded nothing")?;
    fs::remove_dir_all(&apt.0)?;
    Ok(root.to_owned())
}

/// A folder that holds apt's sources, lists and downloads in place of the system's.
struct Apt(PathBuf);

impl Apt {
    fn new(folder: PathBuf, suites: &[&str]) -> Result<Self> {
        fresh_folder(&folder)?;
        for part in ["lists/partial", "cache/archives/partial", "empty"] {
            fs::create_dir_all(folder.join(part))?;
        }
        let sources: String =
            suites.iter().map(|suite| format!("{ARCHIVE} {suite} main\n")).collect();
        fs::write(folder.join("sources.list"), sources)?;
        fs::write(folder.join("status"), "")?;
        Ok(Self(folder))
    }

    fn packages(&self) -> PathBuf {
        self.0.join("cache/archives")
    }

    /// As on an arm64 machine with nothing installed.
    fn for_guest(&self, program: &str) -> Command {
        let mut command = self.command(program);
        command.args(["-o", "APT::Architecture=arm64", "-o", "APT::Architectures::=arm64"]);
        command.arg(format!("-oDir::State::status={}", self.0.join("status").display()));
        command
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (setting, path) in [
            ("State::Lists", "lists"),
            ("Cache", "cache"),
            ("Etc::SourceList", "sources.list"),
            ("Etc::SourceParts", "empty"),
        ] {
            command.arg(format!("-oDir::{setting}={}", self.0.join(path).display()));
        }
        // The system's package database is only read, so its lock, and root, are not needed.
        command.arg("-oDebug::NoLocking=true").current_dir(self.packages()).env("LC_ALL", "C");
        command
    }
}
