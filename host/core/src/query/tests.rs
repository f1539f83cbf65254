//! What queries mean, how they print, and the message that each mistake gets.

use std::collections::BTreeMap;
use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Directory, Position, Reading, Time};

const QUERIES: &[&str] = &[
    "select * from humidity;",
    "SELECT * FROM temperature t, wind AS w WHERE t.value < 2 AND t.x BETWEEN 0 AND 50 AND w.sensor = 'mast' WINDOW 10min",
    "SELECT * FROM temperature, wind WHERE wind.value>=1e1 AND temperature.tag.zone NOT IN ('a','it''s') WINDOW 1.5 hours",
    "SELECT * FROM \"pm2.5\" \"window\" -- fine dust\n WHERE tag.\"bed no\" != '7' AND ts BETWEEN '2025-01-01' AND '2025-02-01T01:00+01:00'",
    "SELECT * FROM strength WHERE value BETWEEN-90 AND-.5 AND lat = 48 AND lon <= -4 AND z > 2",
    "SELECT * FROM température tag WHERE tag.tag.zone = 'été' AND tag.value > 1",
    "SELECT i, j, value, ts FROM temperature SN WHERE SN[i].value ~ SN[j].value AND i <> j AND value > 30 WINDOW 10 s RADIUS 5 m SIMILARITY distance(epsilon = 0.5) STRATEGY indexed",
    "select I, J, Value, TS from t where j != i and t[j].value ~ t[i].value strategy my-join-2() radius 2km window 250ms",
    "DETECT PHENOMENA IN temperature WINDOW 5 min",
    "detect phenomena in temperature where value > 30 sampling adaptive window 5 MIN MIN SENSORS 4 strength 3 radius 7.2m similarity trend@1.2(over = 10min, strict = TRUE, by = 'slope', gain = -2)",
];

/// An error as a terminal would show it.
fn underlined(source: &str, error: &QueryError) -> String {
    let indent = " ".repeat(source[..error.place.start].chars().count());
    let line = "^".repeat(source[error.place.clone()].chars().count().max(1));
    let help = error.help.as_ref().map_or(String::new(), |help| format!("help: {help}\n"));
    format!("{source}\n{indent}{line} {error}\n{help}\n")
}

pub(super) fn messages<T: std::fmt::Debug>(
    sources: &[&str],
    read: impl Fn(&str) -> Result<T, QueryError>,
) -> String {
    sources.iter().map(|source| underlined(source, &read(source).expect_err(source))).collect()
}

fn join(source: &str) -> JoinQuery {
    let Query::Join(join) = parse(source).unwrap() else { panic!("{source} is no join") };
    join
}

#[test]
fn queries_print_as_text_that_parses_back() {
    let mut listing = String::new();
    for source in QUERIES {
        let printed = parse(source).unwrap().to_string();
        assert_eq!(parse(&printed).unwrap().to_string(), printed);
        writeln!(listing, "{source}\n=> {printed}\n").unwrap();
    }
    insta::assert_snapshot!(listing);
}

#[test]
fn mistakes_before_the_conditions() {
    let sources = [
        "",
        "SELCT * FROM t",
        "SELECT value FROM t",
        "SELECT * FORM t",
        "SELECT * FROM",
        "SELECT * FROM WHERE value > 1",
        "SELECT * FROM 'temperature'",
        "SELECT * FROM pm2.5",
        "SELECT * FROM \"\"",
        "SELECT * FROM \"pm2.5",
        "SELECT * FROM t WHER value > 1",
        "SELECT * FROM t a WHER value > 1",
        "SELECT * FROM t, t WINDOW 1 s",
        "SELECT * FROM t JOIN w",
        "DETECT PHENOMENON IN t WINDOW 1 s",
        "DETECT PHENOMENA IN t, w WINDOW 1 s",
    ];
    insta::assert_snapshot!(messages(&sources, parse));
}

