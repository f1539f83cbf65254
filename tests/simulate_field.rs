//! `isotherm simulate field`, and the strategies that it compares.

mod strategies;

use serde_json::Value;

use crate::binary::{Run, isotherm};

fn simulate(flags: &[&str]) -> Value {
    let command = ["simulate", "field", "--format", "json"];
    serde_json::from_str(&isotherm().args(command).args(flags).ok()).unwrap()
}

fn number(report: &Value, name: &str) -> f64 {
    report[name].as_f64().unwrap()
}

#[test]
fn probe_captures_what_the_exact_join_finds_with_few_probes() {
    let report = simulate(&["--seed", "201", "--duration", "90s", "--strategy", "probe"]);
    assert!(number(&report, "true_phenomena") >= 10.0, "{report}");
    assert!(number(&report, "captured") >= 0.99, "{report}");
    assert!((1.0..=30.0).contains(&number(&report, "probes_per_reading")), "{report}");
    assert_eq!((number(&report, "false_phenomena"), number(&report, "readings_used")), (0.0, 1.0));
}

#[test]
fn a_fifth_of_the_readings_goes_further_by_rank_than_at_random() {
    let report = simulate(&["--seed", "202", "--duration", "90s", "--budget", "0.2"]);
    let random = &report["random_shedding"];
    assert!(number(&report, "readings_used") <= 0.2, "{report}");
    assert!((number(random, "readings_used") - 0.2).abs() < 0.01, "{report}");
    assert!(number(&report, "captured") >= 0.95 && number(&report, "delay_s") <= 10.0, "{report}");
    assert!(number(&report, "overlap") > 2.0 * number(random, "overlap"), "{report}");
}

#[test]
fn slowing_idle_sensors_saves_most_readings_and_keeps_the_phenomena() {
    let report = simulate(&["--seed", "203", "--duration", "60s", "--slowest", "10s"]);
    assert!(number(&report, "readings_used") < 0.4, "{report}");
    assert!(number(&report, "captured") >= 0.95, "{report}");
}

#[test]
fn a_seed_gives_the_same_table_each_time_and_another_seed_does_not() {
    let table = |seed| {
        let flags = ["--sensors", "600", "--duration", "30s", "--strategy", "probe"];
        let out = isotherm().args(["simulate", "field", "--seed", seed]).args(flags).ok();
        let steady = out.lines().skip(1).filter(|line| !line.starts_with("CPU time"));
        steady.collect::<Vec<_>>().join("\n")
    };
    let first = table("1");
    assert_eq!(first, table("1"));
    assert_ne!(first, table("2"));
}

#[test]
fn a_field_without_phenomena_has_no_share_captured() {
    let report = simulate(&["--sensors", "1", "--duration", "30s"]);
    assert_eq!(report["true_phenomena"], 0);
    assert!(report["captured"].is_null() && report["delay_s"].is_null(), "{report}");
}

#[test]
fn wrong_flags_are_refused_with_the_fix() {
    for (flags, fix) in [
        (["--strategy", "hash"], "cluster"),
        (["--strategy", "prob"], "`probe`"),
        (["--strategy", "probe(explore = 2)"], "explore"),
        (["--similarity", "indexed"], "similarity"),
        (["--budget", "20"], "0.2"),
        (["--budget", "NaN"], "0.2"),
        (["--duration", "10"], "unit"),
        (["--sensors", "50001"], "50000"),
    ] {
        let said = isotherm().args(["simulate", "field"]).args(flags).refused();
        assert!(said.contains(fix), "{flags:?}: {said}");
    }
}
