//! Merges several gateways' readings by time, and holds one batch of each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use isotherm_core::{Directory, QuantityId, Reading, SensorId, Time};

use super::gap;
use crate::api::{Problem, ProblemKind};
use crate::history::{Batch, Gaps, Readings};

/// It is as if one archive held them all: names are numbered in order, and a repeat comes once.
pub(super) struct Merged {
    directory: Directory,
    period: Option<RangeInclusive<Time>>,
    sources: Vec<Source>,
    /// Of the sources that have ended.
    gaps: Gaps,
    /// What has been read and cannot go yet, since another source may have something earlier.
    held: Vec<Reading>,
}

struct Source {
    /// None for the gateway that merges, whose failure is that of the whole.
    node: Option<String>,
    readings: Box<dyn Readings>,
    /// The merged numbers, by its own.
    sensors: Vec<SensorId>,
    quantities: Vec<QuantityId>,
    reached: Time,
}

impl Merged {
    pub(super) fn new(
        own: Box<dyn Readings>,
        far: Vec<(String, Box<dyn Readings>)>,
        gaps: Gaps,
    ) -> Result<Self, Problem> {
        let far = far.into_iter().map(|(node, readings)| (Some(node), readings));
        let mut all = Vec::new();
        for (node, mut readings) in [(None, own)].into_iter().chain(far) {
            all.push((readings.period()?, node, readings));
        }
        // A sensor that has moved is described by the gateway with the latest readings.
        all.sort_by_key(|(period, ..)| period.as_ref().map(|it| *it.end()));
        let directory = unite(all.iter().map(|(.., readings)| readings.directory()))?;
        let periods = all.iter().filter_map(|(period, ..)| period.clone());
        let period = periods.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()));
        let source = |(_, node, readings): (_, _, Box<dyn Readings>)| {
            let theirs = readings.directory();
            let sensors = theirs.sensors().filter_map(|it| directory.find_sensor(theirs.name(it)));
            let quantities = theirs.quantities().filter_map(|it| directory.find_quantity(it));
            let (sensors, quantities) = (sensors.collect(), quantities.collect());
            Source { node, readings, sensors, quantities, reached: Time::MIN }
        };
        let sources = all.into_iter().map(source).collect();
        Ok(Self { directory, period, sources, gaps, held: Vec::new() })
    }
}

fn unite<'a>(parts: impl Iterator<Item = &'a Directory>) -> Result<Directory, Problem> {
    let (mut sensors, mut quantities) = (BTreeMap::new(), BTreeSet::new());
    for part in parts {
        sensors.extend(part.sensors().map(|it| (part.name(it), part.sensor(it))));
        quantities.extend(part.quantities());
    }
    let full = |error| {
        Problem::new(ProblemKind::Invalid, error).with_help("ask for a shorter range of time")
    };
    let mut whole = Directory::default();
    for (name, described) in sensors {
        let sensor = whole.add_sensor(name).map_err(full)?;
        whole.describe(sensor, described.position, described.tags.clone());
    }
    quantities.into_iter().try_for_each(|it| whole.add_quantity(it).map(drop)).map_err(full)?;
    Ok(whole)
}

impl Source {
    /// Adds its next batch to `held`, and says whether there was one.
    fn read(&mut self, held: &mut Vec<Reading>) -> Result<bool, Problem> {
        let Some(Batch { readings, reached }) = self.readings.next_batch()? else {
            return Ok(false);
        };
        let is_due = |it: &Reading| (self.reached..reached).contains(&it.time);
        if reached < self.reached || !readings.iter().all(is_due) {
            return Err(Problem::new(ProblemKind::Failed, "its readings came out of order"));
        }
        self.reached = reached;
        held.extend(readings.into_iter().map(|it| Reading {
            sensor: self.sensors[it.sensor.index()],
            quantity: self.quantities[it.quantity.index()],
            ..it
        }));
        Ok(true)
    }
}

impl Readings for Merged {
    fn directory(&self) -> &Directory {
        &self.directory
    }

    fn period(&mut self) -> Result<Option<RangeInclusive<Time>>, Problem> {
        Ok(self.period.clone())
    }

