//! A pin that follows a state, within its minimum on and off times.

use std::time::{Duration, Instant};

use isotherm_core::engine::State;
use isotherm_hardware::{Buses, OutputPin};

use super::Counts;
use crate::manifest::GpioOutput;

/// How often a pin that could not be opened is tried again.
const RETRY: Duration = Duration::from_secs(10);

pub(super) struct Switch {
    /// New times or a new `on_unknown` for the same pin make no glitch.
    pub(super) settings: GpioOutput,
    /// None until it can be opened. It goes back to off when dropped.
    pin: Option<OutputPin>,
    on: bool,
    wanted: bool,
    /// When the pin last switched, or was opened, or failed to open.
    since: Instant,
    counts: Counts,
}

impl Switch {
    /// Opens the pin, off. The device may have run until a moment ago, so `min_off` starts now.
    pub(super) fn new(settings: GpioOutput, buses: &Buses, now: Instant) -> Self {
        let counts = Counts::default();
        let mut switch = Self { settings, pin: None, on: false, wanted: false, since: now, counts };
        switch.open(buses);
        switch
    }

    fn open(&mut self, buses: &Buses) {
        match buses.output(self.settings.pin, self.settings.active_low) {
            Ok(pin) => (self.pin, self.counts.problem) = (Some(pin), None),
            Err(fault) => self.counts.fail(fault.to_string()),
        }
    }

    pub(super) fn follow(&mut self, state: State, buses: &Buses, now: Instant) {
        self.wanted = match state {
            State::Unknown => self.settings.on_unknown.is_on(self.on),
            state => state == State::Active,
        };
        self.tick(buses, now);
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let wait = match (&self.pin, self.on, self.wanted) {
            (None, ..) => RETRY,
            (_, true, false) => self.settings.min_on.into(),
            (_, false, true) => self.settings.min_off.into(),
            _ => return None,
        };
        self.since.checked_add(wait)
    }

    pub(super) fn tick(&mut self, buses: &Buses, now: Instant) {
        if self.deadline().is_none_or(|deadline| now < deadline) {
            return;
        }
        self.since = now;
        let Some(pin) = &mut self.pin else { return self.open(buses) };
        self.on = self.wanted;
        pin.set(self.on != self.settings.active_low);
        self.counts.done += 1;
    }

    pub(super) fn is_on(&self) -> Option<bool> {
        self.pin.as_ref().map(|_| self.on)
    }

    pub(super) fn counts(&self) -> Counts {
        self.counts.clone()
    }
}
