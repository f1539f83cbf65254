//! Pins and MQTT outputs.

use std::collections::BTreeSet;

use super::*;

const MACHINES: &str = "topic: 'cmnd/{block}/POWER', active: ON, clear: OFF";

/// Gives `n1` two seconds of frost (`A`), warmth (`c`) or silence (`?`) for each letter, and draws pin 17
/// (`#` for high) after each.
fn trace(bench: &mut Bench, states: &str) -> String {
    let step = |letter| {
        match letter {
            'A' => bench.run(2, "-1 5 5"),
            'c' => bench.run(2, "5 5 5"),
            _ => bench.run(4, "- 5 5"),
        }
        if bench.board.pin(17).unwrap() { '#' } else { '_' }
    };
    states.chars().map(step).collect()
}

#[test]
fn a_pin_keeps_its_minimum_times_from_the_start_and_skips_what_ended_meanwhile() {
    let mut bench = Bench::new(OLDER, "gpio: {pin: 17, min_on: 8s, min_off: 4s}");
    let states = "AAAccccAAAAAAAcAccc";
    let levels = "__####__######_____";
    assert_eq!(trace(&mut bench, states), levels);
    assert_eq!(bench.gateway().outputs.deadline(), None);
}

#[test]
fn a_pin_does_as_it_is_told_while_the_state_is_unknown() {
    for (keys, levels) in
        [("", "_#___"), ("on_unknown: on", "###_#"), ("on_unknown: hold", "_##__")]
    {
        let mut bench =
            Bench::new("ALARM WHEN min(t) < 0 WINDOW 1 s", &format!("gpio: {{pin: 17, {keys}}}"));
        assert_eq!(trace(&mut bench, "?A?c?"), levels, "{keys}");
    }
}

#[test]
fn an_active_low_pin_is_high_at_the_start_and_after_a_stop_whatever_its_minimum() {
    let mut bench = Bench::new(OLDER, "gpio: {pin: 17, active_low: true, min_on: 1h}");
    assert_eq!(bench.board.pin(17), Some(true));
    assert_eq!(trace(&mut bench, "cAc"), "#__");
    bench.gateway().outputs.stop();
    assert_eq!(bench.board.pin(17), Some(true));
}

#[test]
fn a_reload_retunes_a_pin_without_a_glitch_and_can_move_it_to_another_query() {
    let mut bench = Bench::new(OLDER, "gpio: {pin: 17, min_on: 1h}");
    assert_eq!(trace(&mut bench, "Ac"), "##");
    bench.load(manifest("frost", OLDER, "gpio: {pin: 17, min_on: 7s}"));
    assert_eq!(trace(&mut bench, "ccA"), "#_#");
    bench.load(manifest("dew", OLDER, "gpio: {pin: 17}"));
    assert_eq!(bench.board.pin(17), Some(false));
    assert_eq!(trace(&mut bench, "A"), "#");
}

#[test]
fn a_pin_that_cannot_be_opened_is_reported_and_tried_again() {
    let board = Simulation::new();
    let taken = board.buses().output(17, false).unwrap();
    let mut bench = Bench::on(board, OLDER, "gpio: {pin: 17}");
    bench.run(1, "-1 5 5");
    let status = bench.gateway().outputs.status().remove(0);
    assert_eq!((status.on, status.counts.failures), (None, 1));
    assert!(status.counts.problem.unwrap().starts_with("GPIO 17 "));

    drop(taken);
    bench.run(11, "-1 5 5");
    assert_eq!(bench.board.pin(17), Some(true));
    assert_eq!(bench.gateway().outputs.status()[0].counts.problem, None);
}