    fn next_batch(&mut self) -> Result<Option<Batch>, Problem> {
        let hindmost = self.sources.iter_mut().enumerate().min_by_key(|(_, it)| it.reached);
        let Some((index, source)) = hindmost else { return Ok(None) };
        let outcome = source.read(&mut self.held);
        if outcome != Ok(true) {
            let Source { node, readings, .. } = self.sources.remove(index);
            let mut gaps = readings.gaps();
            match node {
                None => drop(outcome?),
                Some(node) => {
                    gaps.extend(outcome.err().map(|problem| problem.to_string()));
                    gaps.iter_mut().for_each(|why| *why = gap(&node, &why));
                }
            }
            self.gaps.append(&mut gaps);
        }
        let reached = self.sources.iter().map(|it| it.reached).min().unwrap_or(Time::MAX);
        let identity = |it: &Reading| (it.time, it.sensor, it.quantity);
        self.held.sort_by_key(identity);
        let due = self.held.partition_point(|it| it.time < reached);
        let mut readings = Vec::from_iter(self.held.drain(..due));
        readings.dedup_by_key(|it| identity(it));
        Ok(Some(Batch { readings, reached }))
    }

    fn gaps(&self) -> Gaps {
        self.gaps.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use fastrand::Rng;

    use super::*;
    use crate::history::packed::{Packer, Unpacker};

    /// A time, a sensor and a quantity.
    type Fact = (Time, String, String);

    /// Packs `facts` in batches of random lengths, with names numbered as they come.
    fn pack(facts: &BTreeSet<Fact>, rng: &mut Rng) -> Vec<u8> {
        let mut directory = Directory::default();
        let readings = Vec::from_iter(facts.iter().map(|(time, sensor, quantity)| Reading {
            sensor: directory.add_sensor(sensor).unwrap(),
            quantity: directory.add_quantity(quantity).unwrap(),
            time: *time,
            value: 1.0,
        }));
        let (mut packer, mut from) = (Packer::new(Vec::new(), &directory, None).unwrap(), 0);
        while from < 30 {
            let times = Time::from_secs(from)..Time::from_secs(from + rng.i64(0..9));
            let batch = readings.iter().filter(|it| times.contains(&it.time));
            packer.batch(&Vec::from_iter(batch.copied()), times.end).unwrap();
            from = times.end.micros() / 1_000_000;
        }
        packer.end(Gaps::new()).unwrap()
    }

    fn merge(mut streams: Vec<Vec<u8>>) -> (Vec<Fact>, Gaps) {
        let unpack =
            |bytes| Box::new(Unpacker::new(Cursor::new(bytes)).unwrap()) as Box<dyn Readings>;
        let own = unpack(streams.remove(0));
        let far = streams.into_iter().map(|bytes| ("far".to_owned(), unpack(bytes))).collect();
        let (mut merged, mut facts) = (Merged::new(own, far, Gaps::new()).unwrap(), Vec::new());
        while let Some(Batch { readings, reached }) = merged.next_batch().unwrap() {
            let names = merged.directory();
            assert!(readings.iter().all(|it| it.time < reached));
            let fact = |it: Reading| {
                (it.time, names.name(it.sensor).into(), names.quantity(it.quantity).into())
            };
            facts.extend(readings.into_iter().map(fact));
        }
        (facts, merged.gaps())
    }

    fn random_facts(rng: &mut Rng) -> BTreeSet<Fact> {
        let count = rng.usize(..60);
        let fact = |_| {
            (Time::from_secs(rng.i64(0..30)), rng.char('a'..'e').into(), rng.char('t'..'w').into())
        };
        (0..count).map(fact).collect()
    }

    #[test]
    fn any_batches_of_any_gateways_give_their_sorted_union() {
        for mut rng in (0..200).map(Rng::with_seed) {
            let each = Vec::from_iter((0..rng.usize(1..5)).map(|_| random_facts(&mut rng)));
            let streams = each.iter().map(|facts| pack(facts, &mut rng)).collect();
            let union = BTreeSet::from_iter(each.into_iter().flatten());
            assert_eq!(merge(streams), (Vec::from_iter(union), Gaps::new()));
        }
    }

    #[test]
    fn a_gateway_that_breaks_off_is_a_gap_and_costs_the_others_nothing() {
        let mut rng = Rng::with_seed(1);
        let [own, far] = [(); 2].map(|()| random_facts(&mut rng));
        let mut cut = pack(&far, &mut rng);
        cut.truncate(cut.len() - 20);
        let (facts, gaps) = merge(vec![pack(&own, &mut rng), cut]);
        assert!(own.iter().all(|it| facts.contains(it)) && !own.is_empty());
        assert!(
            matches!(&gaps[..], [gap] if gap.starts_with("readings of gateway `far` are missing"))
        );
    }
}
