//! Keeps Home Assistant told of the gateway's sensors and queries.

use foldhash::HashMap;
use isotherm_core::engine::{Engine, Health, Sensors};
use isotherm_core::{QuantityId, SensorId, Time};

use super::outputs::HomeAssistant;
use super::summary_entities::SummaryEntities;
use crate::manifest::Manifest;
use crate::mqtt::Message;

/// Remembers what Home Assistant has been told.
pub(super) struct Announcer {
    pub(super) messages: HomeAssistant,
    pub(super) summaries: SummaryEntities,
    /// Each series that is announced, with the time of the value last sent.
    told: HashMap<(SensorId, QuantityId), Option<Time>>,
}

impl Announcer {
    /// None unless the manifest opts in.
    pub(super) fn new(manifest: &Manifest) -> Option<Self> {
        let (summaries, told) = Default::default();
        Some(Self { messages: HomeAssistant::new(manifest)?, summaries, told })
    }

    /// Announces the queries, and has the sensors announced anew.
    pub(super) fn greet(&mut self, engine: &Engine) -> Vec<Message> {
        self.told.clear();
        let stateful = engine.queries.iter().filter(|(_, it)| it.has_state());
        let stateful = stateful.map(|(name, _)| self.messages.announce_query(name));
        stateful.chain(self.summaries.announcements()).collect()
    }

    /// Announces each new series, and gives each other's latest value if that is new. So a value
    /// comes a turn after its announcement, once Home Assistant is listening.
    pub(super) fn news(&mut self, sensors: &Sensors) -> Vec<Message> {
        let mut news = Vec::new();
        for (sensor, entry, health) in sensors.own() {
            for series in &health.series {
                let name = sensors.directory.name(sensor);
                let quantity = sensors.directory.quantity(series.quantity);
                let Some(told) = self.told.get_mut(&(sensor, series.quantity)) else {
                    self.told.insert((sensor, series.quantity), None);
                    let silent_after =
                        sensors.entries[entry].config.silent_after.unwrap_or_default();
                    news.push(self.messages.announce_sensor(name, quantity, silent_after));
                    continue;
                };
                let latest =
                    series.latest.filter(|_| sensors.health_of(entry, series) == Health::Ok);
                if let Some((_, value)) =
                    latest.filter(|&(time, _)| told.replace(time) != Some(time))
                {
                    news.push(self.messages.value(name, quantity, value));
                }
            }
        }
        news
    }
}
