//! A manifest's way into a gateway: `check`, `run`, SIGHUP and `apply`.

use std::fs;

use super::harness::{Node, Rig, bundle_folder, column, wait_until};
use super::{LOG, PAIRS, manifest, signed};
use crate::binary::Run;

/// A gateway that is never started.
fn idle(yaml: &str) -> Node {
    Node::new("shed", "{listen: '127.0.0.1:0'}", yaml)
}

#[test]
fn check_accepts_each_kind_of_file_and_leaves_no_state() {
    let node = idle(&manifest(&[("pairs", PAIRS)], ""));
    fs::write(node.path("query"), format!("-- node: x\n{PAIRS};")).unwrap();
    let bundle = node.variant("faulty-join", "1.0.0", &[]);
    node.cli(&["bundle", "pack", &bundle, "--output", "packed.bundle"]).ok();
    for (file, verdict) in [
        ("node.yaml", "node `shed` (sensors: 4, queries: 1)"),
        ("query", "a valid query"),
        (&format!("{bundle}/bundle.yaml"), "manifest of the join `faulty-join`"),
        (&bundle, "valid join `faulty-join@1.0.0`"),
        ("packed.bundle", "valid join `faulty-join@1.0.0`"),
    ] {
        let printed = node.cli(&["check", file]).ok();
        assert!(printed.contains(verdict), "{printed}");
    }
    fs::write(node.path("own.sql"), format!("{PAIRS} STRATEGY \"faulty-join\"")).unwrap();
    node.cli(&["check", "own.sql"]).refused();
    node.cli(&["check", "own.sql", "--bundle", &bundle]).ok();
    assert!(!node.path("state").exists());
}

#[test]
fn every_command_takes_a_manifest_written_as_json_and_saved_as_utf_16() {
    let mut node = idle("");
    let save = |node: &Node, query: &str| {
        let manifest = serde_json::json!({
            "node": "shed", "data": "state", "http": 0, "broker": {"listen": "127.0.0.1:0"},
            "queries": {query: LOG},
        });
        let text = format!("\u{feff}{manifest}");
        let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        fs::write(node.path("node.yaml"), bytes).unwrap();
    };
    save(&node, "first");
    node.cli(&["check", "node.yaml"]).ok();
    node.start();
    save(&node, "second");
    node.cli(&["apply", "node.yaml"]).ok();
    assert_eq!(node.query_names(), ["second"]);
}

#[test]
fn check_and_run_point_at_the_line_of_a_mistake() {
    let node = idle("");
    let bundles = format!("bundles: [{:?}]", bundle_folder("faulty-join"));
    for (yaml, place, cause) in [
        ("sensros: []".to_owned(), "node.yaml:4:1", "`sensors`"),
        (
            format!("queries:\n  a: {LOG}\n  b: {PAIRS} STRATEGY indexd"),
            "node.yaml:6:",
            "`indexed`",
        ),
        ("sensors:\n  - id: a\n    driver: tmp103".to_owned(), "node.yaml:6:", "`tmp102`"),
        (
            format!("{bundles}\nqueries:\n  a: {PAIRS} STRATEGY \"faulty-join\"(fault = 'refuse')"),
            "node.yaml:6:",
            "refuse",
        ),
    ] {
        node.write("node.yaml", &yaml);
        for command in ["check", "run"] {
            let said = node.cli(&[command, "node.yaml"]).refused();
            assert!(said.contains(place) && said.contains(cause), "{command}: {said}");
        }
    }
}

#[test]
fn check_points_into_queries_and_bundle_manifests_however_long_the_line() {
    let node = idle("");
    for (file, text, place) in [
        ("a.sql", "SELECT *\nFORM t".to_owned(), "a.sql:2:1"),
        ("b.sql", format!("SELECT * {}FORM t", " ".repeat(5000)), "b.sql:1:5010"),
        (
            "bundle.yaml",
            "name: x\nversion: 1.0.0\nkind: joint\nabi: 1".to_owned(),
            "bundle.yaml:3:7",
        ),
    ] {
        fs::write(node.path(file), text).unwrap();
        let said = node.cli(&["check", file]).refused();
        assert!(said.contains(place), "{said}");
    }
    assert!(node.cli(&["check", "absent.yaml"]).refused().contains("absent.yaml"));
}

#[test]
fn sighup_applies_what_changed_and_leaves_the_rest_running() {
    let mut rig = Rig::start(&manifest(&[("old", LOG), ("pairs", PAIRS)], ""));
    rig.feed(&[("a", 20.0), ("b", 20.0)]);
    let yaml = manifest(&[("new", LOG), ("pairs", PAIRS)], "").replace("field/d", "field/moved");
    assert!(rig.node.reload(&yaml).contains("is in force"));
    assert_eq!(rig.node.query_names(), ["new", "pairs"]);
    wait_until("the gateway to be ready", || rig.node.status().ready);
    rig.mqtt.sense("d", 99.0);
    rig.feed(&[("moved", 20.0)]);
    assert_eq!(column(&rig.results("new", 1), "value"), [20.0]);
    let mut pairs = signed(&rig.results("pairs", 3));
    pairs.sort();
    assert_eq!(pairs, ["+ b a", "+ d a", "+ d b"]);
}

#[test]
fn sighup_with_a_wrong_manifest_keeps_the_old_set_up() {
    let mut rig = Rig::start(&manifest(&[("log", LOG)], ""));
    let unbound = manifest(&[("new", LOG), ("pairs", &format!("{PAIRS} STRATEGY nowhere"))], "");
    for (yaml, cause) in [("queries: [", "line "), (&*unbound, "line 10: ")] {
        let verdict = rig.node.reload(yaml);
        assert!(verdict.contains("not applied") && verdict.contains(cause), "{verdict}");
        assert_eq!(rig.node.query_names(), ["log"]);
    }
    rig.feed(&[("a", 20.0)]);
    rig.results("log", 1);
}

#[test]
fn between_the_manifest_and_the_api_the_later_change_wins() {
    let mut rig = Rig::start(&manifest(&[("pairs", PAIRS)], ""));
    rig.node.swap("pairs", "SIMILARITY distance(epsilon = 2)");
    rig.node.reload(&manifest(&[("log", LOG), ("pairs", PAIRS)], ""));
    assert!(rig.node.explain("pairs").sql.contains("epsilon = 2"));
    let edited = format!("{PAIRS} SIMILARITY distance(epsilon = 3)");
    rig.node.reload(&manifest(&[("pairs", &edited)], ""));
    assert_eq!(rig.node.explain("pairs").sql, edited);
}

#[test]
fn an_applied_manifest_holds_until_the_file_is_edited() {
    let mut rig = Rig::start(&manifest(&[("file", LOG)], ""));
    rig.node.write("wrong.yaml", "queries:\n  a: SELECT * FORM temperature");
    assert!(rig.node.cli(&["apply", "wrong.yaml"]).refused().contains("wrong.yaml:5:15"));
    rig.node.write("next.yaml", &manifest(&[("applied", LOG)], ""));
    rig.node.cli(&["apply", "next.yaml"]).ok();
    rig.node.kill();
    rig.node.start();
    assert_eq!(rig.node.query_names(), ["applied"]);
    rig.node.reload(&manifest(&[("edited", LOG)], ""));
    assert_eq!(rig.node.query_names(), ["edited"]);
}
