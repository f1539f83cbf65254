//! A gateway's past: `history`, `import`, `query results` and their routes.

mod bad_days;
mod cases;
mod commands;
mod exports;
mod routes;

use std::fs;

use serde_json::Value;

use crate::binary::Run;
use crate::gateway::harness::{Node, Rig, SENSORS};

/// Three sensors over midnight in Paris. A cold patch forms, deepens at `b`, and ends.
const NIGHT: &str = "\
time,sensor,temperature,wind
2025-01-13T22:00:00Z,a,1.5,3
2025-01-13T22:00:00Z,b,1.25,
2025-01-13T22:00:00Z,=c,9,0.1
2025-01-13T23:00:00Z,a,-4.75,2
2025-01-13T23:00:00Z,b,-5,
2025-01-14T00:00:00Z,a,0.5,
2025-01-14T00:00:00Z,b,0.5,
2025-01-14T03:00:00Z,=c,7,0.30000000000000004
";
const PLACES: &str = "id,x,y,z,zone\n\"'=c\",9,9,0,\na,0,0,0,low\nb,1,0,0,low\n";
const FROST: &str = "DETECT PHENOMENA IN temperature WHERE value < 2 WINDOW 90 min RADIUS 2 m";

/// A gateway that has imported the night.
fn with_the_night(yaml: &str) -> Rig {
    let rig = Rig::start(&format!("{SENSORS}{yaml}"));
    fs::write(rig.node.path("night.csv"), NIGHT).unwrap();
    fs::write(rig.node.path("places.csv"), PLACES).unwrap();
    let said = rig.node.cli(&["import", "night.csv", "--sensors", "places.csv"]).ok();
    assert_eq!(said, "Imported 12 readings; 0 were there already\n");
    rig
}

fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The values that `history` gives with these flags.
#[track_caller]
fn values(node: &Node, flags: &[&str]) -> Vec<f64> {
    let lines = node.cli(&["history", "--format", "jsonl"]).args(flags).ok();
    objects(&lines).iter().map(|line| line["value"].as_f64().unwrap()).collect()
}
