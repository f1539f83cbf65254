//! What pair and phenomenon queries must give, worked out by brute force at every instant.
//!
//! It shares no code with the engine. Times are microseconds, and rows are as users get them.

use std::collections::{BTreeMap, BTreeSet};

use isotherm_core::Time;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub(crate) struct Offered {
    pub(crate) at: i64,
    pub(crate) sensor: String,
    pub(crate) time: i64,
    pub(crate) value: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reference {
    /// In order of arrival, repeats and all.
    pub(crate) readings: Vec<Offered>,
    pub(crate) places: BTreeMap<String, [f64; 3]>,
    /// `WHERE value > floor`
    pub(crate) floor: f64,
    pub(crate) window: i64,
    pub(crate) radius: Option<f64>,
    /// Each epsilon, by the instant from which it holds.
    pub(crate) epsilons: BTreeMap<i64, f64>,
    pub(crate) end: i64,
}

type Group<'a> = BTreeSet<&'a str>;

fn printed(micros: i64) -> String {
    Time::from_micros(micros).to_string()
}

impl Reference {
    /// Each instant at which anything can happen, with the readings live then.
    fn instants(&self) -> impl Iterator<Item = (i64, Vec<&Offered>)> {
        let mut seen = BTreeSet::new();
        let firsts = self.readings.iter().filter(|r| seen.insert((&r.sensor, r.time)));
        let passing: Vec<&Offered> = firsts.filter(|r| r.value > self.floor).collect();
        let moments = passing.iter().flat_map(|r| [r.at, r.time + self.window]);
        let moments: BTreeSet<i64> = moments.chain(self.epsilons.keys().copied()).collect();
        moments.into_iter().filter(|&now| now <= self.end).map(move |now| {
            let live = |r: &&Offered| r.at <= now && now < r.time + self.window;
            (now, passing.iter().copied().filter(live).collect())
        })
    }

    fn matches(&self, a: &Offered, b: &Offered, now: i64) -> bool {
        let epsilon = self.epsilons.range(..=now).next_back().unwrap().1;
        let near = |radius: f64| match (self.places.get(&a.sensor), self.places.get(&b.sensor)) {
            (Some(p), Some(q)) => {
                (0..3).map(|n| (p[n] - q[n]).powi(2)).sum::<f64>().sqrt() <= radius
            }
            _ => false,
        };
        (a.value - b.value).abs() <= epsilon + 1e-9
            && a.sensor != b.sensor
            && self.radius.is_none_or(near)
    }

    /// The tuples, in no particular order within an instant.
    pub(crate) fn pairs(&self) -> Vec<Value> {
        let (mut rows, mut before) = (Vec::new(), BTreeMap::new());
        for (now, live) in self.instants() {
            let after: BTreeMap<_, _> = (live.iter())
                .flat_map(|&i| live.iter().map(move |&j| (i, j)))
                .filter(|(i, j)| {
                    (i.time, &i.sensor) > (j.time, &j.sensor) && self.matches(i, j, now)
                })
                .map(|(i, j)| ((i.time, &i.sensor, j.time, &j.sensor), (i, j)))
                .collect();
            for (sign, these, those) in [("-", &before, &after), ("+", &after, &before)] {
                for (_, (i, j)) in these.iter().filter(|(pair, _)| !those.contains_key(pair)) {
                    rows.push(json!({
                        "time": printed(now), "sign": sign, "i": i.sensor, "j": j.sensor,
                        "value": i.value, "ts": printed(i.time),
                        "j_value": j.value, "j_ts": printed(j.time),
                    }));
                }
            }
            before = after;
        }
        rows
    }

    fn groups<'a>(&self, live: &[&'a Offered], now: i64, strength: usize) -> Vec<Group<'a>> {
        let support = |from: &str, to: &str| {
            let matched =
                |a: &Offered| live.iter().any(|b| b.sensor == to && self.matches(a, b, now));
            live.iter().filter(|a| a.sensor == from && matched(a)).count()
        };
        let linked = |a: &str, b: &str| support(a, b).min(support(b, a)) >= strength;
        let mut groups: Vec<Group> = Vec::new();
        for sensor in live.iter().map(|r| &*r.sensor).collect::<Group>() {
            let touching = groups.extract_if(.., |group| group.iter().any(|m| linked(sensor, m)));
            let joined = touching.flatten().chain([sensor]).collect();
            groups.push(joined);
        }
        groups.sort();
        groups
    }

    /// The lines, in order.
    pub(crate) fn phenomena(&self, strength: usize, min_sensors: usize) -> Vec<Value> {
        let (mut rows, mut old, mut fresh) = (Vec::new(), BTreeMap::<u64, Group>::new(), 1..);
        let mut lives = BTreeMap::<u64, Vec<&Offered>>::new();
        for (now, live) in self.instants() {
            let mut free = self.groups(&live, now, strength);
            free.retain(|group| group.len() >= min_sensors);
            let mut claimants: Vec<_> = old.iter().collect();
            claimants.sort_by_key(|(id, members)| (usize::MAX - members.len(), **id));
            let mut new = BTreeMap::new();
            for (&id, members) in claimants {
                let shared = |n: &usize| free[*n].intersection(members).count();
                if let Some(best) =
                    (0..free.len()).rev().max_by_key(shared).filter(|n| shared(n) > 0)
                {
                    new.insert(id, free.remove(best));
                }
            }
            new.extend(free.into_iter().map(|group| (fresh.next().unwrap(), group)));
            for (&id, members) in &new {
                let theirs = live.iter().filter(|r| members.contains(&*r.sensor));
                lives.entry(id).or_default().extend(theirs);
            }
            for id in old.keys().chain(new.keys()).copied().collect::<BTreeSet<_>>() {
                if let Some((event, related)) = event(id, &old, &new) {
                    let members = new.get(&id).cloned().unwrap_or_default();
                    let mut line = self.line(now, event, id, &members, &related, &live);
                    line["lowest"] = self.least(&lives[&id], |value| value);
                    line["highest"] = self.least(&lives[&id], |value| -value);
                    rows.push(line);
                }
            }
            old = new;
        }
        rows
    }

    /// The reading with the least `key`; of several the earliest, and then by sensor.
    fn least(&self, readings: &[&Offered], key: fn(f64) -> f64) -> Value {
        let order = |r: &Offered| (key(r.value), r.time, r.sensor.clone());
        let r = readings.iter().min_by(|a, b| order(a).partial_cmp(&order(b)).unwrap()).unwrap();
        let at = self.places.get(&r.sensor).map(|place| json!({"x": place[0], "y": place[1]}));
        json!({"value": r.value, "sensor": r.sensor, "time": printed(r.time), "at": at})
    }

    fn line(
        &self,
        now: i64,
        event: &str,
        id: u64,
        members: &Group,
        related: &[u64],
        live: &[&Offered],
    ) -> Value {
        let mean =
            |all: &[f64]| (!all.is_empty()).then(|| all.iter().sum::<f64>() / all.len() as f64);
        let theirs = live.iter().filter(|r| members.contains(&*r.sensor));
        let values: Vec<f64> = theirs.map(|r| r.value).collect();
        let places = members.iter().filter_map(|&member| self.places.get(member));
        let (xs, ys): (Vec<f64>, Vec<f64>) = places.map(|place| (place[0], place[1])).unzip();
        json!({
            "time": printed(now), "event": event, "id": id, "members": members, "related": related,
            "mean": mean(&values),
            "min": values.iter().copied().reduce(f64::min),
            "max": values.iter().copied().reduce(f64::max),
            "centre": mean(&xs).zip(mean(&ys)).map(|(x, y)| json!({"x": x, "y": y})),
        })
    }
}

