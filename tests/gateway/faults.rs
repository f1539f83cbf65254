//! Bundles that trap, loop, exhaust their memory or answer nonsense.

use super::harness::{Rig, bundle_folder, column, wait_for};
use super::{LOG, PAIRS, manifest, signed};
use crate::binary::Run;

/// The values that make a test bundle misbehave, and what its log then calls that.
const MISDEEDS: [(f64, &str); 4] =
    [(9001.0, "trap"), (9002.0, "loop"), (9003.0, "memory"), (9004.0, "nonsense")];

/// Waits for the report of a misdeed, and checks that `status` prints it.
#[track_caller]
fn assert_reported(rig: &Rig, bundle: &str, user: &str, misdeed: &str) {
    let line = format!("about to misbehave: {misdeed}");
    let incident = wait_for(&line, || {
        let mut incidents = rig.node.status().incidents.into_iter();
        incidents.find(|incident| incident.log.iter().any(|logged| logged.contains(&line)))
    });
    assert_eq!((&*incident.bundle, &*incident.user), (&*format!("{bundle}@1.0.0"), user));
    let printed = rig.node.cli(&["status"]).ok();
    let reason = incident.reason.lines().next().unwrap();
    assert!(printed.contains(reason) && printed.contains(&line), "{printed}");
}

fn assert_contained(bundle: &str, clause: &str) {
    let victim = format!("{PAIRS} {clause} \"{bundle}\"");
    let bundles = format!("bundles: [{:?}]", bundle_folder(bundle));
    let rig = Rig::start(&manifest(&[("victim", &victim), ("bystander", PAIRS)], &bundles));
    for (round, (trigger, misdeed)) in (1..).zip(MISDEEDS) {
        // One reading of the pair comes before the fault, so only the window can give it back.
        let value = 10.0 * round as f64;
        rig.feed(&[("a", value), ("c", trigger), ("b", value)]);
        assert_reported(&rig, bundle, "query `victim`", misdeed);
        for query in ["bystander", "victim"] {
            assert_eq!(signed(&rig.results(query, round)), vec!["+ b a"; round], "{misdeed}");
        }
    }
    assert_eq!(rig.node.explain("victim").fault, None);
    assert!(rig.node.status().incidents.iter().all(|incident| incident.user == "query `victim`"));
}

#[test]
fn a_misbehaving_join_harms_only_its_query_and_is_restarted_and_reported() {
    assert_contained("faulty-join", "STRATEGY");
}

#[test]
fn a_misbehaving_similarity_harms_only_its_query_and_is_restarted_and_reported() {
    assert_contained("faulty-similarity", "SIMILARITY");
}

#[test]
fn a_misbehaving_operator_harms_only_its_sensor_and_is_restarted_and_reported() {
    let bundles = format!("bundles: [{:?}]", bundle_folder("faulty-operator"));
    let yaml = manifest(&[("log", LOG)], &bundles);
    let rig = Rig::start(&yaml.replace("id: a,", "id: a, operators: [faulty-operator],"));
    for (round, (trigger, misdeed)) in (1..).zip(MISDEEDS) {
        for (sensor, value) in [("a", trigger), ("a", round as f64), ("b", round as f64)] {
            rig.mqtt.sense(sensor, value);
        }
        assert_reported(&rig, "faulty-operator", "sensor `a`", misdeed);
        rig.results("log", 2 * round);
    }
    for sensor in ["a", "b"] {
        let mut logged = rig.results("log", 8);
        logged.retain(|reading| reading["sensor"] == sensor);
        assert_eq!(column(&logged, "value"), [1.0, 2.0, 3.0, 4.0], "{sensor}");
    }
    assert_eq!(rig.node.status().dropped.values().sum::<u64>(), 4);
}

#[test]
fn a_query_whose_bundle_keeps_failing_is_unknown_and_a_swap_revives_it() {
    let victim = format!("{PAIRS} STRATEGY \"faulty-join\"(fault = 'trap')");
    let bundles = format!("bundles: [{:?}]", bundle_folder("faulty-join"));
    let rig = Rig::start(&manifest(&[("victim", &victim)], &bundles));
    let mut value = 0.0;
    wait_for("an outage", || {
        value += 10.0;
        rig.feed(&[("a", value), ("b", 0.0 - value), ("c", value + 3.0), ("d", value + 6.0)]);
        let view = rig.node.explain("victim");
        view.fault.filter(|_| view.state.is_some_and(|state| state.name() == "unknown"))
    });
    rig.feed(&[("a", 0.5), ("b", 0.5)]);
    rig.node.swap("victim", "STRATEGY indexed");
    assert_eq!(signed(&rig.results("victim", 1)), ["+ b a"]);
    rig.reaches("victim", "active");
}

#[test]
fn a_shadow_that_faults_is_dropped_and_its_query_goes_on() {
    let bundles = format!("bundles: [{:?}]", bundle_folder("faulty-join"));
    let rig = Rig::start(&manifest(&[("pairs", PAIRS)], &bundles));
    rig.node.cli(&["query", "swap", "pairs", "STRATEGY \"faulty-join\"", "--shadow"]).ok();
    rig.feed(&[("a", 20.0), ("c", 9001.0), ("b", 20.0)]);
    assert_reported(&rig, "faulty-join", "the shadow of query `pairs`", "trap");
    assert_eq!(signed(&rig.results("pairs", 1)), ["+ b a"]);
    assert_eq!(rig.node.explain("pairs").shadow, None);
}
