//! Queries, and the clauses of a swap.

use isotherm_core::query::{Query, QueryError, parse};

use super::{Grammar, Target, assert_shows, texts};

const SQL: Grammar = Grammar::Text(
    r#"SELECT FROM WHERE AND OR NOT IN AS BETWEEN WINDOW RADIUS SIMILARITY STRATEGY DETECT PHENOMENA
    STRENGTH MIN SENSORS SAMPLING ADAPTIVE value ts sensor tag tag. x y z lat lon i j [i] [j] ~ <> <=
    >= != -- '' "" "value" "tag" "where" "i" "a""b" ms s min h d seconds m km true false @1 @1.2.3-rc
    '9999-12-31T23:59:59.9999999Z' '0000-01-01' '2025-01-14T05:12:00+23:59'"#,
);

const DETECT: &str = "DETECT PHENOMENA IN temperature WHERE value > 30 WINDOW 5 min STRENGTH 3 \
    MIN SENSORS 4 RADIUS 8 m SIMILARITY distance(epsilon = 0.5) STRATEGY probe SAMPLING ADAPTIVE";

#[test]
fn a_query_prints_back_or_is_refused_in_place() {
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
    Target { name: "queries", grammar: SQL, samples, cases: 1500 }.fuzz(|input| {
        let text = String::from_utf8_lossy(input);
        check(&text, parse(&text))
    });
}

#[test]
fn a_swap_changes_only_the_strategies_or_is_refused_in_place() {
    let Ok(Query::Join(query)) = parse(DETECT) else { panic!("it is a join") };
    let samples = texts(&[
        "STRATEGY indexed",
        "SIMILARITY distance@1.2(epsilon = 0.25) STRATEGY \"my-join\"(seed = -7, fast = false);",
        "strategy probe() similarity trend(over = 10 min, kind = 'it''s') -- why",
    ]);
    Target { name: "swaps", grammar: SQL, samples, cases: 1500 }.fuzz(|input| {
        let text = String::from_utf8_lossy(input);
        let swapped = query.swapped(&text).inspect(|swapped| {
            let mut undone = swapped.clone();
            (undone.similarity, undone.strategy) =
                (query.similarity.clone(), query.strategy.clone());
            assert_eq!(undone, query);
        });
        check(&text, swapped.map(Query::Join))
    });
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
