//! The Bundles view.

use std::fs;

use isotherm_bundles::Bundle;
use serde_json::json;

use super::visit;
use crate::gateway::harness::{Rig, SENSORS, bundle_folder};

#[test]
fn a_bundle_is_uploaded_as_an_update_and_rolled_back() {
    let rig = Rig::start(SENSORS);
    let node = &rig.node;
    node.add("warm", "DETECT PHENOMENA IN temperature WINDOW 1 h");
    let similarity = || node.explain("warm").strategies.unwrap().similarity;
    let newer = Bundle::open(&node.path(&node.variant("distance", "1.1.0", &[]))).unwrap();
    let (packed, junk) = (node.path("distance.bundle"), node.path("junk"));
    fs::write(&junk, "no bundle at all").unwrap();
    fs::write(&packed, newer.pack()).unwrap();

    let browser = visit(node, "bundles");
    browser.press("Upload a bundle");
    browser.keys("input[type=file]", junk.to_str().unwrap());
    browser.press("Update");
    browser.sees(".upload [role=alert]", "bundle");
    browser.has_only_failed_requests("400");

    fs::write(&junk, "changed").unwrap();
    browser.press("Update");
    browser.sees(".upload [role=alert]", "has changed or gone since it was chosen");

    browser.keys("input[type=file]", packed.to_str().unwrap());
    browser.press("Update");
    browser.sees("[data-bundle='distance@1.1.0']", "active");
    assert!(similarity().starts_with("distance@1.1.0"));

    browser.click("[data-bundle='distance@1.1.0'] button");
    browser.sees(".inside", &newer.digest().to_string());
    browser.sees(".inside", "query warm");
    let second_click = "[...document.querySelectorAll('button')].find(b => b.innerText == it)
        .dispatchEvent(new MouseEvent('click', {detail: 2}))";
    browser.evaluate(second_click, json!("Roll back to 1.0.0"));
    assert!(similarity().starts_with("distance@1.1.0"));
    browser.press("Roll back to 1.0.0");
    browser.sees("[data-bundle='distance@1.0.0']", "active");
    assert!(similarity().starts_with("distance@1.0.0"));
    browser.has_no_complaints();
}

#[test]
fn an_update_that_traps_is_shown_on_probation_and_then_as_undone() {
    let rig = Rig::start(&format!(
        "{SENSORS}bundles: [{}]\nprobation: 10min\n\
         queries: {{warm: DETECT PHENOMENA IN temperature WINDOW 1 h STRATEGY \"faulty-join\"}}",
        bundle_folder("faulty-join").display()
    ));
    let bad = rig.node.variant("faulty-join", "1.1.0", &[("default: none", "default: trap")]);
    let packed = rig.node.path("bad.bundle");
    fs::write(&packed, Bundle::open(&rig.node.path(&bad)).unwrap().pack()).unwrap();

    let browser = visit(&rig.node, "bundles");
    browser.press("Upload a bundle");
    browser.keys("input[type=file]", packed.to_str().unwrap());
    browser.press("Update");
    browser.sees(".toast.info", "on probation for 10");
    assert_eq!(browser.texts(".toast.good"), [""; 0]);
    rig.feed(&[("a", 20.0)]);
    browser.sees(".toast.bad", "was undone");
    browser.sees(".bundles .notice", "told to trap");
    browser.sees("[data-bundle='faulty-join@1.1.0']", "failed");
    browser.has_no_complaints();
}
