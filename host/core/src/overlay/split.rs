//! Splits a fragment by where its sources lie.

use std::collections::BTreeMap;

use super::fragment::{Fragment, FragmentTerm, Port};
use super::sources::Sources;
use crate::SensorId;

/// What one neighbour is to supply.
#[derive(Debug, PartialEq)]
pub(super) struct Part {
    pub(super) port: Port,
    /// Which terms of the whole fragment these are.
    pub(super) terms: Vec<usize>,
    pub(super) fragment: Fragment,
}

/// Gives each neighbour one joined part with the terms that lie wholly behind it, and a part for
/// each term that lies partly behind it. While any term has no source, there are no parts.
pub(super) fn split(fragment: &Fragment, asker: Port, sources: &Sources) -> Vec<Part> {
    let mut joined: BTreeMap<Port, Vec<(usize, FragmentTerm)>> = BTreeMap::new();
    let mut single = Vec::new();
    for (index, term) in fragment.terms.iter().enumerate() {
        let behind = sensors_by_port(term, asker, sources);
        if behind.is_empty() {
            return Vec::new();
        }
        let wholly = behind.len() == 1;
        for (port, sensors) in behind.into_iter().filter(|&(port, _)| port != Port::LOCAL) {
            if wholly {
                joined.entry(port).or_default().push((index, term.over(sensors)));
            } else {
                single.push((port, vec![(index, term.over(sensors))]));
            }
        }
    }
    let part = |(port, mut terms): (Port, Vec<(usize, FragmentTerm)>)| {
        terms.sort_by_key(|(_, term)| term.quantity);
        let (indices, terms) = terms.into_iter().unzip();
        Part { port, terms: indices, fragment: fragment.with(terms) }
    };
    joined.into_iter().chain(single).map(part).collect()
}

fn sensors_by_port(
    term: &FragmentTerm,
    asker: Port,
    sources: &Sources,
) -> BTreeMap<Port, Vec<SensorId>> {
    let mut behind: BTreeMap<Port, Vec<SensorId>> = BTreeMap::new();
    for &sensor in &term.sensors {
        for &port in sources.ports(sensor, term.quantity) {
            if port != asker || port == Port::LOCAL {
                behind.entry(port).or_default().push(sensor);
            }
        }
    }
    behind
}
