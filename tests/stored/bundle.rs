//! A packed and signed bundle, and the files of its key.

use std::fs;
use std::path::Path;

use isotherm_bundles::{Bundle, PublicKey, SecretKey};
use tempfile::TempDir;

use crate::binary::{Run, isotherm};
use crate::gateway::harness::bundle_folder;

/// The join `indexed`, under the name `kept`.
pub(super) const PACKED: &str = "kept.bundle";

pub(super) fn write(release: &Path) {
    let (standard, copy) = (bundle_folder("indexed"), TempDir::new().unwrap());
    let yaml = fs::read_to_string(standard.join("bundle.yaml")).unwrap();
    fs::write(copy.path().join("bundle.yaml"), yaml.replace("name: indexed", "name: kept"))
        .unwrap();
    fs::copy(standard.join("bundle.wasm"), copy.path().join("bundle.wasm")).unwrap();
    isotherm().args(["key", "new"]).current_dir(release).ok();
    let pack = ["bundle", "pack", "--key", "operator.key", "--output", PACKED];
    isotherm().args(pack).arg(copy.path()).current_dir(release).ok();
}

#[test]
fn a_bundle_still_bears_its_signature_and_keeps_the_rules_of_its_kind() {
    for release in super::releases() {
        let public = PublicKey::read(&release.join("operator.pub")).unwrap();
        assert_eq!(SecretKey::read(&release.join("operator.key")).unwrap().public(), public);
        assert_eq!(Bundle::open(&release.join(PACKED)).unwrap().signer(), Some(public));
        let mut test = isotherm();
        test.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        test.args(["bundle", "test"]).arg(release.join(PACKED)).ok();
    }
}
