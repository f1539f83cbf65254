//! What summaries and alarms are taken to mean, and the message that each mistake gets.

use std::fmt::Write;

use super::syntax::{MAX_COLUMNS, MAX_DEPTH, MAX_KEYS, MAX_PARTS, MAX_STEPS};
use crate::query::tests::messages;
use crate::query::{Query, parse};
use crate::{Directory, Sensor};

pub(in crate::query) const QUERIES: &[&str] = &[
    "SELECT sensor, min(t) AS low, arg_min(ts, t) at, MAX(t) FROM sensors EVERY 1 d TIMEZONE 'Europe/Paris';",
    "select avg(t) filter (where tag.side = 'out')-avg(t) -- in\n as rise, tag.rack from Sensors having rise > 12 group by tag.rack window 5min every 1min",
    "SELECT t, X, tag.\"bed no\", t['mast'], percentile(t, 90), count(*), count(*) OVER () FROM sensors",
    "SELECT avg(t) AS t, max(t), CASE WHEN t > 0 THEN 'thaw' END FROM sensors SINCE '2026-04-01'",
    "SELECT i, j FROM sensors WHERE x BETWEEN -1 AND 5 AND (sensor = 'a' OR z > 1) AND tag.a NOT IN ('b')",
    "ALARM WHEN t['mast'] - t['ground'] > 2 AND during('20:00', '8:00') WINDOW 5 min",
    "WINDOW 1 h ALARM WHEN t > avg(t) + stddev(t) FILTER (WHERE h > 0) FOR 1 min UNTIL t < avg(t) AND x > h",
    "WITH a AS (SELECT t-1 AS u FROM sensors EVERY 1 h), b AS (SELECT sum(u) AS v FROM a EVERY 7 d) SELECT max(v + w) FROM sensors",
    "WITH a AS (SELECT t-1 AS u FROM sensors EVERY 1 h) DETECT PHENOMENA IN u WHERE value > -3 WINDOW 2 h STRATEGY my-join",
    "WITH a AS (SELECT avg(t) AS t FROM sensors EVERY 1 h) SELECT * FROM t, soil-moisture WINDOW 1 h",
];

#[test]
fn rows_and_columns_are_worked_out_and_the_text_parses_back() {
    let mut listing = String::new();
    for source in QUERIES {
        let query = parse(source).unwrap_or_else(|error| panic!("{error}: {source}"));
        assert_eq!(parse(&query.to_string()).unwrap().to_string(), query.to_string());
        writeln!(listing, "{query}").unwrap();
        if let Some(summary) = query.summary() {
            let columns: Vec<_> = summary.columns.iter().map(|it| &*it.name).collect();
            writeln!(listing, "=> {}: {}", summary.rows, columns.join(", ")).unwrap();
        }
        for term in query.sources() {
            let conditions: Vec<_> = term.conditions.iter().map(ToString::to_string).collect();
            writeln!(listing, "reads {term} {conditions:?}").unwrap();
        }
        listing.push('\n');
    }
    insta::assert_snapshot!(listing);
}

