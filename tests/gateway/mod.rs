//! A running gateway, over a real broker.

mod access;
mod brokers;
mod bundles;
mod clocks;
mod commands;
mod drift;
mod embedded;
mod faults;
pub(crate) mod harness;
mod manifests;
mod restarts;
mod scripts;
mod store;
mod summaries;
mod swaps;
mod unknown;
mod viewers;

/// Every reading.
const LOG: &str = "SELECT * FROM temperature";
/// Pairs that outlast any test.
const PAIRS: &str = "SELECT i, j, value, ts FROM temperature SN \
    WHERE SN[i].value ~ SN[j].value AND i <> j WINDOW 1 h";
/// Phenomena that do.
const SPOTS: &str = "DETECT PHENOMENA IN temperature WINDOW 1 h";

/// A manifest with the four usual sensors, these queries, and `more`.
fn manifest(queries: &[(&str, &str)], more: &str) -> String {
    let queries = serde_json::Value::from_iter(queries.iter().copied());
    format!("{}queries: {queries}\n{more}", harness::SENSORS)
}

/// Tuples in short, as `+ b a`.
fn signed(results: &[serde_json::Value]) -> Vec<String> {
    let words = |row: &serde_json::Value| {
        ["sign", "i", "j"].map(|key| row[key].as_str().unwrap().to_owned())
    };
    results.iter().map(|row| words(row).join(" ")).collect()
}
