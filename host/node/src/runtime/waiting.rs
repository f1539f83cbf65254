//! Readings that were taken in but had not reached the queries at a clean stop: those dated a
//! little ahead, and those held for an operator that was down.

use std::iter;

use isotherm_core::{Reading, Time};
use serde::{Deserialize, Serialize};

use super::inputs::Inputs;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Waiting {
    sensor: String,
    quantity: String,
    time: Time,
    value: f64,
    /// Its manifest entry; none if it is another gateway's.
    entry: Option<String>,
    /// The index of the operator that it waits for; none if it is past them all.
    operator: Option<usize>,
}

impl Inputs {
    /// Takes out all that waits.
    pub(super) fn suspend(&mut self) -> Vec<Waiting> {
        let held = self.pipelines.iter_mut().flat_map(|pipeline| pipeline.drain());
        let early = iter::from_fn(|| self.before_operators.due(Time::MAX)).map(|it| (0, it));
        let unprocessed = held.chain(early).map(|(operator, reading)| (Some(operator), reading));
        let processed = iter::from_fn(|| self.intake.due(Time::MAX)).map(|it| (None, it));
        let waiting = |(operator, reading): (_, Reading)| Waiting {
            sensor: self.directory.name(reading.sensor).to_owned(),
            quantity: self.directory.quantity(reading.quantity).to_owned(),
            time: reading.time,
            value: reading.value,
            entry: self
                .roster
                .entry_of(reading.sensor)
                .map(|it| self.manifest.sensors[it].id.clone()),
            operator,
        };
        unprocessed.chain(processed).map(waiting).collect()
    }

    /// Puts a reading back where it waited, unless its entry is gone.
    pub(super) fn resume(
        &mut self,
        Waiting { sensor, quantity, time, value, entry, operator }: Waiting,
    ) {
        let index = entry.as_deref().and_then(|id| self.entry(id));
        let sensor = match index {
            Some(index) => self.sensor(index, &sensor),
            None => self.directory.find_sensor(&sensor).filter(|_| entry.is_none()),
        };
        let (Some(sensor), Ok(quantity)) = (sensor, self.directory.add_quantity(&quantity)) else {
            self.unnamed += 1;
            return;
        };
        let reading = Reading { sensor, quantity, time, value };
        match index.zip(operator) {
            Some((index, operator)) => self.send_to(index, operator, reading),
            None => self.offer(reading),
        }
    }
}
