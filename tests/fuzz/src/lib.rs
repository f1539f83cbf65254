//! What must hold for any input to each parser that we wrote.
//!
//! `cargo xtask fuzz` searches for input that breaks it, guided by coverage. What that has found is
//! in `found/`, and the end-to-end tests try it again.
#![expect(clippy::unwrap_used, reason = "a panic is how a check fails")]

mod archive;
mod bundles;
mod files;
mod frames;
mod manifests;
mod payloads;
mod queries;

use std::fs;
use std::path::Path;

/// Says whether an input was accepted, and panics at what no input may bring about.
pub type Check = Box<dyn FnMut(&[u8]) -> bool>;

/// One parser.
pub struct Target {
    /// Each of these is accepted.
    pub samples: Vec<Vec<u8>>,
    /// Words of its format, parted by white space.
    pub words: &'static str,
    /// Tries one input.
    pub check: Check,
}

type Named = (&'static str, fn() -> Target);

/// Every target, by name.
pub const TARGETS: [Named; 16] = [
    ("archive", archive::files),
    ("bundle-manifests", manifests::of_bundles),
    ("columns", files::columns),
    ("frames", frames::frames),
    ("influx", payloads::influx),
    ("json", payloads::json),
    ("messages", frames::messages),
    ("node-manifests", manifests::of_nodes),
    ("numbers", payloads::numbers),
    ("packed", bundles::packed),
    ("queries", queries::queries),
    ("readings", files::readings),
    ("senml", payloads::senml),
    ("sensors", files::sensors),
    ("summaries", queries::summaries),
    ("swaps", queries::swaps),
];

impl Target {
    fn new(
        samples: Vec<Vec<u8>>,
        words: &'static str,
        check: impl FnMut(&[u8]) -> bool + 'static,
    ) -> Self {
        Self { samples, words, check: Box::new(check) }
    }
}

fn texts(samples: &[&str]) -> Vec<Vec<u8>> {
    samples.iter().map(|&sample| sample.into()).collect()
}

/// The contents of each entry of a folder of the checkout, or of `inner` within each, by name.
pub fn files_in(folder: &str, inner: Option<&str>) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder));
    let mut paths = Vec::from_iter(entries.into_iter().flatten().map(|it| it.unwrap().path()));
    paths.sort();
    paths.iter_mut().for_each(|path| path.extend(inner));
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// An error must say something, and its place must be one that can be underlined.
fn assert_shows(text: &str, place: &std::ops::Range<usize>, message: &str) {
    assert!(text.get(place.clone()).is_some(), "{place:?} is no part of the text: {message}");
    assert!(!message.is_empty());
}
