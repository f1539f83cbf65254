//! Decides which readings a simulated query gets, with the feedback logic that a gateway uses.

use fastrand::Rng;
use isotherm_core::feedback::{Demands, Gate, Ranking, Reader, Shedder};
use isotherm_core::query::JoinQuery;
use isotherm_core::row::Row;
use isotherm_core::{Arrival, Directory, Span, Time};

/// Which readings a query gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sampling {
    /// Every one.
    All,
    /// At most this share, chosen by the rank of their sensors.
    Budget(f64),
    /// One in each period of this length from idle sensors, and all from the others.
    Slowest(Span),
    /// Each with this probability.
    Random {
        /// From 0 to 1.
        share: f64,
        /// The same seed keeps the same readings.
        seed: u64,
    },
}

enum Sieve {
    Open,
    Shedder(Box<Shedder>),
    Gate(Box<(Demands, Gate)>, Span),
    Random(f64, Rng),
}

pub(super) struct Sampler {
    sieve: Sieve,
    /// It learns only of readings that were kept: the others stand for readings never taken.
    ranking: Option<Ranking>,
}

impl Sampler {
    pub(super) fn new(
        sampling: Sampling,
        query: &JoinQuery,
        start: Time,
        directory: &Directory,
    ) -> Self {
        let sieve = match sampling {
            Sampling::All => Sieve::Open,
            Sampling::Budget(share) => {
                let mut shedder = Shedder::new(query);
                shedder.allow(share);
                Sieve::Shedder(Box::new(shedder))
            }
            Sampling::Slowest(period) => Sieve::Gate(Box::default(), period),
            Sampling::Random { share, seed } => Sieve::Random(share, Rng::with_seed(seed)),
        };
        let ranking = matches!(sieve, Sieve::Shedder(_) | Sieve::Gate(..)).then(|| {
            let mut ranking = Ranking::new(query, start);
            ranking
                .cover(directory.sensors().filter(|&id| query.term.covers(directory.sensor(id))));
            ranking
        });
        Self { sieve, ranking }
    }

    pub(super) fn sift(&mut self, arrivals: &[Arrival], directory: &Directory) -> Vec<Arrival> {
        let all = arrivals.iter().copied();
        match (&mut self.sieve, &self.ranking) {
            (Sieve::Shedder(shedder), Some(ranking)) => {
                shedder.sift(arrivals, ranking, directory, &mut Vec::new()).to_vec()
            }
            (Sieve::Gate(parts, slowest), _) => {
                let (demands, gate) = &mut **parts;
                let admits = |Arrival { reading, .. }: &Arrival| {
                    gate.admits(reading, demands.pace(reading.sensor), *slowest)
                };
                all.filter(admits).collect()
            }
            (Sieve::Random(share, rng), _) => all.filter(|_| rng.f64() < *share).collect(),
            _ => all.collect(),
        }
    }

    /// Feeds back what the query was given up to `now`, and what it made of it.
    pub(super) fn learn(
        &mut self,
        kept: &[Arrival],
        rows: &[Row],
        now: Time,
        directory: &Directory,
    ) {
        let Some(ranking) = &mut self.ranking else { return };
        ranking.feed(kept, directory);
        rows.iter().for_each(|row| ranking.hear(row));
        let notes = ranking.notes(now, directory);
        if let Sieve::Gate(parts, _) = &mut self.sieve {
            parts.0.note(&Reader::Query(String::new()), &notes);
        }
    }
}
