//! The feedback of one query that asks for `SAMPLING ADAPTIVE`.

use crate::feedback::{Governor, Load, Ranking, Shedder};
use crate::query::Query;
use crate::{Arrival, Directory, Span, Time};

/// Ranks a query's sensors, and sheds its readings by rank.
pub struct Adaptive {
    /// How much each sensor matters.
    pub ranking: Ranking,
    /// What it keeps under overload.
    pub shedder: Shedder,
    governor: Governor,
    /// The time that the query had taken when the governor last heard.
    accounted: Span,
}

impl Adaptive {
    pub(super) fn new(query: &Query, start: Time) -> Option<Box<Self>> {
        let query = query.join().filter(|it| it.detect.is_some_and(|detect| detect.adaptive))?;
        Some(Box::new(Self {
            ranking: Ranking::new(query, start),
            shedder: Shedder::new(query),
            governor: Governor::default(),
            accounted: Span::ZERO,
        }))
    }

    /// What the query should be fed of `batch`. Even a reading that is shed raises its sensor's rank.
    pub(super) fn sift<'a>(
        &mut self,
        batch: &'a [Arrival],
        kept: &'a mut Vec<Arrival>,
        directory: &Directory,
    ) -> &'a [Arrival] {
        self.ranking.feed(batch, directory);
        self.shedder.sift(batch, &self.ranking, directory, kept)
    }

    /// `load` is the whole engine's, and `busy` all the time that the query has ever taken.
    pub(super) fn govern(&mut self, load: Load, busy: Span) {
        let spent = busy - std::mem::replace(&mut self.accounted, busy);
        self.shedder.allow(self.governor.observe(Load { spent, ..load }));
    }
}
