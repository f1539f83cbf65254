//! The gateways and sensors of the site, as each neighbour tells of them.
//!
//! Each neighbour is told the best that was heard from the others. While the tree changes, a
//! gateway can be heard of through several; its sensors then count only through the best of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::advert::Advert;
use super::fragment::Port;
use super::message::{Claim, Name, Node, Update};
use super::sources::{Ports, Sources};
use crate::{Directory, QuantityId};

/// A limit that an update went past: what it counts, and how many there may be.
pub(super) type Limit = (&'static str, usize);

const MAX_NODES: Limit = ("gateways", 10_000);
const MAX_ADVERTS: Limit = ("sensors", 200_000);

/// What gets through a port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Passage {
    #[default]
    Closed,
    /// Only urgent messages, until its backlog has arrived.
    Narrow,
    Open,
}

/// What was heard through one port, and what it has yet to be told.
#[derive(Debug, Default)]
struct View {
    passage: Passage,
    nodes: BTreeMap<Name, Node>,
    adverts: BTreeMap<Claim, Arc<Advert>>,
    untold_nodes: BTreeSet<Name>,
    untold_claims: BTreeSet<Claim>,
}

#[derive(Debug, Default)]
pub(super) struct Site {
    views: BTreeMap<Port, View>,
    /// The ports that each gateway is heard of through, the best first.
    routes: BTreeMap<Name, Ports>,
    /// The advertisements that count.
    claims: BTreeMap<Claim, (Port, Arc<Advert>)>,
    /// What has changed since the last [`Self::settle`], and through which port.
    changed_nodes: BTreeSet<(Name, Port)>,
    changed_claims: BTreeSet<(Claim, Port)>,
    pub(super) sources: Sources,
    /// Rises with each change.
    pub(super) revision: u64,
}

/// Applies `changes` to `map`, and returns the keys that differ and whether all of them fitted.
fn apply<K: Ord + Clone, V: PartialEq>(
    map: &mut BTreeMap<K, V>,
    changes: Vec<(K, Option<V>)>,
    whole: bool,
    most: usize,
) -> (Vec<K>, bool) {
    let (mut changed, mut fitted) = (Vec::new(), true);
    if whole {
        let listed: BTreeSet<_> = changes.iter().map(|(key, _)| key).collect();
        changed.extend(map.extract_if(.., |key, _| !listed.contains(key)).map(|(key, _)| key));
    }
    for (key, value) in changes {
        if map.get(&key) == value.as_ref() {
            continue;
        }
        map.remove(&key);
        match value {
            Some(_) if map.len() >= most => fitted = false,
            Some(value) => drop(map.insert(key.clone(), value)),
            None => {}
        }
        changed.push(key);
    }
    (changed, fitted)
}

impl Site {
    pub(super) fn add_port(&mut self, port: Port) {
        let passage = if port == Port::LOCAL { Passage::Open } else { Passage::Closed };
        self.views.insert(port, View { passage, ..View::default() });
    }

    pub(super) fn remove_port(&mut self, port: Port) {
        self.hear(port, Update { whole: true, ..Update::default() });
        self.views.remove(&port);
    }

    pub(super) fn set_passage(&mut self, port: Port, passage: Passage) {
        if let Some(view) = self.views.get_mut(&port).filter(|view| view.passage != passage) {
            view.passage = passage;
            self.changed_nodes.extend(view.nodes.keys().map(|name| (name.clone(), port)));
        }
    }

    /// Takes in an update's nodes and adverts, and returns a limit that they went past.
    pub(super) fn hear(&mut self, port: Port, update: Update) -> Option<Limit> {
        let view = self.views.get_mut(&port)?;
        let (nodes, nodes_fit) = apply(&mut view.nodes, update.nodes, update.whole, MAX_NODES.1);
        let are_all = update.whole && !update.keeps_adverts;
        let (claims, adverts_fit) =
            apply(&mut view.adverts, update.adverts, are_all, MAX_ADVERTS.1);
        self.changed_nodes.extend(nodes.into_iter().map(|name| (name, port)));
        self.changed_claims.extend(claims.into_iter().map(|claim| (claim, port)));
        (!nodes_fit).then_some(MAX_NODES).or((!adverts_fit).then_some(MAX_ADVERTS))
    }

