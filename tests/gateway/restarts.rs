//! Clean stops and `kill -9`, and what `seq`, `epoch` and ids do across them.

use std::thread;
use std::time::{Duration, Instant};

use isotherm_bundles::Bundle;
use isotherm_node::api::{Packed, Request};
use serde_json::{Value, json};

use super::harness::{Repeating, Rig, column, wait_until};
use super::{LOG, PAIRS, SPOTS, manifest, signed};
use crate::binary::Run;

fn status_is(rig: &Rig, status: &str) {
    wait_until(status, || {
        rig.mqtt.payloads("isotherm/shed/status").pop().is_some_and(|it| it == status)
    });
}

#[test]
fn a_clean_restart_keeps_the_epoch_and_the_windows_and_restates_nothing() {
    let mut rig = Rig::start(&manifest(&[("log", LOG), ("pairs", PAIRS), ("spots", SPOTS)], ""));
    status_is(&rig, "online");
    rig.feed(&[("a", 20.0), ("b", 20.25)]);
    rig.node.stop();
    status_is(&rig, "offline");
    // The broker keeps this one for the gateway's session.
    rig.mqtt.sense("c", 20.75);
    rig.node.start();
    status_is(&rig, "online");

    let all = [("log", 3), ("pairs", 2), ("spots", 2)].map(|(query, n)| rig.results(query, n));
    let [log, pairs, spots] = &all;
    assert_eq!(column(log, "sensor"), ["a", "b", "c"]);
    assert_eq!(signed(pairs), ["+ b a", "+ c b"]);
    assert_eq!(column(spots, "event"), ["appear", "grow"]);
    assert_eq!(column(spots, "id"), [1, 1]);
    for results in &all {
        assert_eq!(column(results, "seq"), Vec::from_iter(1..=results.len()));
        assert!(results.iter().all(|result| result["epoch"] == results[0]["epoch"]));
    }
}

#[test]
fn after_a_crash_a_new_epoch_restates_what_is_live_once() {
    let mut rig = Rig::start(&manifest(&[("pairs", PAIRS), ("spots", SPOTS)], ""));
    rig.feed(&[("a", 20.0), ("b", 20.25)]);
    let before = [rig.results("pairs", 1).remove(0), rig.results("spots", 1).remove(0)];
    // A change commits all that came before it.
    rig.node.add("log", LOG);
    rig.node.kill();
    status_is(&rig, "offline");
    rig.node.start();
    rig.feed(&[("c", 20.75)]);

    let (pairs, spots) = (rig.results("pairs", 3), rig.results("spots", 3));
    assert_eq!(signed(&pairs), ["+ b a", "+ b a", "+ c b"]);
    assert_eq!((&pairs[1]["ts"], &pairs[1]["j_ts"]), (&before[0]["ts"], &before[0]["j_ts"]));
    assert_eq!(column(&spots, "event"), ["appear", "appear", "grow"]);
    assert_eq!(column(&spots, "id"), [1, 1, 1]);
    for (results, before) in [pairs, spots].iter().zip(before) {
        assert_ne!(results[1]["epoch"], before["epoch"]);
        assert_eq!(results[1]["epoch"], results[2]["epoch"]);
    }
}

#[test]
fn a_new_state_folder_has_a_new_epoch() {
    let mut rig = Rig::start(&manifest(&[("log", LOG)], ""));
    let before = rig.node.explain("log").epoch;
    rig.node.stop();
    std::fs::remove_dir_all(rig.node.path("state")).unwrap();
    rig.node.start();
    assert_ne!(rig.node.explain("log").epoch, before);
}

/// A change for round `round`: an install or a swap, in turn.
fn change(rig: &Rig, round: u32) -> Request {
    if round % 2 == 1 {
        let clauses = format!("SIMILARITY distance(epsilon = 0.{round}5)");
        return Request::Swap { name: "spots".into(), clauses, shadow: false };
    }
    let folder = rig.node.path(&rig.node.variant("indexed", &format!("2.{round}.0"), &[]));
    let packed = Packed(Bundle::open(&folder).unwrap().pack().into());
    Request::Install { packed, grants: Vec::new() }
}

fn is_made(rig: &Rig, round: u32) -> bool {
    match round % 2 {
        1 => rig.node.explain("spots").sql.contains(&format!("0.{round}5")),
        _ => rig.node.bundle("indexed", &format!("2.{round}.0")).is_some(),
    }
}

