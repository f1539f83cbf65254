//! Managing a gateway that is two links away.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use isotherm_node::api::{ProbationView, Request, Verdict};
use rustix::process::Signal;
use serde_json::Value;

use super::tap::{Fate, Tap, holds};
use super::{Chain, SPOTS, reaches, sensors, uplink};
use crate::binary::Run;
use crate::gateway::harness::{Process, column, wait_until};

const LOG: &str = "queries: {log: SELECT * FROM temperature}\n";

fn two_sensors() -> String {
    sensors(&[("a", "temperature"), ("b", "temperature")])
}

fn verdicts(chain: &Chain) -> Vec<Verdict> {
    let probations: Vec<ProbationView> = chain.shed.ask(Request::Probations);
    probations.iter().map(|probation| probation.verdict).collect()
}

#[test]
fn two_hops_away_a_strategy_is_swapped_and_a_new_operator_is_installed_and_bound() {
    let chain = Chain::start([LOG, "", &two_sensors()]);
    let results = |count| {
        let latest =
            || chain.barn.ask::<Vec<Value>>(Request::Results { name: "log".into(), after: None });
        wait_until("results at the barn", || latest().len() >= count);
        column(&latest(), "value")
    };
    chain.at_shed(&["query", "add", "spots", SPOTS]).ok();
    chain.field.sense("a", 20.0);
    chain.field.sense("b", 22.0);
    results(2);
    assert_eq!(chain.shed.explain("spots").count, 0);
    let said = chain.at_shed(&["query", "swap", "spots", "STRATEGY prob"]).refused();
    assert!(said.contains("STRATEGY prob") && said.contains("`probe`"), "{said}");
    let clauses = "SIMILARITY distance(epsilon = 3) STRATEGY probe(explore = 1)";
    assert!(chain.at_shed(&["query", "swap", "spots", clauses]).ok().contains("swapped"));
    let spots = chain.shed.explain("spots");
    assert!(spots.count == 1 && spots.strategies.unwrap().join.starts_with("probe"));

    let lift = chain.barn.variant("calibrate", "1.0.0", &[("name: calibrate", "name: lift")]);
    chain.at_shed(&["bundle", "install", &lift]).ok();
    let bound = two_sensors().replace("id: a,", "id: a, operators: [{lift: {offset: 100}}],");
    let manifest = chain.shed_manifest(&format!("{}{bound}probation: 1s", uplink("orchard")));
    chain.at_shed(&["apply", &manifest]).ok();
    chain.field.sense("a", 1.0);
    assert_eq!(results(3), [20.0, 22.0, 101.0]);
    assert!(chain.at_shed(&["bundle", "uninstall", "lift"]).refused().contains("sensor `a`"));
    wait_until("the manifest to pass", || verdicts(&chain).last() == Some(&Verdict::Passed));
}

#[test]
fn every_other_command_reaches_a_far_gateway_too() {
    let mut chain =
        Chain::start(["", "", &format!("{}queries: {{spots: {SPOTS}}}", two_sensors())]);
    let [old, new] = ["1.0.0", "1.1.0"].map(|it| chain.barn.variant("faulty-join", it, &[]));
    for (command, expected) in [
        (&["status"][..], "shed, ready"),
        (&["sensor", "list"], "mqtt"),
        (&["node", "list"], "barn"),
        (&["query", "list"], "spots"),
        (&["query", "swap", "spots", "SIMILARITY distance(epsilon = 2)", "--shadow"], "shadowed"),
        (&["query", "explain", "spots"], "epsilon = 2"),
        (&["query", "promote", "spots"], "promoted"),
        (&["query", "cancel", "spots"], "undid"),
        (&["bundle", "install", &old], "installed"),
        (&["bundle", "update", &new], "faulty-join@1.1.0"),
        (&["bundle", "rollback", "faulty-join"], "faulty-join@1.0.0"),
        (&["bundle", "stop", "faulty-join"], "stopped"),
        (&["bundle", "start", "faulty-join"], "started"),
        (&["bundle", "list"], "signed"),
        (&["bundle", "uninstall", "faulty-join"], "uninstalled"),
        (&["query", "remove", "spots"], "removed"),
    ] {
        let shown = chain.at_shed(command).ok();
        assert!(shown.contains(expected), "{command:?}: {shown}");
    }
    assert!(chain.cli(&["status", "--node", "shde"]).refused().contains("did you mean `shed`"));

    chain.shed.stop();
    reaches(&chain.barn, &["barn", "orchard"]);
    let ran = chain.cli(&["status", "--all", "--format", "json"]).run();
    let report: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(column(&report, "node"), ["orchard", "shed", "barn"]);
    assert_eq!(column(&report, "outcome"), ["done", "offline", "done"]);
    assert_eq!((&report[0]["reply"]["node"], ran.code), (&"orchard".into(), Some(1)));
}

