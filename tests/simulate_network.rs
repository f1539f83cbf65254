//! `isotherm simulate network`.

use std::fmt::Write as _;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::binary::{Run, isotherm, shared};

/// Twelve stations 10 km apart, which measure three quantities every 20 minutes for a day.
fn small_site() -> TempDir {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut readings, mut sensors) = ("time,sensor,a,b,c\n".to_owned(), "id,x,y\n".to_owned());
    for station in 0..12 {
        writeln!(sensors, "s{station},{},{}", station % 4 * 10_000, station / 4 * 10_000).unwrap();
        for step in 0..72 {
            let [a, b, c] = [0, 20, 45].map(|lag| (step + lag) % 50 + rng.u32(..10));
            writeln!(readings, "{},s{station},{a},{b},{c}", 1_700_000_000 + step * 1200 + station)
                .unwrap();
        }
    }
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("readings.csv"), readings).unwrap();
    std::fs::write(folder.path().join("sensors.csv"), sensors).unwrap();
    folder
}

fn simulate(folder: impl AsRef<std::path::Path>, arguments: &str) -> Command {
    let mut command = isotherm();
    command
        .current_dir(folder)
        .args(["simulate", "network", "readings.csv"])
        .args(arguments.split(' '));
    command
}

fn report(command: &mut Command) -> Value {
    serde_json::from_str(&command.args(["--format", "json"]).ok()).unwrap()
}

/// The protocol's reading hops as a share of another scheme's.
fn share(report: &Value, scheme: &str) -> f64 {
    let hops = |scheme: &str| report[scheme]["reading_hops"].as_f64().unwrap();
    hops("isotherm") / hops(scheme)
}

#[test]
fn nothing_is_missed_whether_stations_are_chosen_by_position_or_by_id() {
    let site = small_site();
    for arguments in
        ["--nodes 25 --subscriptions 40 --sensors sensors.csv", "--nodes 25 --subscriptions 40"]
    {
        let report = report(&mut simulate(&site, arguments));
        assert!(report["results"].as_u64() > Some(100));
        assert_eq!(
            (&report["isotherm"]["missed"], &report["pairwise-cover"]["missed"]),
            (&0.into(), &0.into())
        );
        let order = ["naive", "filtered", "one-way-bound", "lower-bound"];
        assert!(order.map(|scheme| share(&report, scheme)).is_sorted(), "{report}");
        assert!(share(&report, "filtered") < 1.0);
        assert_eq!(share(&report, "one-way-bound"), 1.0);
        assert!(share(&report, "naive") < share(&report, "shared-operators"));
        assert!(share(&report, "shared-operators") < 1.0);
    }
}

#[test]
fn with_one_subscription_the_protocol_is_the_model_of_shared_operators() {
    let site = small_site();
    for seed in 1..4 {
        let report = report(&mut simulate(
            &site,
            &format!("--nodes 25 --subscriptions 1 --sensors sensors.csv --seed {seed}"),
        ));
        for count in ["reading_hops", "subscription_hops"] {
            assert_eq!(report["isotherm"][count], report["shared-operators"][count]);
        }
    }
}

#[test]
fn a_table_is_printed_and_a_chart_drawn() {
    let site = small_site();
    let table =
        simulate(&site, "--nodes 20 --subscriptions 20 --sensors sensors.csv --chart hops.svg")
            .ok();
    insta::assert_snapshot!(table);
    let chart = std::fs::read_to_string(site.path().join("hops.svg")).unwrap();
    let lines: Vec<_> = chart.lines().filter(|line| line.starts_with("<polyline")).collect();
    let points: Vec<_> = lines.iter().map(|line| line.matches(',').count()).collect();
    // The two bounds send no subscriptions.
    assert_eq!(points, [&[5; 8][..], &[0; 2], &[5; 6]].concat());
}

#[test]
fn what_cannot_be_simulated_is_refused_with_the_fix() {
    let site = small_site();
    assert!(simulate(&site, "--nodes 12").refused().contains("--nodes 22"));
    assert!(simulate(&site, "--cover-error 1").refused().contains("between 0 and 1"));
    std::fs::write(site.path().join("readings.csv"), "time,sensor,a\n1700000000,s1,4\n").unwrap();
    assert!(simulate(&site, "--seed 1").refused().contains("at least 2 quantities"));
}

#[test]
fn on_the_brittany_data_traffic_is_near_the_lower_bound() {
    let Some(folder) = shared("data/molene") else { return };
    let report =
        report(&mut simulate(folder, "--sensors stations.csv --nodes 100 --subscriptions 1000"));
    assert_eq!(report["isotherm"]["missed"], 0);
    for (scheme, most) in
        [("naive", 0.1), ("shared-operators", 0.25), ("central", 1.0), ("lower-bound", 1.3)]
    {
        assert!(share(&report, scheme) < most, "{scheme}: {report}");
    }
    let fragments = |scheme: &str| report[scheme]["subscription_hops"].as_u64();
    assert!(fragments("isotherm") < fragments("pairwise-cover"));
}
