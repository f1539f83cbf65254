//! Summaries and `WITH` on gateways: their past, their restarts, and rows that are late or partial.

use super::site::Site;
use crate::engine::{Explanation, Input, Sample, State};
use crate::{Span, Time};

const COUNT: &str = "SELECT count(t) FROM sensors EVERY 10 s";
/// The same, in a way that needs every reading in one place.
const PULLED_COUNT: &str = "SELECT count(t), median(t) IS NULL FROM sensors EVERY 10 s";

/// A site whose clock is a little after a whole minute.
fn site(tree: &str, history: i64) -> Site {
    let mut site = Site::of(tree, |_, it| it.config.overlay.history = Span::from_secs(history));
    site.run_for(Span::from_millis(39_100));
    site
}

fn counts(site: &Site, query: &str) -> Vec<String> {
    site["a"].lines(query).iter().map(|line| line.replace(" false", "")).collect()
}

#[test]
fn a_season_is_right_at_once_from_the_archives_and_through_with() {
    let mut site = site("a b>a", 5);
    site.report(60, &["a s.t 1", "b far.u 2"]);
    let since = "SINCE '2023-01-01' EVERY 10 s";
    site.add_query("a", "near", &format!("SELECT sum(t) FROM sensors {since}"));
    site.add_query("a", "far", &format!("SELECT sum(u) FROM sensors {since}"));
    let with = |quantity| {
        format!(
            "WITH w AS (SELECT max({quantity}) AS m FROM sensors EVERY 20 s) SELECT sum(m) FROM w {since}"
        )
    };
    site.add_query("a", "with", &with("t"));
    site.add_query("a", "with-far", &with("u"));
    site.run(12);
    assert_eq!(
        ["near", "far", "with"].map(|it| site["a"].lines(it)),
        [["60.0"], ["120.0"], ["3.0"]]
    );
    // Pulled readings reach back only as far as the history.
    assert_eq!(site["a"].lines("with-far"), ["2.0 partial"]);
}

#[test]
fn ticks_that_pass_during_a_stop_come_late_and_none_comes_twice() {
    let mut site = site("a", 3600);
    site.add_query("a", "n", COUNT);
    site.add_query(
        "a",
        "with",
        "WITH w AS (SELECT count(t) AS n FROM sensors EVERY 10 s) SELECT * FROM n",
    );
    site.report(14, &["a s.t 1"]);
    site["a"].stop();
    site.run(16);
    site.restart("a");
    site.report(11, &["a s.t 1"]);
    assert_eq!(site["a"].lines("n"), ["10", "4 late", "10"]);
    assert_eq!(site["a"].values("with"), [10, 4, 10]);
    assert_eq!(site["a"].story("n"), []);
}

#[test]
fn a_late_reading_counts_from_the_next_tick_for_as_long_as_it_is_live() {
    let mut site = site("a", 3600);
    site.add_query("a", "period", COUNT);
    site.add_query("a", "window", "SELECT count(t + h) FROM sensors WINDOW 20 s EVERY 10 s");
    let at = |site: &mut Site, time: Time, quantity| {
        site.tell(
            "a",
            Input::Sample(Sample { sensor: "s", quantity, time: Some(time), value: 1.0 }),
        );
    };
    let (first, second) = (site.now, site.now + Span::from_secs(1));
    ["t", "h"].into_iter().for_each(|quantity| at(&mut site, first, quantity));
    site.run(12);
    ["t", "h"].into_iter().for_each(|quantity| at(&mut site, second, quantity));
    site.run(30);
    assert_eq!(site["a"].lines("window"), ["1", "2"]);
    assert_eq!(
        (site["a"].lines("period"), site["a"].query("period").losses().late),
        (vec!["1".to_owned()], 1)
    );
}

#[test]
fn a_summary_waits_through_an_outage_until_that_has_outlasted_the_history() {
    let mut site = site("a b>a c>b", 60);
    let both = &["a near.t 1", "c far.t 1"];
    site.add_query("a", "shared", COUNT);
    site.add_query("a", "pulled", PULLED_COUNT);
    site.report(11, both);
    site.cut_off.insert("c".into());
    site.report(32, both);
    assert_eq!(["shared", "pulled"].map(|it| counts(&site, it)), [["20"], ["20"]]);
    site.cut_off.clear();
    site.report(18, both);
    for query in ["shared", "pulled"] {
        assert_eq!(
            counts(&site, query),
            ["20", "20 late", "20 late", "20 late", "20", "20"],
            "{query}"
        );
    }
    site.cut_off.insert("c".into());
    site.report(100, both);
    for query in ["shared", "pulled"] {
        let counts = counts(&site, query);
        assert_eq!(
            (counts.len(), &*counts[7], &*counts[15]),
            (16, "10 late partial", "10 partial"),
            "{query}"
        );
    }
}

