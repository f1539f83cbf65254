//! Decides whether the fragments sent on a link together cover a new one.
//!
//! That is co-NP-complete, so the cheap answers come first: one box covers it; no box can matter;
//! a random point lies in none. Only then is the cover proved, within a budget.

mod cells;
mod sketch;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use cells::{Cells, Region};
use fastrand::Rng;
pub(super) use sketch::Sketch;

use super::Cover;
use super::fragment::{Fragment, FragmentId, FragmentTerm};
use crate::SensorId;

/// The most overlapping boxes that are weighed together.
const MAX_BOXES: usize = 256;
/// The most random points when nothing else will check the answer.
const MAX_POINTS: usize = 4096;
/// The most random points before a proof, where they only save time.
const POINTS_BEFORE_PROOF: usize = 16;
/// The most comparisons of two boxes in a proof.
const PROOF_BUDGET: usize = 20_000;

/// A sent fragment, as far as it lies within the new one.
struct Candidate {
    id: FragmentId,
    region: Region,
}

/// Those of `sent`, which have the quantities of `new` in the same order, that cover it together.
pub(super) fn find<'a>(
    new: &Fragment,
    sent: impl Iterator<Item = (FragmentId, &'a Fragment)>,
    mode: Cover,
    rng: &mut Rng,
) -> Option<Vec<FragmentId>> {
    let mut overlapping = Vec::new();
    let serves = |old: &Fragment| old.window >= new.window && old.patience <= new.patience;
    for (id, old) in sent.filter(|(_, old)| serves(old)) {
        let terms = || old.terms.iter().zip(&new.terms);
        if !terms().all(|(old, new)| spans(&old.times, &new.times) && overlaps(old, new)) {
            continue;
        }
        if terms().all(|(old, new)| contains(old, new)) {
            return Some(vec![id]);
        }
        if overlapping.len() < MAX_BOXES {
            overlapping.push((id, old));
        }
    }
    if mode == Cover::Pairwise || overlapping.len() < 2 {
        return None;
    }
    let (whole, mut candidates) = cut_into_cells(new, &overlapping);
    drop_irrelevant(&whole, &mut candidates);
    if let Cover::Probabilistic { error } = mode {
        let points = points_needed(&whole, &candidates, error).clamp(1, MAX_POINTS);
        let covered = sample(&whole, &candidates, points, rng);
        return covered.then(|| candidates.iter().map(|candidate| candidate.id).collect());
    }
    if !sample(&whole, &candidates, POINTS_BEFORE_PROOF, rng) {
        return None;
    }
    // Taking the largest boxes away first leaves the fewest pieces. Volumes sort as their bits do.
    candidates
        .sort_by_cached_key(|candidate| std::cmp::Reverse(candidate.region.volume().to_bits()));
    let mut proof = Proof { budget: PROOF_BUDGET, used: BTreeSet::new() };
    let covered = proof.covers(whole, &candidates.iter().collect::<Vec<_>>());
    covered.then(|| proof.used.into_iter().collect())
}

fn spans<T: PartialOrd>(outer: &RangeInclusive<T>, inner: &RangeInclusive<T>) -> bool {
    outer.start() <= inner.start() && inner.end() <= outer.end()
}

/// The places in `new` of the sensors that `old` has too.
fn shared<'a>(old: &'a [SensorId], new: &'a [SensorId]) -> impl Iterator<Item = usize> + 'a {
    (0..new.len()).filter(|&index| old.binary_search(&new[index]).is_ok())
}

fn overlaps(old: &FragmentTerm, new: &FragmentTerm) -> bool {
    old.values.start() <= new.values.end()
        && new.values.start() <= old.values.end()
        && shared(&old.sensors, &new.sensors).next().is_some()
}

fn contains(old: &FragmentTerm, new: &FragmentTerm) -> bool {
    spans(&old.values, &new.values)
        && new.sensors.iter().all(|sensor| old.sensors.binary_search(sensor).is_ok())
}

