//! Answers questions about the site, its links and the plans of queries.

use std::collections::{BTreeMap, BTreeSet};

use super::fragment::{FragmentId, Port};
use super::message::{Malformed, Name};
use super::router::Want;
use super::site::Limit;
use super::split::Part;
use super::{
    Asker, Counters, FragmentPlacement, LinkStatus, NodeStatus, Overlay, Placement, Problem,
    TermPlacement,
};
use crate::query::Term;
use crate::{Directory, SensorId, Span};

/// How long a problem that is an event stays on the list.
const INCIDENT_LIFE: Span = Span::from_secs(300);
const MAX_INCIDENTS: usize = 64;

impl Overlay {
    /// Every gateway known from here, this one too, by name.
    pub fn nodes(&self) -> Vec<NodeStatus> {
        let site = &self.router.site;
        let mut sensors: BTreeMap<&str, usize> = BTreeMap::new();
        for (claim, advert) in site.claims() {
            *sensors.entry(&claim.node).or_default() += usize::from(advert.withdrawn.is_none());
        }
        let status = |(name, _): (&Name, _)| {
            let (port, node) = site.node(name)?;
            Some(NodeStatus {
                name: name.to_string(),
                uplink: node.uplink.as_deref().map(str::to_owned),
                reachable: node.reachable,
                responsive: node.responsive,
                next_hop: self.neighbour_at(port).map(str::to_owned),
                sensors: sensors.get(&**name).copied().unwrap_or(0),
            })
        };
        site.routes().filter_map(status).collect()
    }

    /// The link to each neighbour, by name.
    pub fn links(&self) -> Vec<LinkStatus> {
        let links = self.neighbours.iter().map(|(name, it)| (name, &it.link, it.port));
        let gathering = |port| self.router.forwarder.waiting(port).map_or(0, |it| it.len() as u64);
        let statuses = links.map(|(name, link, port)| LinkStatus {
            neighbour: name.to_string(),
            uplink: self.parent.as_ref() == Some(name),
            up: link.is_up(),
            sent: link.sent,
            received: link.received,
            retransmitted: link.retransmitted,
            spooled_readings: link.uncommitted.readings() + gathering(port),
            spooled_bytes: link.uncommitted.bytes() as u64,
        });
        statuses.collect()
    }

    /// What has been done and dropped.
    pub fn counters(&self) -> Counters {
        let forwarder = &self.router.forwarder;
        Counters {
            retained: forwarder.retained.len() as u64,
            term_tests: forwarder.term_tests,
            shed: forwarder.shed,
            unjoined: forwarder.unjoined,
            ..self.counters
        }
    }

    /// How the query with this name was spread over the site at the last poll.
    pub fn placement(&self, query: &str, directory: &Directory) -> Option<Placement> {
        let terms = self.terms(query)?;
        let term_placement = |term: &Term| {
            let sensors = self.router.sources_of(term, directory);
            let nodes = self
                .owners(&sensors, None, directory)
                .map(Name::to_string)
                .collect::<BTreeSet<_>>();
            TermPlacement {
                term: term.name().to_owned(),
                sensors: sensors.len(),
                nodes: nodes.into_iter().collect(),
            }
        };
        let parts = self.router.query(query)?.parts.iter();
        Some(Placement {
            terms: terms.iter().map(term_placement).collect(),
            fragments: parts
                .filter_map(|(id, part)| self.fragment_placement(*id, part, terms, directory))
                .collect(),
        })
    }

    fn fragment_placement(
        &self,
        id: FragmentId,
        part: &Part,
        terms: &[Term],
        directory: &Directory,
    ) -> Option<FragmentPlacement> {
        let neighbour = self.neighbour_at(part.port)?;
        let owners: BTreeSet<_> = (part.fragment.terms.iter())
            .flat_map(|term| self.owners(&term.sensors, Some(part.port), directory))
            .collect();
        let paths = owners.into_iter().map(|owner| self.router.site.path(&self.name, owner));
        let common = paths.reduce(|a, b| {
            a.into_iter().zip(b).map_while(|(a, b)| (a == b).then_some(a)).collect()
        });
        let farthest = common.as_ref().and_then(|path| path.get(1..)?.last());
        let askers = self.router.covered_by(part.port, id).filter_map(|want| match want {
            Want::Query { name, .. } => Some(Asker::Query(name.clone())),
            Want::Fragment { port, .. } => {
                Some(Asker::Neighbour(self.neighbour_at(*port)?.to_owned()))
            }
        });
        Some(FragmentPlacement {
            neighbour: neighbour.to_owned(),
            terms: part.terms.iter().map(|&index| terms[index].name().to_owned()).collect(),
            runs_at: farthest.map_or(neighbour, |name| name).to_owned(),
            covered_by: askers.collect::<BTreeSet<_>>().into_iter().collect(),
        })
    }

    /// The gateways that have `sensors`, or only those `behind` one port.
    fn owners(
        &self,
        sensors: &[SensorId],
        behind: Option<Port>,
        directory: &Directory,
    ) -> impl Iterator<Item = &Name> {
        let owners =
            sensors.iter().flat_map(|&sensor| self.router.site.owners(directory.name(sensor)));
        owners
            .filter(move |&(_, port, _)| behind.is_none_or(|behind| behind == port))
            .map(|(node, ..)| node)
    }

    pub(super) fn terms(&self, query: &str) -> Option<&[Term]> {
        match &self.router.query(query)?.want {
            Want::Query { subscription, .. } => Some(&subscription.terms),
            Want::Fragment { .. } => None,
        }
    }

    fn neighbour_at(&self, port: Port) -> Option<&str> {
        self.neighbours
            .iter()
            .find(|(_, neighbour)| neighbour.port == port)
            .map(|(name, _)| &**name)
    }

    /// What is wrong now, and what went wrong in the last five minutes.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = self.router.site.problems(&self.name);
        for (name, neighbour) in &self.neighbours {
            let Some(lead) = neighbour.link.clock_lead() else { continue };
            let by = Span::from_secs(lead.secs_f64().abs().round() as i64);
            if by > self.config.max_skew {
                problems.push(Problem::Clock {
                    node: name.to_string(),
                    by,
                    ahead: lead > Span::ZERO,
                });
            }
        }
        for (problem, time) in &self.incidents {
            if self.now < *time + INCIDENT_LIFE && !problems.contains(problem) {
                problems.push(problem.clone());
            }
        }
        problems
    }

    pub(super) fn report(&mut self, problem: Problem) {
        self.incidents.retain(|(earlier, _)| *earlier != problem);
        if self.incidents.len() == MAX_INCIDENTS {
            self.incidents.pop_front();
        }
        self.incidents.push_back((problem, self.now));
    }

    pub(super) fn report_full(&mut self, node: &str, (what, limit): Limit) {
        self.report(Problem::Full { node: node.to_owned(), what: what.to_owned(), limit });
    }

    pub(super) fn report_malformed(&mut self, node: &str, malformed: Malformed) {
        self.counters.malformed += 1;
        let node = node[..node.floor_char_boundary(Directory::MAX_NAME)].to_owned();
        self.report(match malformed {
            Malformed::Version(version) => Problem::Version { node, version },
            cause => Problem::Malformed { node, cause: cause.to_string() },
        });
    }
}
