//! Kills, damage, wrong clocks and a full archive.

use std::fs;
use std::path::PathBuf;

use super::{objects, values, with_the_night};
use crate::binary::Run;
use crate::gateway::harness::{IN_2025, Node, Rig, SENSORS, column, wait_until};

fn files(node: &Node, extension: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(node.path("state/archive")).unwrap().map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

#[test]
fn a_kill_loses_only_what_was_not_committed_and_a_routine_commit_leaves_sqlite_alone() {
    let mut rig = Rig::start(&format!("{SENSORS}commit: 20ms"));
    let feed = |value| {
        let before = rig.node.status().history_bytes;
        rig.feed(&[("a", value)]);
        wait_until("a commit", || rig.node.status().history_bytes > before);
        fs::read(rig.node.path("state/isotherm.db-wal")).unwrap()
    };
    // The first commits also have the new sensor.
    let (mut fed, mut before) = (Vec::new(), Vec::new());
    wait_until("a commit without SQLite", || {
        fed.push(fed.len() as f64);
        std::mem::replace(&mut before, feed(fed[fed.len() - 1])) == before
    });
    rig.node.kill();
    rig.node.start();
    assert_eq!(values(&rig.node, &[]), fed);
    assert_eq!(rig.node.status().problems, [""; 0]);
}

#[test]
fn damage_costs_one_block_is_reported_and_stops_no_start() {
    let mut rig = with_the_night("queries: {warm: SELECT * FROM temperature WINDOW 1 h}");
    rig.feed(&[("d", 20.0)]);
    rig.node.add("for-a-commit", "SELECT * FROM wind");
    rig.feed(&[("d", 21.0)]);
    rig.node.stop();
    let (segment, journal) = (
        files(&rig.node, "readings").remove(0),
        files(&rig.node, "journal").into_iter().max().unwrap(),
    );
    let mut bytes = fs::read(&segment).unwrap();
    bytes[30] ^= 4;
    fs::write(&segment, bytes).unwrap();
    let bytes = fs::read(&journal).unwrap();
    fs::write(&journal, &bytes[..bytes.len() - 4096]).unwrap();

    rig.node.start();
    rig.reaches("warm", "active");
    let ran = rig.node.cli(&["history", "--format", "jsonl"]).run();
    assert!(ran.code == Some(1) && ran.stderr.contains("not complete"), "{ran:?}");
    let sensors = column(&objects(&ran.stdout), "sensor");
    assert_eq!(sensors, ["a", "a", "b", "a", "a", "b", "a", "b", "d"]);
    let problems = rig.node.status().problems.concat();
    assert!(
        problems.contains(".readings is damaged") && problems.contains(".journal is damaged"),
        "{problems}"
    );
}

#[test]
fn a_boot_with_an_earlier_clock_deletes_nothing() {
    let mut rig = Rig::start(&format!(
        "{SENSORS}archive: {{age: 1d}}\nqueries: {{warm: SELECT * FROM temperature WHERE value > 5 WINDOW 1 h}}"
    ));
    rig.feed(&[("a", 20.0)]);
    rig.node.stop();
    rig.node.launch(&IN_2025);
    wait_until("the gateway to be ready", || rig.node.status().ready);
    assert!(rig.node.status().now.to_string().starts_with("2025"), "this needs libfaketime");
    assert_eq!(rig.node.status().dropped["future"], 1, "it has left the window");
    rig.feed(&[("a", 1.0)]);
    assert_eq!(values(&rig.node, &[]), [1.0, 20.0]);
    rig.node.stop();
    rig.node.start();
    rig.feed(&[("a", 2.0)]);
    assert_eq!(values(&rig.node, &[]), [1.0, 20.0, 2.0]);
}

#[test]
fn the_oldest_goes_when_the_bytes_are_used_up_or_its_age_is_reached() {
    let mut rig = Rig::start(&format!("{SENSORS}commit: 50ms\narchive: {{bytes: 64KiB}}"));
    let mut rng = fastrand::Rng::with_seed(1);
    let rows =
        String::from_iter((0..20_000).map(|n| format!("{},{}\n", 1_700_000_000 + n, rng.f64())));
    fs::write(rig.node.path("noise.csv"), format!("time,a\n{rows}")).unwrap();
    let ran = rig.node.cli(&["import", "noise.csv", "--quantity", "noise"]).run();
    assert!(ran.stderr.contains("raise `archive.bytes`"), "{ran:?}");
    let kept = rig.node.cli(&["history"]).ok();
    assert!(
        (4000..10_000).contains(&kept.lines().count()) && kept.contains("2023-11-15T03:46:39Z")
    );
    assert!(rig.node.status().archive.unwrap().bytes <= 64 << 10);

    rig.feed(&[("a", 20.0)]);
    rig.node.reload(&format!("{SENSORS}commit: 50ms\narchive: {{age: 1s}}"));
    wait_until("everything to age", || values(&rig.node, &[]).is_empty());
}
