//! Picks out the readings that pass a term, and counts where the others stop.

use std::ops::RangeInclusive;

use super::{Condition, Term};
use crate::{Directory, QuantityId, Reading, SensorId, Stage, Step, Time};

/// What a term's conditions on id, tags and position say of one sensor.
#[derive(Clone, Copy, Debug)]
struct Verdict {
    /// How many conditions come before the first that it fails.
    passes: u16,
    /// It lacks a coordinate that is tested.
    unplaced: bool,
    /// No position or tag has changed since this was worked out.
    current: bool,
}

/// A condition on value or time.
#[derive(Clone, Debug)]
struct Bounds {
    /// Where it stands among the term's conditions.
    index: usize,
    values: RangeInclusive<f64>,
    times: RangeInclusive<Time>,
}

/// One term, applied to a stream of readings. It must always be given the same directory.
#[derive(Clone, Debug)]
pub struct Scan {
    term: Term,
    start: Time,
    bounds: Vec<Bounds>,
    /// None until the directory has the quantity.
    quantity: Option<QuantityId>,
    quantities_searched: usize,
    revision: u64,
    verdicts: Vec<Option<Verdict>>,
    /// How many readings stopped at each condition, and lastly how many passed them all.
    stopped: Vec<u64>,
}

impl Scan {
    /// A scan of the readings timed from `start` on.
    pub fn new(term: &Term, start: Time) -> Self {
        let bounds = (term.conditions.iter().enumerate())
            .filter(|(_, condition)| matches!(condition, Condition::Value(_) | Condition::Time(_)))
            .map(|(index, condition)| Bounds {
                index,
                values: condition.values(),
                times: condition.times(),
            });
        Self {
            term: term.clone(),
            start,
            bounds: bounds.collect(),
            quantity: None,
            quantities_searched: 0,
            revision: 0,
            verdicts: Vec::new(),
            stopped: vec![0; term.conditions.len() + 1],
        }
    }

    /// Whether `reading`, which may be of any quantity, passes the term.
    #[inline]
    pub fn admits(&mut self, reading: &Reading, directory: &Directory) -> bool {
        if self.quantity.is_none() && reading.quantity.index() >= self.quantities_searched {
            self.quantity = directory.find_quantity(&self.term.quantity);
            self.quantities_searched = directory.quantities().len();
        }
        if self.quantity != Some(reading.quantity) || reading.time < self.start {
            return false;
        }
        if self.revision != directory.revision() {
            self.forget_verdicts(directory);
        }
        let verdict = match self.verdicts.get(reading.sensor.index()) {
            Some(&Some(verdict)) if verdict.current => verdict,
            _ => self.judge(reading.sensor, directory),
        };
        let fails = |bounds: &&Bounds| {
            !(bounds.values.contains(&reading.value) && bounds.times.contains(&reading.time))
        };
        let stop = self.bounds.iter().find(fails).map_or(usize::MAX, |bounds| bounds.index);
        let stop = stop.min(verdict.passes.into());
        self.stopped[stop] += 1;
        stop == self.term.conditions.len()
    }

    #[cold]
    fn forget_verdicts(&mut self, directory: &Directory) {
        self.revision = directory.revision();
        for verdict in self.verdicts.iter_mut().flatten() {
            verdict.current = false;
        }
    }

    #[cold]
    fn judge(&mut self, id: SensorId, directory: &Directory) -> Verdict {
        let (sensor, conditions) = (directory.sensor(id), &self.term.conditions);
        let verdict = Verdict {
            passes: conditions.iter().take_while(|condition| condition.covers(sensor)).count()
                as u16,
            unplaced: conditions.iter().any(|condition| condition.cannot_place(sensor)),
            current: true,
        };
        if self.verdicts.len() <= id.index() {
            self.verdicts.resize(id.index() + 1, None);
        }
        self.verdicts[id.index()] = Some(verdict);
        verdict
    }

    /// The scan itself and then each condition, with how many readings came out of it.
    pub fn steps(&self) -> Vec<Step> {
        let reached = |condition: usize| self.stopped[condition..].iter().sum();
        let scan = Step::new(Stage::Scan, self.term.to_string(), reached(0), "readings");
        let filters =
            (self.term.clauses(self.term.alias.is_some()).enumerate()).map(|(index, clause)| {
                Step::new(Stage::Filter, clause, reached(index + 1), "readings")
            });
        std::iter::once(scan).chain(filters).collect()
    }

    /// How many of the sensors seen lack a coordinate that the term tests.
    pub fn unplaced(&self) -> usize {
        self.unplaced_sensors().count()
    }

    pub(crate) fn unplaced_sensors(&self) -> impl Iterator<Item = SensorId> {
        let verdicts = (0..).map(SensorId).zip(&self.verdicts);
        verdicts.filter_map(|(sensor, verdict)| (*verdict)?.unplaced.then_some(sensor))
    }
}
