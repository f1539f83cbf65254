//! How clusters form, drift, merge and are handed on.

use isotherm_sdk::SensorId;

use super::*;

fn start() -> Clusters {
    Clusters::start(&Parameters::new().with("epsilon", 0.5), Duration::from_secs(10)).unwrap()
}

fn key(clusters: &mut Clusters, second: i64, value: f64, pass: Pass) -> f64 {
    let reading = Reading { sensor: SensorId(0), time: Time::from_secs(second), value };
    clusters.measure(reading, pass).unwrap().key
}

fn keys<const N: usize>(clusters: &mut Clusters, values: [f64; N]) -> [f64; N] {
    values.map(|value| key(clusters, 0, value, Pass::Live))
}

#[test]
fn a_value_takes_the_key_of_the_nearest_centre_within_epsilon() {
    assert_eq!(
        keys(&mut start(), [7.3, 6.8, 40.0, 40.9, 40.5, 7.0]),
        [0.0, 0.0, 1.0, 2.0, 2.0, 0.0]
    );
}

#[test]
fn a_cluster_keeps_its_key_while_its_values_drift() {
    let mut clusters = start();
    for step in 0..1000 {
        assert_eq!(key(&mut clusters, step, 30.0 + step as f64 * 0.02, Pass::Live), 0.0);
    }
}

#[test]
fn clusters_that_meet_go_on_under_the_key_of_the_heavier() {
    let mut clusters = start();
    assert_eq!(keys(&mut clusters, [30.6, 30.0, 30.0, 30.0, 30.35]), [0.0, 1.0, 1.0, 1.0, 1.0]);
    assert_eq!(clusters.clusters.len(), 1);
}

#[test]
fn a_forgotten_key_is_not_given_again() {
    let mut clusters = start();
    assert_eq!([0, 25].map(|second| key(&mut clusters, second, 30.0, Pass::Live)), [0.0, 1.0]);
}

#[test]
fn past_the_limit_the_clusters_in_use_are_kept() {
    let mut clusters = start();
    for n in 0..MAX_CLUSTERS {
        key(&mut clusters, 0, n as f64, Pass::Live);
    }
    assert_eq!(key(&mut clusters, 1, 0.0, Pass::Live), 0.0);
    assert_eq!(clusters.clusters.len(), MAX_CLUSTERS);
    key(&mut clusters, 1, -5.0, Pass::Live);
    assert_eq!(clusters.clusters.len(), MAX_CLUSTERS / 2 + 1);
    assert_eq!(key(&mut clusters, 1, 0.0, Pass::Live), 0.0);
}

#[test]
fn a_successor_has_the_same_keys_and_learns_nothing_from_the_replay() {
    let (mut old, mut new) = (start(), start());
    let values = [50.0, 30.0, 30.2, 50.3, 29.9];
    let expected = keys(&mut old, values);
    new.restore(&old.snapshot()).unwrap();
    for (value, expected) in values.into_iter().zip(expected).rev() {
        assert_eq!(key(&mut new, 0, value, Pass::Replay), expected);
    }
    assert_eq!(new.snapshot(), old.snapshot());
}

#[test]
fn a_snapshot_that_cannot_be_read_changes_nothing() {
    let mut clusters = start();
    keys(&mut clusters, [30.0, 50.0]);
    let good = clusters.snapshot();
    let newer = [&[2], &good[1..]].concat();
    let unsorted = [&good[..9], &good[41..], &good[9..41]].concat();
    for bad in [&newer, &unsorted, &good[..good.len() - 8], &[1], &[]] {
        assert!(clusters.restore(bad).is_err());
        assert_eq!(clusters.snapshot(), good);
    }
}
