//! The engine, with the real bundles in wasmtime, against the brute-force reference.

mod flaky;
mod scenario;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use self::scenario::{Form, Scenario, Trouble};
use crate::reference::sorted;

const SEEDS: u64 = 300;

fn check(seed: u64, form: Form, trouble: Trouble) -> Vec<Value> {
    let scenario = Scenario::random(seed, form, trouble);
    let (rows, expected) = (scenario.run(), scenario.expected());
    match form {
        Form::Pairs => assert_eq!(sorted(&rows), sorted(&expected), "seed {seed}"),
        Form::Phenomena => assert_eq!(rows, expected, "seed {seed}"),
    }
    rows
}

#[test]
fn pairs_equal_the_reference_and_each_negative_cancels_one_positive() {
    let mut tuples = 0;
    for seed in 0..SEEDS {
        let mut live = BTreeSet::new();
        let rows = check(seed, Form::Pairs, Trouble::None);
        assert!(rows.is_sorted_by_key(|row| row["time"].as_str().map(str::to_owned)));
        for row in rows {
            let pair = ["i", "j", "value", "ts", "j_value", "j_ts"].map(|key| row[key].to_string());
            let fits = if row["sign"] == "+" { live.insert(pair) } else { live.remove(&pair) };
            assert!(fits, "seed {seed}: {row}");
            tuples += 1;
        }
    }
    assert!(tuples > 10_000, "the fields are too quiet to test anything: {tuples}");
}

#[test]
fn phenomena_and_their_ids_equal_the_reference() {
    let mut events = BTreeMap::<String, usize>::new();
    for row in (0..SEEDS).flat_map(|seed| check(seed, Form::Phenomena, Trouble::None)) {
        *events.entry(row["event"].to_string()).or_default() += 1;
    }
    assert_eq!(events.len(), 7, "some kind of event never came up: {events:?}");
}

#[test]
fn a_swap_gives_only_the_difference_however_long_its_candidate_lags() {
    for seed in 0..SEEDS / 2 {
        check(seed, Form::Pairs, Trouble::Swaps);
        check(seed, Form::Phenomena, Trouble::Swaps);
    }
}

#[test]
fn a_restart_after_a_fault_gives_what_would_have_come_without_it() {
    for seed in 0..SEEDS / 2 {
        check(seed, Form::Pairs, Trouble::Faults);
        check(seed, Form::Phenomena, Trouble::Faults);
    }
}

#[test]
fn after_an_outage_the_rows_fold_to_what_is_live() {
    for seed in 0..SEEDS / 2 {
        let scenario = Scenario::random(seed, Form::Pairs, Trouble::Outages);
        assert_eq!(fold_pairs(&scenario.run()), fold_pairs(&scenario.expected()), "seed {seed}");
        let scenario = Scenario::random(seed, Form::Phenomena, Trouble::Outages);
        assert_eq!(fold_groups(&scenario.run()), fold_groups(&scenario.expected()), "seed {seed}");
    }
}

fn fold_pairs(rows: &[Value]) -> BTreeMap<[String; 4], i32> {
    let mut live = BTreeMap::new();
    for row in rows {
        let pair = ["i", "j", "ts", "j_ts"].map(|key| row[key].to_string());
        *live.entry(pair).or_default() += if row["sign"] == "+" { 1 } else { -1 };
    }
    live.retain(|_, count| *count != 0);
    live
}

fn fold_groups(rows: &[Value]) -> BTreeSet<String> {
    let by_id: BTreeMap<_, _> =
        rows.iter().map(|row| (row["id"].as_u64(), &row["members"])).collect();
    by_id.into_values().map(Value::to_string).filter(|members| members != "[]").collect()
}
