//! What each release has stored or sent is still understood. See `fixtures/stored/README.md`.

mod bundle;
mod daemon;
mod frames;
mod site;

use std::fs;
use std::path::PathBuf;

fn fixtures() -> PathBuf {
    crate::binary::root().join("tests/fixtures/stored")
}

/// The folder of each release.
fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap().path());
    let releases: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    releases
}

#[test]
#[ignore = "writes into the checkout, once for each release"]
fn write_the_fixtures_of_this_version() {
    let release = fixtures().join(env!("CARGO_PKG_VERSION"));
    fs::create_dir(&release).expect("a release's fixtures are never written again");
    bundle::write(&release);
    frames::write(&release);
    site::write(&release);
}
