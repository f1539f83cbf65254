//! Sensors over MQTT: messages in, samples out, with no I/O and no clock.
//!
//! [`Sources::configure`] takes the manifest, [`Sources::filters`] says what to subscribe to, and
//! [`Sources::receive`] reads each message. [`Sources::tick`] repeats held values when
//! [`Sources::deadline`] comes. A fault never becomes a sample.

mod advice;
mod decoding;
mod fault;
mod hold;
mod influx;
mod json;
mod payload;
mod reader;
mod record;
mod senml;
mod suspended;
#[cfg(test)]
mod tests;
mod time;
mod value;

use std::time::Instant;

use foldhash::HashMap;
use isotherm_core::Span;
use isotherm_core::engine::{Faulty, Input, Role};
use isotherm_core::service::Fault;

pub use reader::Now;
pub(crate) use suspended::Suspended;

use crate::manifest::{Feed, Format, Manifest, Source};
use crate::mqtt::Message;
use crate::mqtt::topic::Router;
use decoding::{Decoded, Decoding, Named};
use fault::Cause;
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
    /// The entries and feeds whose decoders have messages to catch up with.
    due: Vec<(usize, usize)>,
    pub(crate) faults: Vec<(Role, Fault)>,
    pub(crate) undecoded: u64,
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
            let mut before = old.remove(&sensor.id);
            let mut had = before
                .as_mut()
                .map(|(_, it)| std::mem::take(&mut it.decodings))
                .unwrap_or_default();
            let decodings = sensor
                .decoders()
                .map(|(at, _)| (at, had.remove(&at).unwrap_or_default()))
                .collect();
            self.undecoded += had.values().map(|it| it.waiting.len() as u64).sum::<u64>();
            let kept = before.filter(|(_, entry)| entry.settings == settings);
            moves.extend(kept.as_ref().map(|(was, _)| (*was, index)));
            let has_read = kept.is_some_and(|(_, entry)| entry.has_read);
            self.entries.push(Some(Entry { settings, has_read, decodings }));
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
        self.router.route(&message.topic, |&(index, number)| {
            let Some(Entry { settings, has_read, decodings }) = &mut self.entries[index] else {
                return;
            };
            let feed = &settings.feeds[number];
            if feed.except.iter().any(|pattern| fits(pattern, &message.topic)) {
                return;
            }
            if let Some(decoding) = decodings.get_mut(&number) {
                self.undecoded += decoding.push(message.clone(), now.time);
                return self.due.push((index, number));
            }
            // Entries that share a topic nearly always share its format too.
            parsed.take_if(|(format, _)| *format != feed.format);
            let parse = || (feed.format, Payload::parse(feed.format, &message.payload));
            let (_, payload) = parsed.get_or_insert_with(parse);
            let (holds, skew, emit) = (&mut self.holds, self.skew, &mut emit);
            let mut reader = Reader {
                index,
                settings,
                feed,
                message,
                now,
                stamped: None,
                skew,
                has_read,
                holds,
                emit,
            };
            reader.read(payload, &mut self.id);
        });
        self.catch_up(now, emit);
    }

    pub(crate) fn decoding(&mut self, (entry, feed): (usize, usize)) -> Option<&mut Decoding> {
        self.entries.get_mut(entry)?.as_mut()?.decodings.get_mut(&feed)
    }

    /// Puts a decoder in charge of a feed of an entry. Without one, its messages wait.
    pub(crate) fn install(
        &mut self,
        place: (usize, usize),
        new: Option<Named>,
        trial_ends: Instant,
    ) -> Result<(), Fault> {
        self.due.push(place);
        self.decoding(place).map_or(Ok(()), |decoding| decoding.replace(new, trial_ends))
    }

    /// Reads the messages that wait for decoders that are running.
    pub(crate) fn catch_up(&mut self, now: Now, mut emit: impl FnMut(usize, Input)) {
        while let Some((index, number)) = self.due.pop() {
            let Some(Some(Entry { settings, has_read, decodings })) = self.entries.get_mut(index)
            else {
                continue;
            };
            let Some(decoding) = decodings.get_mut(&number) else { continue };
            while let Some((message, arrived, decoded)) = decoding.next(now) {
                let hint = "`isotherm bundle list --format json` has its log";
                let payload = match &decoded {
                    Decoded::Answer(Ok(json)) => Payload::parse(Format::Json, json.as_bytes()),
                    Decoded::Answer(Err(reason)) => {
                        let reason = format!("the decoder rejected a message: {reason}");
                        Err(Cause::Rejected.because(reason, "check the topic, and the decoder"))
                            .into()
                    }
                    Decoded::Fault(fault, is_lost) => {
                        let trouble =
                            Cause::DecoderDown.because(fault.to_string(), hint).on(&message.topic);
                        emit(index, Input::Fault(Faulty::Entry, trouble));
                        self.faults
                            .push((Role::Decoder(settings.id.clone(), number), fault.clone()));
                        self.undecoded += u64::from(*is_lost);
                        continue;
                    }
                };
                decoding.stamped = decoding.stamped.clamp(arrived, now.time.max(arrived));
                let stamped = (arrived < now.time).then_some(&mut decoding.stamped);
                let (feed, message) = (&settings.feeds[number], &message);
                let (holds, skew, emit) = (&mut self.holds, self.skew, &mut emit);
                let mut reader = Reader {
                    index,
                    settings,
                    feed,
                    message,
                    now,
                    stamped,
                    skew,
                    has_read,
                    holds,
                    emit,
                };
                reader.read(&payload, &mut self.id);
            }
        }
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
