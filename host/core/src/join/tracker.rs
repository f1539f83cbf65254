//! Groups connected sensors into phenomena. Its work follows the edges that changed, not the field.

use std::collections::{BTreeMap, BTreeSet};

use super::sparse::Sparse;
use super::succession::{self, Fate};
use crate::{Directory, SensorId};

#[derive(Clone, Debug, Default)]
struct Node {
    edges: Vec<SensorId>,
    phenomenon: Option<u64>,
    /// The search that last came by.
    visited: u64,
}

#[derive(Debug)]
pub(super) struct Tracker {
    min_sensors: usize,
    nodes: Sparse<Node>,
    /// Members are sorted by name.
    phenomena: BTreeMap<u64, Vec<SensorId>>,
    next_id: u64,
    /// Sensors whose group may have changed in this instant.
    seeds: Vec<SensorId>,
    /// Edges that ended inside a phenomenon in this instant.
    cuts: Vec<(SensorId, SensorId)>,
    search: u64,
}

impl Tracker {
    pub(super) fn new(min_sensors: u32) -> Self {
        Self {
            min_sensors: min_sensors.max(2) as usize,
            nodes: Sparse::default(),
            phenomena: BTreeMap::new(),
            next_id: 1,
            seeds: Vec::new(),
            cuts: Vec::new(),
            search: 0,
        }
    }

    /// Takes over the phenomena of an earlier run. The next evaluation looks at all of them.
    pub(super) fn resume(&mut self, phenomena: BTreeMap<u64, Vec<SensorId>>, next_id: u64) {
        for (&id, members) in &phenomena {
            members.iter().for_each(|&member| self.nodes[member].phenomenon = Some(id));
            self.seeds.extend(members);
        }
        (self.phenomena, self.next_id) = (phenomena, next_id);
    }

    pub(super) fn phenomena(&self) -> &BTreeMap<u64, Vec<SensorId>> {
        &self.phenomena
    }

    pub(super) fn phenomenon_of(&self, sensor: SensorId) -> Option<u64> {
        self.nodes.get(sensor)?.phenomenon
    }

    pub(super) fn add_edge(&mut self, a: SensorId, b: SensorId) {
        self.nodes[a].edges.push(b);
        self.nodes[b].edges.push(a);
        if !self.together(a, b) {
            self.seeds.extend([a, b]);
        }
    }

    pub(super) fn remove_edge(&mut self, a: SensorId, b: SensorId) {
        for (from, to) in [(a, b), (b, a)] {
            let edges = &mut self.nodes[from].edges;
            if let Some(place) = edges.iter().position(|&other| other == to) {
                edges.swap_remove(place);
            }
        }
        if self.together(a, b) {
            self.cuts.push((a, b));
        }
    }

    fn together(&self, a: SensorId, b: SensorId) -> bool {
        let phenomenon = self.nodes[a].phenomenon;
        phenomenon.is_some() && phenomenon == self.nodes[b].phenomenon
    }

    /// Brings the phenomena up to date with the edges, and says what became of each that changed.
    pub(super) fn evaluate(&mut self, directory: &Directory) -> Vec<Fate> {
        while let Some((a, b)) = self.cuts.pop() {
            if !self.two_steps_apart(a, b) {
                self.seeds.extend([a, b]);
            }
        }
        if self.seeds.is_empty() {
            return Vec::new();
        }
        let (old_ids, mut groups) = self.regroup();
        for group in &mut groups {
            group.sort_unstable_by_key(|&member| directory.name(member));
        }
        groups.sort_unstable_by_key(|group| directory.name(group[0]));
        let old = old_ids.iter().filter_map(|id| self.phenomena.remove_entry(id)).collect();
        let owner = |sensor: SensorId| self.nodes[sensor].phenomenon;
        let fates = succession::settle(old, groups, owner, &mut self.next_id);

        for member in fates.iter().flat_map(|fate| &fate.before) {
            self.nodes[*member].phenomenon = None;
        }
        for Fate { id, after, .. } in fates.iter().filter(|fate| !fate.after.is_empty()) {
            after.iter().for_each(|&member| self.nodes[member].phenomenon = Some(*id));
            self.phenomena.insert(*id, after.clone());
        }
        fates
    }

    /// Most edges that end have a detour this short, which spares a search of the phenomenon.
    fn two_steps_apart(&mut self, a: SensorId, b: SensorId) -> bool {
        self.search += 1;
        self.nodes[a].visited = self.search;
        for n in 0..self.nodes[a].edges.len() {
            let neighbour = self.nodes[a].edges[n];
            self.nodes[neighbour].visited = self.search;
        }
        self.nodes[b].edges.iter().any(|&n| self.nodes[n].visited == self.search)
    }

    /// The phenomena around the seeds that changed, and the groups that are there now.
    fn regroup(&mut self) -> (BTreeSet<u64>, Vec<Vec<SensorId>>) {
        self.search += 1;
        let (mut old_ids, mut groups) = (BTreeSet::new(), Vec::new());
        while let Some(seed) = self.seeds.pop() {
            let group = self.explore(seed);
            let owners = group.iter().map(|&member| self.nodes[member].phenomenon);
            let unchanged = self.nodes[seed].phenomenon.is_some_and(|id| {
                self.phenomena[&id].len() == group.len() && owners.clone().all(|o| o == Some(id))
            });
            if !unchanged {
                old_ids.extend(owners.flatten());
                groups.extend((group.len() >= self.min_sensors).then_some(group));
            }
        }
        (old_ids, groups)
    }

    /// The sensors connected to `seed`; none if this search has been there already.
    fn explore(&mut self, seed: SensorId) -> Vec<SensorId> {
        let search = self.search;
        let first_visit = |node: &mut Node| std::mem::replace(&mut node.visited, search) != search;
        let mut group = Vec::from_iter(first_visit(&mut self.nodes[seed]).then_some(seed));
        let mut done = 0;
        while let Some(&member) = group.get(done) {
            let edges = std::mem::take(&mut self.nodes[member].edges);
            group.extend(edges.iter().filter(|&&other| first_visit(&mut self.nodes[other])));
            self.nodes[member].edges = edges;
            done += 1;
        }
        group
    }
}
