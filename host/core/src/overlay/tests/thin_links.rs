//! What a link costs, and what waits on it. Bytes are those of frames, in both directions.

use super::network::Network;
use crate::Span;
use crate::overlay::{Pace, Urgency};

const LOG: &str = "SELECT * FROM temp";

fn paced(tree: &str, batch: i64, heartbeat: i64) -> Network {
    let pace = Pace { batch: Span::from_secs(batch), heartbeat: Span::from_secs(heartbeat) };
    Network::configured(tree, |config| {
        config.pace = if config.node == "a" { Pace::default() } else { pace }
    })
}

/// So many sensors of `source` report once a second, spread over it.
fn report(network: &mut Network, source: &str, sensors: i64, seconds: i64) {
    for sensor in (0..seconds).flat_map(|_| 0..sensors) {
        let value = 2000 + network.rng.i32(-20..20);
        network.publish(source, &format!("s{sensor}"), "temp", value);
        let jitter = network.rng.i64(-200..200);
        network.run_for(Span::from_micros(1_000_000 / sensors + jitter));
    }
}

fn cost(network: &mut Network, act: impl FnOnce(&mut Network)) -> usize {
    let before = network.wires.bytes;
    act(network);
    network.wires.bytes - before
}

#[test]
fn readings_share_frames_and_a_healthy_link_stores_nothing() {
    for (mut network, most) in [(paced("a b>a", 10, 5), 5), (Network::of("a b>a"), 20)] {
        network.subscribe("a", "log", LOG);
        report(&mut network, "b", 100, 6);
        let writes = |network: &mut Network| ["a", "b"].map(|it| network.station(it).disk.writes);
        let before = writes(&mut network);
        let bytes = cost(&mut network, |it| report(it, "b", 100, 40));
        assert!(bytes <= most * 4000, "{bytes}");
        assert_eq!(writes(&mut network), before);
        network.run(10);
        assert_eq!(network.values("a", "log").len(), 4600);
    }
}

#[test]
fn the_parent_adopts_the_heartbeat_and_an_old_one_gets_its_own() {
    let mut network = paced("a b>a", 0, 300);
    network.run(10);
    assert!(cost(&mut network, |it| it.run(3000)) < 1500);
    assert!(network.link("a", "b").up && network.link("b", "a").up);

    network.station("a").config.version = 1;
    network.restart("a");
    network.run(10);
    for _ in 0..20 {
        network.run(7);
        assert!(network.link("a", "b").up);
    }
}

#[test]
fn a_reading_waits_no_longer_than_its_query_can_however_many_links_it_crosses() {
    let cases = [("", 10_000), ("WINDOW 20 s", 2000), ("WINDOW 1 h", 2500)];
    for (window, most) in cases {
        let mut network = Network::configured("a b>a c>b d>c", |config| {
            (config.pace.batch, config.max_skew) = (Span::from_secs(10), Span::from_secs(5));
        });
        // It would cover the other, if it were as pressing.
        network.subscribe("a", "day", "SELECT * FROM temp WINDOW 1 h");
        network.station("a").queries.retain(|_, _| !window.is_empty());
        network.restart("a");
        network.subscribe("a", "q", &format!("{LOG} {window}"));
        report(&mut network, "d", 1, 5);
        let mut longest = 0;
        for sent in 6..300 {
            network.publish("d", "s0", "temp", 1);
            network.publish(["b", "c"][sent % 2], &format!("s{}", 1 + sent % 2), "temp", 0);
            network.run_for(Span::from_millis(100));
            longest =
                longest.max(sent - network.values("a", "q").iter().filter(|it| **it > 0).count());
        }
        assert!((most / 2..=most).contains(&(100 * longest)), "{window}: {longest}");
    }
}

