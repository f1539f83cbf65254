//! The index against a scan of everything.

use isotherm_sdk::join::ReadingId;
use isotherm_sdk::similarity::Key;

use super::*;

/// Well-spread numbers below `bound`, the same on every run.
fn scatter(n: u32, salt: u32, bound: u32) -> u32 {
    let mixed = (n ^ salt.wrapping_mul(0x85eb_ca6b)).wrapping_mul(0x9e37_79b9);
    ((mixed ^ (mixed >> 15)).wrapping_mul(0x2c1b_3c6d) >> 8) % bound
}

#[test]
fn finds_what_a_scan_of_everything_finds() {
    let point =
        |sensor: SensorId| Point([1, 2, 3].map(|s| f64::from(scatter(sensor.0, s, 9)) - 4.0));
    for radius in [None, Some(0.0), Some(3.0), Some(100.0)] {
        let setting = Setting { window: Duration::from_micros(600), radius, single_keys: false };
        let mut join = Indexed::start(&Parameters::new(), setting).unwrap();
        let mut earlier: Vec<Arrival> = Vec::new();
        for n in 0..2000 {
            let new = Arrival {
                id: ReadingId(n),
                sensor: SensorId(scatter(n, 4, 200)),
                now: Time(n.into()),
                expiry: Time((n + 1 + scatter(n, 5, 600)).into()),
                key: Key::around(scatter(n, 6, 12).into(), 1.0),
            };
            // As the host does it, so that cells change between searches.
            if earlier.iter().all(|old| old.sensor != new.sensor) {
                join.place(new.sensor, Some(point(new.sensor)));
            }
            let mut found = Found::default();
            join.arrive(new, Pass::Live, &mut found);
            found.partners.sort();
            let near = |old: &&Arrival| {
                radius
                    .is_none_or(|r| point(old.sensor).distance_squared(point(new.sensor)) <= r * r)
            };
            let expected = (earlier.iter())
                .filter(|old| old.expiry > new.now && old.sensor != new.sensor)
                .filter(|old| new.key.reaches(old.key))
                .filter(near)
                .map(|old| old.id);
            assert_eq!(found.partners, expected.collect::<Vec<_>>(), "arrival {n}, {radius:?}");
            earlier.push(new);
        }
    }
}
