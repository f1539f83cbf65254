//! Holds a query to a share of its readings, and sheds the least relevant first.
//!
//! Every reading earns its share of a reading. Part of that goes straight to its own sensor's
//! credit, so that no sensor starves. The rest goes into a pool, on which high ranks draw while
//! anything is left and low ranks only when it is nearly full. A reading is kept when its sensor
//! has a whole credit, so what a sensor keeps is evenly spaced, and the total is within the share.

use serde::{Deserialize, Serialize};

use super::{Rank, Ranking, slot, stagger};
use crate::query::{Condition, JoinQuery, Scan};
use crate::{Arrival, Directory, SensorId, Time};

/// The part of the share that every sensor gets, whatever its rank.
const FLOOR: f64 = 1.0 / 3.0;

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
        let credit = slot(&mut self.credits, sensor).get_or_insert_with(|| {
            self.sensors += 1;
            -stagger(sensor)
        });
        let floor = self.share * FLOOR;
        // Each rank has a band of the pool, as deep as one round of readings fills it. Were it
        // shallower, a sensor's place in the round would count for more than its rank.
        let band = (self.sensors as f64 * self.share).max(1.0);
        self.pool = (self.pool + self.share - floor).min(band * Rank::ALL.len() as f64);
        let reserved = band * f64::from(Rank::Member as u8 - rank as u8);
        let drawn = ((self.pool - reserved) / band).clamp(0.0, 1.0) * (1.0 - floor);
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
}
