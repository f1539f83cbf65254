//! The cover check against a reference that tries every point.

use super::*;
use crate::{QuantityId, Span, Time};

const VALUES: u32 = 6;
const SENSORS: u32 = 3;

fn term(values: RangeInclusive<f64>, sensors: &[u32]) -> FragmentTerm {
    let sensors = sensors.iter().copied().map(SensorId).collect();
    FragmentTerm { quantity: QuantityId(0), values, times: Time::MIN..=Time::MAX, sensors }
}

fn fragment(terms: Vec<FragmentTerm>) -> Fragment {
    Fragment { terms, window: Span::from_secs(10), patience: Fragment::PATIENT }
}

fn random_fragment(terms: usize, rng: &mut Rng) -> Fragment {
    let mut random_term = || {
        let low = rng.u32(..VALUES).saturating_sub(2);
        let high = (rng.u32(low..VALUES) + 2).min(VALUES - 1);
        let kept = rng.u32(..SENSORS);
        let sensors: Vec<_> =
            (0..SENSORS).filter(|&sensor| sensor == kept || rng.u8(..4) > 0).collect();
        term(low.into()..=high.into(), &sensors)
    };
    fragment((0..terms).map(|_| random_term()).collect())
}

/// Bounds are whole numbers, so the halves between them stand for every other value.
fn is_covered(new: &[FragmentTerm], old: &[&[FragmentTerm]]) -> bool {
    let Some((first, rest)) = new.split_first() else { return !old.is_empty() };
    let mut values = (0..2 * VALUES)
        .map(|half| f64::from(half) / 2.0)
        .filter(|value| first.values.contains(value));
    values.all(|value| {
        first.sensors.iter().all(|sensor| {
            let holding = old
                .iter()
                .filter(|old| old[0].values.contains(&value) && old[0].sensors.contains(sensor));
            is_covered(rest, &holding.map(|old| &old[1..]).collect::<Vec<_>>())
        })
    })
}

fn check(new: &Fragment, old: &[Fragment], mode: Cover) -> Option<Vec<FragmentId>> {
    find(new, (0..).zip(old), mode, &mut Rng::with_seed(1))
}

#[derive(Debug, Default)]
struct Tally {
    joint_covers: u32,
    gaps: u32,
    wrong_yes: u32,
    wrong_no: u32,
}

fn tally(mode: Cover) -> Tally {
    let mut tally = Tally::default();
    let trials = std::env::var("PROPTEST_CASES").map_or(400, |cases| cases.parse().unwrap());
    for seed in 0..trials {
        let rng = &mut Rng::with_seed(seed);
        let terms = rng.usize(1..=3);
        let new = random_fragment(terms, rng);
        let old: Vec<_> =
            (0..rng.usize(2..12 * terms)).map(|_| random_fragment(terms, rng)).collect();
        let all: Vec<_> = old.iter().map(|old| &old.terms[..]).collect();
        let covered = is_covered(&new.terms, &all);
        tally.gaps += u32::from(!covered);
        match find(&new, (0..).zip(&old), mode, rng) {
            Some(by) => {
                let named: Vec<_> = by.iter().map(|&id| all[id as usize]).collect();
                tally.wrong_yes += u32::from(!is_covered(&new.terms, &named));
                tally.joint_covers += u32::from(covered && by.len() > 1);
            }
            None => tally.wrong_no += u32::from(covered),
        }
    }
    println!("{mode:?}: {tally:?}");
    tally
}

#[test]
fn the_verified_check_is_never_wrong() {
    let tally = tally(Cover::Verified);
    assert_eq!((tally.wrong_yes, tally.wrong_no), (0, 0));
    assert!(tally.joint_covers > 20 && tally.gaps > 20);
}

#[test]
fn the_probabilistic_check_seldom_misses_a_gap_and_never_a_cover() {
    let [rough, fine] = [0.1, 0.001].map(|error| tally(Cover::Probabilistic { error }));
    assert!(fine.wrong_yes * 100 < fine.gaps && rough.wrong_yes * 10 < rough.gaps);
    assert_eq!((rough.wrong_no, fine.wrong_no), (0, 0));
}

#[test]
fn a_run_of_cells_is_right_at_the_edges_of_words() {
    for chosen in [0..0, 0..64, 63..65, 64..128, 1..200, 130..131] {
        assert_eq!(Cells::run(200, chosen.clone()), Cells::new(200, chosen));
    }
}

#[test]
fn a_gap_of_one_value_is_a_gap() {
    let new = fragment(vec![term(0.0..=10.0, &[0])]);
    let halves = |from: f64| {
        [0.0..=5_f64.next_down(), from..=10.0].map(|values| fragment(vec![term(values, &[0])]))
    };
    assert_eq!(check(&new, &halves(5.0), Cover::Verified), Some(vec![0, 1]));
    assert_eq!(check(&new, &halves(5.0), Cover::Pairwise), None);
    assert_eq!(check(&new, &halves(5_f64.next_up()), Cover::Verified), None);
}

#[test]
fn a_shorter_window_or_a_later_start_covers_nothing() {
    let new = fragment(vec![term(0.0..=1.0, &[0])]);
    let with_window = |seconds| [Fragment { window: Span::from_secs(seconds), ..new.clone() }];
    assert!(check(&new, &with_window(11), Cover::Verified).is_some());
    assert!(check(&new, &with_window(9), Cover::Verified).is_none());
    let later = FragmentTerm { times: Time::from_secs(0)..=Time::MAX, ..new.terms[0].clone() };
    assert!(check(&new, &[fragment(vec![later])], Cover::Verified).is_none());
}

#[test]
fn a_proof_that_outruns_its_budget_forwards() {
    let square = |x: u32, y: u32| fragment(vec![term(0.0..=1.0, &[x]), term(0.0..=1.0, &[y])]);
    let tiles: Vec<_> = (0..4).map(|tile| square(tile / 2, tile % 2)).collect();
    let new = fragment(vec![term(0.0..=1.0, &[0, 1]); 2]);
    let (whole, candidates) = cut_into_cells(&new, &(0..).zip(&tiles).collect::<Vec<_>>());
    let candidates: Vec<_> = candidates.iter().collect();
    let proves =
        |budget| Proof { budget, used: BTreeSet::new() }.covers(whole.clone(), &candidates);
    assert!(proves(PROOF_BUDGET) && !proves(5));
}