/// What `id` writes, and the other ids of its episode.
fn event(
    id: u64,
    old: &BTreeMap<u64, Group>,
    new: &BTreeMap<u64, Group>,
) -> Option<(&'static str, Vec<u64>)> {
    let mut episode = BTreeSet::from([id]);
    for _ in 0..old.len() + new.len() {
        for ((a, before), (b, after)) in old.iter().flat_map(|a| new.iter().map(move |b| (a, b))) {
            if !before.is_disjoint(after) && (episode.contains(a) || episode.contains(b)) {
                episode.extend([a, b]);
            }
        }
    }
    let event = match (old.get(&id), new.get(&id)) {
        _ if episode.iter().filter(|id| old.contains_key(id)).count() > 1 => "merge",
        _ if episode.len() > 1 => "split",
        (None, _) => "appear",
        (_, None) => "disappear",
        (Some(before), Some(after)) if before == after => return None,
        (Some(before), Some(after)) if before.is_subset(after) => "grow",
        (Some(before), Some(after)) if after.is_subset(before) => "shrink",
        _ => "change",
    };
    Some((event, episode.into_iter().filter(|&other| other != id).collect()))
}

/// Tuples in an order that does not depend on who made them.
pub(crate) fn sorted(rows: &[Value]) -> Vec<String> {
    let mut rows: Vec<String> = rows.iter().map(Value::to_string).collect();
    rows.sort();
    rows
}
