//! What crosses which link, and what a plan says of it.

use super::network::Network;
use super::station::Process;
use crate::Span;
use crate::overlay::{Asker, Config, Flow, Outage, RemoteSensor};

const FROST: &str = "SELECT * FROM temp t, wind w WHERE t.value < 2 AND w.value < 1 WINDOW 10 s";

/// `a` hangs from `b`, whose two leaves measure `temp` and `wind`.
fn fork() -> Network {
    let mut network = Network::of("a>b b c>b d>b");
    network.publish("c", "s1", "temp", 99);
    network.publish("d", "s2", "wind", 99);
    network.run(1);
    network
}

#[test]
fn a_join_runs_where_its_sources_meet() {
    let mut network = fork();
    network.subscribe("a", "frost", FROST);
    network.publish("c", "s1", "temp", 1);
    network.publish("c", "s1", "temp", 5);
    network.run(20);
    assert_eq!(
        (network.link("c", "b").sent.readings, network.link("b", "a").sent.readings),
        (1, 0)
    );

    network.publish("c", "s1", "temp", -1);
    network.publish("d", "s2", "wind", 0);
    network.run(1);
    assert_eq!(network.values("a", "frost"), [-1, 0]);
    assert_eq!(network.link("b", "a").sent.readings, 2);
    insta::assert_snapshot!(
        serde_json::to_string_pretty(&network.placement("a", "frost")).unwrap()
    );
}

#[test]
fn a_reading_crosses_a_link_once_however_many_want_it() {
    let mut network = fork();
    for (node, least) in [("a", 3), ("a", 2), ("b", 1), ("d", 0)] {
        network.subscribe(
            node,
            &format!("over {least}"),
            &format!("SELECT * FROM temp WHERE value > {least}"),
        );
        network.run(1);
    }
    network.publish("c", "s1", "temp", 9);
    network.run(1);
    assert_eq!(
        (network.link("c", "b").sent.fragments, network.link("b", "c").sent.fragments),
        (0, 4)
    );
    assert_eq!(
        (network.link("c", "b").sent.readings, network.link("b", "a").sent.readings),
        (1, 1)
    );
    assert_eq!((network.values("a", "over 2"), network.values("d", "over 0")), (vec![9], vec![9]));
}

#[test]
fn a_fragment_is_held_back_while_others_cover_it_together() {
    let mut network = fork();
    network.subscribe("a", "low", "SELECT * FROM temp WHERE value < 5");
    network.run(1);
    network.subscribe("b", "high", "SELECT * FROM temp WHERE value >= 5");
    network.subscribe("b", "mid", "SELECT * FROM temp WHERE value BETWEEN 3 AND 7");
    network.run(1);
    let covering = [Asker::Query("high".into()), Asker::Neighbour("a".into())];
    assert_eq!(network.placement("b", "mid").fragments[0].covered_by, covering);
    assert_eq!(network.link("b", "c").sent.fragments, 2);

    network.station("a").unsubscribe("low");
    network.run(1);
    for value in [2, 4, 6] {
        network.publish("c", "s1", "temp", value);
    }
    network.run(1);
    assert_eq!(network.placement("b", "mid").fragments[0].covered_by, []);
    assert_eq!((network.values("b", "mid"), network.link("c", "b").sent.readings), (vec![4, 6], 2));
}

#[test]
fn a_subscription_waits_for_a_source_and_then_catches_up() {
    let mut network = Network::of("a b>a c>b");
    network.subscribe("a", "frost", FROST);
    network.publish("b", "s1", "temp", 1);
    network.run(1);
    let plan = network.placement("a", "frost");
    assert_eq!((plan.terms[0].sensors, plan.terms[1].sensors, plan.fragments.len()), (1, 0, 0));

    network.publish("c", "s2", "wind", 0);
    network.run(1);
    assert_eq!(network.values("a", "frost"), [1, 0]);
}

#[test]
fn a_phenomenon_query_pulls_its_term_from_afar() {
    let mut network = fork();
    network.subscribe("a", "heat", "DETECT PHENOMENA IN temp WHERE value > 30 WINDOW 1 min");
    network.publish("c", "s1", "temp", 30);
    network.publish("c", "s1", "temp", 31);
    network.run(1);
    assert_eq!(network.link("a", "b").received.readings, 1);
    assert_eq!(network.placement("a", "heat").fragments[0].runs_at, "c");
}

#[test]
fn a_withdrawn_source_counts_until_its_readings_have_expired() {
    let mut network = Network::configured("a b>a", |config| config.history = Span::from_secs(60));
    network.subscribe("a", "frost", FROST);
    network.publish("b", "s1", "temp", 1);
    let now = network.now;
    network.station("b").withdraw("s1", now);
    network.run(5);
    network.publish("b", "s2", "wind", 0);
    network.run(1);
    assert_eq!(network.values("a", "frost"), [1, 0]);

    network.run(80);
    assert_eq!(
        (network.placement("a", "frost").terms[0].sensors, network.overlay("a").owner("s1")),
        (0, None)
    );
    assert_eq!(network.overlay("b").counters().retained, 0);
}

