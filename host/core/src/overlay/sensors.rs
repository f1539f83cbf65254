//! Answers questions about the site's sensors: where they are, and who reads them.

use std::collections::BTreeSet;

use super::Overlay;
use super::fragment::Port;
use super::message::Health;
use crate::{Directory, SensorId};

/// A sensor of another gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteSensor {
    /// Its number in the directory.
    pub sensor: SensorId,
    /// The gateway that has it.
    pub node: String,
    /// Whether that gateway can be reached.
    pub reachable: bool,
    /// Whether that gateway says that it has gone silent.
    pub silent: bool,
}

fn ascending(sensors: impl Iterator<Item = SensorId>) -> Vec<SensorId> {
    sensors.collect::<BTreeSet<_>>().into_iter().collect()
}

impl Overlay {
    /// The gateway, perhaps this one, that has the sensor with this id.
    pub fn owner(&self, sensor: &str) -> Option<&str> {
        self.router.site.owner(sensor).map(|(node, ..)| &**node)
    }

    /// The advertised sensors, local ones too, that the query with this name reads.
    pub fn sources(&self, query: &str, directory: &Directory) -> Vec<SensorId> {
        let terms = self.terms(query).unwrap_or_default();
        ascending(terms.iter().flat_map(|term| self.router.sources_of(term, directory)))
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
        let present = site.claims().filter(|(_, advert)| !advert.health.is_withdrawn());
        present.filter_map(|(claim, advert)| {
            let (port, node) = site.node(&claim.node).filter(|&(port, _)| port != Port::LOCAL)?;
            let remote = RemoteSensor {
                sensor: directory.find_sensor(&claim.sensor)?,
                node: claim.node.to_string(),
                reachable: node.reachable,
                silent: advert.health == Health::Silent,
            };
            Some((port, remote))
        })
    }

    /// The quantities that are advertised anywhere in the site, by name.
    pub fn quantities(&self) -> Vec<String> {
        let names = self.router.site.claims().flat_map(|(_, advert)| &advert.quantities);
        names.collect::<BTreeSet<_>>().into_iter().map(ToString::to_string).collect()
    }
}
