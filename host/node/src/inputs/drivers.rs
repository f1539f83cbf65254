//! Chips and Modbus devices, which the sampler reads on their buses' threads.

use isotherm_core::engine::{Declared, Engine, Faulty, Input, Role, Sample, Trouble};
use isotherm_hardware::{Event, Sampler, Sensor};

use crate::api::Incident;

pub(super) struct Drivers {
    pub(super) sampler: Sampler,
    /// What is to run once the gateway has begun; none from then on.
    waiting: Option<Vec<Sensor>>,
}

impl Drivers {
    pub(super) fn new(sampler: Sampler) -> Self {
        Self { sampler, waiting: Some(Vec::new()) }
    }

    pub(super) fn set(&mut self, drivers: Vec<Sensor>) {
        if let Some(waiting) = &mut self.waiting {
            *waiting = drivers;
        } else if let Err(error) = self.sampler.set(drivers) {
            tracing::error!("cannot start a thread for a bus: {error}");
        }
    }

    pub(super) fn start(&mut self) {
        let drivers = self.waiting.take().unwrap_or_default();
        self.set(drivers);
    }

    pub(super) fn take(&self, event: Event, engine: &mut Engine) -> Option<(Role, Incident)> {
        // Events may still come for a moment after their entry is removed.
        let mut tell = |id: &str, input: Input<'_>| {
            engine.sensors.entries.find(id).inspect(|&entry| engine.take(entry, input));
        };
        match event {
            Event::Declared { entry, sensors } => {
                let declared = sensors.iter().map(|sensor| Declared {
                    sensor: &sensor.id,
                    position: sensor.position,
                    quantities: sensor.quantities.iter().map(|it| &**it).collect(),
                });
                tell(&entry, Input::Declared(declared.collect()));
            }
            Event::Samples(samples) => {
                for isotherm_hardware::Sample { entry, sensor, quantity, value } in &samples {
                    tell(
                        entry,
                        Input::Sample(Sample { sensor, quantity, time: None, value: *value }),
                    );
                }
            }
            Event::Failed { entry, quantity, fault } => {
                let cause = serde_json::json!(fault.cause).as_str().unwrap_or_default().to_owned();
                let trouble = Trouble { cause, reason: fault.reason, hint: fault.hint };
                let faulty = quantity.as_deref().map(|it| Faulty::Sensor(&entry, vec![it]));
                tell(&entry, Input::Fault(faulty.unwrap_or(Faulty::Device), trouble));
            }
            Event::UpdateUndone { entry, driver, fault } => {
                let log = self.sampler.health(&entry).map(|health| health.log).unwrap_or_default();
                let (role, culprit) = (Role::Driver(entry.to_string()), driver.bundle().build());
                let incident = Incident::new(engine.now(), &role, Some(culprit), fault.reason);
                return Some((role, Incident { log, ..incident }));
            }
        }
        None
    }
}