#[test]
fn a_change_of_tags_reaches_the_subscriber() {
    let mut network = fork();
    network.subscribe("a", "roof", "SELECT * FROM temp WHERE tag.zone = 'roof'");
    network.run(1);
    let directory = &mut network.process("c").directory;
    directory.describe(
        directory.find_sensor("s1").unwrap(),
        None,
        [("zone".into(), "roof".into())].into(),
    );
    network.run(1);
    assert_eq!(network.placement("a", "roof").terms[0].nodes, ["c"]);
}

#[test]
fn an_outage_is_told_only_to_the_queries_that_depend_on_it() {
    let mut network = fork();
    network.subscribe("a", "temp", "SELECT * FROM temp");
    network.subscribe("a", "wind", "SELECT * FROM wind");
    network.kill("c");
    network.run(21);
    let unreachable = [Outage::Node("c".into())];
    assert_eq!(
        (network.outages("a", "temp"), network.outages("a", "wind")),
        (unreachable.to_vec(), vec![])
    );

    let process = network.process("d");
    let (sensor, quantity) =
        (process.directory.find_sensor("s2"), process.directory.find_quantity("wind"));
    process.overlay.advertise(sensor.unwrap(), quantity.unwrap(), Flow::Silent);
    network.run(5);
    assert_eq!(network.outages("a", "wind"), [Outage::Sensor("s2".into())]);

    network.cut_off.insert("a".into());
    network.restart("a");
    network.run(1);
    assert_eq!(
        network.outages("a", "temp"),
        unreachable,
        "a restart must not look like an all-clear"
    );
}

#[test]
fn a_gateway_that_is_gone_for_good_can_be_forgotten() {
    let mut network = fork();
    network.subscribe("a", "temp", "SELECT * FROM temp");
    network.kill("c");
    network.overlay("b").disconnected("c");
    network.run(1);
    insta::assert_snapshot!(serde_json::to_string_pretty(&network.overlay("a").nodes()).unwrap());

    assert!(network.overlay("b").forget("c") && !network.overlay("a").forget("b"));
    network.run(5);
    assert_eq!((network.outages("a", "temp"), network.overlay("a").nodes().len()), (vec![], 3));
    assert!(!network.station("b").disk.records.keys().any(|key| key.ends_with("/c")));
}

#[test]
fn the_leaves_of_a_dead_gateway_can_move_to_another() {
    let mut network = fork();
    network.subscribe("a", "frost", FROST);
    network.run(1);
    network.kill("b");
    network.publish("c", "s1", "temp", 1);
    network.publish("d", "s2", "wind", 0);
    network.station("c").set_uplink(Some("a"));
    network.station("d").set_uplink(Some("c"));
    network.run(1);
    assert_eq!((network.values("a", "frost"), network.outages("a", "frost")), (vec![1, 0], vec![]));
}

#[test]
fn a_reading_is_not_tested_against_every_term() {
    let mut network = fork();
    for value in 0..1000 {
        network.subscribe(
            "b",
            &value.to_string(),
            &format!("SELECT * FROM temp WHERE value = {value}"),
        );
    }
    network.run(1);
    network.publish("c", "s1", "temp", 700);
    network.run(1);
    assert_eq!(network.values("b", "700"), [700]);
    assert!(network.overlay("c").counters().term_tests < 30);
}

#[test]
fn a_gateway_knows_where_sensors_lie_and_who_reads_them() {
    let mut network = fork();
    network.subscribe("a", "temp", "SELECT * FROM temp");
    network.subscribe("b", "frost", FROST);
    network.kill("d");
    network.run(21);
    let Process { overlay, directory, .. } = network.process("b");
    let [s1, s2] = ["s1", "s2"].map(|name| directory.find_sensor(name).unwrap());
    assert_eq!(overlay.sources("frost", directory), [s1, s2]);
    assert_eq!(
        (overlay.asked_by("a", directory), overlay.behind("d", directory)),
        (vec![s1], vec![s2])
    );
    let remote = |sensor, quantity, node: &str, reachable| RemoteSensor {
        sensor,
        node: node.into(),
        reachable,
        flows: vec![(directory.find_quantity(quantity).unwrap(), Flow::Reporting)],
    };
    assert_eq!(
        overlay.remote_sensors(directory),
        [remote(s1, "temp", "c", true), remote(s2, "wind", "d", false)]
    );
}

#[test]
fn a_shorter_history_takes_effect_at_once() {
    let mut network = fork();
    network.subscribe("a", "any", "SELECT * FROM temp t");
    network.publish("c", "s1", "temp", 1);
    network.run(2);
    assert_eq!(network.overlay("b").counters().retained, 1);
    network.overlay("b").configure(Config { history: Span::from_millis(1), ..Config::new("b") });
    network.run(0);
    assert_eq!(network.overlay("b").counters().retained, 0);
}
