//! What the join finds, learns, forgets and hands on.

use std::ops::Range;
use std::time::Duration;

use isotherm_sdk::join::ReadingId;
use isotherm_sdk::similarity::Key;

use super::*;

const SENSORS: u32 = 200;
const WINDOW: Duration = Duration::from_secs(3);

fn start(explore: f64, radius: Option<f64>) -> Probe {
    let parameters =
        Parameters::new().with("explore", explore).with("partners", 16_i64).with("seed", 1_i64);
    let setting = Setting { window: WINDOW, radius, single_keys: false };
    let mut probe = Probe::start(&parameters, setting).unwrap();
    (0..SENSORS).for_each(|n| probe.place(SensorId(n), Some(point(SensorId(n)))));
    probe
}

fn point(SensorId(n): SensorId) -> Point {
    Point([n % 10, n / 10 % 10, n / 100].map(f64::from))
}

/// A reading from every sensor in each of `seconds`. Sensors of one `group` match.
fn rounds(seconds: Range<u32>, group: impl Fn(u32) -> u32) -> Vec<Arrival> {
    let arrival = |id: u32| {
        let (now, sensor) = (Time::from_secs((id / SENSORS).into()), id % SENSORS);
        let key = Key::around(group(sensor).into(), 0.5);
        Arrival { id: ReadingId(id), sensor: SensorId(sensor), now, expiry: now + WINDOW, key }
    };
    (seconds.start * SENSORS..seconds.end * SENSORS).map(arrival).collect()
}

fn feed(probe: &mut Probe, arrivals: &[Arrival], pass: Pass) -> Found {
    let mut found = Found::default();
    arrivals.iter().for_each(|&arrival| probe.arrive(arrival, pass, &mut found));
    found
}

#[test]
fn it_invents_nothing_and_with_full_exploration_misses_nothing() {
    let mut dice = Dice(7);
    let mut arrivals = rounds(0..6, |_| 0);
    for arrival in &mut arrivals {
        arrival.key = Key::around(dice.below(12) as f64, 1.0);
        arrival.expiry = arrival.now + Duration::from_millis(1 + dice.below(3000) as u64);
    }
    for (explore, radius) in [(1.0, None), (1.0, Some(2.0)), (0.1, None), (0.1, Some(2.0))] {
        let mut probe = start(explore, radius);
        for (n, new) in arrivals.iter().enumerate() {
            let mut partners = feed(&mut probe, &[*new], Pass::Live).partners;
            partners.sort();
            let gap = |old: &Arrival| point(old.sensor).distance_squared(point(new.sensor)).sqrt();
            let expected = (arrivals[..n].iter())
                .filter(|old| old.expiry > new.now && old.sensor != new.sensor)
                .filter(|old| new.key.reaches(old.key) && radius.is_none_or(|r| gap(old) <= r))
                .map(|old| old.id)
                .filter(|id| explore == 1.0 || partners.contains(id));
            assert_eq!(partners, expected.collect::<Vec<_>>(), "{n}, {explore}, {radius:?}");
        }
    }
}

#[test]
fn without_notes_it_learns_groups_from_its_own_matches_and_follows_them_when_they_change() {
    let (mut probe, mut exact) = (start(0.02, None), start(1.0, None));
    let groupings: [fn(u32) -> u32; 2] = [|sensor| sensor % 20, |sensor| sensor / 10];
    for (group, from) in groupings.into_iter().zip([0, 30]) {
        let [found, all] = [&mut probe, &mut exact].map(|join| {
            feed(join, &rounds(from..from + 29, group), Pass::Live);
            feed(join, &rounds(from + 29..from + 30, group), Pass::Live)
        });
        assert!(found.partners.len() * 100 >= all.partners.len() * 99);
        assert!(found.probes <= u64::from(SENSORS) * (9 + 4 + 1), "{}", found.probes);
        assert_eq!(all.probes, u64::from(SENSORS * (SENSORS - 1)));
    }
}

#[test]
fn a_link_makes_two_sensors_probe_each_other_and_each_others_partners() {
    let mut probe = start(0.0, None);
    assert_eq!(feed(&mut probe, &rounds(0..1, |_| 0), Pass::Live).probes, 0);
    probe.notify(Time(0), Note::Linked(SensorId(0), SensorId(1)));
    probe.notify(Time(0), Note::Linked(SensorId(1), SensorId(2)));
    feed(&mut probe, &rounds(1..9, |_| 0), Pass::Live);
    assert_eq!(feed(&mut probe, &rounds(9..10, |_| 0), Pass::Live).probes, 3 * 2);
}

#[test]
fn rows_stay_short_when_everything_matches_and_empty_when_nothing_does() {
    let mut probe = start(0.02, None);
    feed(&mut probe, &rounds(0..5, |_| 0), Pass::Live);
    assert_eq!(probe.matrix.cells().count(), 16 * SENSORS as usize);
    feed(&mut probe, &rounds(5..150, |sensor| sensor + 1), Pass::Live);
    assert_eq!(probe.matrix.cells().count(), 0);
}

#[test]
fn a_successor_takes_over_the_matrix_and_learns_nothing_from_the_replay() {
    let (mut old, mut new) = (start(0.02, None), start(0.02, None));
    feed(&mut old, &rounds(0..3, |sensor| sensor % 20), Pass::Live);
    assert!(old.matrix.cells().any(|(_, cell)| cell.probability < 1.0));
    new.restore(&old.snapshot()).unwrap();
    feed(&mut new, &rounds(0..3, |sensor| sensor % 20), Pass::Replay);
    assert_eq!(new.snapshot(), old.snapshot());
}

#[test]
fn a_snapshot_that_cannot_be_read_changes_nothing() {
    let mut probe = start(0.02, None);
    probe.notify(Time(0), Note::Linked(SensorId(0), SensorId(1)));
    let good = probe.snapshot();
    let newer = [&[2], &good[1..]].concat();
    let far_row = [&good[..], &[0xff; 4], &good[5..13]].concat();
    for bad in [&newer, &far_row, &good[..good.len() - 4], &[]] {
        assert!(probe.restore(bad).is_err());
        assert_eq!(probe.snapshot(), good);
    }
}
