//! Holds a query to a share of its readings, and sheds the least relevant first.
//!
//! Every reading earns its share of a reading. Part of that goes straight to its own sensor's
//! credit, so that no sensor starves. The rest goes into a pool, which after each round of
//! readings is promised to the ranks from the top down. A reading is kept when its sensor has a
//! whole credit, so what a sensor keeps is evenly spaced, and the total is within the share.

use serde::{Deserialize, Serialize};

use super::{Rank, Ranking, slot, stagger};
use crate::query::{Condition, JoinQuery, Scan};
use crate::{Arrival, Directory, SensorId, Time};

/// The part of the share that every sensor gets, whatever its rank.
const FLOOR: f64 = 1.0 / 3.0;

/// A round has as many readings as there are sensors, but at least this many.
const SHORTEST_ROUND: usize = 32;

/// How many readings were shed, by the rank of their sensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are named as the ranks")]
pub struct Shed {
    pub idle: u64,
    pub beside: u64,
    pub suspect: u64,
    pub member: u64,
}

impl Shed {
    /// Of every rank.
    pub fn total(self) -> u64 {
        self.idle + self.beside + self.suspect + self.member
    }

    fn count(&mut self, rank: Rank) {
        *match rank {
            Rank::Idle => &mut self.idle,
            Rank::Beside => &mut self.beside,
            Rank::Suspect => &mut self.suspect,
            Rank::Member => &mut self.member,
        } += 1;
    }
}

/// Sheds the readings of one adaptive query. It must always be given the same directory.
#[derive(Debug)]
pub struct Shedder {
    /// Picks the query's own readings, whatever their values.
    scan: Scan,
    share: f64,
    pool: f64,
    /// By rank, what a reading may draw from the pool in this round.
    draws: [f64; Rank::ALL.len()],
    /// By rank, the readings of this round so far.
    round: [usize; Rank::ALL.len()],
    credits: Vec<Option<f64>>,
    sensors: usize,
    shed: Shed,
}

impl Shedder {
    /// A shedder for `query` that keeps everything, until it is [told](Self::allow) otherwise.
    pub fn new(query: &JoinQuery) -> Self {
        let mut term = query.term.clone();
        term.conditions.retain(|condition| !matches!(condition, Condition::Value(_)));
        Self {
            scan: Scan::new(&term, Time::MIN),
            share: 1.0,
            pool: 0.0,
            draws: Rank::ALL.map(|rank| if rank >= Rank::Suspect { 1.0 } else { 0.0 }),
            round: Default::default(),
            credits: Vec::new(),
            sensors: 0,
            shed: Shed::default(),
        }
    }

    /// Keeps at most `share` of the readings from now on.
    pub fn allow(&mut self, share: f64) {
        self.share = share.clamp(0.0, 1.0);
    }

    /// The share in force; below 1 while it sheds.
    pub fn share(&self) -> f64 {
        self.share
    }

    /// What it has shed so far.
    pub fn shed(&self) -> Shed {
        self.shed
    }

    /// What the query should be fed of `arrivals`, which may be of any quantity. That is all of
    /// them if it is not shedding; otherwise it is written to `kept`.
    pub fn sift<'a>(
        &mut self,
        arrivals: &'a [Arrival],
        ranking: &Ranking,
        directory: &Directory,
        kept: &'a mut Vec<Arrival>,
    ) -> &'a [Arrival] {
        if self.share >= 1.0 {
            return arrivals;
        }
        kept.clear();
        kept.extend(arrivals.iter().filter(|Arrival { reading, .. }| {
            self.scan.admits(reading, directory)
                && self.keeps(reading.sensor, ranking.rank(reading.sensor))
        }));
        kept
    }

    fn keeps(&mut self, sensor: SensorId, rank: Rank) -> bool {
        if self.round.iter().sum::<usize>() >= self.sensors.max(SHORTEST_ROUND) {
            self.plan();
        }
        self.round[rank as usize] += 1;
        let credit = slot(&mut self.credits, sensor).get_or_insert_with(|| {
            self.sensors += 1;
            -stagger(sensor)
        });
        let floor = self.share * FLOOR;
        self.pool += self.share - floor;
        let drawn = self.draws[rank as usize].min(1.0 - floor).min(self.pool);
        self.pool -= drawn;
        *credit += floor + drawn;
        let keeps = *credit >= 1.0;
        if keeps {
            *credit -= 1.0;
        } else {
            self.shed.count(rank);
        }
        keeps
    }

    /// Divides the pool for the next round, on the guess that it will be like the last.
    fn plan(&mut self) {
        let (mut left, whole) = (self.pool, 1.0 - self.share * FLOOR);
        for (draw, count) in self.draws.iter_mut().zip(std::mem::take(&mut self.round)).rev() {
            *draw = (left / count.max(1) as f64).clamp(0.0, whole);
            left -= *draw * count as f64;
        }
    }
}
