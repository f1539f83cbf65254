//! The right answer to a subscription, worked out offline and apart from the engine.

use std::ops::Range;

use isotherm_core::Time;

use super::Stations;
use super::workload::{Filter, WINDOW};

impl Stations {
    /// The places of the readings at one of its stations that pass `filter`.
    pub(super) fn passing_at(
        &self,
        filter: &Filter,
        station: usize,
    ) -> impl Iterator<Item = usize> {
        let places = self.series(station, filter.quantity).iter().map(|&index| index as usize);
        places.filter(|&index| filter.admits(self.readings[index].value))
    }

    /// The places of the readings that take part in a match of `filters`, each of its own quantity.
    pub(super) fn answer(&self, filters: &[Filter]) -> Vec<usize> {
        let passing = |filter: &Filter| {
            let mut places: Vec<_> = filter
                .stations
                .iter()
                .flat_map(|&station| self.passing_at(filter, station))
                .collect();
            places.sort();
            places
        };
        let mut terms: Vec<_> = filters.iter().map(passing).collect();
        let matches =
            terms.iter().map(|places| self.live_periods(places)).reduce(|a, b| intersect(&a, &b));
        for places in &mut terms {
            let mut periods = matches.iter().flatten().peekable();
            places.retain(|&index| {
                let time = self.readings[index].time;
                while periods.next_if(|period| period.end <= time).is_some() {}
                periods.peek().is_some_and(|period| period.start < time + WINDOW)
            });
        }
        terms.concat()
    }

    /// When any of the readings at `places`, which ascend, is live.
    fn live_periods(&self, places: &[usize]) -> Vec<Range<Time>> {
        let mut periods: Vec<Range<Time>> = Vec::new();
        for time in places.iter().map(|&index| self.readings[index].time) {
            match periods.last_mut() {
                Some(last) if time <= last.end => last.end = time + WINDOW,
                _ => periods.push(time..time + WINDOW),
            }
        }
        periods
    }
}

fn intersect(mut a: &[Range<Time>], mut b: &[Range<Time>]) -> Vec<Range<Time>> {
    let mut common = Vec::new();
    while let ([first, a_rest @ ..], [second, b_rest @ ..]) = (a, b) {
        let both = first.start.max(second.start)..first.end.min(second.end);
        if !both.is_empty() {
            common.push(both);
        }
        if first.end <= second.end {
            a = a_rest;
        } else {
            b = b_rest;
        }
    }
    common
}
