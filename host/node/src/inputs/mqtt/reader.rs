//! Turns one message into one entry's samples, faults and held values.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use isotherm_core::engine::{Faulty, Input, Sample};
use isotherm_core::{Span, Time};

use super::decoding::Decoding;
use super::fault::{Cause, Fault};
use super::hold::{Held, Holds};
use super::payload::Payload;
use super::record::{self, Record};
use super::{time, value};
use crate::manifest::{Feed, Hold, Retained};
use crate::mqtt::Message;

/// The present, on both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// The node's clock, against which messages' own times are judged.
    pub time: Time,
    /// The monotonic clock, on which holds run.
    pub instant: Instant,
}

/// What decides an entry's samples. While this stays the same, so does the entry's state.
#[derive(Debug, PartialEq)]
pub(super) struct Settings {
    pub id: String,
    pub feeds: Arc<[Feed]>,
    pub hold: Option<Hold>,
    pub silent_after: Span,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub settings: Settings,
    /// Whether it has ever given a sample.
    pub has_read: bool,
    /// By the index of the feed.
    pub decodings: BTreeMap<usize, Decoding>,
}

/// One message on its way through one feed.
pub(super) struct Reader<'a, E> {
    pub index: usize,
    pub settings: &'a Settings,
    pub feed: &'a Feed,
    pub message: &'a Message,
    pub now: Now,
    /// If the message has waited: a record without a time gets the one just after this.
    pub stamped: Option<&'a mut Time>,
    pub skew: Span,
    pub has_read: &'a mut bool,
    pub holds: &'a mut Holds,
    pub emit: &'a mut E,
}

impl<E: FnMut(usize, Input)> Reader<'_, E> {
    pub(super) fn read(&mut self, payload: &Payload, id: &mut String) {
        let (feed, own_id) = (self.feed, &*self.settings.id);
        if let Some(fault) = &payload.fault {
            // On a topic that several sensors share, it may be another's message.
            let quantities = feed.fields.iter().filter(|_| feed.conditions.is_empty());
            let quantities = quantities.map(|field| &*field.quantity).collect();
            let named = Record::empty(feed).id(&self.message.topic, id);
            let faulty = named.map(|sensor| Faulty::Sensor(sensor.unwrap_or(own_id), quantities));
            self.note(faulty.unwrap_or(Faulty::Entry), fault.clone());
        }
        let Some(content) = &payload.content else { return };
        let (mut unread, mut any_read) = (None, false);
        let records = || record::records(feed, content);
        let wanted = || records().filter(Record::is_wanted);
        let has_named = feed.records.is_some()
            && wanted().any(|it| it.has_a_field() && !it.is_unnamed_member());
        for record in wanted().filter(|it| !(has_named && it.is_unnamed_member())) {
            if !record.has_a_field() {
                unread = Some(record);
                continue;
            }
            any_read = true;
            match record.id(&self.message.topic, id) {
                Ok(sensor) => self.read_record(record, sensor.unwrap_or(own_id)),
                Err(fault) => self.note(Faulty::Entry, fault),
            }
        }
        // Partial updates are ordinary, but from the start they suggest a wrong pointer.
        let fault = match (unread, &feed.records) {
            _ if any_read || *self.has_read => return,
            (Some(record), _) => record.no_field(),
            (None, Some(place)) if records().next().is_none() => Cause::NoField.because(
                format!("no list, and no object that holds objects, is at `{place}`"),
                "check the pointer under `records`; case matters",
            ),
            _ => return,
        };
        let own = feed.id.is_none().then(|| Faulty::Sensor(own_id, Vec::new()));
        self.note(own.unwrap_or(Faulty::Entry), fault);
    }

    fn read_record(&mut self, record: Record, sensor: &str) {
        let stamp = match time::of(record, self.now.time) {
            Ok(stamp) => stamp,
            Err(fault) => {
                let present = self.feed.fields.iter().filter(|it| record.at(&it.from).is_some());
                return self.fail(sensor, present.map(|field| &*field.quantity).collect(), fault);
            }
        };
        if self.message.retained
            && self.feed.retained == Retained::Ignore
            && let Err(fault) = stamp.check_fresh(self.now.time, self.believed_for())
        {
            // The broker repeats it at each connection, however well the sensor is doing.
            return self.note(Faulty::Sensor(sensor, Vec::new()), fault);
        }
        let time = stamp.time().or_else(|| {
            let stamped = self.stamped.as_mut()?;
            **stamped = **stamped + Span::TICK;
            Some(**stamped)
        });
        for field in &self.feed.fields {
            let quantity = field.quantity.as_str();
            match value::of(record, field) {
                Ok(Some(value)) => {
                    let sample = Sample { sensor, quantity, time, value };
                    *self.has_read = true;
                    (self.emit)(self.index, Input::Sample(sample));
                    self.hold(sample);
                }
                Ok(None) => {}
                Err(fault) => self.fail(sensor, vec![quantity], fault),
            }
        }
    }

    /// Notes a fault that has come in place of these quantities.
    fn fail(&mut self, sensor: &str, quantities: Vec<&str>, fault: Fault) {
        for quantity in &quantities {
            self.holds.end(self.index, sensor, quantity);
            (self.emit)(self.index, Input::Expected(Some(sensor), quantity));
        }
        self.note(Faulty::Sensor(sensor, quantities), fault);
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
        if let Err(fault) = self.holds.keep(self.index, sample, held) {
            self.note(Faulty::Sensor(sample.sensor, Vec::new()), fault);
        }
    }

    fn note(&mut self, faulty: Faulty, fault: Fault) {
        (self.emit)(self.index, Input::Fault(faulty, fault.on(&self.message.topic)));
    }
}
