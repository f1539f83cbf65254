//! What can be asked of a running pair or phenomenon query.

use std::collections::BTreeMap;

use super::report::{self, Record};
use super::state::Matches;
use super::tracker::Tracker;
use super::{Counts, Joiner, Mode};
use crate::query::JoinQuery;
use crate::row::{Change, Event, Extremes, Row, Sink};
use crate::{Directory, Losses, SensorId, Stage, Step, Time};

impl Joiner {
    /// Whether strategies are in charge.
    pub fn is_running(&self) -> bool {
        matches!(self.mode, Mode::Running(_))
    }

    /// The query, with the strategies last put in charge.
    pub fn query(&self) -> &JoinQuery {
        &self.query
    }

    /// The instant that the query has reached.
    pub fn clock(&self) -> Time {
        self.state.clock
    }

    /// When to call [`Self::settle`] next, if nothing arrives before.
    pub fn deadline(&self) -> Option<Time> {
        match (&self.mode, &self.state.matches) {
            _ if self.difference.is_some() => Some(self.state.clock),
            (Mode::Running(_), _) | (Mode::Drifting, Matches::Pairs(_)) => self.state.next_expiry(),
            _ => None,
        }
    }

    /// How many pairs, or phenomena, there are.
    pub fn live(&self) -> usize {
        self.record.tracker.as_ref().map_or(self.state.live(), |tracker| tracker.phenomena().len())
    }

    /// Each phenomenon's id and members, by ascending id.
    pub fn phenomena(&self) -> impl Iterator<Item = (u64, &[SensorId])> {
        let phenomena = self.record.tracker.iter().flat_map(Tracker::phenomena);
        phenomena.map(|(&id, members)| (id, &members[..]))
    }

    /// Each phenomenon's lowest and highest reading so far, by id.
    pub fn extremes(&self) -> &BTreeMap<u64, Extremes> {
        &self.record.extremes.by_id
    }

    /// Every live pair or phenomenon as if it had just formed, for someone who has missed them.
    pub fn restate(&mut self, directory: &Directory, sink: Sink<'_>) {
        let (now, window) = (self.state.clock, &self.state.window);
        for (id, members) in self.phenomena() {
            let members = members.to_vec();
            let change = report::describe(id, Event::Appear, members, now, window, directory);
            let extremes = self.extremes().get(&id).copied();
            sink(Row::Phenomenon(Change { extremes, ..change }));
        }
        if let Matches::Pairs(live) = &self.state.matches {
            let mut reporter = self.record.reporter(directory, sink);
            match &self.difference {
                Some(difference) => difference.restate(live, (now, window), &mut reporter),
                None => live.restate(.., (now, window), &mut reporter),
            }
        }
    }

    /// The strategies' work since the query began.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// What the query could not take into account.
    pub fn losses(&self) -> Losses {
        let unplaced = self.scan.unplaced() + self.unplaced.len();
        Losses { late: self.late, overflow: self.counts.overflow, unplaced }
    }

    /// The plan, with what has passed each step.
    pub fn steps(&self) -> Vec<Step> {
        let JoinQuery { window, radius, similarity, strategy, detect, .. } = &self.query;
        let within = radius.map(|radius| format!(" within RADIUS {radius} m")).unwrap_or_default();
        let mut steps = self.scan.steps();
        let mut add =
            |stage, clause, count, unit| steps.push(Step::new(stage, clause, count, unit));
        if radius.is_some() {
            add(Stage::Filter, "a position for RADIUS".to_owned(), self.placed, "readings");
        }
        add(Stage::Window, format!("WINDOW {window}"), self.admitted, "readings");
        add(Stage::Similarity, format!("SIMILARITY {similarity}"), self.counts.keyed, "readings");
        add(Stage::Join, format!("STRATEGY {strategy}{within}"), self.counts.pairs, "pairs");
        if let Some(detect) = detect {
            let Record { edges_formed, phenomena_found, .. } = self.record;
            add(Stage::Edge, format!("STRENGTH {}", detect.strength), edges_formed, "links");
            let clause = format!("MIN SENSORS {}", detect.min_sensors);
            add(Stage::Tracker, clause, phenomena_found, "phenomena");
        }
        steps
    }
}
