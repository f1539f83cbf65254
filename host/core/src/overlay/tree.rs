//! What the uplinks say of the site's shape: paths, cycles, and gateways that have moved.

use std::collections::BTreeSet;

use super::Problem;
use super::fragment::Port;
use super::message::Name;
use super::site::Site;

impl Site {
    /// A gateway, its uplink, and so on, each once.
    fn lineage(&self, name: &Name) -> Vec<Name> {
        let mut seen = BTreeSet::new();
        let uplink = |name: &Name| self.node(name)?.1.uplink;
        let ancestors = std::iter::successors(Some(name.clone()), uplink);
        ancestors.take_while(|name| seen.insert(name.clone())).collect()
    }

    /// The gateways on the way from one to another, with both ends.
    pub(super) fn path(&self, from: &Name, to: &Name) -> Vec<Name> {
        let (mut up, mut down) = (self.lineage(from), self.lineage(to));
        let mut turn = None;
        while !up.is_empty() && up.last() == down.last() {
            turn = up.pop();
            down.pop();
        }
        up.into_iter().chain(turn).chain(down.into_iter().rev()).collect()
    }

    /// The running gateways whose uplinks lead from `own` back to it, by word from any port but one.
    pub(super) fn cycle(&self, own: &Name, avoided: Option<Port>) -> Option<Vec<Name>> {
        let mut cycle = Vec::new();
        let mut name = own.clone();
        while !cycle.contains(&name) {
            let node = self.node_via(&name, self.route_avoiding(&name, avoided)?)?;
            cycle.push(name);
            name = node.uplink.filter(|_| node.reachable)?;
        }
        (name == *own).then_some(cycle)
    }

    /// Whether the neighbour at `port` now hangs from another gateway.
    pub(super) fn has_moved(&self, name: &str, port: Port, link_up: bool) -> bool {
        let elsewhere =
            self.route_avoiding(name, Some(port)).and_then(|via| self.node_via(name, via));
        match (self.node_via(name, port), elsewhere.filter(|node| node.reachable)) {
            (Some(here), Some(there)) if here.started == there.started => here.moves < there.moves,
            (Some(_), Some(_)) => !link_up,
            _ => false,
        }
    }

    /// The cycle that `own` is in, and the names and ids that are used twice.
    pub(super) fn problems(&self, own: &Name) -> Vec<Problem> {
        let mut problems = Vec::new();
        if let Some(cycle) = self.cycle(own, None) {
            problems.push(Problem::Cycle { nodes: cycle.iter().map(Name::to_string).collect() });
        }
        for (name, ports) in self.routes().filter(|(_, ports)| ports.len() > 1) {
            let running = ports
                .iter()
                .flat_map(|&port| self.node_via(name, port))
                .filter(|node| node.reachable);
            if running.map(|node| node.started).collect::<BTreeSet<_>>().len() > 1 {
                problems.push(Problem::DuplicateNode { node: name.to_string() });
            }
        }
        let present = self.claims().filter(|(_, advert)| advert.withdrawn.is_none());
        let claims: Vec<_> = present.map(|(claim, _)| claim).collect();
        for rivals in claims.chunk_by(|a, b| a.sensor == b.sensor).filter(|rivals| rivals.len() > 1)
        {
            let nodes = rivals.iter().map(|claim| claim.node.to_string()).collect();
            problems.push(Problem::DuplicateSensor { sensor: rivals[0].sensor.to_string(), nodes });
        }
        problems
    }
}
