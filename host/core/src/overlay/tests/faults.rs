//! Sites that are set up wrongly, and bytes that make no sense.

use std::sync::Arc;

use super::network::Network;
use super::station::Station;
use crate::overlay::advert::Advert;
use crate::overlay::fragment::{Fragment, FragmentTerm};
use crate::overlay::message::{
    Asked, Batch, Claim, Envelope, Message, NamedFragment, Pass, Update, encode,
};
use crate::overlay::{Config, Problem};
use crate::{Directory, Span, Time};

/// Asserts that a reading at `source` reaches a new query at `subscriber`.
#[track_caller]
fn assert_works(network: &mut Network, source: &str, subscriber: &str) {
    network.subscribe(subscriber, "probe", "SELECT * FROM probe");
    network.publish(source, "s9", "probe", 7);
    network.run(10);
    assert_eq!(network.values(subscriber, "probe"), [7]);
}

#[test]
fn a_cycle_is_named_and_broken_so_that_the_site_goes_on() {
    let mut network = Network::of("a>b b>c c>a d>c");
    network.run(30);
    insta::assert_snapshot!(network.problems("b").join("\n"), @r#"the uplinks of ["b", "c", "a"] form a cycle; remove `uplink` from the one that is the root"#);
    assert_eq!((network.overlay("a").links().len(), network.overlay("b").links().len()), (1, 1));
    assert_works(&mut network, "b", "a");

    network.station("c").set_uplink(None);
    network.run(30);
    assert!(network.problems("b").is_empty() && network.link("a", "b").up);
}

#[test]
fn gateways_that_name_themselves_or_each_other_are_cycles_too() {
    let mut network = Network::of("a>b b>a c>c");
    assert_eq!(
        network.overlay("a").problems(),
        [Problem::Cycle { nodes: vec!["a".into(), "b".into()] }]
    );
    assert_eq!(network.overlay("c").problems(), [Problem::Cycle { nodes: vec!["c".into()] }]);
    assert_works(&mut network, "b", "a");
}

#[test]
fn a_name_used_twice_is_reported_under_one_uplink_or_two() {
    for uplink in ["a", "b"] {
        let mut network = Network::of("a b>a c>b");
        network.add("twin", Station::new(Config::new("c"), Some(uplink)));
        network.run(15);
        for label in [uplink, "c"] {
            let message = r#"two gateways are called "c"; change `node` in the manifest of one"#;
            assert_eq!(network.problems(label), [message], "at {label}, under {uplink}");
        }
        network.kill("twin");
        network.run(400);
        assert!(network.problems(uplink).is_empty());
        assert_works(&mut network, "c", "a");
    }
}

#[test]
fn a_sensor_id_used_twice_is_reported_unless_one_is_withdrawn() {
    let mut network = Network::of("a b>a c>b");
    network.publish("a", "s1", "temp", 1);
    network.publish("c", "s1", "temp", 2);
    network.run(1);
    insta::assert_snapshot!(network.problems("b").join("\n"), @r#"the gateways ["a", "c"] each have a sensor "s1", so their readings are mixed; give each its own id"#);
    let now = network.now;
    network.station("a").withdraw("s1", now);
    network.run(1);
    assert!(network.problems("b").is_empty());
    assert_eq!(network.overlay("a").owner("s1"), Some("c"));
}

#[test]
fn a_clock_far_ahead_is_reported_and_its_readings_refused() {
    let mut network = Network::of("a b>a");
    network.subscribe("a", "log", "SELECT * FROM temp");
    network.station("b").lead = Span::from_secs(7200);
    network.publish("b", "s1", "temp", 1);
    network.run(60);
    insta::assert_snapshot!([network.problems("a"), network.problems("b")].concat().join("\n"), @r#"
    the clock of "b" is 2 h ahead of this gateway's; set both by NTP
    the clock of "a" is 2 h behind this gateway's; set both by NTP
    "#);
    assert_eq!((network.values("a", "log"), network.overlay("a").counters().future), (vec![], 1));

    network.station("b").lead = Span::ZERO;
    network.run(60);
    assert!(network.problems("a").is_empty());
    assert_eq!(network.overlay("b").counters().retained, 0);
    assert_works(&mut network, "b", "a");
}

#[test]
fn a_gateway_that_restarts_with_its_clock_behind_is_still_heard() {
    let mut network = Network::of("a b>a");
    network.station("a").lead = Span::from_secs(-30);
    network.restart("a");
    network.run(10);
    assert_works(&mut network, "b", "a");
    assert!(network.problems("b").is_empty());
}

#[test]
fn frames_that_cannot_be_read_are_reported_and_harm_nothing() {
    let mut network = Network::of("a b>a");
    network.publish("b", "s1", "temp", 1);
    let now = network.now;
    let good = network.station("b").poll(now).remove(0).bytes;
    let oversized = [&good[..], &[0; crate::overlay::MAX_FRAME]].concat();
    for bytes in [&b"{\"temperature\": 3}"[..], b"ISO\x03", &good[..good.len() - 1], &oversized] {
        network.station("a").receive("b", bytes, now);
    }
    network.station("a").receive("\u{1b}[2J", &good, now);
    insta::assert_snapshot!(network.problems("a").join("\n"));

    for index in 0..good.len() {
        let mut damaged = good.clone();
        damaged[index] ^= 0x10;
        network.station("a").receive("b", &damaged, now);
        network.station("a").receive("b", &good[..index], now);
    }
    assert_eq!(network.overlay("a").counters().malformed, 5 + 2 * good.len() as u64);
    assert_works(&mut network, "b", "a");
}

#[test]
fn damaged_messages_in_sound_frames_never_panic() {
    let mut network = Network::of("a b>a c>a");
    let fact = network.publish("a", "s1", "temp", 1);
    network.publish("c", "s2", "wind", 1);
    network.subscribe("b", "both", "SELECT * FROM temp, wind WINDOW 1 min");
    network.run(1);
    let process = network.process("b");
    let batch =
        Batch::new(&[fact.reading(&mut process.directory)], Pass::First, &process.directory);
    let port = process.overlay.neighbours["a"].port;
    let like = Asked::Like { base: 2, terms: Vec::new() };
    let messages = [
        Message::Update(process.overlay.router.tell_all(port, &process.directory)),
        Message::Update(process.overlay.router.heard(port, &process.directory)),
        Message::Readings(batch),
        Message::Update(Update { fragments: vec![(1, Some(like))], ..Update::default() }),
        Message::Direct(Envelope {
            from: "b".into(),
            to: "c".into(),
            hops_left: 1,
            payload: vec![1],
        }),
    ];
    for message in messages.iter().cycle().take(2000) {
        let mut bytes = encode(message, Vec::new());
        let (index, byte) = (network.rng.usize(..bytes.len()), network.rng.u8(..));
        bytes[index] = byte;
        network.overlay("b").add_neighbour(&"a".into()).link.send(bytes);
        network.run_for(Span::from_millis(25));
    }
    assert!(network.overlay("a").counters().malformed > 200);
    network.restart("b");
    assert_works(&mut network, "c", "b");
}

#[test]
fn gateways_past_the_limit_are_ignored_and_reported() {
    let mut network = Network::of("a b>a");
    for (behind, problems) in [(9_999, 0), (10_000, 1)] {
        let node = network.overlay("b").node.clone();
        let nodes = (0..behind).map(|number| (format!("n{number}").into(), Some(node.clone())));
        let update = Message::Update(Update { nodes: nodes.collect(), ..Update::default() });
        network.overlay("b").add_neighbour(&"a".into()).link.send(encode(&update, Vec::new()));
        network.run(1);
        assert_eq!(
            (network.overlay("a").nodes().len(), network.problems("a").len()),
            (10_001, problems)
        );
    }
}

/// What a gateway reports on hearing `update` from its child.
fn problems_after(update: Update) -> Vec<String> {
    let mut network = Network::of("a b>a");
    network.run(1);
    let message = encode(&Message::Update(update), Vec::new());
    network.overlay("b").add_neighbour(&"a".into()).link.send(message);
    network.run(5);
    network.problems("a")
}

#[test]
fn sensors_past_the_limit_are_reported() {
    let (quantities, position, tags) = Default::default();
    let advert = Arc::new(Advert { quantities, position, tags, withdrawn: None });
    let claim = |number| Claim { sensor: format!("s{number}").into(), node: "b".into() };
    let adverts = (0..=200_000).map(|number| (claim(number), Some(advert.clone()))).collect();
    let problems = problems_after(Update { adverts, ..Update::default() });
    assert!(problems.concat().contains("more than 200000 sensors"), "{problems:?}");
}

#[test]
fn fragments_past_the_limit_are_reported() {
    let mut directory = Directory::default();
    let (quantity, times) = (directory.add_quantity("temp").unwrap(), Time::MIN..=Time::MAX);
    let term = FragmentTerm { quantity, values: 0.0..=1.0, times, sensors: Vec::new() };
    let fragment = Fragment { terms: vec![term], window: Span::ZERO, patience: Span::ZERO };
    let fragments =
        (0..=100_000).map(|id| (id, Some(Asked::Whole(NamedFragment::new(&fragment, &directory)))));
    let problems = problems_after(Update { fragments: fragments.collect(), ..Update::default() });
    assert!(problems.concat().contains("more than 100000 fragments"), "{problems:?}");
}

#[test]
fn neighbours_past_the_limit_are_ignored_and_strangers_dropped() {
    let mut network = Network::of("a");
    let (now, mut child) = (network.now, Station::new(Config::new("b"), Some("a")));
    child.start(now);
    let hello = child.poll(now).remove(0).bytes;
    for number in 0..=1024 {
        assert!(network.problems("a").is_empty());
        network.station("a").receive(&format!("n{number}"), &hello, now);
    }
    assert_eq!((network.overlay("a").links().len(), network.problems("a").len()), (1024, 1));
    network.run(30);
    assert_eq!(network.overlay("a").links(), []);
}

#[test]
fn damaged_records_are_dropped_and_the_neighbours_fill_in() {
    let mut network = Network::of("a b>a");
    network.publish("b", "s1", "temp", 1);
    network.run(5);
    let records = &mut network.station("a").disk.records;
    records.get_mut("heard/b").unwrap().pop();
    records.insert("spool/0/b".into(), vec![2]);
    network.restart("a");
    let dropped = ["heard/b", "spool/0/b"].map(|key| Problem::Record { key: key.into() });
    assert_eq!(network.overlay("a").problems(), dropped);
    assert_works(&mut network, "b", "a");
    assert_eq!(network.overlay("a").owner("s1"), Some("b"));
    assert!(!network.station("a").disk.records.contains_key("spool/0/b"));
}