#[test]
fn a_gateway_that_cannot_run_its_share_sends_its_readings() {
    let mut site = Site::of("a b>a", |_, it| it.config.ticks.max_shares = 0);
    site.run_for(Span::from_millis(39_100));
    site.report(3, &["b far.t 1"]);
    site.add_query("a", "n", COUNT);
    site.report(18, &["b far.t 1"]);
    assert_eq!(site["a"].lines("n"), ["10", "10"]);
    let places = Explanation::of("n", site["a"].engine()).unwrap().places;
    assert_eq!(places[1], "`b` sends its readings, as it cannot run this query");
}

#[test]
fn a_hundred_far_sensors_cost_their_link_less_than_a_byte_a_reading() {
    let mut site = site("a b>a", 3600);
    let readings = Vec::from_iter((0..100).map(|n| format!("b s{n}.t 20")));
    let readings = Vec::from_iter(readings.iter().map(String::as_str));
    site.add_query("a", "n", "SELECT count(t), avg(t) FROM sensors EVERY 10 s");
    site.add_query("a", "frost", "ALARM WHEN t < 0 WINDOW 5 s");
    site.report(10, &readings);
    let bytes = |site: &mut Site| {
        site["a"]
            .engine()
            .overlay
            .links()
            .iter()
            .map(|it| it.sent.bytes + it.received.bytes)
            .sum::<u64>()
    };
    let before = bytes(&mut site);
    site.report(61, &readings);
    assert!(bytes(&mut site) - before < 61 * 100, "{} bytes", bytes(&mut site) - before);
    assert_eq!(site["a"].lines("n"), ["1000 20.0"; 7]);
    assert_eq!(site["a"].story("frost"), [State::Unknown, State::Clear]);
}

#[test]
fn phenomena_over_with_keep_their_ids_and_epoch_through_a_clean_restart() {
    let mut site = site("a", 3600);
    let with = "WITH w AS (SELECT sensor, avg(t) AS m FROM sensors WINDOW 5 s EVERY 2 s)";
    site.add_query("a", "hot", &format!("{with} DETECT PHENOMENA IN m WINDOW 2 s"));
    site.report(10, &["a s.t 30", "a z.t 30"]);
    site.restart("a");
    site.report(10, &["a s.t 30", "a z.t 30"]);
    site.run(10);
    let told = site["a"].published.iter().map(|it| (it.line["event"].as_str().unwrap(), it.epoch));
    let epoch = site["a"].published[0].epoch;
    assert_eq!(Vec::from_iter(told), [("appear", epoch), ("disappear", epoch)]);
}

#[test]
fn a_jump_of_the_clock_makes_up_only_so_many_idle_ticks() {
    let mut site = Site::of("a", |_, it| it.config.ticks.limits.idle_ticks = 5);
    site.add_query("a", "sum", "SELECT sum(t) FROM sensors SINCE '2020-01-01' EVERY 1 s");
    site.sense("a", "s.t", 1);
    site["a"].lead = Span::from_secs(1_000_000_000);
    site.turn("a", |_| {});
    assert_eq!(site["a"].lines("sum").len(), 5);
}

#[test]
fn an_explanation_says_what_a_row_is_where_it_runs_and_what_is_amiss() {
    let mut site = site("a b>a", 3600);
    for _ in 0..3 {
        site.report(1, &["a mast.t 1", "b far.t 1"]);
        site.run(29);
    }
    site.add_query(
        "a",
        "q",
        "SELECT avg(t) FROM sensors WHERE sensor <> 'msat' WINDOW 10 s EVERY 1 min",
    );
    let Explanation { rows, places, warnings } = Explanation::of("q", site["a"].engine()).unwrap();
    assert_eq!(rows, ["one row for all 2 sensors together"]);
    assert_eq!(
        places,
        ["`a` merges the partial aggregates, and judges the rows", "`b` sends partial aggregates"]
    );
    assert_eq!(warnings[0], "no sensor has the id `msat`; the nearest is `mast`");
    assert!(
        warnings[1]
            .starts_with("`mast` reports less often than `WINDOW 10 s`, down to about every 30 s")
    );
}
