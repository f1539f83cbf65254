//! What has gone wrong that no other part of the gateway keeps track of.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use isotherm_core::engine::{Engine, Role};

use crate::api::Incident;
use crate::links::Links;

/// After this long without a pause, the gateway is said to be overloaded.
const OVERLOADED_AFTER: Duration = Duration::from_secs(2);
/// How long after a start neighbours and drivers have to show up, before they are missed.
const SETTLED_AFTER: Duration = Duration::from_secs(5);
/// The most incidents remembered.
const MAX_INCIDENTS: usize = 50;

pub(crate) struct Problems {
    /// Why the manifest file is not in force, if the latest reload failed.
    pub(crate) reload: Option<String>,
    /// The manifest file is no longer as it was read.
    pub(crate) is_file_edited: bool,
    /// The latest faults and roll-backs, oldest first.
    pub(crate) incidents: VecDeque<Incident>,
    /// When the engine last had nothing to do.
    pub(super) last_idle: Instant,
    settled_at: Instant,
    logged: BTreeSet<String>,
}

impl Problems {
    pub(super) fn new(now: Instant) -> Self {
        let (reload, is_file_edited, incidents, logged) = Default::default();
        Self {
            reload,
            is_file_edited,
            incidents,
            last_idle: now,
            settled_at: now + SETTLED_AFTER,
            logged,
        }
    }

    pub(crate) fn add_incident(&mut self, incident: Incident) {
        if self.incidents.len() == MAX_INCIDENTS {
            self.incidents.pop_front();
        }
        self.incidents.push_back(incident);
    }

    /// Notes that a change was undone because of `incident`.
    pub(crate) fn note_rollback(&mut self, incident: &Incident) {
        self.incidents.iter_mut().filter(|it| *it == incident).for_each(|it| it.rolled_back = true);
    }

    /// Why a query's bundles are down, if they are.
    pub(crate) fn fault_of(&self, query: &str, engine: &Engine) -> Option<&Incident> {
        let role = Role::Query(query.to_owned()).to_string();
        let latest = self.incidents.iter().rfind(|incident| incident.user == role);
        latest.filter(|_| engine.queries.get(query).is_some_and(|query| query.is_down()))
    }

    pub(super) fn behind_for(&self, now: Instant) -> Duration {
        now - self.last_idle
    }

    /// Each with its fix.
    pub(crate) fn list(&self, engine: &Engine, links: &Links, now: Instant) -> Vec<String> {
        let mut problems = Vec::from_iter(self.reload.clone());
        problems.extend(self.of_the_site(engine, links, now));
        let faults = engine.queries.iter().filter_map(|(name, _)| self.fault_of(name, engine));
        problems.extend(faults.map(|it| {
            format!("{} is down: bundle `{}` {}; update or swap it", it.user, it.bundle, it.reason)
        }));
        if self.behind_for(now) >= OVERLOADED_AFTER {
            problems.push(format!(
                "the gateway has been behind for {} s, and the broker may drop what it holds back; \
                 narrow the costliest query, or give it SAMPLING ADAPTIVE",
                self.behind_for(now).as_secs()
            ));
        }
        problems
    }

    /// These are logged from here, while the others are logged as they happen.
    fn of_the_site(&self, engine: &Engine, links: &Links, now: Instant) -> Vec<String> {
        let mut problems = links.problems(engine, now);
        if now >= self.settled_at {
            problems.extend(engine.overlay.links().into_iter().filter(|link| !link.up).map(
                |link| {
                    let remedy = match link.uplink {
                        true => {
                            "check that it runs, the name and broker under `uplink`, and any ACL"
                        }
                        false => "if it has left the site, use `isotherm node forget`",
                    };
                    format!("gateway `{}` does not answer; {remedy}", link.neighbour)
                },
            ));
            problems.extend(far_outages(engine));
            problems.extend(engine.queries.iter().filter_map(|(name, running)| {
                Some(format!("query `{name}`: {}", running.query.waits(&engine.sensors.directory)?))
            }));
        }
        problems
    }

    pub(super) fn log_new(&mut self, engine: &Engine, links: &Links, now: Instant) {
        let problems = BTreeSet::from_iter(self.of_the_site(engine, links, now));
        problems.difference(&self.logged).for_each(|problem| tracing::warn!("{problem}"));
        self.logged = problems;
    }
}

/// A gateway that is away behind one that answers. Those behind it in turn say nothing new.
fn far_outages(Engine { overlay, .. }: &Engine) -> Vec<String> {
    let (nodes, links) = (overlay.nodes(), overlay.links());
    let is_here = |name: &String| nodes.iter().any(|it| it.reachable && it.name == *name);
    let away = nodes.iter().filter(|it| !it.reachable);
    let far = away.filter(|it| links.iter().all(|link| link.neighbour != it.name));
    let problem = far.filter_map(|node| {
        let children = nodes.iter().filter(|it| it.uplink.as_ref() == Some(&node.name));
        let next = node.uplink.iter().chain(children.map(|it| &it.name)).find(|it| is_here(it))?;
        Some(format!(
            "gateway `{}` does not answer `{next}`; check that it runs, and its link",
            node.name
        ))
    });
    problem.collect()
}