#[test]
fn mistakes_in_clauses() {
    let sources = [
        "SELECT avg(value) FROM temperature EVERY 1 h",
        "SELECT avg(t) FROM sensor",
        "SELECT avg(t) EVERY 1 h",
        "SELECT avg(t) max(t) FROM sensors",
        "SELECT avg(t), FROM sensors",
        "SELECT * FROM sensors EVERY 1 h",
        "SELECT * FROM t ALARM WHEN value < 2",
        "SELECT avg(t) FROM sensors EVERY 7 min",
        "SELECT avg(t) FROM sensors EVERY 0 s",
        "SELECT avg(t) FROM sensors EVERY 1 week",
        "SELECT avg(t) FROM sensors EVRY 1 h",
        "SELECT avg(t) FROM sensors WINDOW 1 h SINCE '2026-04-01'",
        "SELECT avg(t) FROM sensors SINCE 'April'",
        "SELECT avg(t) FROM sensors TIMEZONE 'Paris'",
        "SELECT avg(t) FROM sensors GROUP BY rack",
        "SELECT avg(t) FROM sensors GROUP BY time",
        "SELECT avg(t) FROM sensors GROUP BY tag.time",
        "SELECT avg(t) FROM sensors GROUP BY tag.bed-no",
        "SELECT avg(t) FROM sensors ORDER BY 1",
        "ALARM WHEN t < 2",
        "ALARM t < 2 WINDOW 1 h",
        "ALARM WHEN t < 2,5 WINDOW 1 h",
        "ALARM WHEN t < 2 FOR 10 WINDOW 1 h",
        "ALARM WHEN t < 2 WINDOW 1 h FOR 10 min",
        "ALARM WHEN t < 2 HAVING t > 0",
        "WHERE sensor = 'a' WINDOW 1 h",
        "WITH a AS (SELECT t FROM sensors) SELECT * FROM t",
        "WITH a AS (SELECT * FROM t) SELECT * FROM t",
        "WITH a AS (SELECT t FROM sensors WINDOW 1 h ALARM WHEN t > 1) SELECT * FROM t",
        "WITH a AS (SELECT t FROM sensors EVERY 1 h SELECT * FROM t",
        "WITH sensors AS (SELECT t FROM sensors EVERY 1 h) SELECT * FROM t",
        "WITH a AS (SELECT max(t) AS high FROM sensors EVERY 1 d) SELECT avg(t) FROM a",
    ];
    insta::assert_snapshot!(messages(&sources, parse));
}

#[test]
fn mistakes_in_expressions() {
    let sources = [
        "SELECT avg(t) FROM sensors WHERE t > 0",
        "SELECT avg(t) FROM sensors WHERE max(t) > 0",
        "SELECT avg(t) FROM sensors WHERE during('22:00', '06:00')",
        "SELECT avg(t) FROM sensors WHERE ts > '2026-04-01'",
        "SELECT avg(t) FROM sensors WHERE rack = 'r1'",
        "SELECT avg(t) FROM sensors WHERE sensor = \"mast\"",
        "SELECT avg(t) FROM sensors WHERE sensor = 7",
        "SELECT avg(value) FROM sensors",
        "SELECT avg('t') FROM sensors",
        "SELECT avg(pm2.5) FROM sensors",
        "SELECT max(window) FROM sensors",
        "SELECT mean(t) FROM sensors",
        "SELECT wetbulb(t, h) FROM sensors",
        "SELECT dew_point(t) FROM sensors",
        "SELECT max(t, 0) FROM sensors",
        "SELECT percentile(t, 101) FROM sensors",
        "SELECT arg_min(t) FROM sensors",
        "SELECT sum(t > 0) FROM sensors",
        "SELECT count(*) FROM sensors",
        "SELECT avg(x), t FROM sensors",
        "SELECT sensor, t['a'] FROM sensors",
        "SELECT avg(t['a']) FROM sensors",
        "SELECT avg(t) FILTER (WHERE t > avg(t)) FROM sensors",
        "SELECT avg(t) FILTER (t > 0) FROM sensors",
        "SELECT last(avg(t)) FROM sensors",
        "SELECT arg_max(ts, t) OVER () FROM sensors",
        "SELECT avg(t) OVER (10 m) FROM sensors",
        "SELECT avg(t) OVER () AS a, max(a) OVER () FROM sensors",
        "SELECT t - 1 AS a, max(a) FROM sensors",
        "SELECT tag.rack, avg(t) FROM sensors",
        "SELECT t FROM sensors GROUP BY tag.rack",
        "SELECT avg(t) AS wet-bulb FROM sensors",
        "SELECT avg(t) AS time FROM sensors",
        "SELECT avg(t), avg(t) FROM sensors",
        "SELECT CASE WHEN t > 0 THEN 1 ELSE 'no' END FROM sensors",
        "ALARM WHEN t WINDOW 1 h",
        "ALARM WHEN 1 < t < 5 WINDOW 1 h",
        "ALARM WHEN t BETWEEN 5 AND 1 WINDOW 1 h",
        "ALARM WHEN t > '2' WINDOW 1 h",
        "ALARM WHEN t > 1 AND during('25:00', '06:00') WINDOW 1 h",
        "ALARM WHEN seq > 1 WINDOW 1 h",
    ];
    insta::assert_snapshot!(messages(&sources, parse));
}

