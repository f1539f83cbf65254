//! Alarms on gateways: their states, and what restarts, outages, edits and dead sensors do to them.

use super::site::Site;
use crate::Span;
use crate::engine::Input;
use crate::engine::State::{Active, Clear, Unknown};

const COLDEST: &str = "SELECT min(t) AS low FROM sensors WINDOW 5 s ALARM WHEN low < 0";

fn site(tree: &str) -> Site {
    let mut site = Site::plain(tree);
    site.run_for(Span::from_millis(100));
    site
}

fn forget(site: &mut Site, id: &str) {
    site.turn("a", |engine| engine.forget(engine.sensors.directory.find_sensor(id).unwrap()));
}

fn doubts(site: &mut Site, query: &str) -> Vec<String> {
    let engine = site["a"].engine();
    let rows = engine.queries.get(query).unwrap().rows(&engine.sensors.directory);
    rows.filter_map(|(row, _)| row.doubt).collect()
}

#[test]
fn the_death_of_the_coldest_sensor_is_no_all_clear_until_it_is_forgotten() {
    let mut site = site("a");
    site.add_query("a", "frost", COLDEST);
    site.report(3, &["a cold.t -1", "a warm.t 5"]);
    site.report(20, &["a warm.t 5"]);
    assert_eq!(site["a"].story("frost"), [Unknown, Active, Unknown]);
    assert_eq!(doubts(&mut site, "frost"), ["sensor `cold` has gone silent since the raise"]);
    site.restart("a");
    site.report(70, &["a warm.t 5"]);
    assert_eq!(site["a"].lines("frost"), ["raise -1.0"]);

    forget(&mut site, "cold");
    site.report(3, &["a warm.t 5"]);
    site.restart("a");
    site.tell("a", Input::Expected(Some("cold"), "t"));
    site.report(70, &["a warm.t 5"]);
    assert_eq!(site["a"].lines("frost"), ["raise -1.0", "clear 5.0"]);
    assert_eq!(site["a"].story("frost").last(), Some(&Clear));
}

#[test]
fn an_acknowledgement_stops_silent_sensors_from_holding_a_row_and_outlives_a_restart() {
    let mut site = site("a");
    site.add_query("a", "frost", COLDEST);
    site.report(3, &["a dead.t -5", "a cold.t -1"]);
    site.report(10, &["a cold.t -1"]);
    site.turn("a", |engine| engine.acknowledge("frost", &Default::default()));
    site.restart("a");
    site.report(10, &["a cold.t 3"]);
    assert_eq!(site["a"].lines("frost"), ["raise -5.0", "clear 3.0"]);
}

#[test]
fn a_declared_or_named_sensor_belongs_after_one_window_though_it_never_reports() {
    let mut site = site("a b>a");
    site.tell("a", Input::Expected(Some("declared"), "t"));
    site.tell("b", Input::Expected(Some("far"), "t"));
    let sensors = "sensor IN ('declared', 'far', 'named', 'well')";
    site.add_query(
        "a",
        "dead",
        &format!("ALARM WHEN count(t) = 0 WHERE {sensors} GROUP BY sensor WINDOW 10 s"),
    );
    site.report(9, &["a well.t 1"]);
    assert_eq!(site["a"].lines("dead"), [""; 0]);
    site.report(4, &["a well.t 1"]);
    ["far", "named"].into_iter().for_each(|id| forget(&mut site, id));
    site.report(3, &["a well.t 1"]);
    let mut lines = site["a"].lines("dead");
    lines.sort();
    assert_eq!(
        lines,
        ["clear far 0", "clear named 0", "raise declared 0", "raise far 0", "raise named 0"]
    );
    assert_eq!(site["a"].query("dead").count(), 1);
}

#[test]
fn for_counts_from_the_registration_and_runs_on_through_a_restart() {
    let mut site = site("a");
    site.report(30, &["a s.t -1"]);
    site.add_query("a", "frost", "ALARM WHEN t < 0 FOR 20 s WINDOW 5 s");
    site.report(10, &["a s.t -1"]);
    site["a"].stop();
    site.run(6);
    site.restart("a");
    site.run(2);
    site.report(3, &["a s.t -1"]);
    assert_eq!(site["a"].lines("frost"), [""; 0]);
    site.report(2, &["a s.t -1"]);
    site["a"].commit(false);
    site["a"].engine = None;
    site.restart("a");
    site.report(30, &["a s.t -1"]);
    assert_eq!(
        (site["a"].lines("frost"), site["a"].query("frost").count()),
        (vec!["raise s -1.0".to_owned()], 1)
    );
}

