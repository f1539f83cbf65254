//! The gateway's entries, and what holds for all the sensors of each.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::health::SensorHealth;
use crate::Position;
use crate::engine::config::{Config, Entry, Placed, Timing};
use crate::engine::state::Silence;

/// One entry, and how it is doing.
pub struct EntryState {
    /// As configured.
    pub config: Entry,
    /// The faults that cannot be laid at any of its sensors.
    pub health: SensorHealth,
    pub(in crate::engine) has_operator_down: bool,
}

/// Every entry, by index.
#[derive(Default)]
pub struct Entries {
    all: Vec<EntryState>,
    indices: BTreeMap<String, usize>,
    positions: Arc<BTreeMap<String, Placed>>,
    pub(super) is_broker_down: bool,
}

impl Entries {
    /// Gives the new index of each old entry that stays.
    pub(super) fn configure(&mut self, config: &Config) -> Vec<Option<usize>> {
        self.indices = config.entries.iter().map(|entry| entry.id.clone()).zip(0..).collect();
        self.positions = config.positions.clone();
        let fresh = |entry: &Entry| EntryState {
            config: entry.clone(),
            health: SensorHealth::default(),
            has_operator_down: false,
        };
        let old = std::mem::replace(&mut self.all, config.entries.iter().map(fresh).collect());
        let keep = |old: EntryState| {
            let index = self.find(&old.config.id)?;
            self.all[index].health = old.health;
            Some(index)
        };
        old.into_iter().map(keep).collect()
    }

    /// The index of the entry with this id.
    pub fn find(&self, id: &str) -> Option<usize> {
        self.indices.get(id).copied()
    }

    /// In order of index.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &EntryState> {
        self.all.iter()
    }

    /// Whether the user has named this sensor of `entry`, and so expects it.
    pub(super) fn is_listed(&self, entry: usize, name: &str) -> bool {
        self[entry].config.id == name || self.positions.contains_key(name)
    }

    /// Why nothing can come from an entry just now, if that is so.
    pub(super) fn obstacle(&self, entry: usize) -> Option<Silence> {
        let is_pushed = matches!(self[entry].config.timing, Timing::Pushed { .. });
        (self[entry].has_operator_down.then_some(Silence::OperatorDown))
            .or((is_pushed && self.is_broker_down).then_some(Silence::BrokerDown))
    }

    /// The position and tags of one of an entry's sensors, which its driver puts `at`.
    pub(super) fn place(&self, entry: usize, name: &str, at: Option<Position>) -> Placed {
        let Entry { id, placed, timing, .. } = &self[entry].config;
        match self.positions.get(name) {
            _ if name == id => placed.clone(),
            Some(listed) => listed.clone().or(placed),
            None if matches!(timing, Timing::Polled(_)) => Placed { at, ..placed.clone() },
            None => placed.clone(),
        }
    }
}

impl Index<usize> for Entries {
    type Output = EntryState;

    fn index(&self, entry: usize) -> &EntryState {
        &self.all[entry]
    }
}

impl IndexMut<usize> for Entries {
    fn index_mut(&mut self, entry: usize) -> &mut EntryState {
        &mut self.all[entry]
    }
}
