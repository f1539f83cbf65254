//! Helps to choose a phenomenon query's values: what it finds, and why it finds nothing.

use std::collections::BTreeMap;

use isotherm_core::query::JoinQuery;
use isotherm_core::row::Row;
use isotherm_core::{Span, Stage, Time};

use super::{Replay, ReplayError};

/// A search for one phenomenon gives up after so many pairs, which take a second or two.
const MAX_PAIRS_SEARCHED: u64 = 20_000_000;

impl Replay {
    /// The query with `SIMILARITY any`, if its own similarity may be why it found no phenomenon.
    pub fn loosened(&self) -> Option<JoinQuery> {
        let join = self.query().join().filter(|join| join.detect.is_some())?;
        let steps = self.running().steps();
        let had_readings =
            steps.iter().take_while(|it| it.stage != Stage::Join).all(|it| it.count > 0);
        let is_in_doubt = self.tally.rows == 0 && had_readings && join.similarity.name != "any";
        join.swapped("SIMILARITY any").ok().filter(|_| is_in_doubt)
    }

    /// Plays until the first row, and says whether one came soon enough.
    pub fn finds_any(mut self) -> Result<bool, ReplayError> {
        while self.tally.rows == 0
            && self.pairs() < MAX_PAIRS_SEARCHED
            && self.step(Time::MAX, &mut |_| {})?
        {}
        Ok(self.tally.rows > 0)
    }
}

/// The phenomena of one whole replay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lives {
    /// How long each lasted, ascending. One that is live at the end lasts until then.
    pub lengths: Vec<Span>,
    /// The most members that each had, ascending.
    pub sizes: Vec<usize>,
}

impl Lives {
    /// Plays `replay` to its end, and calls `after_step` now and then.
    pub fn of(
        replay: &mut Replay,
        mut after_step: impl FnMut(&Replay),
    ) -> Result<Self, ReplayError> {
        let mut lives = BTreeMap::<u64, (Time, Option<Time>, usize)>::new();
        let mut note = |row: &Row| {
            let Row::Phenomenon(change) = row else { return };
            let (_, end, size) = lives.entry(change.id).or_insert((change.time, None, 0));
            (*end, *size) =
                (change.members.is_empty().then_some(change.time), change.members.len().max(*size));
        };
        while replay.step(Time::MAX, &mut |result| note(&result.row))? {
            after_step(replay);
        }
        let length =
            |&(start, end, _): &(Time, Option<Time>, _)| end.unwrap_or(replay.engine.now()) - start;
        let mut lengths = Vec::from_iter(lives.values().map(length));
        let mut sizes = Vec::from_iter(lives.values().map(|&(.., size)| size));
        lengths.sort_unstable();
        sizes.sort_unstable();
        Ok(Self { lengths, sizes })
    }
}
