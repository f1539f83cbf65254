//! Which queries a turn has to look at, so that those with nothing to do cost nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;

use super::running::RunningQuery;
use crate::{Arrival, Directory, Time};

/// In order. Most turns have few, and then allocate nothing.
type Names = SmallVec<[Arc<str>; 4]>;

fn in_order(mut names: Names) -> Names {
    names.sort_unstable();
    names.dedup();
    names
}

/// A query with ticks sleeps until it is given a reading, is woken, or a tick is due. Others never do.
#[derive(Default)]
pub(super) struct Agenda {
    /// For each quantity, the queries that read it.
    readers: Vec<Vec<Arc<str>>>,
    /// By name, the quantities that the directory has yet to number.
    unnumbered: BTreeMap<String, Vec<Arc<str>>>,
    sleepless: Names,
    has_sleepers: bool,
    /// The queries of this turn; none for all of them.
    awake: Option<Names>,
    /// Every query is to be looked at from this time on.
    pub(super) all_due: Time,
}

impl Agenda {
    pub(super) fn new(queries: &BTreeMap<String, RunningQuery>) -> Self {
        let mut agenda = Self { all_due: Time::MIN, ..Self::default() };
        for (name, query) in queries {
            let name = Arc::<str>::from(&**name);
            for quantity in
                BTreeSet::from_iter(query.query.sources().into_iter().map(|it| it.quantity))
            {
                agenda.unnumbered.entry(quantity).or_default().push(name.clone());
            }
            agenda.sleepless.extend(query.ticker.is_none().then_some(name));
        }
        agenda.has_sleepers = agenda.sleepless.len() < queries.len();
        agenda
    }

    /// The queries that read some of `batch`.
    pub(super) fn readers(&mut self, batch: &[Arrival], directory: &Directory) -> Names {
        let new = directory.quantities().skip(self.readers.len());
        self.readers.extend(new.map(|name| self.unnumbered.remove(name).unwrap_or_default()));
        let runs = batch.chunk_by(|a, b| a.reading.quantity == b.reading.quantity);
        let mut quantities = SmallVec::<[_; 8]>::from_iter(runs.map(|run| run[0].reading.quantity));
        quantities.sort_unstable();
        quantities.dedup();
        in_order(quantities.iter().flat_map(|it| &self.readers[it.index()]).cloned().collect())
    }

    /// Begins a turn in which these queries have been given readings.
    pub(super) fn begin(&mut self, mut fed: Names, now: Time) {
        self.awake = (self.has_sleepers && now < self.all_due).then(|| {
            fed.extend(self.sleepless.iter().cloned());
            in_order(fed)
        });
        if self.awake.is_none() {
            self.all_due = Time::MAX;
        }
    }

    /// Visits the queries of this turn, in order of name.
    pub(super) fn visit(
        &self,
        queries: &mut BTreeMap<String, RunningQuery>,
        mut visit: impl FnMut(&str, &mut RunningQuery),
    ) {
        match &self.awake {
            None => queries.iter_mut().for_each(|(name, query)| visit(name, query)),
            Some(names) => {
                names.iter().for_each(|name| _ = queries.get_mut(&**name).map(|it| visit(name, it)))
            }
        }
    }

    /// Whether `holds` for some query of this turn.
    pub(super) fn any(
        &self,
        queries: &BTreeMap<String, RunningQuery>,
        holds: impl Fn(&RunningQuery) -> bool,
    ) -> bool {
        match &self.awake {
            None => queries.values().any(holds),
            Some(names) => names.iter().filter_map(|name| queries.get(&**name)).any(holds),
        }
    }

    /// When the next turn is due, if nothing arrives before.
    pub(super) fn deadline(&self, queries: &BTreeMap<String, RunningQuery>) -> Time {
        let sleepless =
            self.sleepless.iter().filter_map(|name| queries.get(&**name)?.execution.deadline());
        sleepless.fold(self.all_due, Time::min)
    }
}
