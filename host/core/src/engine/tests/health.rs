//! An outage never looks like an all-clear, and a sensor's trouble is its own.

use super::site::{Site, trouble};
use crate::Span;
use crate::engine::State::{Active, Clear, Unknown};
use crate::engine::{Declared, Faulty, Health, Input, Sample};

const FROST: &str = "SELECT * FROM t WHERE value < 2 WINDOW 2 s";

/// Runs `story` with the sensors on the query's own gateway, and then two links away.
fn near_and_far(sql: &str, story: impl Fn(&mut Site, &str)) {
    for owner in ["a", "c"] {
        let mut site = Site::plain("a b>a c>b");
        site.add_query("a", "q", sql);
        story(&mut site, owner);
    }
}

/// Has `series` report `value` once a second.
fn report(site: &mut Site, owner: &str, series: &[&str], value: i32, seconds: i64) {
    for _ in 0..seconds {
        series.iter().for_each(|series| site.sense(owner, series, value));
        site.run(1);
    }
}

/// The states since it was first active.
fn since_active(site: &Site) -> Vec<crate::engine::State> {
    site["a"].story("q").into_iter().skip_while(|&state| state != Active).collect()
}

fn health(site: &mut Site, sensor: &str) -> (Health, Option<String>) {
    let sensors = &site["a"].engine().sensors;
    let diagnosis =
        sensors.diagnose(0, sensors.get(sensors.directory.find_sensor(sensor).unwrap()).unwrap());
    (diagnosis.health, diagnosis.reason)
}

#[test]
fn a_held_value_that_runs_out_while_cold_is_no_all_clear() {
    near_and_far(FROST, |site, owner| {
        report(site, owner, &["s.t"], -3, 5);
        site.tell(owner, Input::Lapsed("s", "t"));
        site.run(20);
        assert_eq!(since_active(site), [Active, Unknown]);
        report(site, owner, &["s.t"], 9, 1);
        assert_eq!(since_active(site), [Active, Unknown, Clear]);
    });
}

#[test]
fn a_sensor_that_fails_while_cold_is_no_all_clear_though_it_says_so_only_once() {
    near_and_far(FROST, |site, owner| {
        report(site, owner, &["s.t"], -3, 3);
        site.fail(owner, "s.t");
        site.run(20);
        assert_eq!(since_active(site), [Active, Unknown]);
    });
}

#[test]
fn one_fault_among_readings_changes_nothing_and_two_in_a_row_do() {
    near_and_far("SELECT * FROM t WHERE value < 2 WINDOW 1 min", |site, owner| {
        report(site, owner, &["s.t"], 9, 2);
        site["a"].states.clear();
        site.fail(owner, "s.t");
        site.run(2);
        report(site, owner, &["s.t"], 9, 2);
        assert_eq!(site["a"].story("q"), []);
        (0..2).for_each(|_| site.fail(owner, "s.t"));
        site.run(1);
        assert_eq!(site["a"].story("q"), [Unknown]);
    });
}

#[test]
fn a_sensor_that_has_sent_nothing_but_a_fault_makes_its_query_unknown() {
    near_and_far(FROST, |site, owner| {
        report(site, owner, &["good.t"], 9, 2);
        site.fail(owner, "bad.t");
        report(site, owner, &["good.t"], 9, 1);
        assert_eq!(site["a"].query("q").report().unwrap().state, Unknown);
        assert!(site["a"].reasons("q").starts_with("nothing comes from sensor `bad`"));
    });
}

#[test]
fn so_does_one_whose_readings_are_all_from_the_future_or_long_expired() {
    for hours in [1, -1] {
        near_and_far(FROST, |site, owner| {
            report(site, owner, &["good.t"], 9, 2);
            let time = Some(site.now + Span::from_secs(hours * 3600));
            site.tell(
                owner,
                Input::Sample(Sample { sensor: "bad", quantity: "t", time, value: 9.0 }),
            );
            report(site, owner, &["good.t"], 9, 2);
            assert!(site["a"].reasons("q").starts_with("nothing comes from sensor `bad`"));
            report(site, owner, &["bad.t"], 9, 1);
            assert_eq!(site["a"].story("q").last(), Some(&Clear));
        });
    }
}

#[test]
fn a_sensor_that_is_asked_for_by_id_has_to_report_before_an_all_clear() {
    for is_declared in [false, true] {
        near_and_far(
            "SELECT * FROM t WHERE sensor IN ('s', 'r') AND value < 2 WINDOW 2 s",
            |site, owner| {
                if is_declared {
                    site.tell(owner, Input::Expected(Some("r"), "t"));
                }
                report(site, owner, &["s.t", "r.h"], 9, 3);
                assert_eq!(site["a"].story("q"), [Unknown]);
                assert_eq!(site["a"].reasons("q"), "sensor `r` has never reported `t`");
                report(site, owner, &["r.t"], 9, 1);
                assert_eq!(site["a"].story("q"), [Unknown, Clear]);
            },
        );
    }
}

#[test]
fn a_sensor_that_is_only_declared_gives_no_all_clear() {
    near_and_far(FROST, |site, owner| {
        site.tell(owner, Input::Expected(Some("s"), "t"));
        site.run(5);
        assert_eq!(site["a"].story("q"), [Unknown]);
    });
}

#[test]
fn a_quantity_that_is_lacking_or_faulty_harms_only_the_queries_on_it() {
    for is_faulty in [false, true] {
        near_and_far(FROST, |site, owner| {
            site.add_query("a", "damp", "SELECT * FROM h WHERE value > 90 WINDOW 2 s");
            site.tell(owner, Input::Expected(Some("s"), "h"));
            if is_faulty {
                site.fail(owner, "s.h");
            }
            report(site, owner, &["s.t", "r.h"], 9, 70);
            assert_eq!(site["a"].story("q"), [Unknown, Clear]);
            assert!(site["a"].reasons("damp").starts_with("nothing comes from sensor `s`"));
        });
    }
}

#[test]
fn a_sensor_that_lacks_one_quantity_is_well_and_says_which() {
    let mut site = Site::plain("a");
    site.tell("a", Input::Expected(Some("s"), "h"));
    report(&mut site, "a", &["s.t"], 9, 70);
    assert_eq!(health(&mut site, "s"), (Health::Ok, Some("no `h` has come for too long".into())));
    site.run(70);
    assert_eq!(health(&mut site, "s").0, Health::Silent);
}

#[test]
fn a_fault_marks_the_sensors_that_it_is_laid_at_and_no_others() {
    let mut site = Site::plain("a");
    let declared =
        ["s", "r"].map(|sensor| Declared { sensor, position: None, quantities: vec!["t"] });
    site.tell("a", Input::Declared(declared.into()));
    let faults = [Faulty::Entry, Faulty::Sensor("r", vec!["t"]), Faulty::Device];
    let healths = faults.map(|faulty| {
        report(&mut site, "a", &["s.t", "r.t"], 9, 1);
        site.tell("a", Input::Fault(faulty, trouble()));
        ["s", "r"].map(|sensor| health(&mut site, sensor).0)
    });
    let (ok, unhealthy) = (Health::Ok, Health::Unhealthy);
    assert_eq!(healths, [[ok, ok], [ok, unhealthy], [unhealthy, unhealthy]]);
    assert_eq!(site["a"].engine().sensors.faults, 3);
}
