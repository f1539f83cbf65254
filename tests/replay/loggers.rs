//! Files as loggers and platforms write them. All names and values in the fixtures are made up.

use std::fs;

use serde::Deserialize;
use serde_json::Value;

use super::{Files, PHENOMENA, SENSORS};
use crate::binary::{Run, root};

#[derive(Deserialize)]
struct Case {
    like: String,
    args: Vec<String>,
    query: String,
    /// Time, sensor and value.
    expect: Vec<(String, String, f64)>,
}

fn rows(jsonl: &str) -> impl Iterator<Item = Value> {
    jsonl.lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn each_kind_of_export_gives_its_readings_with_no_warning() {
    let folders = fs::read_dir(root().join("tests/fixtures/loggers")).unwrap();
    let folders = Vec::from_iter(folders.map(|entry| entry.unwrap().path()));
    assert!(folders.len() >= 11);
    for folder in folders {
        let Case { like, args, query, mut expect } =
            serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
        let ran = (Files::new().command().current_dir(&folder).arg("readings.csv"))
            .args(args)
            .args(["--query", &query, "--format", "jsonl"])
            .run();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let row =
            |it: Value| (text(&it["time"]), text(&it["sensor"]), it["value"].as_f64().unwrap());
        expect.sort_by(|a, b| a.0.cmp(&b.0));
        assert_eq!(Vec::from_iter(rows(&ran.stdout).map(row)), expect, "{like}: {}", ran.stderr);
        assert!(
            ran.stderr.starts_with("times: ") && !ran.stderr.contains("warning"),
            "{like}: {}",
            ran.stderr
        );
    }
}

#[test]
fn loggers_and_a_positions_file_are_a_field_as_a_folder_or_one_by_one() {
    let files = Files::new();
    fs::remove_file(files.0.path().join("readings.csv")).unwrap();
    files.write("sensors.csv", SENSORS);
    for (name, value) in [("a.csv", 31.0), ("b.csv", 31.2), ("c.csv", 20.0)] {
        files.write(name, format!("No,When,Temperature (°C),RH\n1,2025-01-01 10:00,{value},50\n"));
    }
    for paths in [&["."][..], &["a.csv", "b.csv", "c.csv", "sensors.csv"]] {
        let ran = (files.command().args(paths))
            .args(["--sensors", "sensors.csv", "--query", PHENOMENA, "--format", "jsonl"])
            .run();
        let members = Vec::from_iter(rows(&ran.stdout).map(|row| row["members"].to_string()));
        assert_eq!(members, [r#"["a","b"]"#], "{}", ran.stderr);
        let account = "3 files; times: `When`, in UTC\nsensors: `a`, `b`, `c` (by file name); ";
        assert!(ran.stderr.starts_with(account), "{}", ran.stderr);
    }
}
