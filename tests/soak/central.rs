//! The answer to a subscription, straight from its definition and from every reading of the site.

use std::collections::BTreeSet;

use isotherm_core::{Span, Time};

use super::load::Reading;

pub(super) struct Subscription {
    pub(super) name: &'static str,
    pub(super) window: Span,
    pub(super) terms: &'static [Term],
}

/// Values of `quantity` that are `above` a bound, from the sensors `at` these gateways.
pub(super) struct Term {
    pub(super) quantity: &'static str,
    pub(super) above: f64,
    pub(super) at: &'static [&'static str],
}

impl Term {
    fn admits(&self, reading: &Reading) -> bool {
        reading.quantity == self.quantity
            && reading.value > self.above
            && self.at.contains(&reading.gateway)
    }
}

impl Subscription {
    pub(super) fn sql(&self) -> String {
        let (mut from, mut conditions) = (Vec::new(), Vec::new());
        for (Term { quantity, above, at }, alias) in self.terms.iter().zip('a'..) {
            let at = at.join("', '");
            from.push(format!("{quantity} {alias}"));
            conditions.push(format!("{alias}.value > {above} AND {alias}.tag.gateway IN ('{at}')"));
        }
        let (from, conditions) = (from.join(", "), conditions.join(" AND "));
        format!("SELECT * FROM {from} WHERE {conditions} WINDOW {}", self.window)
    }

    /// Every reading that takes part in a match, of `readings` in order of time.
    ///
    /// A match is complete at the time of its latest reading, so only those instants are tried.
    pub(super) fn answer<'a>(&self, readings: &'a [Reading]) -> Vec<&'a Reading> {
        let is_wanted = |reading: &&Reading| self.terms.iter().any(|term| term.admits(reading));
        let wanted: Vec<_> = readings.iter().filter(is_wanted).collect();
        let count_until = |time: Time| wanted.partition_point(|reading| reading.time <= time);
        let mut matched = BTreeSet::new();
        for instant in wanted.iter().map(|reading| reading.time) {
            let live = count_until(instant - self.window)..count_until(instant);
            let is_filled = |term: &Term| wanted[live.clone()].iter().any(|it| term.admits(it));
            if self.terms.iter().all(is_filled) {
                matched.extend(live);
            }
        }
        matched.into_iter().map(|index| wanted[index]).collect()
    }
}