#[test]
fn mistakes_in_conditions() {
    let sources = [
        "SELECT * FROM t WHERE value < 2 OR value > 30",
        "SELECT * FROM t WHERE (value < 2)",
        "SELECT * FROM t WHERE NOT value < 2",
        "SELECT * FROM t WHERE vlaue < 2",
        "SELECT * FROM t WHERE zone = 'a'",
        "SELECT * FROM t WHERE time > '2025-01-01'",
        "SELECT * FROM temperature WHERE temperature < 2",
        "SELECT * FROM t WHERE value <> 2",
        "SELECT * FROM t WHERE value < 2,5",
        "SELECT * FROM t WHERE value < '2'",
        "SELECT * FROM t WHERE value < 1e999",
        "SELECT * FROM t WHERE value < 2 x > 1",
        "SELECT * FROM t WHERE value BETWEEN 5 AND 1",
        "SELECT * FROM t WHERE value < 2 AND WINDOW 1 s",
        "SELECT * FROM t WHERE sensor = 7",
        "SELECT * FROM t WHERE sensor = \"mast\"",
        "SELECT * FROM t WHERE sensor = ‘mast’",
        "SELECT * FROM t WHERE sensor = 'mast",
        "SELECT * FROM t WHERE sensor LIKE 'm%'",
        "SELECT * FROM t WHERE sensor IN ()",
        "SELECT * FROM t WHERE tag = 'a'",
        "SELECT * FROM t WHERE ts > 2025",
        "SELECT * FROM t WHERE ts > 'yesterday'",
        "SELECT * FROM temp, wind WHERE value < 2 WINDOW 1 s",
        "SELECT * FROM temp, wind WHERE wnid.value < 2 WINDOW 1 s",
        "SELECT * FROM temp t, wind w WHERE h.value < 2 WINDOW 1 s",
        "SELECT * FROM temp t, wind w WHERE t.value < w.value WINDOW 1 s",
        "SELECT * FROM t SN WHERE SN[i].value ~ SN[j].value",
        "SELECT i, j, value, ts FROM t SN WINDOW 1 s",
        "SELECT i, j, value, ts FROM t SN WHERE SN[i].value ~ SN[j].value WINDOW 1 s",
        "SELECT i, j, value, ts FROM t SN WHERE SN[i].value > 30 WINDOW 1 s",
        "SELECT i, j, value, ts FROM t SN WHERE i = j WINDOW 1 s",
    ];
    insta::assert_snapshot!(messages(&sources, parse));
}

#[test]
fn mistakes_in_clauses() {
    let sources = [
        "SELECT * FROM t, w",
        "SELECT * FROM t WINDOW 10",
        "SELECT * FROM t WINDOW 10 m",
        "SELECT * FROM t WINDOW 0 s",
        "SELECT * FROM t WINDOW -1 s",
        "SELECT * FROM t WINDWO 1 s",
        "SELECT * FROM t WINDOW 1 s WINDOW 2 s",
        "SELECT * FROM t WINDOW 1 s WHERE value < 2",
        "SELECT * FROM t WINDOW 1 s RADIUS 5 m",
        "SELECT * FROM t LIMIT 10",
        "SELECT * FROM t; SELECT * FROM w",
        "SELECT i, j, value, ts FROM t WHERE t[i].value ~ t[j].value AND i <> j MIN SENSORS 3",
        "DETECT PHENOMENA IN t",
        "DETECT PHENOMENA IN t WINDOW 10 MIN SENSORS 3",
        "DETECT PHENOMENA IN t WINDOW 1 s RADIUS 5",
        "DETECT PHENOMENA IN t WINDOW 1 s RADIUS 5 miles",
        "DETECT PHENOMENA IN t WINDOW 1 s RADIUS -5 m",
        "DETECT PHENOMENA IN t WINDOW 1 s STRENGTH 1.5",
        "DETECT PHENOMENA IN t WINDOW 1 s MIN SENSORS 1",
        "DETECT PHENOMENA IN t WINDOW 1 s MIN SENSOR 3",
        "DETECT PHENOMENA IN t WINDOW 1 s SAMPLING",
        "DETECT PHENOMENA IN t SIMILARITY WINDOW 1 s",
        "DETECT PHENOMENA IN t SIMILARITY distance(0.5)",
        "DETECT PHENOMENA IN t SIMILARITY distance(epsilon = 0.5",
        "DETECT PHENOMENA IN t SIMILARITY distance(epsilon = 1, epsilon = 2)",
        "DETECT PHENOMENA IN t SIMILARITY distance@(epsilon = 1)",
    ];
    insta::assert_snapshot!(messages(&sources, parse));
}

