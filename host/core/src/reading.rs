//! A reading, and its arrival at a query.

use crate::{QuantityId, SensorId, Time};

/// One measurement. Sensor, quantity and time are its identity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    /// Who measured it.
    pub sensor: SensorId,
    /// What was measured.
    pub quantity: QuantityId,
    /// When it was measured.
    pub time: Time,
    /// Finite by the time a query sees it.
    pub value: f64,
}

/// A reading as it reaches a query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    /// The clock: never before the reading's own time, nor before the previous arrival.
    pub at: Time,
    /// Valid, and no repeat.
    pub reading: Reading,
}

impl From<Reading> for Arrival {
    /// The reading, arriving at its own time.
    fn from(reading: Reading) -> Self {
        Self { at: reading.time, reading }
    }
}
