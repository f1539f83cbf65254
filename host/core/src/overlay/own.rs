//! This gateway's own sensors, and the advertisements that they call for.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::message::{Advert, Health};
use crate::{Directory, DirectoryError, QuantityId, Reading, SensorId, Time};

#[derive(Debug)]
struct Own {
    quantities: SmallVec<[QuantityId; 4]>,
    health: Health,
    advert: Option<Arc<Advert>>,
}

#[derive(Debug, Default)]
pub(super) struct OwnSensors {
    sensors: HashMap<SensorId, Own>,
    changed: BTreeSet<SensorId>,
    revision: u64,
}

impl OwnSensors {
    /// Notes that `sensor` measured `quantity` at `time`, which undoes an earlier withdrawal.
    #[inline]
    pub(super) fn note(&mut self, sensor: SensorId, quantity: QuantityId, time: Time) {
        let new = || Own { quantities: SmallVec::new(), health: Health::Reporting, advert: None };
        let own = self.sensors.entry(sensor).or_insert_with(new);
        if !own.quantities.contains(&quantity) {
            own.quantities.push(quantity);
            self.changed.insert(sensor);
        }
        if matches!(own.health, Health::Withdrawn(since) if since < time) {
            own.health = Health::Reporting;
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
        for quantity in &advert.quantities {
            self.note(sensor, directory.add_quantity(quantity)?, Time::MIN);
        }
        if !in_manifest {
            directory.describe(sensor, advert.position, advert.tags.clone());
        }
        self.set_health(sensor, advert.health);
        Ok(())
    }

    pub(super) fn set_health(&mut self, sensor: SensorId, health: Health) {
        let own = self.sensors.get_mut(&sensor);
        if let Some(own) = own.filter(|own| own.health != health && !own.health.is_withdrawn()) {
            own.health = health;
            self.changed.insert(sensor);
        }
    }

    /// The sensors that are not withdrawn.
    pub(super) fn present(&self) -> impl Iterator<Item = SensorId> {
        self.sensors.iter().filter(|(_, own)| !own.health.is_withdrawn()).map(|(&sensor, _)| sensor)
    }

    /// Drops the sensors that were withdrawn before `horizon`.
    pub(super) fn forget(&mut self, horizon: Time) {
        let gone = |_: &SensorId, own: &mut Own| matches!(own.health, Health::Withdrawn(since) if since < horizon);
        self.changed.extend(self.sensors.extract_if(gone).map(|(sensor, _)| sensor));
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
        own.advert = Some(Arc::new(Advert {
            quantities: own
                .quantities
                .iter()
                .map(|&quantity| directory.quantity(quantity).into())
                .collect(),
            position: sensor.position,
            tags: sensor.tags.clone(),
            health: own.health,
        }));
        own.advert.clone()
    }
}
