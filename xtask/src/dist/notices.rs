//! Gathers the licences of the crates that are built into the binary and its bundles.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Architecture;
use super::shell::output;

/// How the names of the files that hold them begin.
const NAMES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

/// A list of the crates, and then each different text once, under the crates that carry it.
pub(super) fn gather(architecture: Architecture) -> Result<String> {
    let target = architecture.target();
    let tree = "tree --workspace --exclude xtask --edges normal,no-proc-macro --prefix none";
    let linked = cargo(&format!("{tree} --target {target}"))?;
    let linked: BTreeSet<_> = linked.lines().collect();
    let metadata = cargo(&format!("metadata --format-version 1 --filter-platform {target}"))?;
    let metadata: Value = serde_json::from_str(&metadata)?;

    let mut notices = String::new();
    let mut carriers = BTreeMap::<String, Vec<String>>::new();
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        // Our own crates are listed with their paths, so they do not match.
        if linked.contains(&*name) {
            notices += &format!("{name}: {} <{}>\n", field("license"), field("repository"));
            for text in texts(&Path::new(field("manifest_path")).with_file_name(""))? {
                carriers.entry(text).or_default().push(name.clone());
            }
        }
    }
    for (text, names) in carriers {
        notices += &format!("\n======== {}\n\n{text}\n", names.join(", "));
    }
    Ok(notices)
}

fn texts(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if NAMES.iter().any(|start| name.starts_with(start)) && entry.path().is_file() {
            texts.push(String::from_utf8_lossy(&fs::read(entry.path())?).trim_end().to_owned());
        }
    }
    Ok(texts)
}

fn cargo(arguments: &str) -> Result<String> {
    let mut cargo = Command::new("cargo");
    output(cargo.args(arguments.split(' ')).arg("--locked").current_dir(crate::root()))
}
