//! Queries, and the clauses of a swap.

use std::sync::Arc;

use isotherm_core::query::{Query, QueryError, Summary, parse};
use isotherm_core::summary::{Limits, Summariser};
use isotherm_core::{Directory, Position, Reading, Span, Time};
use jiff::tz::TimeZone;

use super::{Target, assert_shows, texts};

const SQL: &str = r#"SELECT FROM WHERE AND OR NOT IN AS BETWEEN WINDOW RADIUS SIMILARITY STRATEGY DETECT PHENOMENA
    STRENGTH MIN SENSORS SAMPLING ADAPTIVE value ts sensor tag tag. x y z lat lon i j [i] [j] ~ <> <=
    >= != -- '' "" "value" "tag" "where" "i" "a""b" ms s min h d seconds m km true false @1 @1.2.3-rc
    '9999-12-31T23:59:59.9999999Z' '0000-01-01' '2025-01-14T05:12:00+23:59'"#;

const DETECT: &str = "DETECT PHENOMENA IN temperature WHERE value > 30 WINDOW 5 min STRENGTH 3 \
    MIN SENSORS 4 RADIUS 8 m SIMILARITY distance(epsilon = 0.5) STRATEGY probe SAMPLING ADAPTIVE";

/// A query prints back or is refused in place.
pub(crate) fn queries() -> Target {
    let samples = texts(&[
        "SELECT * FROM temperature",
        "SELECT * FROM temperature t, wind AS w WHERE t.value < 2 AND t.x BETWEEN 0 AND 50.5 \
         AND w.sensor = 'mast' WINDOW 10 min",
        "select * from \"Küche °C\" where tag.zone not in ('a', 'it''s') -- why\n\
         and ts >= '2025-01-14T05:12:00Z' and lat <= -33.9 and tag.\"a b\" <> '' window 1.5h;",
        "SELECT i, j, value, ts FROM temperature SN WHERE SN[i].value ~ SN[j].value AND i <> j \
         AND value > 30 WINDOW 10 s RADIUS 0.5 km STRATEGY hash@1.2(on = true, of = 'x', per = 2 s)",
        DETECT,
    ]);
    Target::new(samples, SQL, move |input| {
        let text = String::from_utf8_lossy(input);
        check(&text, parse(&text))
    })
}

/// So does a summary or an alarm, and its plan can be run.
pub(crate) fn summaries() -> Target {
    const WORDS: &str = "WITH AS SELECT FROM sensors WHERE GROUP BY HAVING WINDOW EVERY SINCE ALARM \
        WHEN FOR UNTIL FILTER OVER PARTITION RADIUS CASE THEN ELSE END IS NULL NOT IN BETWEEN AND OR \
        count sum avg min max median percentile stddev slope first last abs sqrt coalesce during \
        sensor tag. ts t h 'a' 1e308 s min d";
    let samples = texts(&[
        "SELECT sensor, min(t), avg(t) AS mean, percentile(t, 90) FROM sensors EVERY 10 s",
        "SELECT tag.zone, count(t) FILTER (WHERE h > 1), slope(t) FROM sensors WHERE x > 0 \
         GROUP BY tag.zone WINDOW 1 min EVERY 20 s",
        "SELECT t, t - median(t) OVER (RADIUS 5 m) AS excess FROM sensors WINDOW 1 min \
         ALARM WHEN abs(excess) > 6 FOR 20 s UNTIL abs(excess) < 3",
        "WITH m AS (SELECT sensor, avg(t) AS mean FROM sensors EVERY 10 s) \
         SELECT * FROM mean WHERE value > 1",
    ]);
    Target::new(samples, WORDS, |input| {
        let text = String::from_utf8_lossy(input);
        let query = parse(&text);
        query.iter().filter_map(Query::summary).for_each(run);
        check(&text, query)
    })
}

/// Gives a plan a few readings of each quantity, close enough together for any tick.
fn run(plan: &Arc<Summary>) {
    let (mut directory, mut time) = (Directory::default(), Time::from_secs(1_761_480_000));
    let mut summariser = Summariser::new(plan.clone(), &TimeZone::UTC, time, Limits::default());
    for (number, value) in (0..12).zip([1.5, -0.0, 1e300, 40.0].into_iter().cycle()) {
        let sensor = directory.add_sensor(["a", "b", "c"][number % 3]).unwrap();
        let position = Position::Plane { x: (number % 3) as f64, y: 0.0, z: 0.0 };
        directory.describe(sensor, Some(position), [("zone".into(), "a".into())].into());
        let quantity = directory.add_quantity(["t", "h"][number / 3 % 2]).unwrap();
        time = time + Span::from_millis(1);
        summariser.push(Reading { sensor, quantity, time, value }, &directory);
    }
    summariser.finish(time, &directory, &mut |line| _ = serde_json::to_string(&line).unwrap());
}

/// A swap changes only the strategies or is refused in place.
pub(crate) fn swaps() -> Target {
    let Ok(Query::Join(query)) = parse(DETECT) else { panic!("it is a join") };
    let samples = texts(&[
        "STRATEGY indexed",
        "SIMILARITY distance@1.2(epsilon = 0.25) STRATEGY \"my-join\"(seed = -7, fast = false);",
        "strategy probe() similarity trend(over = 10 min, kind = 'it''s') -- why",
    ]);
    Target::new(samples, SQL, move |input| {
        let text = String::from_utf8_lossy(input);
        let swapped = query.swapped(&text).inspect(|swapped| {
            let mut undone = swapped.clone();
            (undone.similarity, undone.strategy) =
                (query.similarity.clone(), query.strategy.clone());
            assert_eq!(undone, query);
        });
        check(&text, swapped.map(Query::Join))
    })
}

/// A gateway stores a swapped query as it prints, so the very same query must come back.
fn check(text: &str, outcome: Result<Query, QueryError>) -> bool {
    match &outcome {
        Ok(query) => {
            let printed = query.to_string();
            let again = parse(&printed).unwrap_or_else(|error| panic!("{printed}: {error}"));
            match query.has_ticks() {
                true => assert_eq!(again.to_string(), printed),
                false => {
                    assert_eq!(without_places(again), without_places(query.clone()), "{printed}")
                }
            }
        }
        Err(error) => assert_shows(text, &error.place, &error.message),
    }
    outcome.is_ok()
}

fn without_places(mut query: Query) -> Query {
    match &mut query {
        Query::Subscription(query) => query.terms.iter_mut().for_each(|term| term.place = 0..0),
        Query::Summary(_) => {}
        Query::Join(query) => {
            query.term.place = 0..0;
            for call in [&mut query.similarity, &mut query.strategy] {
                call.place = 0..0;
                call.arguments.iter_mut().for_each(|argument| argument.place = 0..0);
            }
        }
    }
    query
}
