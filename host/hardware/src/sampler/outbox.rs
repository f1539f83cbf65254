//! What a bus's thread has yet to pass on.

use isotherm_core::Time;

use super::report::{Event, Sample};

/// Events in order, with samples gathered into batches.
#[derive(Default)]
pub(super) struct Outbox {
    pub(super) events: Vec<Event>,
    /// When the step that gave the oldest of them began.
    pub(super) since: Option<Time>,
}

impl Outbox {
    pub(super) fn announce(&mut self, event: Event) {
        self.events.push(event);
    }

    pub(super) fn add(&mut self, samples: impl Iterator<Item = Sample>) {
        match self.events.last_mut() {
            Some(Event::Samples(batch)) => batch.extend(samples),
            _ => self.events.push(Event::Samples(samples.collect())),
        }
    }
}
