//! Runs every query in docs/recipes.md, on a site where the thing that it looks for happens.

use std::collections::BTreeMap;
use std::fmt::Write;

use isotherm_core::{Span, Time};
use serde_json::Value;

use super::Files;
use crate::binary::{Run, root};

const DAY: i64 = 1440;

/// Each recipe's query, by its heading.
fn recipes() -> BTreeMap<String, String> {
    let page = std::fs::read_to_string(root().join("docs/recipes.md")).unwrap();
    let recipe = |section: &str| {
        let query = section.split("```sql\n").nth(1).unwrap().split("```").next().unwrap();
        (section.lines().next().unwrap().to_owned(), query.to_owned())
    };
    page.split("\n## ").skip(1).map(recipe).collect()
}

/// What a sensor reads at a minute from the start of 1 April.
fn temperature(sensor: &str, minute: i64) -> Option<f64> {
    let flicker = (minute % 2) as f64 / 10.0;
    let during = |from, until, then, otherwise| {
        if (from..until).contains(&minute) { then } else { otherwise }
    };
    Some(match sensor {
        "vine" => during(180, 300, 0.0, 14.0) + flicker,
        "mast" => 10.0 + flicker,
        "ground" => during(120, 600, 7.0, 10.0) + flicker,
        "inlet" => 20.0 + flicker,
        "outlet" => during(600, 660, 35.0, 28.0) + flicker,
        "heap-2" => during(900, 960, 48.0, 40.0) + flicker,
        "heap-3" => during(900, 960, 44.0, 40.0) + flicker,
        "dying" if (700..800).contains(&minute) => return None,
        "sticky" => 15.0 + during(1000, 1200, 0.5, flicker),
        _ => 40.0 + flicker,
    })
}

fn site() -> Files {
    let mut sensors =
        "sensor,x,y,block,rack,side\nvine,,,north,,\ninlet,,,,r1,in\noutlet,,,,r1,out\n".to_owned();
    let heap: Vec<_> = (0..7).map(|at| format!("heap-{at}")).collect();
    heap.iter()
        .zip(0..)
        .for_each(|(name, at)| writeln!(sensors, "{name},{},0,,,", at * 2).unwrap());
    let mut readings = "time,sensor,temperature,humidity\n".to_owned();
    let others = ["vine", "mast", "ground", "inlet", "outlet", "dying", "sticky"];
    for minute in 0..=2 * DAY {
        let time = "2026-04-01".parse::<Time>().unwrap() + Span::from_secs(minute * 60);
        for sensor in heap.iter().map(String::as_str).chain(others) {
            temperature(sensor, minute)
                .inspect(|it| writeln!(readings, "{time},{sensor},{it},90").unwrap());
        }
    }
    let files = Files::new();
    files.write("sensors.csv", sensors);
    files.write("readings.csv", readings);
    files
}

/// The times of `lines` without their year and month, each with these of its fields.
fn told(lines: &str, fields: &[&str]) -> Vec<String> {
    let line = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        let field = |name: &&str| match &line[name] {
            Value::Number(number) => format!("{:.2}", number.as_f64().unwrap()),
            other => other.to_string().replace('"', ""),
        };
        let fields: Vec<_> = ["time"].iter().chain(fields).map(field).collect();
        fields.join(" ").replace("2026-04-", "").replace(":00Z", "")
    };
    lines.lines().map(line).collect()
}

#[test]
fn each_recipe_finds_what_it_is_for() {
    let (files, mut recipes) = (site(), recipes());
    let mut check = |heading: &str, fields: &[&str], expected: &[&str]| {
        let ran = files.replay(&recipes.remove(heading).unwrap()).args(["--format", "jsonl"]).run();
        assert_eq!(told(&ran.stdout, fields), expected, "{heading}: {}", ran.stderr);
    };
    let who = &["event", "sensor"];
    check("Frost on the vines", who, &["01T03:10 raise vine", "01T05:30 clear vine"]);
    check("An inversion at night", &["event"], &["01T02:00 raise", "01T08:00 clear"]);
    check(
        "Outlet minus inlet, for each rack",
        &["event", "rack"],
        &["01T10:04 raise r1", "01T11:02 clear r1"],
    );
    check(
        "A sensor unlike its neighbours",
        who,
        &["01T15:15 raise heap-2", "01T16:00 clear heap-2"],
    );
    check("A dead sensor", who, &["01T11:54 raise dying", "01T13:20 clear dying"]);
    check("A stuck sensor", who, &["01T17:39 raise sticky", "01T20:00 clear sticky"]);
    check("Degree days", &["block", "season"], &["02T00:00 north 0.00", "03T00:00 north 4.05"]);
    check(
        "Last night's lows",
        &["low", "at"],
        &["01T08:00 0.00 01T03:00", "02T08:00 14.00 01T20:02"],
    );
    check(
        "A hot spot, relative to its surroundings",
        &["event", "members"],
        &["01T15:00 appear [heap-2,heap-3]", "01T16:01:30Z disappear []"],
    );

    let australian = recipes.remove("A station unlike its region").unwrap();
    let read = |path| std::fs::read_to_string(root().join(path)).unwrap();
    assert_eq!(read("examples/australia/odd-stations.sql"), australian);
    assert!(read("README.md").contains(&australian));
    let ran = (files.command().current_dir(root().join("examples/australia")))
        .args(["readings.csv", "--quantity", "temperature", "--sensors", "stations.csv"])
        .args(["--query-file", "odd-stations.sql"])
        .run();
    insta::assert_snapshot!(format!("{}{}", ran.stdout, ran.stderr));
    assert_eq!(recipes, BTreeMap::new(), "these have no test");
}