    /// All that was heard through `port`, as an update that would restore it.
    pub(super) fn heard(&self, port: Port) -> Update {
        let mut update = Update { whole: true, ..Update::default() };
        if let Some(view) = self.views.get(&port) {
            update
                .nodes
                .extend(view.nodes.clone().into_iter().map(|(name, node)| (name, Some(node))));
            update.adverts.extend(
                view.adverts.clone().into_iter().map(|(claim, advert)| (claim, Some(advert))),
            );
        }
        update
    }

    /// What `port` has not been told, or if `whole` all that lies behind the other ports.
    pub(super) fn tell(&mut self, port: Port, whole: bool) -> Update {
        let mut update = Update { whole, ..Update::default() };
        let Some(view) = self.views.get_mut(&port) else { return update };
        let mut nodes = std::mem::take(&mut view.untold_nodes);
        let mut claims = std::mem::take(&mut view.untold_claims);
        if whole {
            let others = || self.views.iter().filter(|(other, _)| **other != port);
            nodes = others().flat_map(|(_, view)| view.nodes.keys().cloned()).collect();
            claims = others().flat_map(|(_, view)| view.adverts.keys().cloned()).collect();
        }
        for name in nodes {
            let node =
                self.route_avoiding(&name, Some(port)).and_then(|via| self.node_via(&name, via));
            update.nodes.push((name, node));
        }
        for claim in claims {
            let advert = self.advert_avoiding(&claim, Some(port)).map(|(_, advert)| advert);
            update.adverts.push((claim, advert));
        }
        update
    }

    pub(super) fn is_settled(&self) -> bool {
        self.changed_nodes.is_empty() && self.changed_claims.is_empty()
    }

    /// Works out what follows from the changes: routes, sources, and what to tell whom.
    pub(super) fn settle(&mut self, directory: &mut Directory) {
        if self.is_settled() {
            return;
        }
        self.revision += 1;
        self.settle_nodes();
        let mut sensors = BTreeSet::new();
        for (claim, cause) in std::mem::take(&mut self.changed_claims) {
            for view in self.listeners(cause) {
                view.untold_claims.insert(claim.clone());
            }
            sensors.insert(claim.sensor.clone());
            match self.advert_avoiding(&claim, None) {
                Some(counted) => self.claims.insert(claim, counted),
                None => self.claims.remove(&claim),
            };
        }
        for sensor in sensors {
            self.settle_sensor(&sensor, directory);
        }
    }

    fn settle_nodes(&mut self) {
        let mut rerouted: BTreeMap<Name, Ports> = BTreeMap::new();
        let mut reordered = BTreeSet::new();
        for (name, cause) in std::mem::take(&mut self.changed_nodes) {
            for view in self.listeners(cause) {
                view.untold_nodes.insert(name.clone());
            }
            let old = self.routes.remove(&name).unwrap_or_default();
            let others = old.iter().copied().filter(|&port| port != cause);
            let new = self.ranked(&name, others.chain([cause]));
            if new != old {
                reordered.insert(name.clone());
            }
            if !new.is_empty() {
                self.routes.insert(name.clone(), new);
            }
            rerouted.entry(name).or_default().push(cause);
        }
        if reordered.is_empty() {
            return;
        }
        let claims = self.views.values().flat_map(|view| view.adverts.keys());
        for claim in claims.filter(|claim| reordered.contains(&claim.node)) {
            self.changed_claims
                .extend(rerouted[&claim.node].iter().map(|&cause| (claim.clone(), cause)));
        }
    }

