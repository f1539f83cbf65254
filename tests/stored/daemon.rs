//! What a running gateway of release 0.1.0 said to a newer one, played to the engine in virtual time.

use std::fs;
use std::sync::Arc;

use isotherm_core::engine::{Config, Engine, Stored};
use isotherm_core::{Directory, Span, Time, overlay, query};

/// The engine of `node`, and the values that reached it, once it has heard `peer` out.
fn hear(file: &str, node: &str, peer: &str, uplink: Option<&str>) -> (Engine, Vec<f64>) {
    let recording = fs::read_to_string(super::fixtures().join(file)).unwrap();
    let frames = Vec::from_iter(recording.lines().map(|line| {
        let (micros, bytes) = line.split_once(' ').unwrap();
        (Time::from_micros(micros.parse().unwrap()), hex::decode(bytes).unwrap())
    }));
    // The frames name the session that they were sent to, which is the time at which that began.
    let (_, session): (u64, u64) = postcard::from_bytes(&frames.last().unwrap().1[4..]).unwrap();
    let start = Time::from_micros(session as i64);
    let config = Config {
        overlay: overlay::Config::new(node),
        uplink: uplink.map(str::to_owned),
        ..Config::alone(Vec::new())
    };
    let (directory, stored) = (Directory::default(), Stored::default());
    let mut engine =
        Engine::open(&config, directory, stored, start.into(), Arc::new(|| Span::ZERO));
    let frost = query::parse("SELECT * FROM temperature WHERE value < 2 WINDOW 1 min").unwrap();
    engine.set_queries([("frost".to_owned(), frost)].into());
    engine.begin();
    let mut values = Vec::new();
    for (index, (time, frame)) in frames.iter().enumerate() {
        assert!(index == 0 || engine.advance(start.max(*time).into()));
        engine.receive(peer, frame);
        values.extend(engine.poll(&mut |_| {}).arrivals.iter().map(|it| it.reading.value));
    }
    assert_eq!(engine.overlay.problems(), []);
    (engine, values)
}

#[test]
fn a_child_of_the_first_release_is_known_as_such_and_its_readings_count() {
    let (engine, values) = hear("0.1.0-as-child.txt", "barn", "orchard", None);
    assert_eq!((engine.protocol("orchard"), values), (Some(1), vec![-1.25]));
}

#[test]
fn a_parent_of_the_first_release_is_known_as_such_and_its_query_is_taken() {
    let (engine, _) = hear("0.1.0-as-parent.txt", "orchard", "barn", Some("barn"));
    assert_eq!(
        (engine.protocol("barn"), engine.overlay.links()[0].received.fragments),
        (Some(1), 1)
    );
}
