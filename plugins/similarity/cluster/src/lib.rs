//! Clusters values as they come, and keys each reading by its cluster's id.
//!
//! A value joins the nearest centre within `epsilon` and pulls it a little, or else founds a
//! cluster. Centres that come within `epsilon` of each other merge, and unused ones are forgotten.

mod snapshot;

use std::time::Duration;

use isotherm_sdk::similarity::{Key, Reading, Similarity};
use isotherm_sdk::{Error, Parameters, Pass, Time};

/// A centre is the mean of about this many of its latest values.
const MEMORY: u32 = 16;

/// At this many clusters, the half that have gone unused the longest are forgotten.
const MAX_CLUSTERS: usize = 16_384;

/// Decimals are not exact in binary: without this, 7.3 and 6.8 would be more than 0.5 apart.
const SLACK: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Cluster {
    id: u64,
    centre: f64,
    /// How many values the centre stands for, up to [`MEMORY`].
    weight: u32,
    used: Time,
}

struct Clusters {
    reach: f64,
    window: Duration,
    /// In order of centre.
    clusters: Vec<Cluster>,
    /// Ids are never reused, since a live reading may still have an old one for its key.
    next_id: u64,
    next_sweep: Time,
}

impl Similarity for Clusters {
    fn start(parameters: &Parameters, window: Duration) -> Result<Self, Error> {
        let reach = parameters.number("epsilon")? + SLACK;
        Ok(Self { reach, window, clusters: Vec::new(), next_id: 0, next_sweep: Time(i64::MIN) })
    }

    fn measure(&mut self, reading: Reading, pass: Pass) -> Option<Key> {
        if pass == Pass::Live && reading.time >= self.next_sweep {
            self.clusters.retain(|cluster| cluster.used + self.window > reading.time);
            self.next_sweep = reading.time + self.window;
        }
        let id = match self.nearest(reading.value) {
            Some(place) if pass == Pass::Live => self.learn(place, reading),
            Some(place) => {
                let cluster = &mut self.clusters[place];
                cluster.used = cluster.used.max(reading.time);
                cluster.id
            }
            None => self.found(reading),
        };
        Some(Key::exactly(id as f64))
    }

    fn single_keys(&self) -> bool {
        true
    }

    fn snapshot(&self) -> Vec<u8> {
        snapshot::write(self.next_id, &self.clusters)
    }

    fn restore(&mut self, bytes: &[u8]) -> Result<(), Error> {
        (self.next_id, self.clusters) = snapshot::read(bytes)?;
        Ok(())
    }
}

impl Clusters {
    /// The place of the cluster that `value` belongs to, if any is within reach.
    fn nearest(&self, value: f64) -> Option<usize> {
        let above = self.clusters.partition_point(|cluster| cluster.centre < value);
        let gap = |place: usize| (self.clusters[place].centre - value).abs();
        let around = above.saturating_sub(1)..self.clusters.len().min(above + 1);
        around.filter(|&place| gap(place) <= self.reach).min_by(|&a, &b| gap(a).total_cmp(&gap(b)))
    }

    fn found(&mut self, Reading { time, value, .. }: Reading) -> u64 {
        if self.clusters.len() >= MAX_CLUSTERS {
            self.clusters.sort_by_key(|cluster| cluster.used);
            self.clusters.drain(..MAX_CLUSTERS / 2);
            self.clusters.sort_by(|a, b| a.centre.total_cmp(&b.centre));
        }
        let id = self.next_id;
        self.next_id += 1;
        let place = self.clusters.partition_point(|cluster| cluster.centre < value);
        self.clusters.insert(place, Cluster { id, centre: value, weight: 1, used: time });
        id
    }

    /// Pulls a cluster towards a reading, and gives the id that it has afterwards.
    fn learn(&mut self, place: usize, Reading { time, value, .. }: Reading) -> u64 {
        let cluster = &mut self.clusters[place];
        let ahead = if value > cluster.centre { Some(place + 1) } else { place.checked_sub(1) };
        cluster.weight = MEMORY.min(cluster.weight + 1);
        cluster.centre += (value - cluster.centre) / f64::from(cluster.weight);
        cluster.used = cluster.used.max(time);
        let Cluster { id, centre, .. } = *cluster;
        let touches = |other: &Cluster| (other.centre - centre).abs() <= self.reach;
        match ahead.filter(|&ahead| self.clusters.get(ahead).is_some_and(touches)) {
            Some(ahead) => self.merge(place.min(ahead)),
            None => id,
        }
    }

    /// Merges the cluster at `place` with the next. The heavier, or else the older, keeps its id.
    fn merge(&mut self, place: usize) -> u64 {
        let upper = self.clusters.remove(place + 1);
        let lower = &mut self.clusters[place];
        if (upper.weight, lower.id) > (lower.weight, upper.id) {
            lower.id = upper.id;
        }
        let weight = lower.weight + upper.weight;
        lower.centre +=
            (upper.centre - lower.centre) * (f64::from(upper.weight) / f64::from(weight));
        (lower.weight, lower.used) = (weight.min(MEMORY), lower.used.max(upper.used));
        lower.id
    }
}

isotherm_sdk::export_similarity!(Clusters);

#[cfg(test)]
mod tests;
