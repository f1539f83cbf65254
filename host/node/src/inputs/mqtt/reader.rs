//! Turns one message into one entry's samples, faults and held values.

use isotherm_core::Span;

use super::fault::Fault;
use super::hold::{Held, Holds};
use super::record::{self, Payload, Record};
use super::{Health, Now, Sample, Settings, time};
use crate::manifest::{Feed, Retained};
use crate::mqtt::Message;

/// One message on its way through one feed.
pub(super) struct Reader<'a> {
    pub index: usize,
    pub settings: &'a Settings,
    pub feed: &'a Feed,
    pub message: &'a Message,
    pub now: Now,
    pub skew: Span,
    pub health: &'a mut Health,
    pub holds: &'a mut Holds,
}

impl Reader<'_> {
    pub(super) fn read(
        &mut self,
        payload: &Payload,
        id: &mut String,
        emit: &mut impl FnMut(Sample),
    ) {
        if let Some(fault) = &payload.fault {
            self.note(fault.clone());
        }
        let Some(content) = &payload.content else { return };
        let (mut unread, mut any_read) = (None, false);
        for record in record::records(self.feed, content).filter(Record::is_wanted) {
            if !record.has_a_field() {
                unread = Some(record);
                continue;
            }
            any_read = true;
            if let Err(fault) = self.read_record(record, id, emit) {
                self.note(fault);
            }
        }
        // Partial updates are ordinary, but from the start they suggest a wrong pointer.
        if let Some(record) = unread.filter(|_| !any_read && self.health.readings == 0) {
            self.note(record.no_field());
        }
    }

    fn read_record(
        &mut self,
        record: Record,
        id: &mut String,
        emit: &mut impl FnMut(Sample),
    ) -> Result<(), Fault> {
        let sensor = record.id(&self.message.topic, id)?.unwrap_or(&self.settings.id);
        let stamp = time::of(record, self.now.time)?;
        if self.message.retained && self.feed.retained == Retained::Ignore {
            stamp.check_fresh(self.now.time, self.believed_for())?;
        }
        for field in &self.feed.fields {
            let (entry, quantity, time) = (self.index, field.quantity.as_str(), stamp.time());
            match record.value(field) {
                Ok(Some(value)) => {
                    let sample = Sample { entry, sensor, quantity, time, value };
                    self.health.count(self.now.time);
                    self.hold(sample);
                    emit(sample);
                }
                Ok(None) => {}
                Err(fault) => {
                    self.holds.end(entry, sensor, quantity);
                    self.note(fault);
                }
            }
        }
        Ok(())
    }

    /// How long a value says something about the present.
    fn believed_for(&self) -> Span {
        let held_for = self.settings.hold.map_or(Span::ZERO, |hold| hold.duration);
        held_for.max(self.settings.silent_after)
    }

    fn hold(&mut self, sample: Sample) {
        let Some(hold) = self.settings.hold else { return };
        let age = sample.time.map_or(Span::ZERO, |time| self.now.time - time);
        // The node will refuse a reading from the future, so it must not come back as a repeat.
        if age + self.skew < Span::ZERO {
            return;
        }
        let held = Held::new(sample.value, hold, age, self.now.instant);
        if let Err(fault) = self.holds.keep(sample, held) {
            self.note(fault);
        }
    }

    fn note(&mut self, fault: Fault) {
        self.health.note(fault, &self.message.topic, self.now.time);
    }
}
