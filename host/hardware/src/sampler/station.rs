//! One sensor on its bus's thread: its driver, its pace, and any update that is on probation.

use std::mem;
use std::sync::Arc;

use isotherm_bundles::Binding;
use isotherm_bundles::driver::{Description, Driver, Fault, Step};
use isotherm_core::{Position, Span, Time};

use super::outbox::Outbox;
use super::pace::Pace;
use super::report::{Declared, Event, Sample};
use super::shared::{Orders, Shared};
use crate::clock::Clock;
use crate::lock;

/// How many samples a new driver must give before the old one is let go.
pub(super) const PROBATION: u32 = 10;

pub(super) struct Station {
    shared: Arc<Shared>,
    driver: Driver,
    /// Takes over when the sample in hand is finished.
    incoming: Option<Driver>,
    probation: Option<Probation>,
    pace: Pace,
    position: Option<Position>,
    described: Arc<Description>,
    declared: Vec<Declared>,
}

/// When a new driver fails, the old one takes that same sample. If it succeeds, the update was at
/// fault and is undone. If it fails too, the chip may be, and the probation goes on.
struct Probation {
    /// The old driver, or the new one while it is accused.
    aside: Driver,
    accusation: Option<Fault>,
    samples_left: u32,
}

impl Station {
    /// It must be given its orders before its first step.
    pub(super) fn new(shared: Arc<Shared>, driver: Driver, now: Time) -> Self {
        let mut pace = Pace::new(Span::ZERO, now);
        let described = driver.description().clone();
        pace.set_fastest(described.fastest);
        let (incoming, probation, position, declared) = Default::default();
        let station =
            Self { shared, driver, incoming, probation, pace, position, described, declared };
        station.show_driver();
        station
    }

    pub(super) fn due(&self) -> Time {
        self.pace.due()
    }

    pub(super) fn obey(&mut self, orders: &Orders, now: Time, outbox: &mut Outbox) {
        self.pace.set_period(orders.period, now);
        if mem::replace(&mut self.position, orders.position) != orders.position
            || self.declared.is_empty()
        {
            self.declare(outbox);
        }
        self.show_period();
    }

    pub(super) fn update(&mut self, driver: Driver, now: Time) {
        self.incoming = Some(driver);
        self.pace.forgive(now);
        lock(&self.shared.health).undone = None;
    }

    /// Records that the driver that runs is not the one that was asked for.
    pub(super) fn undo(&self, driver: Binding, fault: Fault, outbox: &mut Outbox) {
        let entry = self.shared.id.clone();
        tracing::warn!(
            "sensor {entry:?} keeps {}, since {driver} failed: {fault}",
            self.driver.binding()
        );
        let mut health = lock(&self.shared.health);
        *health.faults.entry(fault.cause).or_default() += 1;
        health.undone = Some(fault.clone());
        outbox.announce(Event::UpdateUndone { entry, driver, fault });
    }

    /// Advances the driver once, which blocks for as long as the bus does.
    pub(super) fn step(&mut self, clock: &dyn Clock, outbox: &mut Outbox) {
        if let Some(driver) = self.incoming.take_if(|_| !self.pace.is_sampling()) {
            self.change_to(driver);
        }
        match self.driver.advance() {
            Ok(Step::Wait(span)) => self.pace.wait(span, clock.now()),
            Ok(Step::Done(values)) => self.succeed(values, clock.now(), outbox),
            Err(fault) => self.fail(fault, clock.now(), outbox),
        }
    }

    /// An update that follows another falls back on the last driver to have passed.
    fn change_to(&mut self, driver: Driver) {
        let replaced = mem::replace(&mut self.driver, driver);
        let aside = self.probation.take().map_or(replaced, |probation| probation.aside);
        self.probation = Some(Probation { aside, accusation: None, samples_left: PROBATION });
        self.show_driver();
    }

    fn succeed(&mut self, values: Vec<Option<f64>>, now: Time, outbox: &mut Outbox) {
        match self.probation.take() {
            Some(Probation { aside, accusation: Some(fault), .. }) => {
                self.undo(aside.binding().clone(), fault, outbox);
                self.show_driver();
            }
            Some(probation @ Probation { samples_left: left @ 2.., .. }) => {
                self.probation = Some(Probation { samples_left: left - 1, ..probation });
            }
            _ => {}
        }
        if !Arc::ptr_eq(&self.described, self.driver.description()) {
            self.described = self.driver.description().clone();
            self.pace.set_fastest(self.described.fastest);
            self.declare(outbox);
            self.show_period();
        }
        self.pace.succeed(now);
        self.shared.succeed();
        self.show_log();
        outbox.add(self.samples(values));
    }

    fn fail(&mut self, mut fault: Fault, now: Time, outbox: &mut Outbox) {
        self.show_log();
        if let Some(probation) = &mut self.probation {
            mem::swap(&mut self.driver, &mut probation.aside);
            self.driver.reset();
            let Some(of_the_new_driver) = probation.accusation.take() else {
                probation.accusation = Some(fault);
                return self.pace.wait(Span::ZERO, now);
            };
            fault = of_the_new_driver;
        }
        self.pace.fail(now);
        outbox.announce(self.shared.fail(fault));
    }

    fn samples(&self, values: Vec<Option<f64>>) -> impl Iterator<Item = Sample> {
        let columns = self.declared.iter().flat_map(|sensor| {
            sensor.quantities.iter().map(move |quantity| (&sensor.id, quantity))
        });
        columns.zip(values).filter_map(|((sensor, quantity), value)| {
            let (entry, sensor, quantity) =
                (self.shared.id.clone(), sensor.clone(), quantity.clone());
            Some(Sample { entry, sensor, quantity, value: value? })
        })
    }

    fn declare(&mut self, outbox: &mut Outbox) {
        let (entry, parts) = (self.shared.id.clone(), self.described.parts.iter());
        let sensors: Vec<_> =
            parts.map(|part| Declared::new(&entry, self.position, part)).collect();
        if sensors != self.declared {
            self.declared = sensors.clone();
            outbox.announce(Event::Declared { entry, sensors });
        }
    }

    fn show_driver(&self) {
        lock(&self.shared.health).driver = Some(self.driver.binding().to_string());
    }

    fn show_period(&self) {
        let mut health = lock(&self.shared.health);
        (health.period, health.fastest) = (self.pace.period(), Some(self.described.fastest));
    }

    /// A driver with nothing to say leaves the last words of a crashed one in place.
    fn show_log(&self) {
        let log = self.driver.log();
        if !log.is_empty() {
            lock(&self.shared.health).log = log;
        }
    }
}
