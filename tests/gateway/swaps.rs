//! Hot swap: under load, on probation, and in the shadow.

use std::collections::BTreeMap;
use std::time::Duration;

use isotherm_bundles::State;
use isotherm_core::join::Agreement;
use serde_json::{Value, json};

use super::harness::{Node, Repeating, Rig, bundle_folder, column, micros, wait_for, wait_until};
use super::{LOG, PAIRS, manifest, signed};
use crate::binary::Run;
use crate::reference::{Offered, Reference, sorted};

const WINDOW_MICROS: i64 = 100_000;

/// The heap and the sandboxes' memories, in KiB.
fn memory(node: &mut Node) -> u64 {
    let path = format!("/proc/{}/status", node.process().pid().as_raw_pid());
    let status = std::fs::read_to_string(path).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

fn offered(logged: &Value) -> Offered {
    let (time, sensor) = (micros(&logged["time"]), logged["sensor"].as_str().unwrap().to_owned());
    Offered { at: time, sensor, time, value: logged["value"].as_f64().unwrap() }
}

#[test]
fn two_hundred_swaps_under_a_stream_give_the_reference_tuples_in_flat_memory() {
    let pairs = PAIRS.replace("1 h", &format!("{} ms", WINDOW_MICROS / 1000));
    // Left alone, this is a second exact join.
    let bundles = format!("bundles: [{:?}]", bundle_folder("faulty-join"));
    let mut rig = Rig::start(&manifest(&[("log", LOG), ("pairs", &pairs)], &bundles));
    let (mqtt, mut rng) = (rig.mqtt.clone(), fastrand::Rng::with_seed(1));
    let stream = Repeating::every(Duration::from_millis(8), move |_| {
        mqtt.sense(["a", "b", "c", "d"][rng.usize(..4)], 20.0 + f64::from(rng.u8(..16)) / 4.0);
    });

    let (mut epsilons, mut memories) = (BTreeMap::from([(i64::MIN, 0.5)]), Vec::new());
    for swap in 0..200 {
        let seen = rig.node.status().readings;
        wait_until("a reading between two swaps", || rig.node.status().readings > seen);
        let epsilon = [1.0, 0.25, 0.25, 1.5, 0.5][swap % 5];
        let strategy = ["\"faulty-join\"", "indexed"][swap % 2];
        let clauses = format!("SIMILARITY distance(epsilon = {epsilon}) STRATEGY {strategy}");
        let done = rig.node.swap("pairs", &clauses);
        epsilons.insert(micros(&json!(done.message.rsplit(' ').next())), epsilon);
        memories.push(memory(&mut rig.node));
    }
    drop(stream);
    rig.mqtt.sense("a", -1.0);
    let logged = wait_for("the last reading", || {
        Some(rig.results("log", 1)).filter(|logged| logged.last().unwrap()["value"] == -1.0)
    });
    wait_until("the window to empty", || rig.node.explain("pairs").count == 0);
    let mut tuples = rig.results("pairs", rig.node.explain("pairs").results as usize);

    let seqs: Vec<_> = tuples.iter().map(|tuple| tuple["seq"].as_u64().unwrap()).collect();
    assert!(seqs.iter().copied().eq(1..=seqs.len() as u64), "`seq` has gaps");
    assert_eq!(rig.mqtt.payloads("isotherm/shed/results/pairs").len(), seqs.len());
    for tuple in &mut tuples {
        tuple.as_object_mut().unwrap().retain(|key, _| key != "seq" && key != "epoch");
    }
    let at_swaps = tuples.iter().filter(|it| epsilons.contains_key(&micros(&it["time"]))).count();
    assert!(at_swaps > 200, "the swaps changed only {at_swaps} pairs");
    let reference = Reference {
        readings: logged.iter().map(offered).collect(),
        window: WINDOW_MICROS,
        epsilons,
        end: i64::MAX,
        ..Reference::default()
    };
    let (tuples, expected) = (sorted(&tuples), sorted(&reference.pairs()));
    assert_eq!(tuples.iter().zip(&expected).find(|(got, wanted)| got != wanted), None);
    assert_eq!(tuples.len(), expected.len());

    let [early, late] = [40..60, 180..200].map(|swaps| *memories[swaps].iter().min().unwrap());
    eprintln!("{} readings, {} tuples; {early} KiB, then {late} KiB", logged.len(), tuples.len());
    assert!(late < early + 3072, "memory grew from {early} KiB to {late} KiB");
}

fn join_of(rig: &Rig) -> String {
    rig.node.explain("pairs").strategies.map(|it| it.join).unwrap_or_default()
}

/// Makes a bundle that is on probation trap, and checks that `old` takes over with nothing lost.
fn assert_rolls_back(rig: &Rig, old: &str) {
    rig.feed(&[("a", 20.0), ("b", 20.1)]);
    wait_until("the rollback", || join_of(rig).starts_with(old));
    rig.feed(&[("c", 20.55)]);
    assert_eq!(signed(&rig.results("pairs", 2)), ["+ b a", "+ c b"]);
    let status = rig.node.status();
    assert!(status.incidents.iter().any(|incident| incident.rolled_back), "{status:?}");
    assert_eq!(status.probations, [""; 0]);
}

#[test]
fn a_swap_that_faults_on_probation_is_undone_even_after_a_restart() {
    for restart in [None, Some(Node::stop as fn(&mut Node)), Some(Node::kill)] {
        let more = format!("probation: 1h\nbundles: [{:?}]", bundle_folder("faulty-join"));
        let mut rig = Rig::start(&manifest(&[("pairs", PAIRS)], &more));
        let done = rig.node.swap("pairs", "STRATEGY \"faulty-join\"(fault = 'trap')");
        assert_eq!(done.probation, "1h".parse().ok());
        if let Some(end) = restart {
            end(&mut rig.node);
            rig.node.start();
        }
        assert!(join_of(&rig).starts_with("faulty-join@"));
        assert_rolls_back(&rig, "indexed@");
    }
}

#[test]
fn an_update_that_faults_on_probation_is_undone_even_after_a_restart() {
    for restart in [None, Some(Node::kill)] {
        let mut rig = Rig::start(&manifest(&[], "probation: 1h"));
        let good = rig.node.variant("faulty-join", "1.0.0", &[]);
        let bad = rig.node.variant("faulty-join", "2.0.0", &[("default: none", "default: trap")]);
        rig.node.cli(&["bundle", "install", &good]).ok();
        rig.node.add("pairs", &format!("{PAIRS} STRATEGY \"faulty-join\""));
        rig.node.cli(&["bundle", "update", &bad]).ok();
        if let Some(end) = restart {
            end(&mut rig.node);
            rig.node.start();
        }
        assert!(join_of(&rig).starts_with("faulty-join@2.0.0"));
        assert_rolls_back(&rig, "faulty-join@1.0.0");
        assert_eq!(rig.node.bundle("faulty-join", "2.0.0").unwrap().listing.state, State::Failed);
    }
}

#[test]
fn a_swap_that_has_served_its_probation_stays_through_a_fault() {
    let more = format!("probation: 100ms\nbundles: [{:?}]", bundle_folder("faulty-join"));
    let rig = Rig::start(&manifest(&[("pairs", PAIRS)], &more));
    rig.node.swap("pairs", "STRATEGY \"faulty-join\"");
    wait_until("the probation to end", || rig.node.status().probations.is_empty());
    rig.feed(&[("a", 9001.0), ("b", 20.0), ("c", 20.0)]);
    assert_eq!(signed(&rig.results("pairs", 1)), ["+ c b"]);
    assert!(join_of(&rig).starts_with("faulty-join@"));
    assert!(rig.node.status().incidents.iter().all(|incident| !incident.rolled_back));
}

#[test]
fn a_swap_that_cannot_start_changes_nothing() {
    let bundles = format!("bundles: [{:?}]", bundle_folder("faulty-join"));
    let rig = Rig::start(&manifest(&[("pairs", PAIRS), ("log", LOG)], &bundles));
    let swap = |query, clauses| rig.node.cli(&["query", "swap", query, clauses]);
    assert!(swap("pairs", "STRATEGY indexd").refused().contains("`indexed`"));
    swap("pairs", "STRATEGY \"faulty-join\"(fault = 'refuse')").refused();
    swap("log", "STRATEGY indexed").refused();
    let trapped = swap("pairs", "STRATEGY \"faulty-join\"(fault = 'trap', after = -1)").run();
    assert!(
        trapped.code == Some(1) && trapped.stderr.contains("about to misbehave"),
        "{trapped:?}"
    );
    assert_eq!(rig.node.explain("pairs").sql, PAIRS);
    rig.feed(&[("a", 20.0), ("b", 20.0)]);
    assert_eq!(signed(&rig.results("pairs", 1)), ["+ b a"]);
}

#[test]
fn a_shadow_publishes_nothing_until_it_is_promoted_and_cancel_takes_either_back() {
    let rig = Rig::start(&manifest(&[("pairs", PAIRS)], "probation: 1h"));
    let query = |verb| rig.node.cli(&["query", verb, "pairs"]);
    let shadow = || query("swap").args(["SIMILARITY distance(epsilon = 1)", "--shadow"]).ok();
    query("promote").refused();
    query("cancel").refused();

    rig.feed(&[("a", 20.0), ("b", 20.25)]);
    shadow();
    rig.feed(&[("c", 21.125)]);
    let agreement = rig.node.explain("pairs").shadow.unwrap().agreement;
    assert_eq!(agreement, Some(Agreement { shared: 1, missing: 0, extra: 1 }));
    assert!(query("explain").ok().contains("would end 0 and form 1"));
    query("cancel").ok();
    let view = rig.node.explain("pairs");
    assert_eq!((view.shadow, view.results), (None, 1));

    shadow();
    query("promote").ok();
    assert!(rig.node.explain("pairs").sql.contains("epsilon = 1"));
    query("cancel").ok();
    assert_eq!(signed(&rig.results("pairs", 3)), ["+ b a", "+ c b", "- c b"]);
}

#[test]
fn cancel_undoes_only_the_latest_of_two_swaps() {
    let rig = Rig::start(&manifest(&[("pairs", PAIRS)], "probation: 1h"));
    rig.node.swap("pairs", "SIMILARITY distance(epsilon = 2)");
    let first = rig.node.explain("pairs").sql;
    rig.node.swap("pairs", "STRATEGY probe");
    for expected in [&first, PAIRS] {
        rig.node.cli(&["query", "cancel", "pairs"]).ok();
        assert_eq!(rig.node.explain("pairs").sql, expected);
    }
}

#[test]
fn smooth_keeps_its_average_over_an_update_and_a_rollback() {
    let rig = Rig::start(&format!(
        "queries: {{log: {LOG}}}\nsensors:\n  - id: a\n    operators: [{{smooth: {{alpha: 0.5}}}}]\
         \n    mqtt: {{topic: field/a, quantity: temperature}}"
    ));
    rig.feed(&[("a", 0.0), ("a", 16.0)]);
    rig.node.cli(&["bundle", "update", &rig.node.variant("smooth", "1.1.0", &[])]).ok();
    assert_eq!(rig.node.bundle("smooth", "1.1.0").unwrap().users, ["sensor `a`"]);
    rig.feed(&[("a", 16.0)]);
    rig.node.cli(&["bundle", "rollback", "smooth"]).ok();
    assert_eq!(rig.node.bundle("smooth", "1.0.0").unwrap().users, ["sensor `a`"]);
    rig.feed(&[("a", 16.0)]);
    assert_eq!(column(&rig.results("log", 4), "value"), [0.0, 8.0, 12.0, 14.0]);
}
