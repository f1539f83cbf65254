//! `cargo xtask fuzz`: has libFuzzer search each target in `tests/fuzz`, guided by coverage.
//!
//! `cargo fuzz` would build every dependency again, wasmtime included. This instruments the
//! workspace's own crates with the same flags, and shares the rest with the tests.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::programs::cargo;
use crate::root;
use crate::seeded::Settings;

/// Set when cargo runs this program in the place of rustc.
pub(crate) const AS_RUSTC: &str = "ISOTHERM_INSTRUMENT";
const INSTRUMENTED: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares -Copt-level=1 -Cdebug-assertions=on -Clto=off";
/// What one input may take: bytes, seconds, and MiB in one allocation and in all.
const LIMITS: &str = "-max_len=4096 -timeout=10 -malloc_limit_mb=64 -rss_limit_mb=1024";

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let (names, flags) =
        arguments.split_at(arguments.iter().take_while(|it| !it.starts_with('-')).count());
    let Settings { seed, length } = Settings::parse(flags, "--seconds", 120)?;
    let (fuzzer, corpus) = (build()?, root().join("target/fuzz"));
    ensure!(
        Command::new(&fuzzer).env("ISOTHERM_CORPUS", &corpus).status()?.success(),
        "no samples"
    );
    let folders = fs::read_dir(&corpus)?.flatten().filter(|entry| entry.path().is_dir());
    let mut known = Vec::from_iter(folders.flat_map(|entry| entry.file_name().into_string()));
    known.sort();
    ensure!(names.iter().all(|it| known.contains(it)), "the targets are {}", known.join(", "));
    let mut failed = Vec::new();
    for name in if names.is_empty() { &known } else { names } {
        if !search(&fuzzer, name, &corpus.join(name), (seed, length))? {
            failed.push(name.as_str());
        }
    }
    ensure!(failed.is_empty(), "tests/fuzz/found has new input for {}", failed.join(", "));
    Ok(())
}

fn build() -> Result<PathBuf> {
    let mut cargo = cargo();
    cargo.args(["test", "--workspace", "--locked", "--no-run", "--test", "libfuzzer"]);
    cargo.args(["--features=isotherm-fuzz/libfuzzer", "--message-format=json-render-diagnostics"]);
    cargo.env("RUSTC_WORKSPACE_WRAPPER", env::current_exe()?).env(AS_RUSTC, "1");
    let messages = cargo.current_dir(root()).stderr(Stdio::inherit()).output()?.stdout;
    let built = String::from_utf8_lossy(&messages).lines().rev().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        message["executable"].as_str().map(PathBuf::from)
    });
    built.context("the fuzzer did not build; it needs a C++ compiler")
}

/// Says whether it found nothing.
fn search(fuzzer: &Path, name: &str, corpus: &Path, (seed, seconds): (u64, u64)) -> Result<bool> {
    let (found, words) =
        (root().join("tests/fuzz/found").join(name), corpus.with_extension("words"));
    fs::create_dir_all(&found)?;
    let mut command = Command::new(fuzzer);
    command.env("ISOTHERM_TARGET", name).arg(corpus).args(LIMITS.split(' '));
    command.args([format!("-seed={seed}"), format!("-max_total_time={seconds}")]);
    command.arg(format!("-artifact_prefix={}/", found.display()));
    command.args((words.metadata()?.len() > 0).then(|| format!("-dict={}", words.display())));
    let output = command.output()?;
    // This fails if there is anything in it.
    fs::remove_dir(found).ok();
    let said = String::from_utf8_lossy(&output.stderr);
    let is_progress = |line: &str| line.starts_with(['#', '"', '\t']) || line.starts_with("INFO");
    let is_shown =
        |line: &&str| line.contains("DONE") || !(output.status.success() || is_progress(line));
    said.lines().filter(is_shown).for_each(|line| eprintln!("{name}: {line}"));
    Ok(output.status.success())
}

/// Runs rustc, whose command line is `arguments`, so that the code tells libFuzzer where it has been.
pub(crate) fn instrument(arguments: &[String]) -> ExitCode {
    let is_build_script = arguments.iter().any(|it| it.starts_with("build_script_"));
    let mut rustc = Command::new(&arguments[0]);
    rustc.args(&arguments[1..]).args(INSTRUMENTED.split_whitespace().filter(|_| !is_build_script));
    if rustc.status().is_ok_and(|it| it.success()) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
