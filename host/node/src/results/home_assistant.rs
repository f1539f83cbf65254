//! Keeps Home Assistant told of the gateway's sensors and queries.

use std::collections::BTreeSet;

use foldhash::HashMap;
use isotherm_core::engine::{Engine, Health, Sensors};
use isotherm_core::{QuantityId, SensorId, Time};
use serde::{Deserialize, Serialize};

use super::outputs::HomeAssistant;
use super::summary_entities::SummaryEntities;
use crate::manifest::{Manifest, SensorEntry, Source};
use crate::mqtt::Message;
use crate::store::{Changes, Store, StoreError};

const DOCUMENT: &str = "home_assistant";

/// One quantity of one sensor, and the id of the entry that it came from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entity {
    entry: String,
    sensor: String,
    quantity: String,
}

/// What Home Assistant has last been told of a series.
#[derive(Default)]
struct Told {
    is_available: Option<bool>,
    value_of: Option<Time>,
}

/// Remembers what Home Assistant has been told.
pub(crate) struct Announcer {
    /// None unless the manifest opts in.
    pub(super) messages: Option<HomeAssistant>,
    pub(super) summaries: SummaryEntities,
    /// Since it, or the broker, last started.
    told: HashMap<(SensorId, QuantityId), Told>,
    /// All that the broker may hold an announcement of. It is stored, since a sensor may be taken
    /// out of the manifest while the gateway is stopped.
    announced: BTreeSet<Entity>,
    is_unsaved: bool,
    /// Those of them that the manifest can no longer give, or that the user has had forgotten.
    gone: Vec<Entity>,
}

impl Entity {
    /// A sensor that is merely silent keeps its entity, and with it all that the user has set there.
    fn can_come_from(&self, entry: &SensorEntry) -> bool {
        // An operator may add quantities.
        let is_it = |quantity: &str| quantity == self.quantity || !entry.operators.is_empty();
        match &entry.source {
            Source::Driver(_) => true,
            Source::Modbus(polled) => polled.device.fields.iter().any(|it| is_it(&it.quantity)),
            Source::Mqtt { feeds, .. } => feeds.iter().any(|feed| {
                (feed.id.is_some() || self.sensor == entry.id)
                    && feed.fields.iter().any(|it| is_it(&it.quantity))
            }),
        }
    }
}

impl Announcer {
    pub(crate) fn open(store: &Store) -> Result<Self, StoreError> {
        let announced = store.document(DOCUMENT)?.unwrap_or_default();
        let (messages, summaries, told, is_unsaved, gone) = Default::default();
        Ok(Self { messages, summaries, told, announced, is_unsaved, gone })
    }

    pub(super) fn configure(&mut self, manifest: &Manifest) {
        let before = std::mem::replace(&mut self.messages, HomeAssistant::new(manifest));
        if before != self.messages {
            self.summaries = SummaryEntities::default();
        }
        let entries = HashMap::from_iter(manifest.sensors.iter().map(|it| (&it.id, it)));
        let stays =
            |it: &Entity| entries.get(&it.entry).is_some_and(|entry| it.can_come_from(entry));
        self.gone = self.announced.iter().filter(|it| !stays(it)).cloned().collect();
    }

    /// Announces the queries, and has the sensors announced anew.
    pub(super) fn greet(&mut self, engine: &Engine) -> Vec<Message> {
        self.told.clear();
        let stateful = engine.queries.iter().filter(|(_, it)| it.has_state());
        let queries =
            stateful.filter_map(|(name, _)| Some(self.messages.as_ref()?.announce_query(name)));
        queries.chain(self.summaries.announcements()).collect()
    }

    /// Withdraws what has gone, announces each new series, and tells what is new of each other. So
    /// a value comes a turn after its announcement, once Home Assistant is listening.
    pub(super) fn news(&mut self, sensors: &Sensors) -> Vec<Message> {
        let mut news = Vec::new();
        let Some(messages) = &self.messages else { return news };
        let is_gone = |id| sensors.is_forgotten(id) || sensors.get(id).is_none();
        let gone = self.told.extract_if(|&(id, _), _| is_gone(id));
        let gone = BTreeSet::from_iter(gone.map(|((id, _), _)| sensors.directory.name(id)));
        if !gone.is_empty() {
            self.gone
                .extend(self.announced.iter().filter(|it| gone.contains(&*it.sensor)).cloned());
        }
        for entity in self.gone.drain(..) {
            news.extend(messages.withdraw_sensor(&entity.sensor, &entity.quantity));
            self.is_unsaved |= self.announced.remove(&entity);
        }
        for (id, entry, health) in sensors.own() {
            for series in &health.series {
                let sensor = sensors.directory.name(id);
                let quantity = sensors.directory.quantity(series.quantity);
                let Some(told) = self.told.get_mut(&(id, series.quantity)) else {
                    self.told.insert((id, series.quantity), Told::default());
                    let entry = sensors.entries[entry].config.id.clone();
                    let entity = Entity { entry, sensor: sensor.into(), quantity: quantity.into() };
                    self.is_unsaved |= self.announced.insert(entity);
                    news.push(messages.announce_sensor(sensor, quantity));
                    continue;
                };
                let is_ok = sensors.health_of(entry, series) == Health::Ok;
                if told.is_available.replace(is_ok) != Some(is_ok) {
                    news.push(messages.availability(sensor, quantity, is_ok));
                }
                if let Some((time, value)) = series.latest.filter(|_| is_ok)
                    && told.value_of.replace(time) != Some(time)
                {
                    news.push(messages.value(sensor, quantity, value));
                }
            }
        }
        news
    }

    /// What the next commit should take along, if anything has changed.
    pub(crate) fn save(&mut self) -> Option<Changes> {
        std::mem::take(&mut self.is_unsaved).then(|| {
            let mut changes = Changes::default();
            changes.put(DOCUMENT, &self.announced);
            changes
        })
    }
}
