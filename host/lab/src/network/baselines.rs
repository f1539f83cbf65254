//! Counts the hops that other schemes would take. They are models, and are not run.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::workload::{Filter, Request, Workload};
use super::{Hops, Stations};

/// Some of the subscribers, a bit each.
pub(super) type Recipients = u16;

/// The gateway that asks, and the neighbour that it asks.
type Link = (usize, usize);

pub(super) struct Baselines<'a> {
    stations: &'a Stations,
    workload: &'a Workload,
    /// No scheme is charged for a subscription that waits for a source.
    requests: Vec<&'a Request>,
    /// For each reading, the subscribers for whom it is a result.
    pub(super) recipients: Vec<Recipients>,
    /// How many results each station has for each set of recipients.
    results: BTreeMap<(usize, Recipients), u64>,
}

impl<'a> Baselines<'a> {
    pub(super) fn new(stations: &'a Stations, workload: &'a Workload) -> Self {
        let has_sources =
            |request: &&Request| request.filters.iter().all(|filter| !filter.stations.is_empty());
        let requests: Vec<_> = workload.requests.iter().filter(has_sources).collect();
        let mut recipients = vec![0; stations.readings.len()];
        for request in &requests {
            for index in stations.answer(&request.filters) {
                recipients[index] |= 1 << request.subscriber;
            }
        }
        let mut results = BTreeMap::new();
        for (station, &recipients) in stations.sources().into_iter().zip(&recipients) {
            *results.entry((station, recipients)).or_default() += 1;
        }
        Self { stations, workload, requests, recipients, results }
    }

    fn gateway(&self, request: &Request) -> usize {
        self.workload.subscribers[request.subscriber]
    }

    fn gateways_of(&self, recipients: Recipients) -> impl Iterator<Item = usize> {
        let subscribers = self.workload.subscribers.iter().enumerate();
        subscribers
            .filter(move |(bit, _)| recipients & (1 << bit) != 0)
            .map(|(_, &gateway)| gateway)
    }

    /// The hops for a subscription to get from `origin` to all its sources.
    fn reach(&self, origin: usize, request: &Request) -> u64 {
        self.workload
            .tree
            .multicast(origin, request.filters.iter().flat_map(|filter| filter.stations.clone()))
    }

    /// Filters at the source, a stream for each subscription, and joins at the subscriber.
    pub(super) fn naive(&self) -> Hops {
        let mut hops = Hops::default();
        for request in &self.requests {
            let gateway = self.gateway(request);
            hops.subscription_hops += self.reach(gateway, request);
            for filter in &request.filters {
                for &station in &filter.stations {
                    let readings = self.stations.passing_at(filter, station).count() as u64;
                    hops.reading_hops += readings * self.workload.tree.distance(station, gateway);
                }
            }
        }
        hops
    }

    /// Filters at the source, sends each reading over a link once, and joins at the subscriber.
    pub(super) fn filtered(&self) -> Hops {
        let reach = |request: &&Request| self.reach(self.gateway(request), request);
        let subscription_hops = self.requests.iter().map(reach).sum();
        Hops { reading_hops: self.once_a_link(false), subscription_hops, missed: None }
    }

    /// The least that any scheme can send while readings flow only towards subscribers. A gateway
    /// then has to assume that a term with a sensor elsewhere is live.
    pub(super) fn one_way_bound(&self) -> Hops {
        Hops { reading_hops: self.once_a_link(true), ..Hops::default() }
    }

    /// The hops of the readings that pass a filter and, with `joins`, match the terms that lie
    /// wholly behind their link.
    fn once_a_link(&self, joins: bool) -> u64 {
        let mut wanted = BTreeMap::<Link, BTreeSet<Vec<Filter>>>::new();
        for request in &self.requests {
            for (link, terms) in self.behind_each_link(request) {
                let (whole, partial): (Vec<_>, Vec<_>) =
                    terms.into_iter().partition(|term| joins && request.filters.contains(term));
                let guarded = partial.into_iter().map(|term| [&whole[..], &[term]].concat());
                wanted.entry(link).or_default().extend(guarded.chain([whole.clone()]));
            }
        }
        // The links of a chain all carry the same.
        let mut links = BTreeMap::<_, u64>::new();
        wanted.into_values().for_each(|fragments| *links.entry(fragments).or_default() += 1);
        let hops = |(fragments, count): (BTreeSet<Vec<Filter>>, u64)| {
            let mut crosses = vec![false; self.stations.readings.len()];
            let readings = fragments.iter().flat_map(|fragment| self.stations.answer(fragment));
            count * readings.filter(|&it| !std::mem::replace(&mut crosses[it], true)).count() as u64
        };
        links.into_iter().map(hops).sum()
    }

