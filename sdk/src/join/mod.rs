//! Joins index live readings by key, and find the pairs that each arrival forms.

#[doc(hidden)]
pub mod glue;

use std::time::Duration;

use crate::similarity::Key;
use crate::{Error, Parameters, Pass, Point, SensorId, Time};

/// What the query asks of its join.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setting {
    /// How long a reading is live.
    pub window: Duration,
    /// In metres. With a radius, only sensors that have a position send readings.
    pub radius: Option<f64>,
    /// Every range holds one key only, give or take 1e-9.
    pub single_keys: bool,
}

/// Names a reading. Ids wrap around, but no two live readings share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReadingId(pub u32);

/// A keyed reading, entering the window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    /// What to report when this reading is a later one's partner.
    pub id: ReadingId,
    /// Who measured it.
    pub sensor: SensorId,
    /// The clock, which never goes back.
    pub now: Time,
    /// The reading is live while the clock is below this. A late one expires out of turn.
    pub expiry: Time,
    /// Its partners' keys lie in this range.
    pub key: Key,
}

/// Where a join reports what it finds.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// Append the arrival's partners; leave what is already there alone.
    pub partners: Vec<ReadingId>,
    /// Add the lookups made (tables, cells or sensors), for `query explain`.
    pub probes: u64,
}

/// Feedback from the tracker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// Two sensors became linked.
    Linked(SensorId, SensorId),
    /// They no longer are.
    Unlinked(SensorId, SensorId),
    /// A sensor is now in the phenomenon with this id.
    Joined(SensorId, u64),
    /// A sensor is no longer in any phenomenon.
    Left(SensorId),
}

/// A join strategy. It may miss pairs, but must never invent one.
pub trait Join: Sized + 'static {
    /// Whether the host should call [`Self::notify`].
    const WANTS_NOTES: bool = false;

    /// Makes the instance for one query.
    fn start(parameters: &Parameters, setting: Setting) -> Result<Self, Error>;

    /// Reports the arrival's partners, each once, and then remembers the arrival.
    ///
    /// A partner arrived earlier, is still live, comes from another sensor, and has its key in the
    /// arrival's range. The host drops partners beyond the radius, so generosity there is harmless.
    fn arrive(&mut self, arrival: Arrival, pass: Pass, found: &mut Found);

    /// Says that of each other sensor an arrival needs only the `count` partners that expire last.
    /// A phenomenon query does so before its first reading. To name more is slower, but no fault.
    fn set_quota(&mut self, _count: usize) {}

    /// Introduces a sensor, before its first reading.
    fn place(&mut self, _sensor: SensorId, _at: Option<Point>) {}

    /// Hears what the tracker saw, between batches.
    fn notify(&mut self, _now: Time, _note: Note) {}

    /// What has been learned, for the next version of this bundle. The index is not part of it.
    fn snapshot(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Takes over what an earlier version learned. On an error, leave `self` as it was.
    fn restore(&mut self, _snapshot: &[u8]) -> Result<(), Error> {
        Ok(())
    }
}

/// Makes a [`Join`] this crate's bundle.
#[macro_export]
macro_rules! export_join {
    ($join:ty) => {
        const _: () = {
            type Bundle = $crate::join::glue::Glue<$join>;
            const _: Option<Bundle> = None;
            #[cfg(target_arch = "wasm32")]
    $crate::join::glue::export!(Bundle with_types_in $crate::join::glue);
        };
    };
}