    /// Those of `ports` that tell of a gateway: reachable first, and then with the newest word.
    fn ranked(&self, name: &str, ports: impl Iterator<Item = Port>) -> Ports {
        let mut ports: Ports = ports.filter(|&port| self.node_via(name, port).is_some()).collect();
        ports.sort_by_key(|&port| {
            let merit =
                self.node_via(name, port).map(|node| (node.reachable, node.started, node.moves));
            (port != Port::LOCAL, Reverse(merit), port)
        });
        ports
    }

    /// The neighbours for whom a change heard through `cause` is news.
    fn listeners(&mut self, cause: Port) -> impl Iterator<Item = &mut View> {
        let others =
            self.views.iter_mut().filter(move |(port, _)| ![cause, Port::LOCAL].contains(port));
        others.map(|(_, view)| view)
    }

    /// Enters a sensor in the directory and the sources. A full directory leaves it out.
    fn settle_sensor(&mut self, name: &str, directory: &mut Directory) {
        let Ok(sensor) = directory.add_sensor(name) else { return };
        let mut ports: BTreeMap<QuantityId, Ports> = BTreeMap::new();
        for (_, port, advert) in self.owners(name) {
            for quantity in
                advert.quantities.iter().flat_map(|(name, _)| directory.add_quantity(name))
            {
                let behind = ports.entry(quantity).or_default();
                if !behind.contains(&port) {
                    behind.push(port);
                }
            }
        }
        if let Some((_, port, advert)) = self.owner(name)
            && port != Port::LOCAL
        {
            directory.describe(sensor, advert.position, advert.tags.clone());
        }
        self.sources.set(sensor, ports);
    }

    pub(super) fn route_avoiding(&self, name: &str, avoided: Option<Port>) -> Option<Port> {
        self.routes.get(name)?.iter().copied().find(|&port| Some(port) != avoided)
    }

    fn advert_avoiding(&self, claim: &Claim, avoided: Option<Port>) -> Option<(Port, Arc<Advert>)> {
        let port = self.route_avoiding(&claim.node, avoided)?;
        Some((port, self.views.get(&port)?.adverts.get(claim)?.clone()))
    }

    /// A gateway as heard of through `port`, and reachable only if that port is open.
    pub(super) fn node_via(&self, name: &str, port: Port) -> Option<Node> {
        let view = self.views.get(&port)?;
        let node = view.nodes.get(name)?;
        let reachable = node.reachable && view.passage == Passage::Open;
        let responsive = node.responsive && view.passage != Passage::Closed;
        Some(Node { reachable, responsive, ..node.clone() })
    }

    pub(super) fn node(&self, name: &str) -> Option<(Port, Node)> {
        let port = self.route_avoiding(name, None)?;
        Some((port, self.node_via(name, port)?))
    }

    pub(super) fn routes(&self) -> impl Iterator<Item = (&Name, &[Port])> {
        self.routes.iter().map(|(name, ports)| (name, &ports[..]))
    }

    pub(super) fn claims(&self) -> impl Iterator<Item = (&Claim, &Advert)> {
        self.claims.iter().map(|(claim, (_, advert))| (claim, &**advert))
    }

    /// Each gateway that advertises `sensor`.
    pub(super) fn owners<'a>(
        &'a self,
        sensor: &str,
    ) -> impl Iterator<Item = (&'a Name, Port, &'a Advert)> + use<'a> {
        let first = Claim { sensor: sensor.into(), node: Name::default() };
        let claims =
            self.claims.range(&first..).take_while(move |(claim, _)| claim.sensor == first.sensor);
        claims.map(|(claim, (port, advert))| (&claim.node, *port, &**advert))
    }

    /// The gateway whose word on `sensor` counts: one that still has it, and this one if it does.
    pub(super) fn owner(&self, sensor: &str) -> Option<(&Name, Port, &Advert)> {
        self.owners(sensor)
            .min_by_key(|&(_, port, advert)| (advert.withdrawn.is_some(), port != Port::LOCAL))
    }
}