    /// Each link on the way to a request's sources, with what lies behind it of each term.
    fn behind_each_link(&self, request: &Request) -> BTreeMap<Link, Vec<Filter>> {
        let mut links = BTreeMap::<Link, Vec<Filter>>::new();
        for filter in &request.filters {
            let mut behind = BTreeMap::<Link, Vec<usize>>::new();
            for &station in &filter.stations {
                let mut from = self.gateway(request);
                while from != station {
                    let to = self.workload.tree.next_hop(from, station);
                    behind.entry((std::mem::replace(&mut from, to), to)).or_default().push(station);
                }
            }
            for (link, stations) in behind {
                links.entry(link).or_default().push(filter.over(stations));
            }
        }
        links
    }

    /// Splits as the overlay does, but each distinct fragment on a link has a stream of its own.
    pub(super) fn shared_operators(&self) -> Hops {
        let mut hops = Hops::default();
        let mut sizes: HashMap<Vec<Filter>, u64> = HashMap::default();
        let mut placed = HashSet::default();
        let mut arriving: Vec<_> = self
            .requests
            .iter()
            .map(|request| (self.gateway(request), request.filters.clone()))
            .collect();
        while let Some((gateway, fragment)) = arriving.pop() {
            for (next, part) in self.split(gateway, &fragment) {
                if placed.insert((gateway, next, part.clone())) {
                    hops.subscription_hops += 1;
                    hops.reading_hops += *sizes
                        .entry(part.clone())
                        .or_insert_with(|| self.stations.answer(&part).len() as u64);
                    arriving.push((next, part));
                }
            }
        }
        hops
    }

    fn split(&self, gateway: usize, fragment: &[Filter]) -> Vec<(usize, Vec<Filter>)> {
        let mut joined: BTreeMap<usize, Vec<Filter>> = BTreeMap::new();
        let mut parts = Vec::new();
        for filter in fragment {
            let mut behind: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
            for &station in &filter.stations {
                behind
                    .entry(self.workload.tree.next_hop(gateway, station))
                    .or_default()
                    .push(station);
            }
            let wholly = behind.len() == 1;
            for (next, stations) in behind.into_iter().filter(|&(next, _)| next != gateway) {
                if wholly {
                    joined.entry(next).or_default().push(filter.clone());
                } else {
                    parts.push((next, vec![filter.over(stations)]));
                }
            }
        }
        parts.extend(joined);
        parts
    }

    /// Whatever passes some filter goes once to the gateway that is best in hindsight, and results
    /// are multicast from there.
    pub(super) fn central(&self) -> Hops {
        let tree = &self.workload.tree;
        let mut passed = vec![false; self.stations.readings.len()];
        let mut gathered = vec![0; self.stations.sensors.len()];
        for filter in
            self.requests.iter().flat_map(|request| &request.filters).collect::<BTreeSet<_>>()
        {
            for &station in &filter.stations {
                let passing = self.stations.passing_at(filter, station);
                gathered[station] += passing
                    .filter(|&index| !std::mem::replace(&mut passed[index], true))
                    .count() as u64;
            }
        }
        let mut results: BTreeMap<Recipients, u64> = BTreeMap::new();
        self.results
            .iter()
            .for_each(|(&(_, recipients), count)| *results.entry(recipients).or_default() += count);
        let cost = |centre| {
            let inward = gathered
                .iter()
                .enumerate()
                .map(|(station, count)| count * tree.distance(station, centre));
            let outward = results.iter().map(|(&recipients, count)| {
                count * tree.multicast(centre, self.gateways_of(recipients))
            });
            (inward.chain(outward).sum(), centre)
        };
        let (reading_hops, centre) = (0..tree.len()).map(cost).min().unwrap_or_default();
        let spread = |request: &&Request| {
            tree.distance(self.gateway(request), centre) + self.reach(centre, request)
        };
        Hops {
            reading_hops,
            subscription_hops: self.requests.iter().map(spread).sum(),
            missed: None,
        }
    }

    /// Only true results, each multicast from its source by an oracle that needs no subscriptions.
    pub(super) fn lower_bound(&self) -> Hops {
        let hops = |(&(station, recipients), count): (&(usize, Recipients), &u64)| {
            count * self.workload.tree.multicast(station, self.gateways_of(recipients))
        };
        Hops { reading_hops: self.results.iter().map(hops).sum(), ..Hops::default() }
    }
}
