//! Scan notes.

use super::*;

#[test]
fn notes_are_only_changes_and_fold_to_the_ranks_that_brute_force_gives() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let directory = sensors_at((0..60).map(|_| (rng.f64() * 30.0, rng.f64() * 30.0)));
        let radius = [5.0, 1000.0][seed as usize % 2];
        let mut ranking = ranking(&format!("{HOT} RADIUS {radius} m"), &directory);
        let (mut folded, mut last_hot) = ([Rank::Idle; 60], [-100; 60]);
        let mut members = Vec::new();
        for second in 1..60 {
            let (sensor, value) = (SensorId(rng.u32(..60)), [20.0, 35.0][rng.usize(..2)]);
            ranking.feed(&[arrival(sensor, secs(second), value)], &directory);
            if value > 30.0 {
                last_hot[sensor.index()] = second;
            }
            if second % 7 == 0 {
                members = ids((0..60).filter(|_| rng.u8(..30) == 0));
                ranking.hear(&phenomenon(1, members.clone()));
            }
            for ScanNote { sensor, rank, .. } in ranking.notes(secs(second), &directory) {
                assert_ne!(std::mem::replace(&mut folded[sensor.index()], rank), rank);
            }

            let mut expected = [Rank::Idle; 60];
            let suspects = directory.sensors().filter(|id| last_hot[id.index()] + 10 > second);
            let stirred = suspects.map(|id| (id, Rank::Suspect));
            for (sensor, rank) in stirred.chain(members.iter().map(|&id| (id, Rank::Member))) {
                expected[sensor.index()] = rank;
                for other in nearest(sensor, radius, &directory) {
                    expected[other.index()] = expected[other.index()].max(Rank::Beside);
                }
            }
            assert_eq!(folded, expected, "seed {seed}, second {second}");
        }
    }
}

fn nearest(sensor: SensorId, radius: f64, directory: &Directory) -> Vec<SensorId> {
    let at = |id| directory.positions().of(id).unwrap();
    let gap = |other| at(sensor).distance(at(other)).unwrap();
    let mut others: Vec<_> =
        directory.sensors().filter(|&other| other != sensor && gap(other) <= radius).collect();
    others.sort_by(|&a, &b| gap(a).total_cmp(&gap(b)));
    others.into_iter().take(6).collect()
}

#[test]
fn a_sensor_that_moves_between_phenomena_stays_a_member_in_either_order_of_rows() {
    let directory = line(4);
    let mut ranking = ranking(HOT, &directory);
    ranking.hear(&phenomenon(2, ids(0..4)));
    ranking.notes(secs(1), &directory);
    ranking.hear(&phenomenon(1, ids(0..4)));
    ranking.hear(&phenomenon(2, Vec::new()));
    assert_eq!(ranking.notes(secs(2), &directory), []);
}

#[test]
fn suspicion_ends_at_the_deadline_though_nothing_arrives() {
    let directory = line(1);
    let mut ranking = ranking(HOT, &directory);
    let paces = |notes: Vec<ScanNote>| Vec::from_iter(notes.iter().map(|note| note.pace));
    ranking.feed(&[arrival(SensorId(0), secs(3), 35.0)], &directory);
    assert_eq!(paces(ranking.notes(secs(3), &directory)), [Pace::Fastest]);
    assert_eq!(ranking.deadline(), Some(secs(13)));
    assert_eq!(paces(ranking.notes(secs(13), &directory)), [Pace::Slowest]);
    assert_eq!(ranking.deadline(), None);
}

#[test]
fn a_sensor_that_appears_next_to_a_phenomenon_is_soon_beside_it() {
    let directory = line(3);
    let mut ranking = Ranking::new(&query(HOT), secs(0));
    ranking.hear(&phenomenon(1, ids(0..2)));
    ranking.notes(secs(0), &directory);
    ranking.cover(ids([2]));
    ranking.notes(secs(0), &directory);
    ranking.notes(ranking.deadline().unwrap(), &directory);
    assert_eq!(ranking.rank(SensorId(2)), Rank::Beside);
}

#[test]
fn a_query_with_no_condition_on_value_slows_no_sensor() {
    let directory = line(1);
    let mut ranking = Ranking::new(&query("DETECT PHENOMENA IN t WINDOW 10 s"), secs(0));
    ranking.feed(&[arrival(SensorId(0), secs(0), 35.0)], &directory);
    let note = ScanNote { sensor: SensorId(0), rank: Rank::Idle, pace: Pace::Ordinary };
    assert_eq!(ranking.notes(secs(0), &directory), [note]);
}
