//! What the demo prints: its link, and commands that work when pasted into another terminal.

use std::env;
use std::path::{Path, PathBuf};

use isotherm_demo::Demo;

const PROGRAM: &str = "isotherm";

pub(super) fn text(link: &str, folder: &Path) -> String {
    let (query, root, outpost) = (Demo::QUERY, Demo::ROOT, Demo::OUTPOST);
    let program = quoted(&program());
    let [at_root, at_outpost, key] = [root, outpost, Demo::KEY].map(|it| quoted(&folder.join(it)));
    format!(
        "
The dashboard is at {link}

To try in another terminal:

  # Follow the hot spots as they appear, move, merge and split.
  {program} query watch {query} --data {at_root}

  # From the gateway `{outpost}`, swap the join that runs on `{root}`. The hot spots keep their ids.
  {program} query swap {query} 'STRATEGY probe' --node {root} --key {key} --data {at_outpost}

  # See the plan, and what each step lets through.
  {program} query explain {query} --data {at_root}

Ctrl-C stops the demo, and removes its files.
"
    )
}

/// This very program: by its name if that finds it, as it does not under `cargo run`.
fn program() -> PathBuf {
    let Ok(this) = env::current_exe() else { return PROGRAM.into() };
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).find_map(|folder| folder.join(PROGRAM).canonicalize().ok());
    if found.as_ref() == Some(&this) { PROGRAM.into() } else { this }
}

/// As one word of a POSIX shell.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|it| it.is_ascii_alphanumeric() || "/._-".contains(it)) {
        return text.into_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
