//! What a replay prints, on both streams.

use std::io::{Read, Write};
use std::process::Stdio;

use super::{Files, PAIRS, PHENOMENA, READINGS};
use crate::binary::Run;

#[test]
fn each_form_of_query_prints_in_each_format() {
    let (files, mut transcript) = (Files::new(), String::new());
    for query in ["SELECT * FROM temperature WHERE tag.zone = 'bed'", PAIRS, PHENOMENA] {
        let runs = ["table", "csv", "jsonl"]
            .map(|format| files.replay(query).args(["--format", format]).run());
        let [table, csv, jsonl] = runs.each_ref().map(|ran| &ran.stdout);
        transcript += &format!("> {query}\n\n{table}\n{csv}\n{jsonl}\n{}\n", runs[0].stderr);
    }
    insta::assert_snapshot!(transcript);
}

#[test]
fn an_empty_result_names_what_let_nothing_through() {
    let files = Files::new();
    let explain = |query| {
        let ran = files.replay(query).run();
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(0), ""));
        let reason = ran.stderr.lines().find(|line| line.starts_with("no results")).unwrap();
        format!("{query}\n=> {reason}\n")
    };
    let queries = [
        "SELECT * FROM temperature WHERE value > 30 AND x > 50",
        "SELECT * FROM temperature t, wind w WHERE t.value < 25 AND w.value > 2 WINDOW 1 s",
        "DETECT PHENOMENA IN temperature WINDOW 10 s RADIUS 1 m",
        "DETECT PHENOMENA IN temperature WINDOW 10 s STRENGTH 5",
        "DETECT PHENOMENA IN temperature WINDOW 10 s MIN SENSORS 9",
    ];
    insta::assert_snapshot!(queries.map(explain).join("\n"));
}

#[test]
fn wrong_input_is_refused_before_anything_is_printed() {
    let files = Files::new();
    let misspelt = files.replay("SELECT * FROM temprature").refused();
    assert!(misspelt.contains("did you mean `temperature`"), "{misspelt}");
    let zone = files.replay(PHENOMENA).args(["--timezone", "Paris"]).refused();
    assert!(zone.contains("like Europe/Paris"), "{zone}");
    let absent = files.command().args(["absent.csv", "--query", PHENOMENA]).refused();
    assert!(absent.contains("absent.csv: cannot read it"), "{absent}");

    files.write("readings.csv", format!("{READINGS}2025-13-01,a,1,1\n"));
    let ran = files.replay("SELECT * FROM wind").args(["--format", "csv"]).run();
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""));
    assert!(ran.stderr.contains("readings.csv, line 10: `2025-13-01`"), "{ran:?}");
}

#[test]
fn flags_reach_the_reader_and_a_pipe_can_be_read_twice() {
    let files = Files::new();
    files.write("query.sql", "\u{feff}-- From Notepad\r\nSELECT * FROM t;\r\n");
    let mut command = files.command();
    command.args(["-", "--query-file", "query.sql", "--format", "csv", "--timezone", "-03:00"]);
    command.args(["--time-column", "when", "--sensor-column", "probe", "--decimal", "comma"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"When;Probe;T\n1/13/2025;=a;2\n1/2/2025;b;1,500\n")
        .unwrap();
    assert_eq!(
        String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap(),
        "time,sensor,quantity,value\n2025-01-02T03:00:00Z,b,t,1.5\n2025-01-13T03:00:00Z,'=a,t,2\n"
    );
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let files = Files::new();
    let rows: String = (0..20_000).map(|second| format!("{second},a,1\n")).collect();
    files.write("readings.csv", format!("time,sensor,wind\n{rows}"));
    let mut command = files.replay("SELECT * FROM wind");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let ended = child.wait_with_output().unwrap();
    let said = String::from_utf8(ended.stderr).unwrap();
    assert_eq!(ended.status.code(), Some(0));
    assert!(said.ends_with("quantities: `wind`\n"), "{said}");
}