/// Gives each term two axes: its sensors, and its values cut wherever a box begins or ends.
fn cut_into_cells(new: &Fragment, old: &[(FragmentId, &Fragment)]) -> (Region, Vec<Candidate>) {
    let mut whole = Region::default();
    let mut candidates: Vec<_> =
        old.iter().map(|&(id, _)| Candidate { id, region: Region::default() }).collect();
    for (index, term) in new.terms.iter().enumerate() {
        let old_terms = || old.iter().map(|(_, fragment)| &fragment.terms[index]);
        let edges = old_terms().flat_map(|old| [*old.values.start(), old.values.end().next_up()]);
        let mut cuts: Vec<_> = edges.filter(|edge| term.values.contains(edge)).collect();
        cuts.push(*term.values.start());
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();

        let sensors = term.sensors.len();
        whole.0.extend([Cells::run(cuts.len(), 0..cuts.len()), Cells::run(sensors, 0..sensors)]);
        for (candidate, old) in candidates.iter_mut().zip(old_terms()) {
            let first = cuts.partition_point(|cut| cut < old.values.start());
            let after = cuts.partition_point(|cut| cut <= old.values.end());
            candidate.region.0.push(Cells::run(cuts.len(), first..after));
            candidate.region.0.push(Cells::new(sensors, shared(&old.sensors, &term.sensors)));
        }
    }
    (whole, candidates)
}

/// Drops the boxes that cannot matter, going by the sides on which `whole` sticks out of each.
///
/// If one cell lies outside every box that is short on its axis, the slice through that cell must
/// be covered by the other boxes alone. Those span the axis, so they would then cover everything.
fn drop_irrelevant(whole: &Region, candidates: &mut Vec<Candidate>) {
    let mut before = usize::MAX;
    while candidates.len() < before {
        before = candidates.len();
        for (axis, all) in whole.0.iter().enumerate() {
            let sides = candidates.iter().map(|candidate| &candidate.region.0[axis]);
            let short = sides.filter(|&side| side != all);
            if short.fold(all.clone(), |outside, side| outside.without(side)).count() > 0 {
                candidates.retain(|candidate| candidate.region.0[axis] == *all);
            }
        }
    }
}

/// How many points find, but for a chance of `error`, a gap as thin as the thinnest overhangs.
fn points_needed(whole: &Region, candidates: &[Candidate], error: f64) -> usize {
    let thinnest = |(axis, all): (usize, &Cells)| {
        let overhangs =
            candidates.iter().map(|candidate| all.count() - candidate.region.0[axis].count());
        overhangs
            .filter(|&cells| cells > 0)
            .min()
            .map_or(1.0, |cells| cells as f64 / all.count() as f64)
    };
    let share: f64 = whole.0.iter().enumerate().map(thinnest).product();
    (error.ln() / (-share).ln_1p()).ceil() as usize
}

/// Whether each of so many random points lies in some box.
fn sample(whole: &Region, candidates: &[Candidate], points: usize, rng: &mut Rng) -> bool {
    let lengths: Vec<_> = whole.0.iter().map(Cells::count).collect();
    let mut point = Vec::new();
    (0..points).all(|_| {
        point.clear();
        point.extend(lengths.iter().map(|&length| rng.usize(..length)));
        candidates.iter().any(|candidate| candidate.region.has(&point))
    })
}

/// A proof by box subtraction.
struct Proof {
    budget: usize,
    used: BTreeSet<FragmentId>,
}

impl Proof {
    /// Whether `candidates` cover `region`. When the budget runs out, the answer is no.
    fn covers(&mut self, mut region: Region, candidates: &[&Candidate]) -> bool {
        let Some(left) = self.budget.checked_sub(candidates.len()) else {
            return false;
        };
        self.budget = left;
        let multiway: Vec<_> =
            candidates.iter().copied().filter(|other| region.meets(&other.region)).collect();
        if let Some(around) = multiway.iter().find(|other| region.is_within(&other.region)) {
            self.used.insert(around.id);
            return true;
        }
        let Some((first, rest)) = multiway.split_first() else {
            return false;
        };
        self.used.insert(first.id);
        for (axis, side) in first.region.0.iter().enumerate() {
            if region.0[axis].is_within(side) {
                continue;
            }
            let mut overhang = region.clone();
            overhang.0[axis] = region.0[axis].without(side);
            if !self.covers(overhang, rest) {
                return false;
            }
            region.0[axis] = region.0[axis].within(side);
        }
        true
    }
}
