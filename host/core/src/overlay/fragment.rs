//! A subscription, or a part of one, reduced to a box: values, times and sensors for each term.

use std::ops::RangeInclusive;

use crate::{QuantityId, SensorId, Span, Time};

/// A neighbour's number, which is never reused, or this gateway itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Port(pub(super) u64);

impl Port {
    /// This gateway's own sensors and queries.
    pub(super) const LOCAL: Self = Self(0);
}

/// Names a fragment on the link that it was sent on.
pub(super) type FragmentId = u64;

/// Asks for every reading that takes part in a match of its terms.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fragment {
    pub(super) terms: Vec<FragmentTerm>,
    /// Zero for a single term without one.
    pub(super) window: Span,
    /// The longest that its readings may wait for others to share a frame with.
    pub(super) patience: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct FragmentTerm {
    pub(super) quantity: QuantityId,
    pub(super) values: RangeInclusive<f64>,
    /// These begin no earlier than the subscription does.
    pub(super) times: RangeInclusive<Time>,
    /// Ascending.
    pub(super) sensors: Vec<SensorId>,
}

impl Fragment {
    /// The patience of a query that has no state.
    pub(super) const PATIENT: Span = Span::DAY;

    /// The most patience that a query with a state has, going by its window.
    pub(super) fn patience_for(window: Span) -> Span {
        window.scaled(0.1).min(Self::PATIENT)
    }

    /// The same fragment with other terms.
    pub(super) fn with(&self, terms: Vec<FragmentTerm>) -> Self {
        Self { terms, ..*self }
    }

    /// How many its terms name, all told.
    pub(super) fn sensors(&self) -> usize {
        self.terms.iter().map(|term| term.sensors.len()).sum()
    }

    pub(super) fn quantities(&self) -> impl Iterator<Item = QuantityId> {
        self.terms.iter().map(|term| term.quantity)
    }
}

impl FragmentTerm {
    /// The same term over other sensors.
    pub(super) fn over(&self, sensors: Vec<SensorId>) -> Self {
        let (values, times) = (self.values.clone(), self.times.clone());
        Self { quantity: self.quantity, values, times, sensors }
    }
}
