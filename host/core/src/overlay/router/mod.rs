//! Keeps each subscription and each neighbour's fragment split, filtered and forwarded.

mod updates;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;

use super::forwarder::{DemandId, Forwarder};
use super::fragment::{Fragment, FragmentId, FragmentTerm, Port};
use super::requests::Requests;
use super::site::Site;
use super::split::{Part, split};
use super::{Config, Cover};
use crate::query::{Query, Subscription, Term};
use crate::{Directory, QuantityId, SensorId, Span, Time};

/// What someone wants of this gateway.
#[derive(Debug)]
pub(super) enum Want {
    /// Without a window its terms are not joined. It may be held to `only` some gateways.
    Query {
        name: String,
        subscription: Subscription,
        start: Time,
        /// None if it has no state.
        patience: Option<Span>,
        only: Option<BTreeSet<String>>,
    },
    Fragment {
        port: Port,
        fragment: Arc<Fragment>,
    },
}

#[derive(Debug)]
pub(super) struct Demand {
    pub(super) want: Want,
    /// What is wanted of the neighbours in turn.
    pub(super) parts: Vec<(FragmentId, Part)>,
}

impl Want {
    fn window(&self) -> Span {
        match self {
            Self::Query { subscription, .. } => subscription.window.unwrap_or(Span::ZERO),
            Self::Fragment { fragment, .. } => fragment.window,
        }
    }

    fn reads_any(&self, quantities: &BTreeSet<QuantityId>, directory: &Directory) -> bool {
        match self {
            Self::Query { subscription, .. } => (subscription.terms.iter())
                .flat_map(|term| directory.find_quantity(&term.quantity))
                .any(|quantity| quantities.contains(&quantity)),
            Self::Fragment { fragment, .. } => {
                fragment.quantities().any(|quantity| quantities.contains(&quantity))
            }
        }
    }
}

/// The fragments that have crossed one link, each way.
#[derive(Debug, Default)]
struct Exchange {
    received: BTreeMap<FragmentId, DemandId>,
    requests: Requests,
}

#[derive(Debug)]
pub(super) struct Router {
    pub(super) site: Site,
    pub(super) forwarder: Forwarder,
    demands: BTreeMap<DemandId, Demand>,
    queries: BTreeMap<String, DemandId>,
    exchanges: BTreeMap<Port, Exchange>,
    /// The demand that each part is for.
    askers: BTreeMap<FragmentId, DemandId>,
    /// The demands to split anew.
    stale: BTreeSet<DemandId>,
    /// No demand has a longer window.
    longest_window: Span,
    directory_revision: u64,
    last_id: u64,
    cover: Cover,
    max_skew: Span,
    rng: Rng,
}

impl Router {
    pub(super) fn new(config: &Config, now: Time) -> Self {
        let mut site = Site::default();
        site.add_port(Port::LOCAL);
        Self {
            site,
            forwarder: Forwarder::new(config, now),
            demands: BTreeMap::new(),
            queries: BTreeMap::new(),
            exchanges: BTreeMap::new(),
            askers: BTreeMap::new(),
            stale: BTreeSet::new(),
            longest_window: Span::ZERO,
            directory_revision: 0,
            last_id: 0,
            cover: config.cover,
            max_skew: config.max_skew,
            rng: Rng::with_seed(now.micros().cast_unsigned()),
        }
    }

