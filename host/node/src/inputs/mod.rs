//! Where readings come from. Each kind of input turns what it gets into the engine's [`Input`]s.

mod drivers;
pub mod mqtt;

use std::time::Instant;

use isotherm_core::Span;
use isotherm_core::engine::{Engine, Input, Role, Successor};
use isotherm_core::service::{Fault, Service};
use isotherm_hardware::{Sampler, Sensor};

use self::drivers::Drivers;
use self::mqtt::{Now, Sources, Suspended};
use crate::api::Incident;
use crate::manifest::{Manifest, SensorEntry, Source};
use crate::mqtt::Event;
use crate::store::{Changes, Store, StoreError};

/// The document with the held values, and the messages that wait for decoders.
const SUSPENDED: &str = "inputs";

/// Every input of a gateway.
pub(crate) struct Inputs {
    mqtt: Sources,
    drivers: Drivers,
    /// What the last run left, until this one begins.
    suspended: Option<Suspended>,
}

impl Inputs {
    pub(crate) fn open(store: &Store, sampler: Sampler) -> Result<Self, StoreError> {
        let suspended = store.document(SUSPENDED)?;
        Ok(Self { mqtt: Sources::default(), drivers: Drivers::new(sampler), suspended })
    }

    /// What to store at a clean stop.
    pub(crate) fn suspend(&self, instant: Instant, engine: &Engine) -> Changes {
        let mut changes = Changes::default();
        changes.put(SUSPENDED, &self.mqtt.suspend(Now { time: engine.now(), instant }));
        changes
    }

    /// What to store before taking anything in, since after a crash it would be out of date.
    pub(crate) fn forget_suspended(&self) -> Changes {
        let mut changes = Changes::default();
        changes.remove(SUSPENDED.to_owned());
        changes
    }

    pub(crate) fn resume(&mut self, instant: Instant, engine: &Engine) {
        let now = Now { time: engine.now(), instant };
        self.mqtt.resume(self.suspended.take().unwrap_or_default(), now);
    }

    /// Puts a decoder in charge of a topic of an entry. One that replaces another is on trial.
    pub(crate) fn install(
        &mut self,
        place: Option<(usize, usize)>,
        successor: Successor,
        trial_ends: Instant,
    ) -> Result<(), Fault> {
        let new = if let Successor::Decoder(it, bundle) = successor {
            Some((bundle.name, it))
        } else {
            None
        };
        place.map_or(Ok(()), |place| self.mqtt.install(place, new, trial_ends))
    }

    /// The decoder of a topic of an entry, with its bundle's name.
    pub(crate) fn decoder(
        &mut self,
        entry: usize,
        feed: usize,
    ) -> Option<(&str, &mut dyn Service)> {
        self.mqtt.decoding((entry, feed))?.service()
    }

    /// The decoders that have failed since this was last called.
    pub(crate) fn faults(&mut self) -> Vec<(Role, Fault)> {
        std::mem::take(&mut self.mqtt.faults)
    }

    /// How many messages there was no room for while a decoder was down, or that killed one twice.
    pub(crate) fn undecoded(&self) -> u64 {
        self.mqtt.undecoded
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
        let present = Now { time: engine.now(), instant: now };
        self.mqtt.catch_up(present, |entry, input| engine.take(entry, input));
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
