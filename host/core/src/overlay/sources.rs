//! Which sensors measure each quantity, and behind which ports they lie.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::fragment::Port;
use crate::{QuantityId, SensorId};

/// A sensor lies behind several ports for a while after it moves to another gateway.
pub(super) type Ports = SmallVec<[Port; 2]>;

#[derive(Debug, Default)]
pub(super) struct Sources {
    /// In order of quantity.
    ports: HashMap<SensorId, Box<[(QuantityId, Ports)]>>,
    sensors: HashMap<QuantityId, BTreeSet<SensorId>>,
    changed: BTreeSet<QuantityId>,
}

impl Sources {
    /// Replaces all that is known of `sensor`.
    pub(super) fn set(&mut self, sensor: SensorId, ports: BTreeMap<QuantityId, Ports>) {
        let old = BTreeMap::from_iter(self.ports.remove(&sensor).unwrap_or_default());
        for quantity in old.keys().chain(ports.keys()) {
            if old.get(quantity) == ports.get(quantity) {
                continue;
            }
            self.changed.insert(*quantity);
            let sensors = self.sensors.entry(*quantity).or_default();
            if ports.contains_key(quantity) {
                sensors.insert(sensor);
            } else {
                sensors.remove(&sensor);
            }
        }
        if !ports.is_empty() {
            self.ports.insert(sensor, ports.into_iter().collect());
        }
    }

    pub(super) fn ports(&self, sensor: SensorId, quantity: QuantityId) -> &[Port] {
        let all = self.ports.get(&sensor).map_or(&[][..], |all| all);
        all.binary_search_by_key(&quantity, |it| it.0).map_or(&[], |place| &all[place].1)
    }

    /// Ascending.
    pub(super) fn sensors(&self, quantity: QuantityId) -> impl Iterator<Item = SensorId> {
        self.sensors.get(&quantity).into_iter().flatten().copied()
    }

    /// The quantities whose sources have changed since this was last asked.
    pub(super) fn take_changed(&mut self) -> BTreeSet<QuantityId> {
        std::mem::take(&mut self.changed)
    }
}
