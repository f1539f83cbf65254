//! What a webhook tells, and when.

use super::*;

const LINE: &str = "body: '{event} {block} {low:.1}'";

#[test]
fn each_row_is_told_once_and_those_of_one_tick_or_one_gathering_share_a_post() {
    let mut bench = Bench::with_webhook(BLOCKS, LINE);
    for values in ["-1 5 5", "-1 5 -4", "1 5 1", "5 5 5"] {
        bench.run(3, values);
    }
    assert_eq!(
        bench.bodies(),
        ["raise north -1.0", "raise south -4.0", "clear north 5.0\nclear south 5.0"]
    );

    let mut bench = Bench::with_webhook(BLOCKS, &format!("{LINE}, gather: 30s"));
    bench.run(20, "-1 5 5");
    bench.run(9, "-1 5 -4");
    assert_eq!(bench.bodies(), NOTHING);
    bench.run(3, "-1 5 -4");
    assert_eq!(bench.bodies(), ["raise north -1.0\nraise south -4.0"]);
}

#[test]
fn an_older_form_is_quiet_at_the_start_and_then_posts_each_change_with_the_result_that_made_it() {
    let mut bench = Bench::new(
        OLDER,
        "webhook: {url: 'http://phone', body: '{state} {count}'}, webhook: {url: 'http://pager', body: '{state} at {sensor} ({tag.block}): {value}'}",
    );
    for values in ["- - -", "5 5 5", "5 -1.5 -3", "5 - 5", "5 5 5"] {
        bench.run(4, values);
    }
    let (phone, pager): (Vec<_>, Vec<_>) =
        bench.posts().into_iter().partition(|it| it.url.contains("phone"));
    assert_eq!(
        Vec::from_iter(phone.iter().map(|it| &*it.body)),
        ["active 2", "clear 0", "unknown 0", "clear 0"]
    );
    assert_eq!(pager[0].body, "active at n2 (north): -1.5");
    assert_eq!(pager[2].body, "frost is unknown on shed: no word from sensor n2, since 03:00");
}

#[test]
fn a_row_repeats_with_its_present_values_until_it_is_acknowledged() {
    let mut bench = Bench::with_webhook(BLOCKS, "body: '{message}', repeat: 1min");
    bench.run(50, "-1 5 5");
    bench.run(50, "-2.345 5 5");
    bench.acknowledge();
    bench.run(200, "-3 5 5");
    bench.run(3, "5 5 5");
    assert_eq!(
        bench.bodies(),
        [
            "frost is raised for block north: low -1, since 03:00",
            "frost is still raised for block north: low -2.35, since 03:00",
            "frost has cleared for block north: low 5, at 03:05",
        ]
    );
}

#[test]
fn a_second_phone_hears_only_of_what_nobody_has_acknowledged_in_time() {
    let mut bench = Bench::with_webhook(BLOCKS, &format!("{LINE}, after: 20s"));
    bench.run(15, "-1 5 5");
    bench.acknowledge();
    bench.run(19, "-1 5 -2");
    assert_eq!(bench.bodies(), NOTHING);
    bench.run(5, "-1 5 -3");
    bench.run(3, "5 5 5");
    assert_eq!(bench.bodies(), ["raise south -3.0", "clear south 5.0"]);
}

#[test]
fn news_of_unknown_is_held_back_and_names_each_sensor_that_falls_silent() {
    let mut bench = Bench::with_webhook(BLOCKS, "body: 'Frost in {block}', unknown_after: 20s");
    bench.run(15, "- 5 5");
    bench.run(30, "5 5 5");
    assert_eq!(bench.bodies(), NOTHING);
    for values in ["- 5 5", "- 5 -", "5 5 5"] {
        bench.run(30, values);
    }
    assert_eq!(
        bench.bodies(),
        [
            "frost is unknown on shed: no word from sensor n1, since 03:00",
            "frost is unknown on shed: no word from sensor n1, sensor s1, since 03:00",
            "frost hears all its sensors again, and is clear",
        ]
    );
}

#[test]
fn the_death_of_the_coldest_sensor_is_told_while_another_row_is_raised_and_is_no_all_clear() {
    let mut bench = Bench::with_webhook(BLOCKS, "body: '{message}', unknown_after: 5s");
    bench.run(3, "-4 5 -1");
    bench.posts();
    bench.run(60, "- 5 -1");
    assert_eq!(
        bench.bodies(),
        ["frost is partly unknown on shed: no word from sensor n1, since 03:00"]
    );
}

#[test]
fn a_silence_mutes_its_sensors_and_what_is_left_of_them_is_posted_when_it_ends() {
    let mut bench = Bench::with_webhook(BLOCKS, LINE);
    bench.silence(Some("tag.block = 'north'"), 30);
    for values in ["-1 5 -1", "5 5 -1", "- 5 5", "-2 5 5"] {
        bench.run(5, values);
    }
    assert_eq!(bench.bodies(), ["raise south -1.0", "clear south 5.0"]);
    bench.restart(1);
    bench.run(8, "-3 5 5");
    assert_eq!(bench.bodies(), NOTHING);
    bench.run(3, "-3 5 5");
    assert_eq!(bench.bodies(), ["raise north -3.0"]);

    bench.silence(None, 10);
    bench.run(9, "5 5 5");
    assert_eq!(bench.bodies(), NOTHING);
    bench.run(3, "5 5 5");
    assert_eq!(bench.bodies(), ["clear north 5.0"]);
}

#[test]
fn a_silence_of_one_sensor_does_not_hide_another_behind_an_older_form() {
    let mut bench = Bench::with_webhook(OLDER, "body: '{sensor}'");
    bench.silence(Some("sensor = 'n1'"), 1000);
    bench.run(5, "-1 5 5");
    assert_eq!(bench.bodies(), NOTHING);
    bench.run(5, "-1 5 -2");
    assert_eq!(bench.bodies(), ["s1"]);
}

#[test]
fn a_restart_posts_nothing_again_and_what_ended_meanwhile_gets_its_all_clear() {
    for sql in [OLDER, BLOCKS] {
        let mut bench = Bench::with_webhook(sql, "body: '{state}'");
        bench.run(3, "-1 5 5");
        bench.restart(2);
        bench.run(3, "- - -");
        bench.run(30, "-1 5 5");
        assert_eq!(bench.bodies(), ["active"], "{sql}");
        bench.restart(60);
        bench.run(30, "5 5 5");
        assert_eq!(bench.bodies(), ["clear"], "{sql}");
    }
}

#[test]
fn an_edit_of_the_keys_gives_no_all_clear_until_all_is_clear() {
    let mut bench = Bench::with_webhook(BLOCKS, "body: '{event} {tag.block}'");
    bench.run(3, "-1 5 5");
    let outputs = "webhook: {url: 'http://phone/frost', body: '{event} {tag.block}'}";
    bench.load(manifest("frost", "ALARM WHEN t < 0 WINDOW 1 s", outputs));
    bench.run(10, "-1 5 5");
    assert_eq!(bench.bodies(), ["raise north"; 2]);
    bench.run(3, "5 5 5");
    assert_eq!(bench.bodies(), ["clear north\nclear north"]);
}
