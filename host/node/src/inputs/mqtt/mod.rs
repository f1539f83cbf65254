//! Sensors over MQTT: messages in, samples out, with no I/O and no clock.
//!
//! [`Sources::configure`] takes the manifest, [`Sources::filters`] says what to subscribe to, and
//! [`Sources::receive`] reads each message. [`Sources::tick`] repeats held values when
//! [`Sources::deadline`] comes. A fault never becomes a sample; it shows in [`Sources::health`].

mod fault;
mod hold;
mod influx;
mod json;
mod reader;
mod record;
mod senml;
#[cfg(test)]
mod tests;
mod time;

use std::time::Instant;

use foldhash::HashMap;
use isotherm_core::{Span, Time};

pub use fault::{Cause, Health, Problem};

use crate::manifest::{Feed, Format, Hold, Manifest, Source};
use crate::mqtt::Message;
use crate::mqtt::topic::Router;
use hold::Holds;
use reader::Reader;
use record::Payload;

/// A value from a message. It is finite, and its names fit a directory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample<'a> {
    /// The index of its entry in the manifest's `sensors`.
    pub entry: usize,
    /// The entry's id, or one taken from the message.
    pub sensor: &'a str,
    /// What was measured.
    pub quantity: &'a str,
    /// The time in the message, if any. It may be in the future, or repeat an earlier one.
    pub time: Option<Time>,
    /// In °C or hPa, if a unit was known.
    pub value: f64,
}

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
struct Settings {
    id: String,
    feeds: Vec<Feed>,
    hold: Option<Hold>,
    silent_after: Span,
}

#[derive(Debug)]
struct Entry {
    settings: Settings,
    health: Health,
}

/// Every MQTT sensor of a node.
#[derive(Debug, Default)]
pub struct Sources {
    /// As in the manifest, with none for a driver's.
    entries: Vec<Option<Entry>>,
    /// The index of an entry and of one of its feeds.
    router: Router<(usize, usize)>,
    holds: Holds,
    skew: Span,
    /// Where ids are put together, to spare an allocation for each message.
    id: String,
}

impl Sources {
    /// Reads the MQTT sensors of `manifest` from now on. Those that are unchanged keep their
    /// counts and held values, even if they have moved in the list.
    pub fn configure(&mut self, manifest: &Manifest) {
        let numbered = std::mem::take(&mut self.entries).into_iter().enumerate();
        let mut old: HashMap<_, _> = numbered
            .filter_map(|(index, entry)| entry.map(|e| (e.settings.id.clone(), (index, e))))
            .collect();
        let mut moves = HashMap::default();
        (self.router, self.skew) = (Router::default(), manifest.skew);

        for (index, sensor) in manifest.sensors.iter().enumerate() {
            let Source::Mqtt { feeds, hold } = sensor.source.clone() else {
                self.entries.push(None);
                continue;
            };
            for (number, feed) in feeds.iter().enumerate() {
                self.router.insert(&feed.topic, (index, number));
            }
            let (id, silent_after) = (sensor.id.clone(), sensor.silent_after);
            let settings = Settings { id, feeds, hold, silent_after };
            let kept = old.remove(&sensor.id).filter(|(_, entry)| entry.settings == settings);
            moves.extend(kept.as_ref().map(|(was, _)| (*was, index)));
            let health = kept.map(|(_, entry)| entry.health).unwrap_or_default();
            self.entries.push(Some(Entry { settings, health }));
        }
        self.holds.renumber(&moves);
    }

    fn feeds(&self) -> impl Iterator<Item = (usize, &Settings, &Feed)> {
        let entries = self.entries.iter().enumerate();
        entries
            .filter_map(|(index, entry)| Some((index, &entry.as_ref()?.settings)))
            .flat_map(|(index, settings)| settings.feeds.iter().map(move |f| (index, settings, f)))
    }

    /// The topic filters to subscribe to. They may repeat and overlap.
    pub fn filters(&self) -> impl Iterator<Item = &str> {
        self.feeds().map(|(_, _, feed)| feed.topic.as_str())
    }

    /// What can be expected before any message comes: an entry's index, a sensor, and a quantity.
    /// The sensor is none where ids are taken from messages.
    pub fn known(&self) -> impl Iterator<Item = (usize, Option<&str>, &str)> {
        self.feeds().flat_map(|(index, settings, feed)| {
            let sensor = feed.id.is_none().then_some(settings.id.as_str());
            feed.fields.iter().map(move |field| (index, sensor, field.quantity.as_str()))
        })
    }

    /// How the entry at this index of the manifest's `sensors` is doing; none for a driver's.
    pub fn health(&self, entry: usize) -> Option<&Health> {
        Some(&self.entries.get(entry)?.as_ref()?.health)
    }

    /// Gives `emit` each sample in a message. One on a topic that no sensor has is ignored.
    pub fn receive(&mut self, message: &Message, now: Now, mut emit: impl FnMut(Sample)) {
        // An empty message is how a retained one is deleted.
        if message.payload.is_empty() {
            return;
        }
        let mut parsed: Option<(Format, Payload)> = None;
        self.router.route(&message.topic, |&(index, feed)| {
            let Some(Entry { settings, health }) = &mut self.entries[index] else { return };
            let feed = &settings.feeds[feed];
            // Entries that share a topic nearly always share its format too.
            parsed.take_if(|(format, _)| *format != feed.format);
            let parse = || (feed.format, Payload::parse(feed.format, &message.payload));
            let (_, payload) = parsed.get_or_insert_with(parse);
            let (holds, skew) = (&mut self.holds, self.skew);
            let mut reader = Reader { index, settings, feed, message, now, skew, health, holds };
            reader.read(payload, &mut self.id, &mut emit);
        });
    }

    /// When [`Self::tick`] may next have something to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.holds.deadline()
    }

    /// Gives `emit` each held value that is due to be repeated, without a time of its own.
    pub fn tick(&mut self, now: Instant, emit: impl FnMut(Sample)) {
        self.holds.tick(now, emit);
    }
}
