//! What gateways agree on, and what they fetch for each other.

use super::site::Site;
use crate::Span;
use crate::engine::{PROTOCOL, State};

#[test]
fn neighbours_agree_on_a_protocol_by_themselves_and_others_when_asked() {
    let mut site = Site::plain("a b>a c>b");
    site.run(2);
    let agreed = |site: &mut Site| ["b", "c"].map(|node| site["a"].engine().protocol(node));
    assert_eq!(agreed(&mut site), [Some(PROTOCOL), None]);
    site.turn("a", |engine| engine.ask_protocol("c"));
    site.run(1);
    assert_eq!(agreed(&mut site), [Some(PROTOCOL); 2]);

    // It may have been upgraded, or taken back.
    site.restart("c");
    site.run(3);
    assert_eq!(agreed(&mut site), [Some(PROTOCOL), None]);
}

#[test]
fn a_recording_pulls_every_quantity_of_the_site_until_it_ends() {
    let mut site = Site::plain("a b>a c>b");
    site.sense("c", "s.t", 1);
    site.run(1);
    site.turn("a", |engine| engine.set_recording(true));
    ["s.t", "s.new"].into_iter().for_each(|series| site.sense("c", series, 2));
    site.run(2);
    assert_eq!(site["a"].engine().readings, 2);
    site.turn("a", |engine| engine.set_recording(false));
    site.run(1);
    site.sense("c", "s.t", 3);
    site.run(1);
    assert_eq!(site["a"].engine().readings, 2);
}

#[test]
fn a_gateway_keeps_none_of_its_own_readings_in_memory_for_its_neighbours() {
    let mut site = Site::plain("a b>a");
    (0..100).for_each(|value| site.sense("b", "s.t", value));
    assert_eq!(site["b"].engine().overlay.counters().retained, 0);
}

#[test]
fn a_child_is_out_of_reach_until_it_has_read_the_past_that_its_parent_lost() {
    let mut site = Site::plain("a b>a");
    site.add_query("a", "frost", "SELECT * FROM t WHERE value < 2 WINDOW 1 h");
    site.sense("b", "s.t", 9);
    site.run(10);
    // The parent's disk is replaced, so what the child has let go of can come only from its history.
    site.sense("b", "s.t", -3);
    site.run(10);
    site["a"].lose_history();
    (site["a"].engine, site["b"].is_disk_slow) = (None, true);
    site.restart("a");
    site["a"].states.clear();
    site.run(10);
    assert_eq!(site["a"].story("frost"), [State::Unknown]);
    site["b"].is_disk_slow = false;
    site.run(3);
    assert_eq!(site["a"].story("frost"), [State::Unknown, State::Active]);
}

#[test]
fn an_alarm_is_raised_ahead_of_a_backlog_on_a_slow_link() {
    let mut site = Site::of("a b>a", |_, it| it.config.overlay.pace.batch = Span::from_secs(10));
    site.add_query("a", "log", "SELECT * FROM wind");
    site.add_query("a", "frost", "ALARM WHEN t < 0 GROUP BY sensor WINDOW 1 h");
    site.report(3, &["b s.t 5", "b s.wind 0"]);
    site.cut_off.insert("b".into());
    for _ in 0..20_000 {
        let value = site.rng.i32(..);
        site.sense("b", "s.wind", value);
        site.run_for(Span::from_millis(2));
    }
    site.sense("b", "s.t", -2);
    (site.wires.rate, site.cut_off) = (Some(4000), Default::default());
    site.run(15);
    assert_eq!(site["a"].story("frost").last(), Some(&State::Active));
    assert!((1000..15_000).contains(&site["a"].values("log").len()));
}
