//! Which queries a turn has to look at, so that those with nothing to do cost nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::running::RunningQuery;
use crate::{Arrival, Directory, Time};

/// A query with ticks sleeps until it is given a reading, is woken, or a tick is due. Others never do.
#[derive(Default)]
pub(super) struct Agenda {
    /// For each quantity, the queries that read it.
    readers: Vec<Vec<Arc<str>>>,
    /// By name, the quantities that the directory has yet to number.
    unnumbered: BTreeMap<String, Vec<Arc<str>>>,
    sleepless: BTreeSet<Arc<str>>,
    /// The queries of this turn; none for all of them.
    awake: Option<BTreeSet<Arc<str>>>,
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
        agenda
    }

    /// The queries that read some of `batch`.
    pub(super) fn readers(
        &mut self,
        batch: &[Arrival],
        directory: &Directory,
    ) -> BTreeSet<Arc<str>> {
        let new = directory.quantities().skip(self.readers.len());
        self.readers.extend(new.map(|name| self.unnumbered.remove(name).unwrap_or_default()));
        let runs = batch.chunk_by(|a, b| a.reading.quantity == b.reading.quantity);
        let mut quantities = Vec::from_iter(runs.map(|run| run[0].reading.quantity));
        quantities.sort_unstable();
        quantities.dedup();
        quantities.iter().flat_map(|quantity| &self.readers[quantity.index()]).cloned().collect()
    }

    /// Begins a turn in which these queries have been given readings.
    pub(super) fn begin(&mut self, mut fed: BTreeSet<Arc<str>>, now: Time) {
        self.awake = (now < self.all_due).then(|| {
            fed.extend(self.sleepless.iter().cloned());
            fed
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