#[test]
fn mistakes_in_swaps_and_quantities() {
    let query = join("DETECT PHENOMENA IN t WINDOW 1 s");
    let swaps = messages(&["", "WINDOW 2 s", "STRATGEY hash", "hash"], |swap| query.swapped(swap));
    let known = ["temp_c", "humidity", "pm2.5"];
    let sources =
        ["SELECT * FROM humdity", "SELECT * FROM Temp", "SELECT * FROM humidity, wind WINDOW 1 s"];
    let quantities = messages(&sources, |source| parse(source).unwrap().check_quantities(&known));
    insta::assert_snapshot!(swaps + &quantities);
}

#[test]
fn a_swap_changes_only_what_it_names() {
    let query = join("DETECT PHENOMENA IN t WINDOW 1 s SIMILARITY distance(epsilon = 2)");
    let swapped = query.swapped("strategy hash@2;").unwrap();
    assert_eq!(swapped.to_string(), query.to_string().replace("indexed", "hash@2"));
    assert_eq!((swapped.strategy.place, swapped.similarity.place), (9..15, 0..0));
}

#[test]
fn each_limit_holds_just_under_and_just_over() {
    fn several(count: usize, separator: &str, item: fn(usize) -> String) -> String {
        (0..count).map(item).collect::<Vec<_>>().join(separator)
    }
    let holds = |limit: usize, query: fn(usize) -> String| {
        parse(&query(limit)).unwrap();
        let error = parse(&query(limit + 1)).unwrap_err();
        assert!(error.message.contains(&limit.to_string()), "{error}");
    };
    holds(Query::MAX_LENGTH, |length| format!("SELECT * FROM t{}", " ".repeat(length - 15)));
    holds(Directory::MAX_NAME, |length| format!("SELECT * FROM {}", "t".repeat(length)));
    holds(Query::MAX_TERMS, |count| {
        format!("SELECT * FROM {} WINDOW 1 s", several(count, ",", |n| format!("q{n}")))
    });
    holds(Query::MAX_CONDITIONS, |count| {
        format!("SELECT * FROM t WHERE {}", several(count, " AND ", |n| format!("x > {n}")))
    });
    holds(Query::MAX_TEXTS, |count| {
        format!("SELECT * FROM t WHERE sensor IN ({})", several(count, ",", |n| format!("'{n}'")))
    });
    holds(Query::MAX_ARGUMENTS, |count| {
        format!(
            "DETECT PHENOMENA IN t WINDOW 1 s STRATEGY s({})",
            several(count, ",", |n| format!("p{n} = 1"))
        )
    });
}

/// Four sensors, and readings of `t` from each: 1 at second 1, 2 at second 2, and so on.
fn field() -> (Directory, [Reading; 4]) {
    let mut directory = Directory::default();
    let quantity = directory.add_quantity("t").unwrap();
    let sensors = [
        (1, "007", Some(Position::Plane { x: 1.0, y: 2.0, z: 0.0 }), Some("inside")),
        (2, "7", Some(Position::Plane { x: 5.0, y: 2.0, z: 3.0 }), Some("outside")),
        (3, "globe", Some(Position::Globe { lat: 48.0, lon: -4.0, z: 3.0 }), None),
        (4, "nowhere", None, None),
    ];
    let readings = sensors.map(|(number, name, position, zone)| {
        let sensor = directory.add_sensor(name).unwrap();
        let tags = zone.map(|zone| ("zone".to_owned(), zone.to_owned()));
        directory.describe(sensor, position, tags.into_iter().collect());
        Reading { sensor, quantity, time: Time::from_secs(number), value: number as f64 }
    });
    (directory, readings)
}

