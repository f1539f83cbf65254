//! Where readings come from. Each kind of input turns what it gets into the engine's [`Input`]s.

mod drivers;
pub mod mqtt;

use std::time::Instant;

use isotherm_core::Span;
use isotherm_core::engine::{Engine, Input, Role};
use isotherm_hardware::{Sampler, Sensor};

use self::drivers::Drivers;
use self::mqtt::{Now, Sources};
use crate::api::Incident;
use crate::manifest::{Manifest, SensorEntry, Source};
use crate::mqtt::Event;

/// Every input of a gateway.
pub(crate) struct Inputs {
    mqtt: Sources,
    drivers: Drivers,
}

impl Inputs {
    pub(crate) fn new(sampler: Sampler) -> Self {
        Self { mqtt: Sources::default(), drivers: Drivers::new(sampler) }
    }

    /// Has the engine forget the sensors of each entry that is to read something else.
    pub(crate) fn dismiss_changed(old: &Manifest, new: &Manifest, engine: &mut Engine) {
        for entry in &new.sensors {
            let Some(was) = engine.sensors.entries.find(&entry.id) else { continue };
            match (&old.sensors[was].source, &entry.source) {
                // The sampler says which sensors it has.
                (Source::Driver(_), Source::Driver(_)) | (Source::Modbus(_), Source::Modbus(_)) => {
                }
                (Source::Mqtt { feeds: old, .. }, Source::Mqtt { feeds, .. }) if old == feeds => {}
                _ => engine.take(was, Input::Declared(Vec::new())),
            }
        }
    }

    pub(crate) fn configure(&mut self, manifest: &Manifest, engine: &mut Engine) {
        self.mqtt.configure(manifest);
        for (entry, sensor, quantity) in self.mqtt.known() {
            engine.take(entry, Input::Expected(sensor, quantity));
        }
    }

    /// What to subscribe to.
    pub(crate) fn filters(&self) -> impl Iterator<Item = String> {
        self.mqtt.filters().map(str::to_owned)
    }

    /// Takes what has happened on the gateway's own broker.
    pub(crate) fn observe(&mut self, event: &Event, instant: Instant, engine: &mut Engine) {
        match event {
            Event::Message(message) => {
                let now = Now { time: engine.now(), instant };
                self.mqtt.receive(message, now, |entry, input| engine.take(entry, input));
            }
            Event::Online => engine.sensors.set_broker_down(false),
            Event::Offline(_) => engine.sensors.set_broker_down(true),
            _ => {}
        }
    }

    /// Takes what a bus's thread has sent, and gives the fault that has undone a driver's update.
    pub(crate) fn take(
        &self,
        event: isotherm_hardware::Event,
        engine: &mut Engine,
    ) -> Option<(Role, Incident)> {
        self.drivers.take(event, engine)
    }

    pub(crate) fn set_drivers(&mut self, drivers: Vec<Sensor>) {
        self.drivers.set(drivers);
    }

    /// Until this, drivers only wait.
    pub(crate) fn start_drivers(&mut self) {
        self.drivers.start();
    }

    pub(crate) fn set_periods(&mut self, periods: &[(usize, Span)], engine: &Engine) {
        for &(entry, period) in periods {
            self.drivers.sampler.set_period(&engine.sensors.entries[entry].config.id, period);
        }
    }

    /// When [`Self::tick`] may next have something to do.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.mqtt.deadline()
    }

    pub(crate) fn tick(&mut self, now: Instant, engine: &mut Engine) {
        self.mqtt.tick(now, |entry, input| engine.take(entry, input));
    }

    /// What to call the source of an entry's readings.
    pub(crate) fn source_of(&self, entry: &SensorEntry) -> String {
        match &entry.source {
            Source::Driver(driven) => (self.drivers.sampler.health(&entry.id))
                .and_then(|health| health.driver)
                .unwrap_or_else(|| driven.driver.name.clone()),
            Source::Modbus(_) => "modbus".to_owned(),
            Source::Mqtt { .. } => "mqtt".to_owned(),
        }
    }
}
