//! Decides which new group carries on which phenomenon, and what to call each change.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::SensorId;
use crate::row::Event;

/// What became of one id in one instant.
#[derive(Debug)]
pub(super) struct Fate {
    pub(super) id: u64,
    pub(super) event: Event,
    pub(super) before: Vec<SensorId>,
    pub(super) after: Vec<SensorId>,
    pub(super) related: Vec<u64>,
}

/// The fates, by ascending id, of the phenomena in `old` and of the `groups` that replace them.
/// Groups come in order of their smallest sensor id, and none equals an old phenomenon.
pub(super) fn settle(
    mut old: BTreeMap<u64, Vec<SensorId>>,
    groups: Vec<Vec<SensorId>>,
    owner: impl Fn(SensorId) -> Option<u64>,
    next_id: &mut u64,
) -> Vec<Fate> {
    // How many members each old phenomenon shares with each group.
    let mut shared = BTreeMap::<u64, BTreeMap<usize, usize>>::new();
    for (group, members) in groups.iter().enumerate() {
        for id in members.iter().filter_map(|&member| owner(member)) {
            *shared.entry(id).or_default().entry(group).or_default() += 1;
        }
    }
    let ids = claim(&old, &shared, groups.len(), next_id);
    let overlaps = shared.iter().flat_map(|(&id, groups)| groups.keys().map(move |&g| (id, g)));
    let episodes =
        episodes(old.keys().chain(&ids).copied(), overlaps.map(|(id, group)| (id, ids[group])));

    let mut new: BTreeMap<u64, Vec<SensorId>> = ids.into_iter().zip(groups).collect();
    let mut fates = Vec::new();
    for episode in episodes {
        let elders = episode.iter().filter(|id| old.contains_key(id)).count();
        for &id in &episode {
            let before = old.remove(&id).unwrap_or_default();
            let after = new.remove(&id).unwrap_or_default();
            let kept = after.iter().filter(|&&member| owner(member) == Some(id)).count();
            let event = match (before.len(), after.len()) {
                _ if elders > 1 => Event::Merge,
                _ if episode.len() > 1 => Event::Split,
                (0, _) => Event::Appear,
                (_, 0) => Event::Disappear,
                (had, _) if kept == had => Event::Grow,
                (_, has) if kept == has => Event::Shrink,
                _ => Event::Change,
            };
            let related = episode.iter().copied().filter(|&other| other != id).collect();
            fates.push(Fate { id, event, before, after, related });
        }
    }
    fates.sort_unstable_by_key(|fate| fate.id);
    fates
}

/// The id of each group. The largest old phenomenon chooses first; groups left over get fresh ids.
fn claim(
    old: &BTreeMap<u64, Vec<SensorId>>,
    shared: &BTreeMap<u64, BTreeMap<usize, usize>>,
    groups: usize,
    next_id: &mut u64,
) -> Vec<u64> {
    let mut claimants: Vec<_> = shared.iter().collect();
    claimants.sort_unstable_by_key(|&(id, _)| (Reverse(old[id].len()), id));
    let mut ids = vec![None; groups];
    for (&id, shares) in claimants {
        let free = shares.iter().filter(|&(&group, _)| ids[group].is_none());
        if let Some((&group, _)) = free.min_by_key(|&(group, count)| (Reverse(count), group)) {
            ids[group] = Some(id);
        }
    }
    let mut fresh = || std::mem::replace(next_id, *next_id + 1);
    ids.into_iter().map(|id| id.unwrap_or_else(&mut fresh)).collect()
}

/// The connected sets of `ids`, under `ties`.
fn episodes(
    ids: impl Iterator<Item = u64>,
    ties: impl Iterator<Item = (u64, u64)>,
) -> Vec<BTreeSet<u64>> {
    let mut unvisited: BTreeMap<u64, Vec<u64>> = ids.map(|id| (id, Vec::new())).collect();
    for (from, to) in ties.flat_map(|(a, b)| [(a, b), (b, a)]) {
        unvisited.entry(from).or_default().push(to);
    }
    let mut episodes = Vec::new();
    while let Some((first, mut frontier)) = unvisited.pop_first() {
        let mut episode = BTreeSet::from([first]);
        while let Some(id) = frontier.pop() {
            episode.insert(id);
            frontier.extend(unvisited.remove(&id).unwrap_or_default());
        }
        episodes.push(episode);
    }
    episodes
}