    pub(super) fn configure(&mut self, config: &Config) {
        (self.cover, self.max_skew) = (config.cover, config.max_skew);
        self.stale.extend(self.queries.values());
        self.forwarder.configure(config);
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn add_port(&mut self) -> Port {
        let port = Port(self.next_id());
        self.site.add_port(port);
        self.exchanges.insert(port, Exchange::default());
        port
    }

    pub(super) fn remove_port(&mut self, port: Port) {
        for id in self.exchanges.remove(&port).unwrap_or_default().received.into_values() {
            self.remove(id);
        }
        self.site.remove_port(port);
        self.forwarder.remove_port(port);
    }

    pub(super) fn subscribe(&mut self, name: &str, query: &Query, start: Time) {
        self.unsubscribe(name);
        let window = query.window().filter(|_| !query.has_ticks());
        let subscription = Subscription { with: Vec::new(), terms: query.sources(), window };
        let patience = query.window().map_or(Fragment::PATIENT, Fragment::patience_for);
        let (name, patience) = (name.to_owned(), query.has_state().then_some(patience));
        let want = Want::Query { name: name.clone(), subscription, start, patience, only: None };
        let id = self.add(want);
        self.queries.insert(name, id);
    }

    pub(super) fn pull_only(&mut self, name: &str, nodes: Option<BTreeSet<String>>) {
        let Some(&id) = self.queries.get(name) else { return };
        if let Some(Demand { want: Want::Query { only, .. }, .. }) = self.demands.get_mut(&id) {
            *only = nodes;
            self.stale.insert(id);
        }
    }

    pub(super) fn unsubscribe(&mut self, name: &str) {
        if let Some(id) = self.queries.remove(name) {
            self.remove(id);
        }
    }

    fn add(&mut self, want: Want) -> DemandId {
        let id = self.next_id();
        self.longest_window = self.longest_window.max(want.window());
        self.demands.insert(id, Demand { want, parts: Vec::new() });
        self.stale.insert(id);
        id
    }

    fn remove(&mut self, id: DemandId) {
        self.set_parts(id, Vec::new());
        self.demands.remove(&id);
        self.stale.remove(&id);
        self.forwarder.remove(id);
    }

    pub(super) fn longest_window(&self) -> Span {
        self.longest_window
    }

    /// Lets [`Self::longest_window`] fall again after a demand has gone.
    pub(super) fn measure_windows(&mut self) {
        let windows = self.demands.values().map(|demand| demand.want.window());
        self.longest_window = windows.max().unwrap_or(Span::ZERO);
    }

    /// Splits and filters again whatever the changes since the last call have touched.
    pub(super) fn settle(&mut self, directory: &Directory) {
        if self.exchanges.is_empty() {
            return;
        }
        if std::mem::replace(&mut self.directory_revision, directory.revision())
            != directory.revision()
        {
            self.stale.extend(self.queries.values());
        }
        let changed = self.site.sources.take_changed();
        if !changed.is_empty() {
            let touched = self
                .demands
                .iter()
                .filter(|(_, demand)| demand.want.reads_any(&changed, directory));
            self.stale.extend(touched.map(|(id, _)| id));
        }
        for id in std::mem::take(&mut self.stale) {
            self.place(id, directory);
        }
        for exchange in self.exchanges.values_mut() {
            exchange.requests.decide(self.cover, &mut self.rng);
        }
    }

    fn place(&mut self, id: DemandId, directory: &Directory) {
        let (port, whole, to_run) = match &self.demands[&id].want {
            Want::Fragment { port, fragment } => (*port, fragment.clone(), fragment.clone()),
            Want::Query { subscription, start, patience, only, .. } => {
                let patience =
                    patience.map_or(Fragment::PATIENT, |it| it.min(self.max_skew.scaled(0.5)));
                let Some(window) = subscription.window else {
                    let empty = Fragment { terms: Vec::new(), window: Span::ZERO, patience };
                    let wanted = (&subscription.terms[..], *start, only.as_ref());
                    let (to_run, parts) = self.split_apart(empty, wanted, directory);
                    self.forwarder.install(id, Port::LOCAL, Arc::new(to_run));
                    return self.set_parts(id, parts);
                };
                let reduced = |term| self.reduce_term(term, *start, directory);
                let Some(terms) = subscription.terms.iter().map(reduced).collect() else {
                    self.forwarder.remove(id);
                    return self.set_parts(id, Vec::new());
                };
                let whole = Fragment { terms, window, patience };
                let remote = self.remote_only(&whole);
                (Port::LOCAL, Arc::new(whole), Arc::new(remote))
            }
        };
        self.forwarder.install(id, port, to_run);
        self.set_parts(id, split(&whole, port, &self.site.sources));
    }

    /// The advertised sensors that measure a term's quantity and pass its conditions.
    pub(super) fn sources_of(&self, term: &Term, directory: &Directory) -> Vec<SensorId> {
        let quantity = directory.find_quantity(&term.quantity);
        let sensors = quantity.into_iter().flat_map(|quantity| self.site.sources.sensors(quantity));
        sensors.filter(|&sensor| term.covers(directory.sensor(sensor))).collect()
    }

    /// A term as a side of a box, unless it can have no readings.
    fn reduce_term(&self, term: &Term, start: Time, directory: &Directory) -> Option<FragmentTerm> {
        let quantity = directory.find_quantity(&term.quantity)?;
        let (values, times) = (term.values(), term.times());
        let times = start.max(*times.start())..=*times.end();
        let possible = !values.is_empty() && !times.is_empty();
        possible.then(|| FragmentTerm {
            quantity,
            values,
            times,
            sensors: self.sources_of(term, directory),
        })
    }

    /// What to run here and what to ask of the neighbours, for terms that each stand alone.
    fn split_apart(
        &self,
        mut all: Fragment,
        (terms, start, only): (&[Term], Time, Option<&BTreeSet<String>>),
        directory: &Directory,
    ) -> (Fragment, Vec<Part>) {
        let mut parts = Vec::new();
        for (index, term) in terms.iter().enumerate() {
            let Some(mut term) = self.reduce_term(term, start, directory) else { continue };
            if let Some(only) = only {
                let owner = |sensor| self.site.owner(directory.name(sensor));
                term.sensors
                    .retain(|&it| owner(it).is_some_and(|(node, ..)| only.contains(&**node)));
            }
            let alone = all.with(vec![term]);
            let own = split(&alone, Port::LOCAL, &self.site.sources).into_iter();
            parts.extend(own.map(|part| Part { terms: vec![index], ..part }));
            all.terms.extend(alone.terms);
        }
        (self.remote_only(&all), parts)
    }

    /// Local queries get local readings directly, so those need not be tested here.
    fn remote_only(&self, fragment: &Fragment) -> Fragment {
        let remote = |term: &FragmentTerm| {
            let is_remote = |&sensor: &SensorId| {
                self.site.sources.ports(sensor, term.quantity) != [Port::LOCAL]
            };
            term.over(term.sensors.iter().copied().filter(is_remote).collect())
        };
        fragment.with(fragment.terms.iter().map(remote).collect())
    }

    /// Makes `parts` what a demand wants of the neighbours, leaving alone those that it had.
    fn set_parts(&mut self, id: DemandId, mut parts: Vec<Part>) {
        let Some(demand) = self.demands.get_mut(&id) else { return };
        for (part_id, part) in demand.parts.extract_if(.., |(_, part)| !parts.contains(part)) {
            self.askers.remove(&part_id);
            if let Some(exchange) = self.exchanges.get_mut(&part.port) {
                exchange.requests.remove(part_id);
            }
        }
        parts.retain(|part| demand.parts.iter().all(|(_, kept)| kept != part));
        for part in parts {
            let Some(exchange) = self.exchanges.get_mut(&part.port) else { continue };
            self.last_id += 1;
            exchange.requests.add(self.last_id, Arc::new(part.fragment.clone()));
            self.askers.insert(self.last_id, id);
            demand.parts.push((self.last_id, part));
        }
    }

    pub(super) fn subscribers(&self) -> impl Iterator<Item = &str> {
        self.queries.keys().map(String::as_str)
    }

    pub(super) fn query(&self, name: &str) -> Option<&Demand> {
        self.demands.get(self.queries.get(name)?)
    }

    /// Who wants the fragments that cover the part `id` on the link at `port`.
    pub(super) fn covered_by(&self, port: Port, id: FragmentId) -> impl Iterator<Item = &Want> {
        let covering = self
            .exchanges
            .get(&port)
            .into_iter()
            .flat_map(move |exchange| exchange.requests.covered_by(id));
        covering.filter_map(|other| Some(&self.demands.get(self.askers.get(other)?)?.want))
    }
}
