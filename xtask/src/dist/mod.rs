//! `cargo xtask dist`: builds a Debian package and a tarball for each architecture.
//!
//! Both hold the same tree, which the one installs under `/usr` and the other under `/usr/local`.

mod deb;
mod notices;
mod release;
pub(crate) mod shell;
mod tree;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

pub(crate) use self::release::Architecture;
use self::shell::{output, require};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TOOLS: [(&str, &str); 3] = [("dpkg-deb", "dpkg"), ("git", "git"), ("readelf", "binutils")];

/// Where the packages of one architecture go.
pub(crate) struct Packages {
    pub(crate) deb: PathBuf,
    pub(crate) tarball: PathBuf,
}

impl Packages {
    pub(crate) fn of(architecture: Architecture) -> Self {
        Self {
            deb: folder().join(format!("isotherm_{VERSION}_{}.deb", architecture.debian)),
            tarball: folder().join(tree_name(architecture) + ".tar.gz"),
        }
    }
}

/// For the architectures named, or for all. `--no-build` packs the binaries as they are.
pub(crate) fn run(args: &[String]) -> Result<()> {
    let (flags, names): (Vec<_>, Vec<_>) = args.iter().partition(|arg| *arg == "--no-build");
    let named = |name: &String| {
        let found = Architecture::ALL.into_iter().find(|it| it.debian == name);
        found.context("usage: cargo xtask dist [--no-build] [amd64] [arm64]")
    };
    let architectures = match names.is_empty() {
        true => Architecture::ALL.into(),
        false => names.into_iter().map(named).collect::<Result<Vec<_>>>()?,
    };
    let make = if flags.is_empty() { build } else { pack };
    architectures.into_iter().try_for_each(|architecture| make(architecture).map(drop))
}

pub(crate) fn build(architecture: Architecture) -> Result<Packages> {
    architecture.build()?;
    // This one writes the completions and man pages.
    Architecture::of_this_machine()?.build()?;
    pack(architecture)
}

fn pack(architecture: Architecture) -> Result<Packages> {
    require(&TOOLS)?;
    let (commit, stage) = (Commit::latest()?, tempfile::tempdir()?);
    let name = tree_name(architecture);
    let tree = stage.path().join(&name);
    tree::lay_out(&tree, architecture)?;

    let packages = Packages::of(architecture);
    fs::create_dir_all(folder())?;
    deb::pack(&tree, architecture, &commit, &packages.deb)?;
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=root:0", "--group=root:0"]);
    tar.arg(format!("--mtime=@{}", commit.unix_time)).arg("--file").arg(&packages.tarball);
    output(tar.arg(name).current_dir(&stage))?;
    for file in [&packages.deb, &packages.tarball] {
        eprintln!("{:>12} {} ({} KiB)", "Packed", file.display(), file.metadata()?.len() / 1024);
    }
    Ok(packages)
}

fn folder() -> PathBuf {
    crate::root().join("target/dist")
}

fn tree_name(architecture: Architecture) -> String {
    format!("isotherm-{VERSION}-{}", architecture.debian)
}

/// The packages take their maintainer and their dates from it.
struct Commit {
    committer: String,
    unix_time: String,
    date: String,
    hash: String,
}

impl Commit {
    fn latest() -> Result<Self> {
        let field = |format| {
            let mut git = Command::new("git");
            git.args(["log", "-1", &format!("--pretty=format:{format}")]);
            output(git.current_dir(crate::root())).context("packages are built from a git checkout")
        };
        Ok(Self {
            committer: field("%cn <%ce>")?,
            unix_time: field("%ct")?,
            date: field("%cD")?,
            hash: field("%h")?,
        })
    }
}
