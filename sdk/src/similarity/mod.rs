//! Similarities decide which readings are alike.

#[doc(hidden)]
pub mod glue;

use std::time::Duration;

use crate::{Error, Parameters, Pass, Point, SensorId, Time};

/// A reading that has passed the query's `WHERE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    /// Who measured it.
    pub sensor: SensorId,
    /// When. A late reading is older than those before it.
    pub time: Time,
    /// Always finite.
    pub value: f64,
}

/// What a join sees of a reading: b is similar to a when b's key lies in a's range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Key {
    /// Finite, and inside its own range.
    pub key: f64,
    /// The least similar key.
    pub low: f64,
    /// The greatest similar key.
    pub high: f64,
}

impl Key {
    /// Similar to this very key only.
    pub fn exactly(key: f64) -> Self {
        Self::around(key, 0.0)
    }

    /// Similar to keys at most `reach` away.
    pub fn around(key: f64, reach: f64) -> Self {
        Self { key, low: key - reach, high: key + reach }
    }

    /// Whether `other` lies in this range.
    pub fn reaches(self, other: Self) -> bool {
        (self.low..=self.high).contains(&other.key)
    }
}

/// A measure of likeness. It must be symmetric, which `isotherm bundle test` checks.
pub trait Similarity: Sized + 'static {
    /// Whether ranges only give candidates, on which [`Self::refine`] has the last word.
    const REFINES: bool = false;

    /// Makes the instance for one query.
    fn start(parameters: &Parameters, window: Duration) -> Result<Self, Error>;

    /// Keys a reading, or gives `None` if it is similar to nothing.
    fn measure(&mut self, reading: Reading, pass: Pass) -> Option<Key>;

    /// Whether two readings, each in the other's range, really are similar.
    fn refine(&mut self, _a: Reading, _b: Reading) -> bool {
        true
    }

    /// Whether every range holds one key only, give or take 1e-9, so that an equi-join will do.
    fn single_keys(&self) -> bool {
        false
    }

    /// Introduces a sensor, before its first reading.
    fn place(&mut self, _sensor: SensorId, _at: Option<Point>) {}

    /// What has been learned, for the next version of this bundle.
    fn snapshot(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Takes over what an earlier version learned. On an error, leave `self` as it was.
    fn restore(&mut self, _snapshot: &[u8]) -> Result<(), Error> {
        Ok(())
    }
}

/// Makes a [`Similarity`] this crate's bundle.
#[macro_export]
macro_rules! export_similarity {
    ($similarity:ty) => {
        const _: () = {
            type Bundle = $crate::similarity::glue::Glue<$similarity>;
            const _: Option<Bundle> = None;
            #[cfg(target_arch = "wasm32")]
    $crate::similarity::glue::export!(Bundle with_types_in $crate::similarity::glue);
        };
    };
}