fn scan(conditions: &str) -> Scan {
    Scan::new(&parse(&format!("SELECT * FROM t WHERE {conditions}")).unwrap().terms()[0], Time::MIN)
}

#[test]
fn conditions_admit_what_they_say() {
    let (directory, readings) = field();
    for (conditions, values, unplaced) in [
        ("value < 2", &[1.0][..], 0),
        ("value <= 2", &[1.0, 2.0], 0),
        ("value = 2", &[2.0], 0),
        ("value > 3", &[4.0], 0),
        ("value BETWEEN 2 AND 3", &[2.0, 3.0], 0),
        ("ts > '1970-01-01T00:00:02Z' AND ts < '1970-01-01T00:00:04Z'", &[3.0], 0),
        ("x >= 1 AND y = 2", &[1.0, 2.0], 2),
        ("z > 0", &[2.0, 3.0], 1),
        ("lat > 0 AND lon < 0", &[3.0], 3),
        ("sensor = '7'", &[2.0], 0),
        ("sensor NOT IN ('7', 'globe')", &[1.0, 4.0], 0),
        ("tag.zone IN ('inside', 'roof')", &[1.0], 0),
        ("tag.zone <> 'inside'", &[2.0, 3.0, 4.0], 0),
    ] {
        let mut scan = scan(conditions);
        let admitted = readings.iter().filter(|reading| scan.admits(reading, &directory));
        assert_eq!(
            admitted.map(|reading| reading.value).collect::<Vec<_>>(),
            values,
            "{conditions}"
        );
        assert_eq!(scan.unplaced(), unplaced, "{conditions}");
    }
}

#[test]
fn steps_count_what_passed_each_condition_in_turn() {
    let (directory, readings) = field();
    let mut scan = scan("value > 1 AND z = 3 AND value > 9");
    assert!(!readings.iter().any(|reading| scan.admits(reading, &directory)));
    let steps: Vec<_> =
        scan.steps().iter().map(|step| format!("{}: {}", step.clause, step.count)).collect();
    assert_eq!(steps, ["t: 4", "value > 1: 3", "z = 3: 2", "value > 9: 0"]);
}

#[test]
fn a_scan_follows_the_directory_as_it_changes() {
    let (mut directory, [.., reading]) = field();
    let query = parse("SELECT * FROM later WHERE x > 0").unwrap();
    let mut scan = Scan::new(&query.terms()[0], reading.time);
    assert!(!scan.admits(&reading, &directory));

    let reading = Reading { quantity: directory.add_quantity("later").unwrap(), ..reading };
    assert_eq!((scan.admits(&reading, &directory), scan.unplaced()), (false, 1));
    directory.describe(
        reading.sensor,
        Some(Position::Plane { x: 1.0, y: 0.0, z: 0.0 }),
        BTreeMap::new(),
    );
    assert_eq!((scan.admits(&reading, &directory), scan.unplaced()), (true, 0));
    assert!(!scan.admits(&Reading { time: Time::from_secs(3), ..reading }, &directory));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_query_is_refused_in_place_or_prints_back(
        source in proptest::sample::select([QUERIES, summary::tests::QUERIES].concat()),
        at: proptest::sample::Index,
        removed in 0..6_usize,
        inserted in "[ a-c0-9'\"é@.,()\\[\\]<=;\n-]{0,3}",
    ) {
        let mut characters: Vec<_> = source.chars().collect();
        let at = at.index(characters.len());
        characters.splice(at..characters.len().min(at + removed), inserted.chars());
        let source = String::from_iter(characters);
        match parse(&source).map(|query| query.to_string()) {
            Ok(printed) => prop_assert_eq!(parse(&printed).map(|query| query.to_string()), Ok(printed)),
            Err(error) => prop_assert!(source.get(error.place).is_some()),
        }
    }
}
