//! Makes the tree into a Debian package.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::shell::{copy, output};
use super::{Architecture, Commit, VERSION, tree};

/// Beside the C library. Each of the alternatives has the program that makes the service's user.
const DEPENDS: &str = "libgcc-s1, systemd | systemd-standalone-sysusers | systemd-sysusers";

pub(super) fn pack(
    tree: &Path,
    architecture: Architecture,
    commit: &Commit,
    deb: &Path,
) -> Result<()> {
    let stage = tempfile::tempdir()?;
    let (root, usr) = (stage.path(), stage.path().join("usr"));
    copy(tree, &usr)?;
    copy(&tree.join(tree::MANIFEST), &root.join("etc/isotherm/node.yaml"))?;
    let changelog_file = usr.join(tree::DOCS).join("changelog");
    fs::write(&changelog_file, changelog(commit))?;
    tree::compress(&changelog_file)?;

    let control = root.join("DEBIAN");
    copy(&crate::root().join("packaging/debian"), &control)?;
    let fields = fs::read_to_string(control.join("control"))?;
    fs::write(control.join("control"), fields + &computed_fields(&usr, architecture, commit)?)?;
    let mut sums = Command::new("find");
    sums.args(["usr", "-type", "f", "-exec", "md5sum", "{}", "+"]);
    let sums = output(sums.current_dir(root))?;
    let mut sums: Vec<_> = sums.split_inclusive('\n').collect();
    sums.sort_unstable();
    fs::write(control.join("md5sums"), sums.concat())?;
    tree::open_to_all(root)?;

    let mut dpkg_deb = Command::new("dpkg-deb");
    dpkg_deb.args(["--root-owner-group", "-Zxz", "--build"]).args([root, deb]);
    output(dpkg_deb.env("SOURCE_DATE_EPOCH", &commit.unix_time)).map(drop)
}

fn computed_fields(usr: &Path, architecture: Architecture, commit: &Commit) -> Result<String> {
    let versions = output(Command::new("readelf").arg("-V").arg(usr.join(tree::BINARY)))?;
    let glibc = newest_glibc(&versions).context("the binary names no version of glibc")?;
    let size = output(Command::new("du").args(["-sk", "--apparent-size"]).arg(usr))?;
    let kibibytes = size.split_whitespace().next().unwrap_or_default();
    Ok(format!(
        "Version: {}\nArchitecture: {}\nMaintainer: {}\nInstalled-Size: {kibibytes}\n\
         Depends: libc6 (>= 2.{glibc}), {DEPENDS}\n",
        debian_version(),
        architecture.debian,
        commit.committer,
    ))
}

/// To Debian, only `~` makes a pre-release older than its release.
fn debian_version() -> String {
    VERSION.replace('-', "~")
}

/// The greatest N of any `GLIBC_2.N` in `readelf`'s listing.
fn newest_glibc(listing: &str) -> Option<u32> {
    let minor = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    listing.split("GLIBC_2.").skip(1).filter_map(minor).max()
}

fn changelog(Commit { committer, date, hash, .. }: &Commit) -> String {
    format!(
        "isotherm ({}) unstable; urgency=medium\n\n  * Built at commit {hash}.\n\n \
         -- {committer}  {date}\n",
        debian_version()
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_of_glibc_are_compared_as_numbers() {
        let listing = "2 (GLIBC_2.9) 3 (GLIBC_2.34) 4 (GLIBC_2.2.5) 5 (GCC_4.2.0)";
        assert_eq!(super::newest_glibc(listing), Some(34));
    }
}