#[test]
fn names_that_no_sensor_has() {
    let sources = [
        "SELECT avg(soil-moisture) FROM sensors",
        "ALARM WHEN humdity['a'] > 1 WINDOW 1 h",
        "WITH a AS (SELECT humidity AS excess FROM sensors EVERY 1 h) SELECT * FROM a",
        "WITH a AS (SELECT humidity AS excess FROM sensors EVERY 1 h) SELECT * FROM exess",
    ];
    let known = ["soil-moisture", "humidity"];
    let mut listing = messages(&sources, |source| parse(source).unwrap().check_quantities(&known));
    let tags = [("block".to_owned(), "north".to_owned())].into();
    let sensors = [Sensor { name: "mast", position: None, tags: &tags }];
    for source in [
        "SELECT * FROM t WHERE sensor IN ('mast', 'msat') AND tag.block = 'North' AND tag.blok = 'a'",
        "SELECT avg(t) FILTER (WHERE tag.block = 'north') - t['Mast'] FROM sensors GROUP BY tag.rack",
    ] {
        writeln!(
            listing,
            "{source}\n{}\n",
            parse(source).unwrap().unknown_names(sensors.into_iter()).join("\n")
        )
        .unwrap();
    }
    insta::assert_snapshot!(listing);
}

#[test]
fn each_limit_holds_just_under_and_just_over() {
    fn several(count: usize, separator: &str, item: fn(usize) -> String) -> String {
        (0..count).map(item).collect::<Vec<_>>().join(separator)
    }
    let holds = |limit: usize, query: &dyn Fn(usize) -> String| {
        parse(&query(limit)).unwrap();
        let error = parse(&query(limit + 1)).unwrap_err();
        assert!(error.message.contains(&limit.to_string()), "{error}");
    };
    let select = |columns: String| format!("SELECT {columns} FROM sensors");
    holds(MAX_DEPTH, &|depth| {
        select(format!("{}t{}", "(".repeat(depth - 1), ")".repeat(depth - 1)))
    });
    holds(MAX_DEPTH, &|depth| {
        select(format!("{}t{}", "max(".repeat(depth - 1), ")".repeat(depth - 1)))
    });
    holds(MAX_DEPTH, &|depth| select(several(depth, "+", |_| "t".into())));
    holds(MAX_COLUMNS, &|count| select(several(count, ",", |n| format!("t AS c{n}"))));
    holds(128, &|count| select(several(count, ",", |n| format!("q{n}"))));
    holds(128, &|count| select(several(count, ",", |n| format!("avg(t + {n})"))));
    holds(Directory::MAX_NAME, &|length| select("t".repeat(length)));
    holds(Query::MAX_TEXTS, &|count| {
        select(format!("t IN ({})", several(count, ",", |n| n.to_string())))
    });
    holds(MAX_STEPS, &|steps| {
        let least = |steps: usize| format!("least({})", several(steps - 1, ",", |_| "t".into()));
        select(format!(
            "{},{}",
            several(9, ",", |_| format!("least({}t)", "t,".repeat(1998))),
            least(steps - 18_000)
        ))
    });
    holds(MAX_KEYS, &|count| {
        select("avg(t)".into()) + " GROUP BY " + &several(count, ",", |n| format!("tag.t{n}"))
    });
    holds(MAX_PARTS, &|count| {
        let part = |n| format!("p{n} AS (SELECT t FROM sensors EVERY 1 h)");
        format!("WITH {} SELECT * FROM t", several(count, ",", part))
    });
    let doubling = several(40, ",", |n| format!("c{n} + c{n} AS c{}", n + 1));
    assert!(parse(&select(doubling)).unwrap_err().message.contains(&MAX_STEPS.to_string()));
}
