//! The sensors of one bus, which take turns on it in the order that they fall due.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use isotherm_core::{Span, Time};

use super::mailbox::{Mailbox, Serial};
use super::outbox::Outbox;
use super::report::Event;
use super::shared::Shared;
use super::station::Station;
use crate::clock::Clock;
use crate::lock;

/// Samples are stamped on delivery, so a batch is not kept open for longer than this.
const BATCH_TIME: Span = Span::from_millis(10);

/// It has no thread and never waits, so tests drive it in virtual time.
#[derive(Default)]
pub(super) struct Lane {
    stations: BTreeMap<Serial, Station>,
    outbox: Outbox,
}

impl Lane {
    /// The body of a bus's thread.
    pub(super) fn serve(mailbox: &Mailbox<Arc<Shared>>, clock: &dyn Clock, tell: &dyn Fn(Event)) {
        let (mut lane, mut patience) = (Self::default(), Duration::MAX);
        while let Some(changed) = mailbox.collect(patience) {
            for (serial, shared) in changed {
                lane.obey(serial, &shared, clock.now());
            }
            lane.turn(clock).into_iter().for_each(tell);
            patience = lane.due().map_or(Duration::MAX, |due| (due - clock.now()).into());
        }
    }

    /// Brings a sensor into line with its orders.
    pub(super) fn obey(&mut self, serial: Serial, shared: &Arc<Shared>, now: Time) {
        let mut orders = lock(&shared.orders);
        match (orders.loaded.take(), self.stations.entry(serial)) {
            (_, Entry::Occupied(station)) if orders.removed => drop(station.remove()),
            (None, _) => {}
            (Some(_), _) if orders.removed => {}
            (Some((_, Ok(driver))), Entry::Vacant(place)) => {
                place.insert(Station::new(shared.clone(), driver, now));
            }
            (Some((_, Err(fault))), Entry::Vacant(_)) => self.outbox.announce(shared.fail(fault)),
            (Some((_, Ok(driver))), Entry::Occupied(station)) => {
                station.into_mut().update(driver, now);
            }
            (Some((binding, Err(fault))), Entry::Occupied(station)) => {
                station.get().undo(binding, fault, &mut self.outbox);
            }
        }
        if let Some(station) = self.stations.get_mut(&serial) {
            station.obey(&orders, now, &mut self.outbox);
        }
    }

    /// When a sensor next needs the bus.
    pub(super) fn due(&self) -> Option<Time> {
        self.stations.values().map(Station::due).min()
    }

    /// Steps the sensor that has been due the longest, if any is, and gives what is ready to go.
    pub(super) fn turn(&mut self, clock: &dyn Clock) -> Vec<Event> {
        let began = clock.now();
        let first = self.stations.values_mut().min_by_key(|station| station.due());
        if let Some(station) = first.filter(|station| station.due() <= began) {
            station.step(clock, &mut self.outbox);
        }
        if self.outbox.events.is_empty() {
            return Vec::new();
        }
        let (since, now) = (*self.outbox.since.get_or_insert(began), clock.now());
        if now < since + BATCH_TIME && self.due().is_some_and(|due| due <= now) {
            return Vec::new();
        }
        std::mem::take(&mut self.outbox).events
    }
}