#[test]
fn a_gateways_own_stop_is_not_the_death_of_its_sensors() {
    let mut site = site("a b>a");
    site.add_query("a", "dead", "ALARM WHEN count(t) = 0 GROUP BY sensor WINDOW 10 s");
    site.report(15, &["a near.t 1", "a dying.t 1", "b far.t 1"]);
    ["a", "b"].into_iter().for_each(|name| site[name].stop());
    site.run(100);
    ["a", "b"].into_iter().for_each(|name| site.restart(name));
    site.run(5);
    site.report(4, &["a near.t 1", "b far.t 1"]);
    assert_eq!(site["a"].lines("dead"), [""; 0]);
    site.report(4, &["a near.t 1", "b far.t 1"]);
    assert_eq!(site["a"].lines("dead"), ["raise dying 0"]);
}

#[test]
fn an_outage_puts_rows_in_doubt_and_the_events_of_single_sensors_come_afterwards() {
    let mut site = site("a b>a");
    site.add_query("a", "each", "ALARM WHEN t < 0 WINDOW 5 s");
    site.add_query("a", "all", COLDEST);
    site.report(5, &["a near.t 5", "b far.t -1"]);
    site.cut_off.insert("b".into());
    site.report(30, &["a near.t 5", "b far.t 2"]);
    site.report(30, &["a near.t 5", "b far.t -2"]);
    for query in ["each", "all"] {
        assert_eq!(site["a"].story(query).last(), Some(&Unknown), "{query}");
        assert!(doubts(&mut site, query)[0].ends_with("is out of reach"), "{query}");
    }
    site.cut_off.clear();
    site.report(10, &["a near.t 5", "b far.t -2"]);
    assert_eq!(
        site["a"].lines("each"),
        ["raise far -1.0", "clear far 2.0 late", "raise far -2.0 late"]
    );
    assert_eq!(site["a"].lines("all"), ["raise -1.0"]);
    for query in ["each", "all"] {
        assert_eq!(site["a"].story(query), [Unknown, Active, Unknown, Active], "{query}");
    }
}

#[test]
fn moving_a_threshold_keeps_the_raised_rows_and_the_state() {
    let mut site = site("a b>a");
    let readings = &["a cold.t -5", "a cool.t -1", "b far.t -5"];
    site.add_query("a", "frost", "ALARM WHEN t < 0 WINDOW 5 s");
    site.report(3, readings);
    site.add_query("a", "frost", "ALARM WHEN t < -2 WINDOW 5 s");
    site.report(3, readings);
    // Now it needs every reading in one place.
    site.add_query("a", "frost", "SELECT t FROM sensors ALARM WHEN t < avg(t) OVER () WINDOW 5 s");
    site.report(8, readings);
    assert_eq!(site["a"].lines("frost")[3..], ["clear cool -1.0"]);
    assert_eq!(
        (site["a"].story("frost"), site["a"].query("frost").count()),
        (vec![Unknown, Active], 2)
    );
    assert!(site["a"].published.iter().all(|it| it.epoch == site["a"].published[0].epoch));

    site.add_query("a", "frost", COLDEST);
    site.report(3, readings);
    assert_eq!(site["a"].lines("frost")[4..], ["raise -5.0"]);
    assert_ne!(site["a"].published[4].epoch, site["a"].published[0].epoch);
}

#[test]
fn readings_that_find_no_room_are_counted_and_leave_their_row_in_doubt() {
    let mut site = Site::of("a", |_, it| {
        (it.config.ticks.limits.bytes, it.config.ticks.limits.sensors) = (500, 1)
    });
    site.add_query("a", "q", "ALARM WHEN min(t) < 0 WINDOW 20 s");
    site.report(6, &["a s.t 5"]);
    assert_eq!(
        (site["a"].story("q").last(), site["a"].query("q").losses().overflow),
        (Some(&Clear), 0)
    );
    site.report(3, &["a s.t 5"]);
    let lost = site["a"].query("q").losses().overflow;
    assert_eq!(doubts(&mut site, "q"), ["there was no room for some readings of sensor `s`"]);
    site.report(1, &["a another.t -5"]);
    assert!(lost > 0 && site["a"].query("q").losses().overflow == lost + 1);
    assert_eq!(site["a"].story("q").last(), Some(&Unknown));
}

#[test]
fn a_row_that_another_gateway_judges_shows_its_present_columns_and_takes_an_acknowledgement() {
    let mut site = site("a b>a");
    site.add_query("a", "frost", "ALARM WHEN t < 0 WINDOW 10 s");
    site.report(5, &["b cold.t -1", "b warm.t 5"]);
    site.turn("a", |engine| engine.acknowledge("frost", &[Some("cold".into())].into()));
    site.report(8, &["b cold.t -4", "b warm.t 5"]);
    let engine = site["a"].engine();
    let rows = engine.queries.get("frost").unwrap().rows(&engine.sensors.directory);
    let rows = Vec::from_iter(rows.map(|(row, cells)| {
        format!("{:?} {} {cells:?}", row.key[0].as_deref().unwrap(), row.acknowledged)
    }));
    assert_eq!(rows, [r#""cold" true [Number(-4.0)]"#, r#""warm" false []"#]);
}
