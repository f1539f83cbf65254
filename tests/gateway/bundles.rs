//! The life cycle of bundles, through the commands.

use std::fs;

use isotherm_bundles::{Bundle, State};
use isotherm_node::api::{Packed, ProblemKind, Request};

use super::harness::{Rig, bundle_folder, wait_until};
use super::{PAIRS, manifest};
use crate::binary::Run;

#[test]
fn a_bundle_goes_from_install_to_uninstall_and_cannot_leave_while_in_use() {
    let rig = Rig::start(&manifest(&[], ""));
    let bundle = |verb, what: &str| rig.node.cli(&["bundle", verb, what]);
    let state = |version| rig.node.bundle("faulty-join", version).map(|it| it.listing.state);
    let [first, second] = ["1.0.0", "1.1.0"].map(|it| rig.node.variant("faulty-join", it, &[]));
    let sql = format!("{PAIRS} STRATEGY \"faulty-join\"");
    let add = || rig.node.cli(&["query", "add", "pairs", &sql]);

    add().refused();
    bundle("install", &first).ok();
    bundle("stop", "faulty-join").ok();
    assert!(add().refused().contains("stopped"));
    bundle("start", "faulty-join").ok();
    add().ok();
    for verb in ["stop", "uninstall"] {
        assert!(bundle(verb, "faulty-join").refused().contains("query `pairs`"));
    }

    bundle("update", &second).ok();
    let digest = Bundle::open(&rig.node.path(&second)).unwrap().digest();
    assert_eq!(rig.node.explain("pairs").strategies.unwrap().digests[1], digest);
    let listed = rig.node.cli(&["bundle", "list"]).ok();
    let row = listed.lines().find(|row| row.contains(&format!("{digest:.12}"))).unwrap();
    assert!(row.contains("active") && row.ends_with("query `pairs`"), "{listed}");

    bundle("rollback", "faulty-join").ok();
    assert_eq!([state("1.0.0"), state("1.1.0")], [Some(State::Active), Some(State::Resolved)]);
    bundle("uninstall", "faulty-join@1.1.0").ok();
    rig.node.cli(&["query", "remove", "pairs"]).ok();
    bundle("uninstall", "faulty-join").ok();
    assert_eq!([state("1.0.0"), state("1.1.0")], [None, None]);
}

#[test]
fn two_builds_of_one_version_are_started_blamed_and_uninstalled_apart() {
    let rig = Rig::start(&manifest(&[], "probation: 1h"));
    let bundle = |verb, what: &str| rig.node.cli(&["bundle", verb, what]);
    let build = |default| {
        let folder = rig.node.variant("faulty-join", "1.0.0", &[("default: none", default)]);
        bundle("update", &folder).ok();
        Bundle::open(&rig.node.path(&folder)).unwrap().digest()
    };
    let [good, bad] = ["default: none", "default: trap"].map(build);
    let running = || rig.node.explain("pairs").strategies.map(|it| it.digests[1]);
    bundle("rollback", "faulty-join").ok();
    rig.node.add("pairs", &format!("{PAIRS} STRATEGY \"faulty-join\""));
    bundle("start", &format!("faulty-join@{bad:.12}")).ok();
    assert_eq!(running(), Some(bad));
    rig.feed(&[("a", 20.0), ("b", 20.1)]);
    wait_until("the rollback", || running() == Some(good));
    assert_eq!(rig.node.status().incidents[0].digest, Some(bad));

    let said = bundle("uninstall", "faulty-join@1.0.0").refused();
    assert!(said.contains(&format!("faulty-join@{bad:.12}")), "{said}");
    bundle("uninstall", &format!("faulty-join@{bad:.12}")).ok();
    let listed = rig.node.cli(&["bundle", "list"]).ok();
    assert_eq!([good, bad].map(|it| listed.contains(&format!("{it:.12}"))), [true, false]);
}

#[test]
fn a_driver_is_installed_only_with_its_capabilities_granted() {
    let rig = Rig::start("");
    let driver = rig.node.variant("tmp102", "1.1.0", &[("name: tmp102", "name: mine")]);
    let install = || rig.node.cli(&["bundle", "install", &driver]);
    assert!(install().refused().contains("--grant i2c"));
    assert!(install().args(["--grant", "root"]).refused().contains("`gpio`"));
    assert_eq!(rig.node.bundle("mine", "1.1.0"), None);
    install().args(["--grant", "i2c"]).ok();
    assert!(rig.node.bundle("mine", "1.1.0").is_some());
}

#[test]
fn a_bundle_changed_after_signing_is_refused_by_the_command_and_by_the_gateway() {
    let rig = Rig::start("");
    let key = isotherm_bundles::SecretKey::generate().unwrap();
    let signed = Bundle::open(&bundle_folder("faulty-join")).unwrap().signed(&key).pack();
    let mut tampered = signed.clone();
    tampered[signed.len() / 2] ^= 1;

    fs::write(rig.node.path("tampered.bundle"), &tampered).unwrap();
    let said = rig.node.cli(&["bundle", "install", "tampered.bundle"]).refused();
    assert!(said.contains("tampered.bundle"), "{said}");
    let install = |bytes: Vec<u8>| {
        let request = Request::Install { packed: Packed(bytes.into()), grants: Vec::new() };
        rig.node.client().call(&request)
    };
    for bytes in [tampered, signed[..signed.len() / 2].to_vec(), Vec::new()] {
        assert_eq!(install(bytes).unwrap_err().kind, ProblemKind::Invalid);
    }
    assert_eq!(rig.node.bundle("faulty-join", "1.0.0"), None);
    install(signed).unwrap();
    assert_eq!(rig.node.bundle("faulty-join", "1.0.0").unwrap().listing.signer, Some(key.public()));
}
