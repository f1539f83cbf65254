//! Picks a query's readings, past and present, each once, wherever they come from.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashSet;

use super::spread::Spread;
use crate::engine::sensors::Sensors;
use crate::overlay::Overlay;
use crate::query::{Condition, Term};
use crate::{Arrival, QuantityId, Reading, SensorId, Span, Time};

/// What was retained may still be delivered again for this long after a subscription.
const REPEATS_FOR: Span = Span::from_secs(10);

/// Asks the caller for archived readings. They go to [`Engine::warm`](crate::engine::Engine::warm).
#[derive(Clone, Debug)]
pub struct WarmUp {
    /// Names the request.
    pub id: u64,
    /// The readings' own times.
    pub times: RangeInclusive<Time>,
    /// Only readings that pass one of these are wanted.
    pub terms: Vec<Term>,
}

/// Memory, stored arrivals, links and the archive may each have the same reading.
pub(in crate::engine) struct Supply {
    sources: Vec<Term>,
    /// For each quantity, whether one of `sources` has it.
    reads: Vec<bool>,
    /// From the first time that is of any use, to the last of a reading that may come twice.
    past: RangeInclusive<Time>,
    /// None once no more repeats can come.
    seen: Option<HashSet<(SensorId, QuantityId, Time)>>,
    /// The request that the archive has yet to answer in full, and up to when it has.
    awaited: Option<(u64, Time)>,
}

impl Supply {
    pub(super) fn new(sources: Vec<Term>, past: RangeInclusive<Time>) -> Self {
        Self { sources, reads: Vec::new(), past, seen: Some(HashSet::default()), awaited: None }
    }

    /// The earliest time of a reading that is of any use.
    pub(in crate::engine) fn first_needed(&self) -> Time {
        *self.past.start()
    }

    /// Expects repeats again, up to `now`.
    pub(super) fn renew(&mut self, now: Time) {
        self.past = self.first_needed()..=now;
        self.seen.get_or_insert_default();
    }

    /// Gives `take` the arrivals that are the query's, and says whether there were any.
    #[inline]
    pub(super) fn pick(
        &mut self,
        batch: &[Arrival],
        (spread, sensors, overlay): (&Spread, &Sensors, &Overlay),
        mut take: impl FnMut(Reading),
    ) -> bool {
        let new = sensors.directory.quantities().skip(self.reads.len());
        self.reads.extend(new.map(|name| self.sources.iter().any(|term| term.quantity == name)));
        let is_in_a_share = |sensor| {
            let owner = || overlay.far_owner(sensors.directory.name(sensor));
            sensors.entry_of(sensor).is_none() && owner().is_some_and(|it| !spread.takes_from(it))
        };
        let (is_alone, mut is_any) = (!overlay.has_neighbours(), false);
        for Arrival { reading, .. } in batch {
            if self.reads[reading.quantity.index()]
                && reading.time >= self.first_needed()
                && (is_alone || !is_in_a_share(reading.sensor))
                && self.is_new(reading)
            {
                take(*reading);
                is_any = true;
            }
        }
        is_any
    }

    #[inline]
    fn is_new(&mut self, reading: &Reading) -> bool {
        let seen = self.seen.as_mut().filter(|_| reading.time <= *self.past.end());
        seen.is_none_or(|seen| seen.insert(identity(reading)))
    }

    /// What the overlay remembers of the query's past, in order of time.
    pub(super) fn retained(&self, sensors: &Sensors, overlay: &Overlay) -> Vec<Arrival> {
        let quantities =
            self.sources.iter().filter_map(|it| sensors.directory.find_quantity(&it.quantity));
        let mut readings = overlay.retained(&BTreeSet::from_iter(quantities), self.past.clone());
        readings.retain(|reading| !sensors.is_forgotten(reading.sensor));
        readings.sort_by_key(|reading| reading.time);
        readings.into_iter().map(Arrival::from).collect()
    }

    /// Asks the archive for the query's past, under `id`.
    pub(in crate::engine) fn ask_archive(&mut self, id: u64) -> WarmUp {
        self.awaited = Some((id, Time::MIN));
        let mut terms = self.sources.clone();
        // The archive has the tags and positions of the past, and the query goes by today's.
        terms.iter_mut().for_each(|term| term.conditions.retain(Condition::is_by_id));
        WarmUp { id, times: self.past.clone(), terms }
    }

    /// The id of the request that the archive has yet to answer in full.
    pub(super) fn awaited(&self) -> Option<u64> {
        self.awaited.map(|(id, _)| id)
    }

    /// Gives `take` what is new among the next archived readings, which are in order of time and
    /// have no repeats of their own. With none, there are no more.
    pub(super) fn warm(&mut self, readings: Option<&[Reading]>, take: impl FnMut(Reading)) {
        let Some(readings) = readings else { return self.awaited = None };
        if let Some(((_, reached), last)) = self.awaited.as_mut().zip(readings.last()) {
            *reached = last.time - Span::TICK;
        }
        let is_new =
            |it: &Reading| self.seen.as_ref().is_some_and(|seen| !seen.contains(&identity(it)));
        readings
            .iter()
            .copied()
            .filter(|it| self.past.contains(&it.time) && is_new(it))
            .for_each(take);
    }

    /// How much of the way to `until` the archive has come.
    pub(super) fn limit(&mut self, until: Time, now: Time) -> Time {
        self.seen.take_if(|_| self.awaited.is_none() && *self.past.end() + REPEATS_FOR < now);
        self.awaited.map_or(until, |(_, reached)| reached.min(until))
    }
}

fn identity(reading: &Reading) -> (SensorId, QuantityId, Time) {
    (reading.sensor, reading.quantity, reading.time)
}
