//! Scores reported phenomena against true ones.

use std::collections::BTreeMap;

use foldhash::HashMap;
use isotherm_core::row::Change;
use isotherm_core::{SensorId, Span, Time};
use serde::Serialize;

/// How well reported phenomena follow the true ones. A figure over no phenomena is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Score {
    /// How many true phenomena have lasted two windows or more.
    pub true_phenomena: usize,
    /// The share of those of which a reported one held at least half, at some instant.
    pub captured: Option<f64>,
    /// The median time from the start of a captured phenomenon until then, in seconds.
    pub delay_s: Option<f64>,
    /// The 95th percentile of that time.
    pub delay_p95_s: Option<f64>,
    /// How many reported phenomena never had half of their members in one true phenomenon.
    pub false_phenomena: usize,
    /// The members that a true phenomenon shares with the reported one that holds most of them,
    /// over the members of either. It is the mean over all true phenomena, taken once a window.
    pub overlap: Option<f64>,
}

/// One id, for as long as it lasts.
#[derive(Debug)]
struct Career {
    born: Time,
    ended: Option<Time>,
    /// When a phenomenon of the other stream first held half of it.
    matched: Option<Time>,
    members: Vec<SensorId>,
}

/// One stream of rows, folded.
#[derive(Debug, Default)]
struct Fold {
    live: BTreeMap<u64, Career>,
    ended: Vec<Career>,
    owners: HashMap<SensorId, u64>,
}

impl Fold {
    /// Applies the leading rows that are timed `now`, and takes them off `rows`.
    fn apply(&mut self, now: Time, rows: &mut &[Change]) {
        let (due, later) = rows.split_at(rows.iter().take_while(|row| row.time == now).count());
        *rows = later;
        for Change { id, members, .. } in due {
            let new = || Career { born: now, ended: None, matched: None, members: Vec::new() };
            let mut career = self.live.remove(id).unwrap_or_else(new);
            for member in std::mem::take(&mut career.members) {
                // Another row of this instant may have claimed it already.
                if self.owners.get(&member) == Some(id) {
                    self.owners.remove(&member);
                }
            }
            self.owners.extend(members.iter().map(|&member| (member, *id)));
            if members.is_empty() {
                self.ended.push(Career { ended: Some(now), ..career });
            } else {
                self.live.insert(*id, Career { members: members.clone(), ..career });
            }
        }
    }

    /// How many of `members` the phenomenon that holds most of them holds, and its size.
    fn best_for(&self, members: &[SensorId]) -> (usize, usize) {
        let mut shared = BTreeMap::<u64, usize>::new();
        for id in members.iter().filter_map(|member| self.owners.get(member)) {
            *shared.entry(*id).or_default() += 1;
        }
        let best = shared.into_iter().max_by_key(|&(_, count)| count);
        best.map_or((0, 0), |(id, count)| (count, self.live[&id].members.len()))
    }

    fn match_with(&mut self, other: &Self, now: Time) {
        for career in self.live.values_mut().filter(|career| career.matched.is_none()) {
            let (shared, _) = other.best_for(&career.members);
            career.matched = (2 * shared >= career.members.len()).then_some(now);
        }
    }

    fn careers(&self) -> impl Iterator<Item = &Career> {
        self.ended.iter().chain(self.live.values())
    }
}

/// Follows two streams of phenomenon rows that number their sensors alike.
#[derive(Debug)]
pub struct Scorer {
    window: Span,
    truth: Fold,
    reported: Fold,
    next_sample: Option<Time>,
    /// The sum of the overlaps sampled, and their number.
    overlaps: (f64, usize),
}

impl Scorer {
    /// A scorer for queries with this window.
    pub fn new(window: Span) -> Self {
        let (truth, reported) = Default::default();
        let window = window.max(Span::TICK);
        Self { window, truth, reported, next_sample: None, overlaps: (0.0, 0) }
    }