#[test]
fn a_clean_restart_of_any_gateway_sends_nothing_again_and_loses_nothing() {
    let mut network = Network::of("a b>a c>b");
    network.subscribe("a", "log", LOG);
    (0..1000).for_each(|sensor| drop(network.publish("c", &format!("s{sensor}"), "temp", 1)));
    report(&mut network, "c", 10, 20);
    network.run(10);
    for stopped in [&["a"][..], &["b"], &["c"], &["a", "b", "c"]] {
        let bytes = cost(&mut network, |network| {
            stopped.iter().for_each(|name| network.stop(name));
            stopped.iter().for_each(|name| network.restart(name));
            network.run(3);
        });
        assert!(bytes < 2500, "{stopped:?}: {bytes}");
    }
    // Only `b` can give these, since `c` knows that it has them.
    network.station("b").subscribe("late", LOG, crate::Time::MIN, crate::Time::MAX);
    network.run(3);
    assert_eq!(
        ["a", "b"].map(|it| network.stations[it].results.values().flatten().count()),
        [1200; 2]
    );
}

#[test]
fn an_old_copy_of_a_clean_stop_is_given_the_history_again() {
    let mut network = Network::of("a b>a");
    network.subscribe("a", "log", LOG);
    network.stop("a");
    let copy = network.station("a").disk.records.clone();
    network.restart("a");
    report(&mut network, "b", 1, 10);
    network.stop("a");
    network.station("a").disk = Default::default();
    network.station("a").disk.records = copy;
    network.station("a").results.clear();
    network.restart("a");
    network.run(5);
    assert_eq!(network.values("a", "log").len(), 10);
}

#[test]
fn a_sensor_that_comes_costs_the_same_among_few_and_many() {
    let [few, many] = [100, 5000].map(|sensors| {
        let mut network = Network::of("a b>a");
        (1..=sensors).for_each(|it| drop(network.publish("b", &format!("s{it}"), "temp", -1)));
        for low in 0..10 {
            network.subscribe(
                "a",
                &format!("q{low}"),
                &format!("{LOG} WHERE value BETWEEN {low} AND {low}.5"),
            );
        }
        network.run(6);
        let bytes = cost(&mut network, |network| {
            network.publish("b", "s0", "temp", 3);
            network.run(1);
        });
        assert_eq!(network.values("a", "q3"), [3]);
        bytes
    });
    assert!(few < 1000 && many < few + 100, "{few} and {many}");
}

#[test]
fn a_backlog_crosses_a_slow_link_once_and_urgent_messages_overtake_it() {
    for rate in [8000, 1200] {
        let mut network = Network::of("a b>a c>b");
        network.subscribe("a", "log", LOG);
        report(&mut network, "c", 100, 1);
        network.cut_off.insert("c".into());
        report(&mut network, "c", 100, 300);
        (network.wires.rate, network.cut_off) = (Some(rate), Default::default());
        let (began, again) = (network.now, network.link("c", "b").retransmitted);
        network.overlay("c").connected("b", began);
        network.run(60_000 / rate as i64);

        assert!(network.overlay("c").send("a", vec![1], Urgency::InOrder).is_ok());
        network.overlay("c").send("a", vec![2], Urgency::Urgent).unwrap();
        network.overlay("a").send("c", vec![3], Urgency::Urgent).unwrap();
        network.run(30_000 / rate as i64);
        let heard = ["a", "c"]
            .map(|it| Vec::from_iter(network.station(it).messages.iter().map(|it| it.payload[0])));
        assert_eq!(heard, [[2], [3]]);
        assert!(!network.outages("a", "log").is_empty());

        network.run(100_000 / rate as i64);
        assert_eq!(
            (network.values("a", "log").len(), network.outages("a", "log")),
            (30_100, vec![])
        );
        assert!(network.link("c", "b").retransmitted - again <= 32, "only what the outage cut off");
    }
}

#[test]
fn a_backlog_that_grew_slowly_is_stored_and_sent_as_full_batches() {
    let mut network = Network::configured("a b>a", |config| config.history = Span::from_secs(30));
    network.subscribe("a", "log", LOG);
    report(&mut network, "b", 1, 1);
    network.run(10);
    network.kill("a");
    for value in 0..500 {
        network.publish("b", "s0", "temp", value);
        network.run(6);
    }
    network.restart("b");
    let bytes = cost(&mut network, |network| {
        network.restart("a");
        network.run(5);
    });
    assert_eq!(network.values("a", "log")[1..], Vec::from_iter(0..500));
    assert!(bytes < 4000, "{bytes}");
}
