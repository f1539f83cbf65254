//! Descriptions, skipping, large blocks and thinning.

use isotherm_core::{Position, query};

use super::*;
use crate::Thinning;

fn describe(rig: &mut Rig, x: Option<f64>, tags: &[(&str, &str)]) {
    let sensor = rig.directory.add_sensor("a").unwrap();
    let tags = tags.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    rig.directory.describe(
        sensor,
        x.map(|x| Position::Plane { x, y: 0.0, z: 0.0 }),
        tags.collect(),
    );
}

/// The `x` and the tags of sensor `a`, for a scan that ends at this second.
fn described(rig: &Rig, to: i64) -> (Option<f64>, String) {
    let selection = Selection { times: Time::MIN..Time::from_secs(to), ..Selection::default() };
    let scan = rig.archive().reader().scan(&selection).unwrap();
    let sensor = scan.directory().sensor(scan.directory().find_sensor("a").unwrap());
    (sensor.position.map(|it| it.point()[0]), sensor.tags.values().cloned().collect())
}

#[test]
fn a_sensor_is_described_as_it_was_then_and_gaps_are_filled_from_later() {
    let mut rig = Rig::new(ROOMY);
    let stages = [(None, "n"), (Some(1.0), "s"), (Some(2.0), "n"), (Some(1.0), "s")];
    for ((x, zone), start) in stages.into_iter().zip([0, 10, 20, 30]) {
        describe(&mut rig, x, &[("zone", zone)]);
        rig.feed(&["a"], start..start + 10);
    }
    for _ in 0..2 {
        let found = [5, 15, 25, 99].map(|to| described(&rig, to));
        assert_eq!(found, stages.map(|(x, zone)| (x.or(Some(1.0)), zone.to_owned())));
        rig.archive().compact().unwrap();
    }
}

#[test]
fn importing_again_adds_nothing_but_a_position_that_was_missing() {
    let mut rig = Rig::new(ROOMY);
    let readings = [("a", "t", 1, 1.0), ("a", "t", 2, 2.0), ("a", "t", 2, 3.0)];
    assert_eq!(rig.import(&readings), Imported { added: 2, repeated: 1, has_evicted: false });
    let before = files(rig.folder.path());
    assert_eq!((rig.import(&readings).repeated, files(rig.folder.path())), (3, before));
    describe(&mut rig, Some(4.0), &[]);
    assert_eq!(rig.import(&readings).added, 0);
    rig.archive().compact().unwrap();
    assert_eq!((described(&rig, 9).0, rig.recalled().len()), (Some(4.0), 0));
}

#[test]
fn blocks_whose_values_all_fail_are_not_read() {
    let mut rig = Rig::new(ROOMY);
    let readings = (0..20_000).map(|n| ("a", "t", n, (n / 100) as f64));
    rig.import(&Vec::from_iter(readings));
    let path = rig.files("readings").remove(0);
    let mut bytes = fs::read(&path).unwrap();
    bytes[50] ^= 1;
    fs::write(path, bytes).unwrap();
    for (low, count, damage) in [(100, 10_000, 0), (0, 20_000 - 8192, 1)] {
        let query = query::parse(&format!("SELECT * FROM t WHERE value >= {low}")).unwrap();
        let selection = Selection { terms: query.terms().to_vec(), ..Selection::default() };
        let mut scan = rig.archive().reader().scan(&selection).unwrap();
        assert_eq!((drain(&mut scan).len(), scan.damage().len()), (count, damage));
    }
}

#[test]
fn recent_readings_come_from_the_journals_whoever_they_belong_to() {
    let mut rig = Rig::new(ROOMY);
    rig.feed(&["a", "far"], 0..10);
    rig.archive().compact().unwrap();
    rig.feed(&["a", "far"], 10..12);
    let seconds = |most, searched| {
        let recent = rig.archive().reader().recent("far", most, searched).unwrap();
        Vec::from_iter(recent.into_iter().map(|(time, ..)| time.micros() / 1_000_000))
    };
    assert_eq!((seconds(4, 100), seconds(100, 6)), (vec![8, 9, 10, 11], vec![9, 10, 11]));
}

#[test]
fn a_thinned_series_keeps_each_spike() {
    let mut rig = Rig::new(ROOMY);
    let value = |n| if n == 777 { -5.0 } else { (n / 250) as f64 };
    let series = (0..1000).filter(|n| !(250..500).contains(n)).map(|n| ("a", "t", n, value(n)));
    let series = Vec::from_iter(series);
    // The first file stands alone, and the others share some readings.
    for part in [0..100, 100..600, 500..750] {
        rig.import(&series[part]);
    }
    let mut scan = rig.archive().reader().scan(&Selection::default()).unwrap();
    let mut thinning = Thinning::new(scan.period().unwrap().unwrap(), 4);
    scan.thin(&mut thinning, || Ok::<_, crate::Error>(())).unwrap();
    let buckets = Vec::from_iter(thinning.buckets().map(|(_, bucket)| bucket));
    let figures = buckets.iter().map(|it| (it.time.micros(), it.low, it.high, it.count));
    assert_eq!(
        Vec::from_iter(figures),
        [(0, 0.0, 0.0, 250), (500, 2.0, 2.0, 250), (750, -5.0, 3.0, 250)]
    );
    assert!((buckets[2].mean - 2.968).abs() < 1e-9);
}
