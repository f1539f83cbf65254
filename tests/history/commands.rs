//! The morning after a frost.

use std::fs;

use serde_json::json;

use super::{FROST, PLACES, objects, values, with_the_night};
use crate::binary::Run;
use crate::gateway::harness::{Rig, SENSORS, column};

#[test]
fn a_query_over_the_past_prints_what_replay_prints_also_from_a_stopped_gateway() {
    let mut rig = with_the_night("");
    let asked = |format| {
        [
            "--query",
            FROST,
            "--format",
            format,
            "--swap",
            "2025-01-13T23:30 SIMILARITY distance(epsilon = 0.1)",
        ]
    };
    for is_running in [true, false] {
        for format in ["table", "csv", "jsonl"] {
            let replayed = rig
                .node
                .cli(&["replay", "night.csv", "--sensors", "places.csv"])
                .args(asked(format))
                .ok();
            assert_eq!(rig.node.cli(&["history"]).args(asked(format)).ok(), replayed);
        }
        if is_running {
            rig.node.stop();
        }
    }
    let ended = objects(&rig.node.cli(&["history", "--query", FROST, "--format", "jsonl"]).ok())
        .pop()
        .unwrap();
    let lowest = json!({"value": -5.0, "sensor": "b", "time": "2025-01-13T23:00:00Z", "at": {"x": 1.0, "y": 0.0}});
    assert_eq!([&ended["event"], &ended["lowest"]], [&json!("disappear"), &lowest]);
}

#[test]
fn without_a_query_it_writes_files_that_replay_reads() {
    let rig = with_the_night("");
    let readings = rig.node.cli(&["history", "--sensors", "out-places.csv"]).ok();
    assert!(
        readings.ends_with("2025-01-14T03:00:00Z,'=c,wind,0.30000000000000004\n"),
        "{readings}"
    );
    assert_eq!(
        fs::read_to_string(rig.node.path("out-places.csv")).unwrap(),
        PLACES.replace('"', "")
    );
    fs::write(rig.node.path("out.csv"), readings).unwrap();
    let replay = |files: [&str; 2]| {
        rig.node.cli(&["replay", files[0], "--sensors", files[1], "--query", FROST]).ok()
    };
    assert_eq!(replay(["out.csv", "out-places.csv"]), replay(["night.csv", "places.csv"]));
    assert!(rig.node.cli(&["history", "--sensors", "night.csv"]).refused().contains("--force"));
}

#[test]
fn a_range_includes_its_start_but_not_its_end_in_the_gateway_s_zone() {
    let mut rig = with_the_night("timezone: Europe/Paris\ncommit: 1h");
    let midnight = ["--from", "2025-01-14", "--to", "2025-01-14 01:00"];
    assert_eq!(values(&rig.node, &midnight), [-4.75, 2.0, -5.0]);
    assert_eq!(values(&rig.node, &[&midnight[..], &["--timezone", "UTC"]].concat()), [0.5, 0.5]);
    rig.feed(&[("a", 20.0)]);
    assert_eq!(values(&rig.node, &["--from", "-12h"]), [20.0], "it is not committed yet");
    assert_eq!(values(&rig.node, &["--from", "yesterday 18:00", "--to", "-1h"]), [0.0; 0]);
    assert!(
        rig.node.cli(&["history", "--from", "last week"]).refused().contains("yesterday 18:00")
    );
    let misspelt = rig.node.cli(&["history", "--query", "SELECT * FROM wnid"]).refused();
    assert!(misspelt.contains("did you mean `wind`"), "{misspelt}");
    let nothing =
        rig.node.cli(&["history", "--query", "SELECT * FROM wind WHERE value > 50"]).run();
    assert!(nothing.stderr.contains("no reading in this range passes"), "{nothing:?}");
    rig.node.stop();
    assert_eq!(values(&rig.node, &midnight), [-4.75, 2.0, -5.0]);
}

#[test]
fn importing_twice_adds_nothing_and_no_live_query_fires() {
    let rig = with_the_night("queries: {log: SELECT * FROM temperature}");
    let now = rig.node.status().now;
    fs::write(
        rig.node.path("more.csv"),
        format!("time,sensor,temperature\n{now},a,11\n2999-01-01,a,12\n"),
    )
    .unwrap();
    fs::write(rig.node.path("bad.csv"), "when,what\n").unwrap();
    assert!(rig.node.cli(&["import", "more.csv", "bad.csv"]).refused().contains("bad.csv"));
    let counts = rig.node.cli(&["import", "night.csv", "more.csv", "--format", "json"]).ok();
    assert_eq!(
        objects(&counts),
        [json!({"added": 1, "repeated": 12, "future": 1, "evicted": false})]
    );
    rig.feed(&[("a", 20.0)]);
    assert_eq!(column(&rig.results("log", 1), "value"), [20.0]);
    assert_eq!(values(&rig.node, &[]).len(), 14);
}

#[test]
fn what_a_query_said_outlives_restarts_and_the_query_and_so_do_a_phenomenon_s_extremes() {
    let mut rig = Rig::start(SENSORS);
    rig.node.add("cold", "DETECT PHENOMENA IN temperature WINDOW 1 h");
    rig.feed(&[("a", 3.5), ("b", 3.5)]);
    rig.reaches("cold", "active");
    rig.feed(&[("b", -5.0)]);
    rig.node.stop();
    rig.node.start();
    let restarted = rig.node.status().now.to_string();
    rig.feed(&[("c", 3.5)]);
    let published = rig.results("cold", 2);
    assert_eq!(
        [&published[1]["lowest"]["value"], &published[1]["lowest"]["sensor"]],
        [&json!(-5.0), &json!("b")]
    );
    rig.node.cli(&["query", "remove", "cold"]).ok();

    for is_running in [true, false] {
        let said = |flags: &[&str]| {
            objects(&rig.node.cli(&["query", "results", "cold", "--format=jsonl"]).args(flags).ok())
        };
        assert_eq!(said(&[]), published);
        assert_eq!(said(&["--from", &restarted]), published[1..]);
        assert_eq!(said(&["--to", &restarted]), published[..1]);
        let states = column(&said(&["--states"]), "state");
        assert!(states.windows(3).any(|it| it == ["active", "unknown", "active"]), "{states:?}");
        let in_india = ["query", "results", "cold", "--states", "--timezone=Asia/Kolkata"];
        assert!(rig.node.cli(&in_india).ok().contains("+05:30 "));
        assert!(rig.node.cli(&["query", "results", "cold"]).ok().contains("+ a, b"));
        assert!(
            rig.node.cli(&["query", "results", "colt"]).refused().contains("did you mean `cold`")
        );
        if is_running {
            rig.node.stop();
        }
    }
}