#[test]
fn crashes_at_random_moments_reuse_no_number_and_lose_no_answered_change() {
    const ROUNDS: u32 = 14;
    let flicker = "DETECT PHENOMENA IN temperature WHERE value > 50 WINDOW 15 ms";
    let spots = "DETECT PHENOMENA IN temperature WHERE value < 50 WINDOW 1 h";
    let queries = [("log", LOG), ("spots", spots), ("flicker", flicker)];
    let mut rig = Rig::start(&manifest(&queries, "commit: 40ms"));
    rig.feed(&[("a", 20.0), ("b", 20.0)]);
    let mqtt = rig.mqtt.clone();
    let stream = Repeating::every(Duration::from_millis(30), move |_| {
        ["c", "d"].into_iter().for_each(|sensor| mqtt.sense(sensor, 60.0));
    });
    // How long each kind of change takes here, so that crashes fall within them.
    let lengths = [0, 1].map(|round| {
        let (request, start) = (change(&rig, round), Instant::now());
        rig.node.ask::<Value>(request);
        start.elapsed()
    });

    let (mut rng, mut epochs, mut cut_short) = (fastrand::Rng::with_seed(9), Vec::new(), 0);
    for round in 2..ROUNDS {
        let epoch = json!(rig.node.explain("flicker").epoch);
        assert!(!epochs.contains(&epoch), "round {round}");
        let has_results = |query| column(&rig.results(query, 1), "epoch").contains(&epoch);
        wait_until("results", || has_results("flicker") && has_results("spots"));
        epochs.push(epoch);

        let (client, request) = (rig.node.client(), change(&rig, round));
        let asking = thread::spawn(move || client.call(&request).is_ok());
        thread::sleep(lengths[round as usize % 2].mul_f64(1.5 * rng.f64()));
        rig.node.kill();
        let answered = asking.join().unwrap();
        cut_short += usize::from(!answered);
        rig.node.start();
        assert!(is_made(&rig, round) || !answered, "the change of round {round} is lost");
        assert_eq!(rig.node.status().problems, [""; 0]);
    }
    drop(stream);
    eprintln!("{cut_short} changes were cut short");

    // Whatever was installed is whole.
    for round in (0..ROUNDS).step_by(2).filter(|&round| is_made(&rig, round)) {
        rig.node.cli(&["query", "swap", "flicker", &format!("STRATEGY indexed@2.{round}")]).ok();
    }
    // Taking the results checks that no `seq` came twice with different contents.
    assert!(rig.results("log", 1).chunk_by(same_epoch).count() >= epochs.len());
    for epoch in rig.results("spots", epochs.len()).chunk_by(same_epoch) {
        let lines: Vec<_> =
            epoch.iter().map(|it| json!([it["event"], it["id"], it["members"]])).collect();
        assert_eq!(lines, [json!(["appear", 1, ["a", "b"]])]);
    }
    assert_fresh_ids(&rig.results("flicker", 1));
}

fn same_epoch(a: &Value, b: &Value) -> bool {
    a["epoch"] == b["epoch"]
}

/// With one phenomenon at a time, only the first line of an epoch can be a restatement.
fn assert_fresh_ids(lines: &[Value]) {
    let mut greatest = 0;
    for (index, line) in lines.chunk_by(same_epoch).flat_map(|epoch| epoch.iter().enumerate()) {
        let id = line["id"].as_u64().unwrap();
        assert!(index > 0 || line["event"] == "appear", "an epoch begins with {line}");
        assert!(index == 0 || line["event"] != "appear" || id > greatest, "{line} reuses an id");
        greatest = greatest.max(id);
    }
}

#[test]
fn changes_made_through_the_api_outlive_a_crash_with_the_manifest_unchanged() {
    let mut rig = Rig::start(&manifest(&[("gone", LOG), ("pairs", PAIRS)], ""));
    rig.node.cli(&["bundle", "install", &rig.node.variant("faulty-join", "1.0.0", &[])]).ok();
    rig.node.cli(&["bundle", "stop", "despike"]).ok();
    rig.node.cli(&["query", "add", "added", LOG]).ok();
    rig.node.cli(&["query", "remove", "gone"]).ok();
    rig.node.cli(&["query", "swap", "pairs", "STRATEGY", "\"faulty-join\""]).ok();
    let bundles = rig.node.cli(&["bundle", "list"]).ok();
    rig.node.kill();
    rig.node.start();
    assert_eq!(rig.node.query_names(), ["added", "pairs"]);
    assert!(rig.node.explain("pairs").sql.contains("faulty-join"));
    assert_eq!(rig.node.cli(&["bundle", "list"]).ok(), bundles);
    rig.feed(&[("a", 20.0), ("b", 20.0)]);
    assert_eq!(signed(&rig.results("pairs", 1)), ["+ b a"]);
    assert_eq!(column(&rig.results("added", 2), "sensor"), ["a", "b"]);
}