#[test]
fn a_far_watch_prints_results_and_tells_of_a_gap() {
    let chain = Chain::start([LOG, "", &(two_sensors() + LOG)]);
    let feed = |values: std::ops::Range<u32>| {
        values.clone().for_each(|value| chain.field.sense("a", value.into()));
        wait_until("the readings", || chain.shed.status().readings == u64::from(values.end));
    };
    feed(0..1);
    let mut watch = Process::spawn(&mut chain.at_shed(&["query", "watch", "log", "--format=csv"]));
    let all = Process::spawn(&mut chain.cli(&["query", "watch", "log", "--all", "--format=jsonl"]));
    assert!(watch.says("Watching") && all.says("on `shed`") && all.says("on `barn`"));
    assert!(all.says("orchard: there is no query"));
    feed(1..3);
    wait_until("a header and two results", || watch.stdout().lines().count() == 3);
    for node in ["barn", "shed"] {
        let label = format!("{{\"node\":\"{node}\",");
        wait_until("labelled results", || all.stdout().matches(&label).count() >= 2);
    }
    drop(all);

    watch.signal(Signal::STOP);
    feed(3..1503);
    watch.signal(Signal::CONT);
    wait_until("the last result", || watch.stdout().contains(",1502,"));
    let printed = watch.stdout().lines().count() - 1;
    assert!(watch.says(&format!("shed: {} results after seq", 1502 - printed)));
    watch.signal(Signal::INT);
    assert_eq!(watch.ends(), Some(0));
}

#[test]
fn a_bundle_resumes_after_a_break_a_crash_and_a_new_command() {
    let mut chain = Chain::start(["", "", ""]);
    let allowance = Arc::new(AtomicI64::new(20_000));
    let left = allowance.clone();
    let tap = Tap::new(&chain.barn, move |envelope| {
        let is_open = left.fetch_sub(envelope.len() as i64, Ordering::SeqCst) > 0;
        if is_open { Fate::Passes } else { Fate::IsLost }
    });
    let folder = chain.barn.variant("despike", "1.0.0", &[("name: despike", "name: mine")]);
    let install =
        || Process::spawn(&mut tap.divert(chain.at_shed(&["bundle", "install", &folder])));

    assert!(install().says("the link broke; trying again"));
    allowance.store(20_000, Ordering::SeqCst);
    let mut second = install();
    assert!(second.says("resuming after") && second.says("trying again"));
    chain.shed.kill();
    chain.shed.start();
    chain.is_whole();
    allowance.store(i64::MAX, Ordering::SeqCst);
    assert_eq!(second.ends(), Some(0));
    let said = second.stderr();
    let held = |line: &str| line.strip_prefix("shed: sent ")?.split(' ').next()?.parse().ok();
    let held: Vec<f64> = said.lines().filter_map(held).collect();
    assert!(held.len() >= 3 && held.is_sorted() && held[0] >= 16.0, "{said}");
    assert!(chain.shed.bundle("mine", "1.0.0").is_some());
}

#[test]
fn a_change_whose_answer_is_lost_is_made_once_and_reported() {
    let chain = Chain::start(["", "", LOG]);
    let is_it = |envelope: &[u8]| holds(envelope, "remove_query");
    let tap = Tap::new(
        &chain.barn,
        move |it| if is_it(it) { Fate::LosesItsAnswer } else { Fate::Passes },
    );
    assert!(tap.divert(chain.at_shed(&["query", "remove", "log"])).ok().contains("removed"));
    assert_eq!(tap.seen("remove_query").len(), 1);

    let tap = Tap::new(&chain.barn, move |it| if is_it(it) { Fate::IsLost } else { Fate::Passes });
    let ran = tap.divert(chain.at_shed(&["query", "remove", "log"])).run();
    assert!(ran.code == Some(1) && ran.stderr.contains("was lost on its way"), "{ran:?}");
}

#[test]
fn a_manifest_from_afar_that_loses_the_uplink_is_undone_even_across_a_crash() {
    let mut chain = Chain::start(["", "", &two_sensors()]);
    let manifest = chain.shed_manifest(&format!("{}{LOG}probation: 1s", uplink("orchad")));
    let mut apply = Process::spawn(&mut chain.at_shed(&["apply", &manifest]));
    // A later change returns only once the earlier ones are on disk.
    wait_until("the manifest to be in force", || chain.shed.query_names() == ["log"]);
    chain.shed.add("kept", "SELECT * FROM humidity");
    chain.shed.kill();
    chain.shed.start();
    assert_eq!(verdicts(&chain), [Verdict::Running]);

    chain.is_whole();
    assert_eq!(
        (verdicts(&chain), chain.shed.query_names()),
        (vec![Verdict::Undone], vec!["kept".into()])
    );
    let status = chain.at_shed(&["status"]).ok();
    assert!(status.contains("`orchad` could not be reached"), "{status}");
    assert_eq!(apply.ends(), Some(1));
}
