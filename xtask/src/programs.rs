//! The programs that the tasks need, and their installation on a machine that lacks them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::root;

/// Programs that come together, and the packages that hold them.
struct Need {
    programs: &'static [&'static str],
    debian: &'static [&'static str],
    conda: &'static [&'static str],
}

const NEEDS: &[Need] = &[
    Need {
        programs: &["mosquitto", "mosquitto_passwd", "mosquitto_pub"],
        debian: &["mosquitto", "mosquitto-clients"],
        conda: &["mosquitto"],
    },
    Need { programs: &["faketime"], debian: &["faketime"], conda: &[] },
    Need { programs: &["influxd"], debian: &["influxdb"], conda: &[] },
    Need { programs: &["victoria-metrics"], debian: &["victoria-metrics"], conda: &[] },
    CLANG,
    // The driver finds the browser by itself, under whichever name it has.
    Need { programs: &["chromedriver"], debian: &["chromium", "chromium-driver"], conda: &[] },
];

/// It compiles C to WASM: the JavaScript engine, and the example of an operator in C.
const CLANG: Need =
    Need { programs: &["clang", "wasm-ld", "make"], debian: &["clang", "lld", "make"], conda: &[] };

const PYTHON: Need = Need { programs: &["python3"], debian: &["python3-venv"], conda: &[] };

/// Installs whatever is missing, and gives a `PATH` that has it all.
pub(crate) fn set_up() -> Result<OsString> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    // Debian puts servers where only root's PATH looks.
    folders.push("/usr/sbin".into());
    for need in NEEDS {
        folders.extend(["bin", "sbin"].map(|folder| need.conda_prefix().join(folder)));
        let found = |program| folders.iter().any(|folder| folder.join(program).is_file());
        let met = || need.programs.iter().all(found);
        ensure!(
            met() || (need.install_from_debian() && met()) || (need.install_from_conda() && met()),
            "the tests need {}; on Debian, run `sudo apt-get install {}`",
            need.programs.join(", "),
            need.debian.join(" ")
        );
    }
    install_python_packages()?;
    Ok(env::join_paths(folders)?)
}

pub(crate) fn set_up_clang() -> Result<()> {
    let is_there = || Command::new("clang").arg("--version").output().is_ok();
    ensure!(
        is_there() || CLANG.install_from_debian(),
        "the JavaScript engine is built with clang; on Debian, run `sudo apt-get install clang`"
    );
    Ok(())
}

/// Gives the tests a Python of their own. Its copy of the requirements says what it has.
fn install_python_packages() -> Result<()> {
    let (wanted, prefix) =
        (root().join("tests/requirements.txt"), root().join("target/programs/python"));
    let installed = prefix.join("requirements.txt");
    if fs::read(&installed).ok() == Some(fs::read(&wanted)?) {
        return Ok(());
    }
    let make = || succeeds(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&prefix));
    let mut pip = Command::new(prefix.join("bin/python"));
    pip.args(["-m", "pip", "install", "--quiet", "--requirement"]).arg(&wanted);
    ensure!(
        (make() || (PYTHON.install_from_debian() && make())) && succeeds(&mut pip),
        "the tests need pymodbus; on Debian, run `sudo apt-get install python3-venv`"
    );
    fs::copy(wanted, installed)?;
    Ok(())
}

/// Cargo, without what `cargo run` has told this program of itself. The build script of `ring`
/// watches those variables, so it would be rebuilt at each change between a task and plain cargo.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    for (name, _) in env::vars_os() {
        let starts_with = |prefix| name.to_string_lossy().starts_with(prefix);
        if starts_with("CARGO_PKG_") || starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo
}

impl Need {
    /// This works only for root, as in CI. It never asks for a password.
    fn install_from_debian(&self) -> bool {
        let apt = |arguments: &[&str]| {
            let mut apt = Command::new("apt-get");
            succeeds(apt.env("DEBIAN_FRONTEND", "noninteractive").arg("-qq").args(arguments))
        };
        apt(&["update"]) && apt(&[&["install", "--no-install-recommends"], self.debian].concat())
    }

    fn install_from_conda(&self) -> bool {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
        !self.conda.is_empty() && succeeds(micromamba.arg(self.conda_prefix()).args(self.conda))
    }

    fn conda_prefix(&self) -> PathBuf {
        root().join("target/programs").join(self.programs[0])
    }
}

fn succeeds(command: &mut Command) -> bool {
    command.status().is_ok_and(|status| status.success())
}
