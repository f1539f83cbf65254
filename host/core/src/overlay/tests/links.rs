//! Spools, acknowledgements, direct messages, and the limits on them.

use super::network::{Network, Weather};
use crate::Span;
use crate::overlay::{Config, DirectMessage, SendError, Urgency};

/// `a` logs all that `c` measures, by way of `b`.
fn line(configure: impl Fn(&mut Config)) -> Network {
    let mut network = Network::configured("a b>a c>b", configure);
    network.publish("c", "s1", "temp", -1);
    network.subscribe("a", "log", "SELECT * FROM temp");
    network.run(5);
    network
}

fn short_history(config: &mut Config) {
    config.history = Span::from_secs(30);
}

fn publish(network: &mut Network, values: std::ops::Range<i32>) {
    values.for_each(|value| drop(network.publish("c", "s1", "temp", value)));
}

#[test]
fn a_backlog_drains_without_waiting_for_commits_and_the_outage_ends_after_it() {
    let mut network = line(|_| {});
    network.cut_off.insert("c".into());
    for hundred in 0..50 {
        publish(&mut network, 100 * hundred..100 * (hundred + 1));
        network.run(5);
    }
    network.run(5);
    assert_eq!(network.link("c", "b").spooled_readings, 5000);

    network.cut_off.clear();
    let began = network.now;
    network.overlay("c").connected("b", began);
    while !network.outages("a", "log").is_empty() {
        network.run_for(Span::from_millis(10));
        assert!(network.now - began < Span::from_millis(200));
    }
    assert_eq!(network.values("a", "log"), Vec::from_iter(0..5000));
}

#[test]
fn readings_stay_spooled_until_the_neighbour_has_committed_them() {
    let mut network = line(|_| {});
    publish(&mut network, 0..3);
    network.run(1);
    assert_eq!((network.values("a", "log").len(), network.link("c", "b").spooled_readings), (3, 3));
    network.station("b").commit();
    network.run(1);
    assert_eq!(
        (network.link("c", "b").spooled_readings, network.link("b", "a").spooled_readings),
        (0, 3)
    );
}

#[test]
fn the_spool_outlasts_the_history_and_a_restart_of_every_gateway() {
    let mut network = line(short_history);
    network.kill("a");
    network.kill("b");
    publish(&mut network, 0..3);
    network.run(100);
    network.restart("c");
    network.run(1);
    publish(&mut network, 3..6);
    network.run(100);
    for next in ["b", "b", "a"] {
        network.restart(next);
        network.run(100);
    }
    assert_eq!(network.values("a", "log"), Vec::from_iter(0..6));
}

#[test]
fn a_middle_gateway_that_crashes_before_its_commit_loses_no_old_backlog() {
    let mut network = line(short_history);
    network.cut_off.insert("c".into());
    publish(&mut network, 0..3);
    network.run(100);
    network.cut_off = ["a".into()].into();
    let now = network.now;
    network.overlay("c").connected("b", now);
    network.run(1);
    assert_eq!(network.link("b", "c").received.readings, 3);
    network.restart("b");
    network.cut_off.clear();
    network.run(10);
    assert_eq!(network.values("a", "log"), [0, 1, 2]);
}

#[test]
fn a_lost_acknowledgement_doubles_nothing_however_long_the_outage() {
    let mut network = line(short_history);
    publish(&mut network, 0..3);
    network.run(1);
    network.cut_off.insert("b".into());
    network.run(100);
    ["a", "b", "c"].into_iter().for_each(|name| network.restart(name));
    network.cut_off.clear();
    network.run(20);
    assert_eq!((network.values("a", "log"), network.station("a").repeats), (vec![0, 1, 2], 0));
}

#[test]
fn a_full_spool_drops_its_oldest_readings_and_counts_them() {
    const BATCH: i32 = 1024;
    let mut network = line(|config| config.max_spool = 10_000);
    network.cut_off.insert("c".into());
    network.run(25);
    for batch in 0..10 {
        publish(&mut network, batch * BATCH..(batch + 1) * BATCH);
        network.run(5);
    }
    let (link, dropped) =
        (network.link("c", "b"), network.overlay("c").counters().unspooled as i32);
    assert!(dropped > 0 && link.spooled_bytes <= 10_000 && link.spooled_bytes > 7000);
    let stored =
        network.station("c").disk.records.keys().filter(|key| key.starts_with("spool")).count();
    assert_eq!(stored as i32, 10 - dropped / BATCH);
    network.cut_off.clear();
    network.run(10);
    assert_eq!(network.values("a", "log"), Vec::from_iter(dropped..10 * BATCH));
}

#[test]
fn memory_keeps_the_newest_readings_and_counts_the_rest() {
    let mut network = Network::configured("a c>a", |config| config.max_retained = 100);
    network.subscribe("a", "log", "SELECT * FROM temp");
    let counters = [0..100, 100..1000].map(|values| {
        publish(&mut network, values);
        network.run(1);
        network.overlay("a").counters()
    });
    let [before, counters] = counters;
    assert_eq!(before.shed, 0);
    assert!((80..=100).contains(&counters.retained));
    assert_eq!(counters.retained + counters.shed, 1000);
}

#[test]
fn direct_messages_cross_the_site_whole_in_order_and_once() {
    let mut network = line(|config| config.pace.heartbeat = Span::from_secs(3600));
    network.weather = Weather { loss: 0.2, repeat: 0.2, delay: 0.1 };
    let payloads = [0, 200_000, 1, 40_000]
        .map(|length| Vec::from_iter((0..length).map(|_: u32| network.rng.u8(..))));
    for payload in &payloads {
        network.overlay("a").send("c", payload.clone(), Urgency::InOrder).unwrap();
    }
    network.run(1800);
    assert!(
        network.station("c").messages
            == payloads.map(|payload| DirectMessage { from: "a".into(), payload })
    );
    assert!(network.link("a", "b").retransmitted > 0);
}

#[test]
fn a_direct_message_that_cannot_go_is_refused_with_the_reason() {
    let mut network = line(|_| {});
    network.overlay("b").disconnected("c");
    network.run_for(Span::from_millis(50));
    let mut send = |to, length| network.overlay("a").send(to, vec![0; length], Urgency::InOrder);
    assert_eq!(send("z", 1), Err(SendError::Unknown("z".into())));
    assert_eq!(send("c", 1), Err(SendError::Unreachable("c".into())));
    assert_eq!(send("b", DirectMessage::MAX_PAYLOAD + 1), Err(SendError::TooLarge));
    assert_eq!(
        [(); 3].map(|()| send("b", DirectMessage::MAX_PAYLOAD)),
        [Ok(()), Ok(()), Err(SendError::Busy("b".into()))]
    );
}
