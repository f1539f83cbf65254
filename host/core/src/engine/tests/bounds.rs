//! What an engine holds follows its job, and what it lets go is counted.

use super::site::Site;
use crate::Span;
use crate::engine::State::{Active, Clear, Unknown};
use crate::engine::sensors::MAX_SILENT;
use crate::engine::{Input, Sample};

fn own(site: &mut Site) -> Vec<String> {
    let sensors = &site["a"].engine().sensors;
    sensors.own().map(|(sensor, ..)| sensors.directory.name(sensor).to_owned()).collect()
}

/// One reading from each of so many sensors, which are never heard again.
fn pass_by(site: &mut Site, count: usize) {
    site.turn("a", |engine| {
        for sensor in (0..count).map(|number| format!("passer{number}")) {
            let sample = Sample { sensor: &sensor, quantity: "t", time: None, value: 9.0 };
            engine.take(0, Input::Sample(sample));
        }
    });
}

#[test]
fn a_silent_sensor_is_forgotten_only_if_its_entry_says_so_and_may_come_back() {
    for forget_after in [None, Some(Span::from_secs(100))] {
        let mut site = Site::of("a", |_, it| it.config.entries[0].forget_after = forget_after);
        site.add_query("a", "q", "SELECT * FROM t WHERE value < 2 WINDOW 2 s");
        site.report(3, &["a gone.t -3", "a stays.t 9"]);
        site.report(95, &["a stays.t 9"]);
        assert_eq!(own(&mut site), ["gone", "stays"]);
        site.report(10, &["a stays.t 9"]);
        let (left, last) = forget_after.map_or((2, Unknown), |_| (1, Clear));
        assert_eq!((own(&mut site).len(), site["a"].story("q").pop()), (left, Some(last)));
        site.report(1, &["a gone.t -3"]);
        assert_eq!((own(&mut site).len(), site["a"].story("q").pop()), (2, Some(Active)));
    }
}

#[test]
fn of_too_many_silent_sensors_those_heard_only_once_go_first_and_are_counted() {
    let mut site = Site::plain("a");
    site.report(5, &["a regular.t 9"]);
    pass_by(&mut site, MAX_SILENT + 4);
    site.run(70);
    let own = own(&mut site);
    assert_eq!((own.len(), &*own[0]), (MAX_SILENT, "regular"));
    assert_eq!(site["a"].engine().sensors.crowded_out, 5);
}

#[test]
fn a_query_that_fills_the_memory_counts_what_it_turns_away_and_leaves_room_for_another() {
    let mut site = Site::of("a", |_, it| it.config.memory = 40_000);
    site.add_query("a", "large", "DETECT PHENOMENA IN t WINDOW 1 h");
    site.add_query("a", "small", "DETECT PHENOMENA IN t WINDOW 5 s");
    site.report(1000, &["a s.t 9"]);
    let mut overflow = |query| site["a"].query(query).execution.losses().overflow;
    assert!((1..1000).contains(&overflow("large")));
    assert_eq!(overflow("small"), 0);
}