    /// Takes the rows of both streams for one stretch of time, each in order.
    pub fn feed(&mut self, mut truth: &[Change], mut reported: &[Change]) {
        while let Some(now) =
            truth.first().into_iter().chain(reported.first()).map(|row| row.time).min()
        {
            self.sample_before(now);
            self.truth.apply(now, &mut truth);
            self.reported.apply(now, &mut reported);
            self.truth.match_with(&self.reported, now);
            self.reported.match_with(&self.truth, now);
        }
    }

    fn sample_before(&mut self, now: Time) {
        let due = *self.next_sample.get_or_insert(now + self.window);
        if due >= now {
            return;
        }
        let samples = (now - Span::TICK - due).micros() / self.window.micros() + 1;
        self.next_sample = Some(due + self.window.scaled(samples as f64));
        for Career { members, .. } in self.truth.live.values() {
            let (shared, size) = self.reported.best_for(members);
            let overlap = shared as f64 / (members.len() + size - shared) as f64;
            self.overlaps.0 += overlap * samples as f64;
            self.overlaps.1 += samples as usize;
        }
    }

    /// The score up to `now`.
    pub fn score(&self, now: Time) -> Score {
        let lasts = |career: &&Career| {
            career.ended.unwrap_or(now) - career.born >= self.window + self.window
        };
        let lasting = || self.truth.careers().filter(lasts);
        let mut delays: Vec<Span> =
            lasting().filter_map(|career| Some(career.matched? - career.born)).collect();
        delays.sort_unstable();
        let percentile = |p: usize| delays.get(delays.len() * p / 100).map(|span| span.secs_f64());
        let ratio = |sum: f64, count: usize| (count > 0).then(|| sum / count as f64);
        Score {
            true_phenomena: lasting().count(),
            captured: ratio(delays.len() as f64, lasting().count()),
            delay_s: percentile(50),
            delay_p95_s: percentile(95),
            false_phenomena: self.reported.careers().filter(|it| it.matched.is_none()).count(),
            overlap: ratio(self.overlaps.0, self.overlaps.1),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use isotherm_core::row::Event;

    use super::*;

    fn score(truth: &[(i64, u64, Range<u32>)], reported: &[(i64, u64, Range<u32>)]) -> Score {
        let change = |(second, id, members): &(i64, u64, Range<u32>)| Change {
            time: Time::from_secs(*second),
            event: Event::Change,
            id: *id,
            members: members.clone().map(SensorId).collect(),
            related: Vec::new(),
            figures: None,
            centre: None,
            extremes: None,
        };
        let [truth, reported] =
            [truth, reported].map(|rows| Vec::from_iter(rows.iter().map(change)));
        let mut scorer = Scorer::new(Span::from_secs(10));
        scorer.feed(&truth, &reported);
        scorer.score(Time::from_secs(100))
    }

    #[test]
    fn the_delay_runs_until_one_reported_phenomenon_holds_half() {
        let reported = [(2, 1, 0..3), (3, 2, 3..6), (7, 1, 0..4), (7, 2, 4..6)];
        let score = score(&[(0, 1, 0..8), (35, 1, 0..0)], &reported);
        assert_eq!((score.captured, score.delay_s), (Some(1.0), Some(7.0)));
        assert_eq!((score.false_phenomena, score.overlap), (0, Some(0.5)));
    }

    #[test]
    fn only_phenomena_of_two_windows_count_and_a_report_after_the_end_is_false() {
        let truth = [(0, 1, 0..4), (0, 2, 4..8), (19, 1, 0..0), (20, 2, 0..0), (80, 3, 8..12)];
        let score = score(&truth, &[(1, 1, 0..4), (20, 2, 4..8), (80, 3, 8..12)]);
        assert_eq!((score.true_phenomena, score.captured), (2, Some(0.5)));
        assert_eq!(score.false_phenomena, 1);
    }

    #[test]
    fn one_huge_report_captures_but_is_false() {
        let score = score(&[(0, 1, 0..4)], &[(0, 1, 0..9)]);
        assert_eq!((score.captured, score.false_phenomena), (Some(1.0), 1));
    }
}