#[test]
fn messages_go_out_on_a_change_after_a_reconnection_and_from_a_new_output() {
    let fan = r#"mqtt: {topic: fan, active: '{"by": "{sensor}", "on": {count}}', clear: OFF, retain: false}"#;
    let mut bench = Bench::new(OLDER, fan);
    bench.run(3, "- - -");
    bench.run(3, "-1 5 5");
    bench.run(3, "5 5 5");
    assert_eq!(bench.published(), [r#"fan {"by": "n1", "on": 1}"#, "fan OFF"]);
    assert_eq!(bench.gateway().outputs.restate(), [Message::new("fan", "OFF")]);
    bench.load(manifest("frost", OLDER, &format!("mqtt: {{topic: log, retain: true}}, {fan}")));
    bench.run(1, "5 5 5");
    assert_eq!(bench.messages, [Message::retained("log", "clear")]);
}

#[test]
fn only_the_embedded_broker_retains_unasked_and_forgets_again_when_the_output_goes() {
    let mut bench = Bench::new(OLDER, "mqtt: {topic: fan}");
    bench.run(1, "-1 5 5");
    let mut elsewhere = manifest("frost", OLDER, "mqtt: {topic: pump}");
    elsewhere.broker =
        Manifest::parse("{node: n, broker: 'mqtt://h'}", ".".as_ref()).unwrap().broker;
    bench.load(elsewhere);
    bench.run(1, "-1 5 5");
    bench.load(manifest("frost", OLDER, ""));
    let on_and_off = [Message::retained("fan", "active"), Message::retained("fan", "")];
    assert_eq!(bench.messages, [&on_and_off[..], &[Message::new("pump", "active")]].concat());
}

#[test]
fn on_stop_goes_out_at_a_stop_and_on_removal_but_not_on_an_edit() {
    let mut bench = Bench::new(OLDER, "mqtt: {topic: fan, active: ON, on_stop: '{node} OFF'}");
    bench.restart(1);
    assert_eq!(bench.published(), ["fan shed OFF"]);
    bench.load(manifest("frost", OLDER, "mqtt: {topic: fan, active: ON, on_stop: OFF}"));
    assert_eq!(bench.published(), NOTHING);
    bench.load(manifest("other", OLDER, ""));
    assert_eq!(bench.published(), ["fan OFF"]);
}

#[test]
fn a_topic_that_names_a_key_follows_each_row_within_its_minimum_times_whatever_is_silenced() {
    let mut bench =
        Bench::new(BLOCKS, &format!("mqtt: {{{MACHINES}, min_on: 10s}}, mqtt: {{topic: any}}"));
    bench.silence(None, 1000);
    bench.run(4, "5 5 5");
    assert_eq!(
        bench.published(),
        ["any unknown", "cmnd/north/POWER OFF", "cmnd/south/POWER OFF", "any clear"]
    );
    bench.run(3, "-1 5 5");
    assert_eq!(bench.published(), ["cmnd/north/POWER ON", "any active"]);
    bench.run(3, "5 5 -1");
    assert_eq!(bench.published(), ["cmnd/south/POWER ON"]);
    bench.run(15, "5 5 1");
    assert_eq!(bench.published(), ["cmnd/north/POWER OFF"]);
}

#[test]
fn a_device_does_as_it_is_told_while_its_row_is_in_doubt_and_a_restart_switches_nothing() {
    for (keys, when_silent) in
        [("", &[][..]), ("on_unknown: hold", &[]), ("on_unknown: off", &["cmnd/north/POWER OFF"])]
    {
        let mut bench = Bench::new(BLOCKS, &format!("mqtt: {{{MACHINES}, {keys}}}"));
        bench.run(4, "-1 5 5");
        bench.restart(2);
        bench.run(20, "-1 5 5");
        let north = |bench: &mut Bench| {
            Vec::from_iter(bench.published().into_iter().filter(|it| it.contains("north")))
        };
        assert_eq!(
            BTreeSet::from_iter(north(&mut bench)),
            ["cmnd/north/POWER ON".into()].into(),
            "{keys}"
        );
        bench.run(6, "- 5 5");
        assert_eq!(north(&mut bench), when_silent, "{keys}");
    }
}

#[test]
fn a_device_that_an_older_form_switched_on_is_the_one_that_it_switches_off() {
    let mut bench = Bench::new(OLDER, "mqtt: {topic: 'heat/{sensor}', active: ON, clear: OFF}");
    for values in ["5 5 5", "-1 5 5", "5 5 -1", "5 5 5"] {
        bench.run(3, values);
    }
    assert_eq!(bench.published(), ["heat/n1 ON", "heat/n1 OFF"]);
}
