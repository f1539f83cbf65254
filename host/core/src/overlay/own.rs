//! This gateway's own sensors, and the advertisements that they call for.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::advert::{Advert, Flow, by_name};
use crate::{Directory, DirectoryError, QuantityId, Reading, SensorId, Time};

/// A new advertisement is compared with so many earlier ones.
const MAX_RECENT: usize = 16;

#[derive(Debug, Default)]
struct Own {
    quantities: SmallVec<[(QuantityId, Flow); 2]>,
    withdrawn: Option<Time>,
    advert: Option<Arc<Advert>>,
}

#[derive(Debug, Default)]
pub(super) struct OwnSensors {
    sensors: HashMap<SensorId, Own>,
    changed: BTreeSet<SensorId>,
    revision: u64,
    /// The sensors of one wildcard are all advertised alike, and can share that.
    recent: VecDeque<Arc<Advert>>,
}

impl OwnSensors {
    /// Notes that `sensor` measured `quantity` at `time`, which undoes an earlier withdrawal.
    #[inline]
    fn note(&mut self, sensor: SensorId, quantity: QuantityId, time: Time) -> &mut Flow {
        let own = self.sensors.entry(sensor).or_default();
        let known = own.quantities.iter().position(|&(known, _)| known == quantity);
        if own.withdrawn.take_if(|since| *since < time).is_some() | known.is_none() {
            own.quantities.extend(known.is_none().then_some((quantity, Flow::Reporting)));
            self.changed.insert(sensor);
        }
        let place = known.unwrap_or(own.quantities.len() - 1);
        &mut own.quantities[place].1
    }

    pub(super) fn set_flow(&mut self, sensor: SensorId, quantity: QuantityId, flow: Flow) {
        if std::mem::replace(self.note(sensor, quantity, Time::MAX), flow) != flow {
            self.changed.insert(sensor);
        }
    }

    pub(super) fn note_all(&mut self, readings: &[Reading]) {
        for reading in readings {
            self.note(reading.sensor, reading.quantity, reading.time);
        }
    }

    pub(super) fn restore(
        &mut self,
        name: &str,
        advert: &Advert,
        directory: &mut Directory,
    ) -> Result<(), DirectoryError> {
        // What the manifest says now counts for more than what was stored.
        let in_manifest = directory.find_sensor(name).is_some();
        let sensor = directory.add_sensor(name)?;
        for (quantity, flow) in &advert.quantities {
            self.set_flow(sensor, directory.add_quantity(quantity)?, *flow);
        }
        if !in_manifest {
            directory.describe(sensor, advert.position, advert.tags.clone());
        }
        advert.withdrawn.inspect(|&since| self.withdraw(sensor, since));
        Ok(())
    }

    pub(super) fn withdraw(&mut self, sensor: SensorId, now: Time) {
        if let Some(own) = self.sensors.get_mut(&sensor).filter(|own| own.withdrawn.is_none()) {
            own.withdrawn = Some(now);
            self.changed.insert(sensor);
        }
    }

    /// The sensors that are not withdrawn.
    pub(super) fn present(&self) -> impl Iterator<Item = SensorId> {
        self.sensors.iter().filter(|(_, own)| own.withdrawn.is_none()).map(|(&sensor, _)| sensor)
    }

    /// Drops the sensors that were withdrawn before `horizon`.
    pub(super) fn forget(&mut self, horizon: Time) {
        let gone = |_: &SensorId, own: &mut Own| own.withdrawn.is_some_and(|since| since < horizon);
        self.changed.extend(self.sensors.extract_if(gone).map(|(sensor, _)| sensor));
        self.sensors.shrink_to(2 * self.sensors.len());
    }

    pub(super) fn has(&self, (sensor, quantity): (SensorId, QuantityId)) -> bool {
        self.sensors
            .get(&sensor)
            .is_some_and(|own| own.quantities.iter().any(|it| it.0 == quantity))
    }

    pub(super) fn has_changed(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Whether [`Self::take_changed`] has nothing to give.
    pub(super) fn is_current(&self, directory: &Directory) -> bool {
        !self.has_changed() && self.revision == directory.revision()
    }

    /// The advertisements that have changed or ended since this was last asked.
    pub(super) fn take_changed(
        &mut self,
        directory: &Directory,
    ) -> Vec<(SensorId, Option<Arc<Advert>>)> {
        if std::mem::replace(&mut self.revision, directory.revision()) != directory.revision() {
            for (&sensor, own) in &self.sensors {
                let now = directory.sensor(sensor);
                let differs =
                    |old: &Arc<Advert>| old.position != now.position || old.tags != *now.tags;
                if own.advert.as_ref().is_some_and(differs) {
                    self.changed.insert(sensor);
                }
            }
        }
        let changed = std::mem::take(&mut self.changed);
        changed.into_iter().map(|sensor| (sensor, self.advertise(sensor, directory))).collect()
    }

    fn advertise(&mut self, id: SensorId, directory: &Directory) -> Option<Arc<Advert>> {
        let (own, sensor) = (self.sensors.get_mut(&id)?, directory.sensor(id));
        let named = |&(quantity, flow): &(_, Flow)| (directory.quantity(quantity).into(), flow);
        let advert = Advert {
            quantities: by_name(own.quantities.iter().map(named)),
            position: sensor.position,
            tags: sensor.tags.clone(),
            withdrawn: own.withdrawn,
        };
        own.advert = self.recent.iter().find(|other| ***other == advert).cloned().or_else(|| {
            self.recent.truncate(MAX_RECENT - 1);
            self.recent.push_front(Arc::new(advert));
            self.recent.front().cloned()
        });
        own.advert.clone()
    }
}
