//! Ranks the sensors of one adaptive query by how much their next readings matter.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::neighbours::{Nearest, Neighbours};
use super::{Pace, slot};
use crate::query::{Condition, JoinQuery, Scan};
use crate::row::Row;
use crate::{Arrival, Directory, SensorId, Span, Time};

/// How much a sensor matters to a query, least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rank {
    /// Nothing is happening there.
    #[default]
    Idle,
    /// It is one of the nearest to a suspect or a member.
    Beside,
    /// One of its live readings passes the query's conditions on `value`.
    Suspect,
    /// It is in a phenomenon.
    Member,
}

impl Rank {
    /// Every rank, least first.
    pub const ALL: [Self; 4] = [Self::Idle, Self::Beside, Self::Suspect, Self::Member];
}

/// A sensor's new standing with a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScanNote {
    /// Whose standing it is.
    pub sensor: SensorId,
    /// How much it matters.
    pub rank: Rank,
    /// How often the query wants it read.
    pub pace: Pace,
}

#[derive(Clone, Debug, Default)]
struct Standing {
    covered: bool,
    /// Up to two while the rows of one instant move it from one phenomenon to another.
    memberships: u32,
    suspect_until: Option<Time>,
    /// How many suspects and members it is beside.
    alarms: u32,
    /// The sensors in whose `alarms` it counts.
    alarmed: Option<Nearest>,
    noted: Option<Rank>,
}

impl Standing {
    fn rank(&self) -> Rank {
        match self {
            Self { memberships: 1.., .. } => Rank::Member,
            Self { suspect_until: Some(_), .. } => Rank::Suspect,
            Self { alarms: 1.., .. } => Rank::Beside,
            _ => Rank::Idle,
        }
    }
}

/// The source of one query's scan notes. It must always be given the same directory.
#[derive(Debug)]
pub struct Ranking {
    scan: Scan,
    window: Span,
    /// Whether one reading can raise suspicion. If not, it takes a whole phenomenon to wake a
    /// sensor, and slowed sensors might never form one, so none is slowed.
    tests_values: bool,
    standings: Vec<Standing>,
    phenomena: HashMap<u64, Vec<SensorId>>,
    /// One entry for each suspect, due no later than its suspicion ends.
    timers: BinaryHeap<Reverse<(Time, SensorId)>>,
    neighbours: Neighbours,
    /// Sensors whose rank may differ from the one last noted.
    touched: Vec<SensorId>,
}

impl Ranking {
    /// A ranking for `query`, which reads what is timed from `start` on.
    pub fn new(query: &JoinQuery, start: Time) -> Self {
        let on_value = |condition| matches!(condition, &Condition::Value(_));
        Self {
            scan: Scan::new(&query.term, start),
            window: query.window,
            tests_values: query.term.conditions.iter().any(on_value),
            standings: Vec::new(),
            phenomena: HashMap::default(),
            timers: BinaryHeap::new(),
            neighbours: Neighbours::new(query.radius),
            touched: Vec::new(),
        }
    }

    /// Adds sensors that the query reads. Those that it hears from are added anyway, but an idle
    /// one never passes `WHERE`, and is slowed only if it is named here.
    pub fn cover(&mut self, sensors: impl IntoIterator<Item = SensorId>) {
        for sensor in sensors {
            if !std::mem::replace(&mut slot(&mut self.standings, sensor).covered, true) {
                self.neighbours.add(sensor);
                self.touched.push(sensor);
            }
        }
    }

    /// Takes arrivals of any quantity.
    pub fn feed(&mut self, arrivals: &[Arrival], directory: &Directory) {
        for Arrival { at, reading } in arrivals {
            let until = reading.time + self.window;
            if until > *at && self.scan.admits(reading, directory) {
                self.cover([reading.sensor]);
                if self.tests_values {
                    self.suspect(reading.sensor, until);
                }
            }
        }
    }

