//! Sensors over MQTT: messages in, samples out, with no I/O and no clock.
//!
//! [`Sources::configure`] takes the manifest, [`Sources::filters`] says what to subscribe to, and
//! [`Sources::receive`] reads each message. [`Sources::tick`] repeats held values when
//! [`Sources::deadline`] comes. A fault never becomes a sample.

mod advice;
mod fault;
mod hold;
mod influx;
mod json;
mod payload;
mod reader;
mod record;
mod senml;
#[cfg(test)]
mod tests;
mod time;
mod value;

use std::time::Instant;

use foldhash::HashMap;
use isotherm_core::Span;
use isotherm_core::engine::Input;

pub use reader::Now;

use crate::manifest::{Feed, Format, Manifest, Source};
use crate::mqtt::Message;
use crate::mqtt::topic::Router;
use hold::Holds;
use payload::Payload;
use reader::{Entry, Reader, Settings};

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
    /// held values, even if they have moved in the list.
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
            let has_read = kept.is_some_and(|(_, entry)| entry.has_read);
            self.entries.push(Some(Entry { settings, has_read }));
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

    /// Gives `emit` each sample and fault in a message, with its entry's index. A message on a topic
    /// that no sensor has is ignored.
    pub fn receive(&mut self, message: &Message, now: Now, mut emit: impl FnMut(usize, Input)) {
        // An empty message is how a retained one is deleted.
        if message.payload.is_empty() {
            return;
        }
        let mut parsed: Option<(Format, Payload)> = None;
        self.router.route(&message.topic, |&(index, feed)| {
            let Some(Entry { settings, has_read }) = &mut self.entries[index] else { return };
            let feed = &settings.feeds[feed];
            if feed.except.iter().any(|pattern| fits(pattern, &message.topic)) {
                return;
            }
            // Entries that share a topic nearly always share its format too.
            parsed.take_if(|(format, _)| *format != feed.format);
            let parse = || (feed.format, Payload::parse(feed.format, &message.payload));
            let (_, payload) = parsed.get_or_insert_with(parse);
            let (holds, skew, emit) = (&mut self.holds, self.skew, &mut emit);
            let mut reader =
                Reader { index, settings, feed, message, now, skew, has_read, holds, emit };
            reader.read(payload, &mut self.id);
        });
    }

    /// When [`Self::tick`] may next have something to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.holds.deadline()
    }

    /// Gives `emit` each held value that is due to be repeated, without a time of its own, and each
    /// that has run out.
    pub fn tick(&mut self, now: Instant, emit: impl FnMut(usize, Input)) {
        self.holds.tick(now, emit);
    }
}

/// In `pattern`, `*` stands for any text.
fn fits(pattern: &str, topic: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == topic };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = topic.strip_prefix(first).and_then(|topic| topic.strip_suffix(last));
    let mut pieces = middle.split('*');
    between
        .and_then(|text| pieces.try_fold(text, |text, it| Some(text.split_once(it)?.1)))
        .is_some()
}
