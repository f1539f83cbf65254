//! Runs the `isotherm` binary.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The top of the checkout.
pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

/// The binary, with none of the caller's settings.
pub(crate) fn isotherm() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_isotherm"));
    command.env_remove("ISOTHERM_URL").env_remove("ISOTHERM_TOKEN").env("NO_COLOR", "1");
    command
}

/// What a finished command left.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) trait Run {
    fn run(&mut self) -> Ran;

    /// Standard output, once the command has succeeded.
    #[track_caller]
    fn ok(&mut self) -> String {
        let ran = self.run();
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        ran.stdout
    }

    /// Standard error, once the command has refused its input.
    #[track_caller]
    fn refused(&mut self) -> String {
        let ran = self.run();
        assert_eq!(ran.code, Some(2), "{ran:?}");
        ran.stderr
    }
}

impl Run for Command {
    fn run(&mut self) -> Ran {
        let output = self.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

/// A file in `../shared`, which is no part of the project. If it is absent, the test says so.
pub(crate) fn shared(name: &str) -> Option<PathBuf> {
    let path = root().join("../shared").join(name);
    if !path.exists() {
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // The harness swallows `eprintln!`, but not this.
        writeln!(std::io::stderr(), "SKIPPED {test}: there is no ../shared/{name}").ok();
    }
    path.exists().then_some(path)
}
