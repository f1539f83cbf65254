//! The index against a scan of everything.

use isotherm_sdk::join::ReadingId;
use isotherm_sdk::similarity::Key;

use super::*;

/// Well-spread numbers below `bound`, the same on every run.
fn scatter(n: u32, salt: u32, bound: u32) -> u32 {
    let mixed = (n ^ salt.wrapping_mul(0x85eb_ca6b)).wrapping_mul(0x9e37_79b9);
    ((mixed ^ (mixed >> 15)).wrapping_mul(0x2c1b_3c6d) >> 8) % bound
}

/// Holds the join to a scan of everything, over late and timely readings of `sensors` sensors.
fn compare(radius: Option<f64>, sensors: u32, quota: Option<usize>) {
    let point =
        |sensor: SensorId| Point([1, 2, 3].map(|s| f64::from(scatter(sensor.0, s, 9)) - 4.0));
    let setting = Setting { window: Duration::from_micros(600), radius, single_keys: false };
    let mut join = Indexed::start(&Parameters::new(), setting).unwrap();
    quota.inspect(|&count| join.set_quota(count));
    let mut earlier: Vec<Arrival> = Vec::new();
    for n in 0..2000 {
        let new = Arrival {
            id: ReadingId(n),
            sensor: SensorId(scatter(n, 4, sensors)),
            now: Time(n.into()),
            expiry: Time((n + 1 + scatter(n, 5, 600)).into()),
            key: Key::around((scatter(n, 6, 12) + n / 40).into(), 1.0),
        };
        // As the host does it, so that cells change between searches.
        if earlier.iter().all(|old| old.sensor != new.sensor) {
            join.place(new.sensor, Some(point(new.sensor)));
        }
        let mut found = Found::default();
        join.arrive(new, Pass::Live, &mut found);
        found.partners.sort();
        let near = |old: &&Arrival| {
            radius.is_none_or(|r| point(old.sensor).distance_squared(point(new.sensor)) <= r * r)
        };
        let mut all = Vec::from_iter(
            (earlier.iter())
                .filter(|old| old.expiry > new.now && old.sensor != new.sensor)
                .filter(|old| new.key.reaches(old.key))
                .filter(near),
        );
        all.sort_by_key(|old| (old.sensor, old.expiry));
        let last = all
            .chunk_by(|a, b| a.sensor == b.sensor)
            .flat_map(|own| own.iter().rev().take(quota.unwrap_or(usize::MAX)));
        let mut expected = Vec::from_iter(last.map(|old| old.id));
        expected.sort();
        assert_eq!(found.partners, expected, "arrival {n}, {radius:?}");
        earlier.push(new);
    }
}

const RADII: [Option<f64>; 4] = [None, Some(0.0), Some(3.0), Some(100.0)];

#[test]
fn finds_what_a_scan_of_everything_finds() {
    RADII.into_iter().for_each(|radius| compare(radius, 200, None));
}

#[test]
fn under_a_quota_it_finds_just_the_partners_that_expire_last() {
    for (sensors, quota) in [(200, 1), (3, 3), (2, 40)] {
        RADII.into_iter().for_each(|radius| compare(radius, sensors, Some(quota)));
    }
}

#[test]
fn sensors_for_which_a_cell_has_no_track_are_found_too() {
    let setting = Setting { window: Duration::from_secs(1), radius: None, single_keys: true };
    let mut join = Indexed::start(&Parameters::new(), setting).unwrap();
    join.set_quota(1);
    for n in 0..MAX_TRACKS as u32 + 9 {
        let (id, sensor, key) = (ReadingId(n), SensorId(n), Key::exactly(1.0));
        let mut found = Found::default();
        join.place(sensor, None);
        let arrival = Arrival { id, sensor, now: Time(0), expiry: Time(1), key };
        join.arrive(arrival, Pass::Live, &mut found);
        assert_eq!(found.partners.len(), n as usize);
    }
}
