//! Answers questions about the site's sensors: where they are, and who reads them.

use std::collections::BTreeSet;

use super::advert::{Advert, Flow};
use super::fragment::Port;
use super::{Outage, Overlay};
use crate::query::Term;
use crate::{Directory, QuantityId, SensorId, Span, Time};

/// A sensor of another gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteSensor {
    /// Its number in the directory.
    pub sensor: SensorId,
    /// The gateway that has it.
    pub node: String,
    /// Whether that gateway can be reached.
    pub reachable: bool,
    /// What that gateway says of each of its quantities.
    pub flows: Vec<(QuantityId, Flow)>,
}

fn ascending(sensors: impl Iterator<Item = SensorId>) -> Vec<SensorId> {
    sensors.collect::<BTreeSet<_>>().into_iter().collect()
}

impl Overlay {
    /// The gateway, perhaps this one, that has the sensor with this id.
    pub fn owner(&self, sensor: &str) -> Option<&str> {
        self.router.site.owner(sensor).map(|(node, ..)| &**node)
    }

    /// The gateway that has the sensor with this id, unless that is this one.
    pub fn far_owner(&self, sensor: &str) -> Option<&str> {
        self.owner(sensor).filter(|&node| node != &*self.name)
    }

    /// The other gateways that have sensors that the query with this name reads.
    pub fn far_nodes(&self, query: &str, directory: &Directory) -> BTreeSet<String> {
        let sensors = self.sources(query, directory).into_iter();
        let nodes =
            BTreeSet::from_iter(sensors.filter_map(|it| self.far_owner(directory.name(it))));
        nodes.into_iter().map(str::to_owned).collect()
    }

    /// When the gateway called `node` started, if it can be reached.
    pub fn life_of(&self, node: &str) -> Option<Time> {
        self.router.site.node(node).filter(|(_, node)| node.reachable).map(|(_, node)| node.started)
    }

    /// The same, if at least urgent messages get to it.
    pub fn responsive_life_of(&self, node: &str) -> Option<Time> {
        self.router.site.node(node).filter(|(_, it)| it.responsive).map(|(_, it)| it.started)
    }

    /// The advertised sensors, local ones too, that the query with this name reads.
    pub fn sources(&self, query: &str, directory: &Directory) -> Vec<SensorId> {
        let terms = self.terms(query).unwrap_or_default();
        ascending(terms.iter().flat_map(|term| self.router.sources_of(term, directory)))
    }

    /// The other gateways' sensors that `term` reads, each with its gateway and its advert.
    fn far_sources<'a>(
        &'a self,
        term: &Term,
        directory: &'a Directory,
    ) -> impl Iterator<Item = (SensorId, &'a str, &'a Advert)> {
        self.router.sources_of(term, directory).into_iter().flat_map(|sensor| {
            let owners = self.router.site.owners(directory.name(sensor));
            let far = owners.filter(|&(_, port, _)| port != Port::LOCAL);
            far.map(move |(node, _, advert)| (sensor, &**node, advert))
        })
    }

    /// The other gateways' sensors that `term` reads, and that have ever reported.
    pub fn heard_elsewhere(&self, term: &Term, directory: &Directory) -> Vec<SensorId> {
        let is_heard = |it: &Advert| it.flow(&term.quantity) != Some(Flow::Unheard);
        self.far_sources(term, directory).filter(|it| is_heard(it.2)).map(|it| it.0).collect()
    }

    /// The other gateways and their sensors that `query` depends on and is not hearing from.
    pub fn outages(&self, query: &str, directory: &Directory) -> Vec<Outage> {
        let mut outages = BTreeSet::new();
        for term in self.terms(query).unwrap_or_default() {
            for (sensor, node, advert) in
                self.far_sources(term, directory).filter(|it| it.2.withdrawn.is_none())
            {
                if !self.router.site.node(node).is_some_and(|(_, node)| node.reachable) {
                    outages.insert(Outage::Node(node.to_owned()));
                } else if advert.flow(&term.quantity) == Some(Flow::Silent) {
                    outages.insert(Outage::Sensor(directory.name(sensor).to_owned()));
                }
            }
        }
        outages.into_iter().collect()
    }

    /// The shortest window among the fragments that neighbours have sent.
    pub fn shortest_asked_window(&self) -> Option<Span> {
        let fragments = self.neighbours.values().flat_map(|it| self.router.received(it.port));
        fragments.map(|(_, fragment)| fragment.window).filter(|&window| window > Span::ZERO).min()
    }

    /// The advertised sensors that the fragments from `neighbour` name.
    pub fn asked_by(&self, neighbour: &str, directory: &Directory) -> Vec<SensorId> {
        let link = self.neighbours.get(neighbour).into_iter();
        let fragments = link.flat_map(|neighbour| self.router.received(neighbour.port));
        let terms = fragments.flat_map(|(_, fragment)| &fragment.terms);
        let mut sensors = ascending(terms.flat_map(|term| term.sensors.iter().copied()));
        sensors.retain(|&sensor| self.owner(directory.name(sensor)).is_some());
        sensors
    }

    /// The sensors that lie behind `neighbour` and are not withdrawn.
    pub fn behind(&self, neighbour: &str, directory: &Directory) -> Vec<SensorId> {
        let port = self.neighbours.get(neighbour).map(|neighbour| neighbour.port);
        let behind = self.remote(directory).filter(|&(via, _)| Some(via) == port);
        ascending(behind.map(|(_, remote)| remote.sensor))
    }

    /// The other gateways' sensors that are not withdrawn, by id.
    pub fn remote_sensors(&self, directory: &Directory) -> Vec<RemoteSensor> {
        self.remote(directory).map(|(_, remote)| remote).collect()
    }

    fn remote(&self, directory: &Directory) -> impl Iterator<Item = (Port, RemoteSensor)> {
        let site = &self.router.site;
        let present = site.claims().filter(|(_, advert)| advert.withdrawn.is_none());
        present.filter_map(|(claim, advert)| {
            let (port, node) = site.node(&claim.node).filter(|&(port, _)| port != Port::LOCAL)?;
            let remote = RemoteSensor {
                sensor: directory.find_sensor(&claim.sensor)?,
                node: claim.node.to_string(),
                reachable: node.reachable,
                flows: (advert.quantities.iter())
                    .filter_map(|(name, flow)| Some((directory.find_quantity(name)?, *flow)))
                    .collect(),
            };
            Some((port, remote))
        })
    }
}
