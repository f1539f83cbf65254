//! What the commands print, and the two that follow a stream.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use super::harness::{Process, Rig, column, wait_until};
use super::{LOG, PAIRS, manifest};
use crate::binary::Run;

/// A command that follows a stream, once that is open.
fn following(rig: &Rig, args: &[&str]) -> Process {
    let process = Process::spawn(&mut rig.node.cli(args));
    assert!(process.says("Ctrl-C ends it"));
    process
}

fn rows(jsonl: &str) -> Vec<Value> {
    jsonl.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Whether some line has just these words at its start, however they are spaced.
fn has_row(table: &str, words: &str) -> bool {
    table.lines().any(|row| Vec::from_iter(row.split_whitespace()).join(" ").starts_with(words))
}

#[test]
fn listings_are_tables_or_the_apis_json() {
    let hot = "SELECT * FROM temperature WHERE value > 30";
    let rig = Rig::start(&manifest(&[("pairs", PAIRS)], ""));
    rig.node.cli(&["query", "add", "hot", hot]).ok();
    rig.feed(&[("a", 20.1), ("b", 20.25)]);
    for (command, row, pointer, value) in [
        ("status", "readings 2", "/node", "shed"),
        ("query list", "pairs active 1 1 manifest SELECT", "/0/sql", hot),
        ("query explain hot", "filter value > 30 0 readings <- nothing", "/steps/0/stage", "scan"),
        ("query explain pairs", "in charge distance@1.0.0", "/state", "active"),
        ("sensor list", "a ok temperature 20.1", "/3/health", "waiting"),
        ("bundle list", "indexed 1.0.0 join active", "/0/state", "active"),
    ] {
        let command = || rig.node.cli(&Vec::from_iter(command.split(' ')));
        let table = command().ok();
        assert!(has_row(&table, row), "{table}");
        let json: Value = serde_json::from_str(&command().args(["--format", "json"]).ok()).unwrap();
        assert_eq!(json.pointer(pointer).unwrap(), value);
    }
}

#[test]
fn a_wrong_request_is_refused_with_its_place_and_its_fix() {
    let rig = Rig::start(&manifest(&[("pairs", PAIRS)], ""));
    fs::write(rig.node.path("q.sql"), "SELECT *\nFORM temperature").unwrap();
    for (args, parts) in [
        (&["add", "q", "SELECT * FORM temperature"][..], &["query:1:10", "FROM"][..]),
        (&["add", "q", "--query-file", "q.sql"], &["q.sql:2:1"]),
        (&["add", "a/#", LOG], &["cannot be a name"]),
        (&["add", "pairs", LOG], &["`pairs`"]),
        (
            &["swap", "pairs", "SIMILARITY distance(epsilno = 1)"],
            &["no parameter `epsilno`", "`epsilon`"],
        ),
        (&["remove", "pair"], &["`pairs`"]),
        (&["watch", "pair"], &["`pairs`"]),
    ] {
        let said = rig.node.cli(&["query"]).args(args).refused();
        assert!(parts.iter().all(|part| said.contains(part)), "{said}");
    }
    assert_eq!(rig.node.explain("pairs").sql, PAIRS);
}

#[test]
fn text_from_a_gateway_cannot_give_the_terminal_orders() {
    let rig = Rig::start(&manifest(&[], ""));
    rig.node.add("odd", "SELECT * FROM temperature -- \u{1b}[2J\u{9b}");
    for args in [&["list"][..], &["explain", "odd"], &["add", "x", "\u{1b}[2J"]] {
        let ran = rig.node.cli(&["query"]).args(args).run();
        let printed = ran.stdout + &ran.stderr;
        assert!(printed.contains("[2J") && !printed.contains(['\u{1b}', '\u{9b}']), "{printed}");
    }
}

#[test]
fn watch_prints_what_is_published_until_ctrl_c_and_fails_if_its_query_goes() {
    let rig = Rig::start(&manifest(&[("pairs", PAIRS)], ""));
    let mut json = following(&rig, &["query", "watch", "pairs", "--format", "jsonl"]);
    rig.feed(&[("a", 20.0), ("b", 20.25)]);
    let mut table = following(&rig, &["query", "watch", "pairs", "--restate"]);
    rig.feed(&[("c", 20.75)]);
    wait_until("the lines", || {
        json.stdout().lines().count() == 2 && table.stdout().lines().count() == 3
    });
    assert_eq!(rows(&json.stdout()), rig.results("pairs", 2));

    json.signal(Signal::INT);
    assert_eq!(json.ends(), Some(0));
    rig.node.cli(&["query", "remove", "pairs"]).ok();
    assert_eq!(table.ends(), Some(1));
    assert!(table.stderr().contains("the query was removed"));
}

#[test]
fn a_watcher_that_stalls_is_cut_off_without_a_gap_and_does_not_hold_up_the_gateway() {
    // Long ids make some 32 MB of results, which is more than all the buffers on the way hold.
    let long = |id: &str| format!("id: {},", id.repeat(250));
    let yaml = manifest(&[("pairs", PAIRS)], "");
    let rig = Rig::start(&yaml.replace("id: a,", &long("a")).replace("id: b,", &long("b")));
    let mut watcher = following(&rig, &["query", "watch", "pairs", "--format", "jsonl"]);
    watcher.signal(Signal::STOP);
    (0..44).for_each(|_| rig.feed(&[("a", 20.0), ("b", 20.0)].repeat(5)));
    assert_eq!(rig.node.explain("pairs").results, 220 * 220);

    watcher.signal(Signal::CONT);
    assert_eq!(watcher.ends(), Some(1));
    let printed = watcher.stdout();
    assert!((1..220 * 220).contains(&printed.lines().count()));
    assert!(printed.lines().zip(1..).all(|(line, seq)| line.contains(&format!("\"seq\":{seq},"))));
}

#[test]
fn a_recording_replays_to_the_results_that_were_live() {
    let spots = "DETECT PHENOMENA IN temperature WINDOW 1 h RADIUS 1 m";
    let rig = Rig::start(&manifest(&[("spots", spots)], ""));
    let mut recorder = following(&rig, &["record", "day.csv", "--sensors", "sensors.csv"]);
    for reading in [("a", 20.0), ("b", 20.1), ("d", 20.2), ("c", 1.0 / 3.0), ("c", 20.3)] {
        rig.feed(&[reading]);
    }
    let lines = || fs::read_to_string(rig.node.path("day.csv")).unwrap().lines().count();
    wait_until("the rows", || lines() == 6);
    recorder.signal(Signal::INT);
    assert_eq!(recorder.ends(), Some(0));

    let mut replay = rig.node.cli(&["replay", "day.csv", "--sensors", "sensors.csv"]);
    let replayed = rows(&replay.args(["--format", "jsonl", "--query", spots]).ok());
    assert_eq!(column(&replayed, "event"), ["appear", "grow"]);
    for key in ["time", "event", "id", "members", "min", "max", "centre"] {
        assert_eq!(column(&replayed, key), column(&rig.results("spots", 2), key));
    }

    assert!(rig.node.cli(&["record", "day.csv"]).refused().contains("--force"));
    assert_eq!(lines(), 6);
    assert_eq!(
        rig.node.cli(&["record", "-", "--for", "10ms"]).ok(),
        "time,sensor,quantity,value\n"
    );
}

#[test]
fn record_fails_loudly_when_the_gateway_dies_and_keeps_what_came() {
    let mut rig = Rig::start(&manifest(&[], ""));
    let mut recorder = following(&rig, &["record", "-"]);
    rig.feed(&[("a", 20.5)]);
    wait_until("the row", || recorder.stdout().ends_with(",a,temperature,20.5\n"));
    rig.node.kill();
    assert_eq!(recorder.ends(), Some(1));
    assert!(recorder.stderr().contains("the stream has ended"));
}