    fn suspect(&mut self, sensor: SensorId, until: Time) {
        let known = &mut self.standings[sensor.index()].suspect_until;
        if known.is_none() {
            self.timers.push(Reverse((until, sensor)));
            self.touched.push(sensor);
        }
        *known = Some(until).max(*known);
    }

    /// Takes a row of the query's own results.
    pub fn hear(&mut self, row: &Row) {
        let Row::Phenomenon(change) = row else { return };
        self.cover(change.members.iter().copied());
        for member in self.phenomena.remove(&change.id).unwrap_or_default() {
            self.standings[member.index()].memberships -= 1;
            self.touched.push(member);
        }
        for &member in &change.members {
            self.standings[member.index()].memberships += 1;
            self.touched.push(member);
        }
        if !change.members.is_empty() {
            self.phenomena.insert(change.id, change.members.clone());
        }
    }

    /// Brings the ranks up to `now`, and gives those that are new or have changed.
    pub fn notes(&mut self, now: Time, directory: &Directory) -> Vec<ScanNote> {
        self.expire(now);
        if self.neighbours.survey(now, directory) {
            self.call_off_every_alarm();
        }
        for sensor in self.touched.clone() {
            self.spread(sensor);
        }
        let mut notes = Vec::new();
        for sensor in std::mem::take(&mut self.touched) {
            let standing = &mut self.standings[sensor.index()];
            let rank = standing.rank();
            if standing.noted.replace(rank) != Some(rank) {
                notes.push(ScanNote { sensor, rank, pace: self.pace(rank) });
            }
        }
        notes
    }

    fn expire(&mut self, now: Time) {
        while let Some(&Reverse((_, sensor))) = self.timers.peek().filter(|next| next.0.0 <= now) {
            self.timers.pop();
            let suspect_until = &mut self.standings[sensor.index()].suspect_until;
            suspect_until.take_if(|until| *until <= now);
            match *suspect_until {
                Some(until) => self.timers.push(Reverse((until, sensor))),
                None => self.touched.push(sensor),
            }
        }
    }

    /// Who is beside whom has changed, so alarms must spread anew.
    fn call_off_every_alarm(&mut self) {
        for (sensor, standing) in (0..).map(SensorId).zip(&mut self.standings) {
            if standing.rank() > Rank::Idle || standing.alarmed.is_some() {
                (standing.alarms, standing.alarmed) = (0, None);
                self.touched.push(sensor);
            }
        }
    }

    /// Alarms the neighbours of a new suspect or member, or calms those of a former one.
    fn spread(&mut self, sensor: SensorId) {
        let standing = &mut self.standings[sensor.index()];
        let (neighbours, step) = match (standing.rank() >= Rank::Suspect, &standing.alarmed) {
            (true, None) => (standing.alarmed.insert(self.neighbours.of(sensor)).clone(), 1),
            (false, Some(_)) => (standing.alarmed.take().unwrap_or_default(), -1),
            _ => return,
        };
        for neighbour in neighbours {
            let alarms = &mut self.standings[neighbour.index()].alarms;
            *alarms = alarms.saturating_add_signed(step);
            self.touched.push(neighbour);
        }
    }

    fn pace(&self, rank: Rank) -> Pace {
        match rank {
            Rank::Idle if self.tests_values => Pace::Slowest,
            Rank::Idle => Pace::Ordinary,
            Rank::Beside | Rank::Suspect | Rank::Member => Pace::Fastest,
        }
    }

    /// The rank last noted for `sensor`.
    pub fn rank(&self, sensor: SensorId) -> Rank {
        self.standings.get(sensor.index()).and_then(|standing| standing.noted).unwrap_or_default()
    }

    /// When to call [`Self::notes`] next, if nothing arrives before.
    pub fn deadline(&self) -> Option<Time> {
        let timer = self.timers.peek().map(|&Reverse((due, _))| due);
        timer.into_iter().chain(self.neighbours.deadline()).min()
    }
}
