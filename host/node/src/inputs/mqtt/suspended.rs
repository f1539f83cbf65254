//! What MQTT sensors keep over a clean stop: held values, and messages that wait for a decoder.

use isotherm_core::Time;
use isotherm_core::engine::Sample;
use serde::{Deserialize, Serialize};

use super::hold::Held;
use super::{Now, Sources};
use crate::api::Packed;
use crate::mqtt::Message;

/// By entry's id.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Suspended {
    held: Vec<HeldValue>,
    waiting: Vec<Waiting>,
}

#[derive(Debug, Serialize, Deserialize)]
struct HeldValue {
    entry: String,
    sensor: String,
    quantity: String,
    value: f64,
    measured: Time,
}

#[derive(Debug, Serialize, Deserialize)]
struct Waiting {
    entry: String,
    feed: usize,
    topic: String,
    payload: Packed,
    retained: bool,
    arrived: Time,
}

impl Sources {
    pub(crate) fn suspend(&self, now: Now) -> Suspended {
        let held = self.holds.live(now.instant).filter_map(|(index, sample, left)| {
            let settings = &self.entries.get(index)?.as_ref()?.settings;
            Some(HeldValue {
                entry: settings.id.clone(),
                sensor: sample.sensor.to_owned(),
                quantity: sample.quantity.to_owned(),
                value: sample.value,
                measured: now.time + left - settings.hold?.duration,
            })
        });
        let mut waiting = Vec::new();
        for entry in self.entries.iter().flatten() {
            for (&feed, decoding) in &entry.decodings {
                waiting.extend(decoding.waiting.iter().map(|(message, arrived)| Waiting {
                    entry: entry.settings.id.clone(),
                    feed,
                    topic: message.topic.clone(),
                    payload: Packed(message.payload.clone()),
                    retained: message.retained,
                    arrived: *arrived,
                }));
            }
        }
        Suspended { held: held.collect(), waiting }
    }

    /// A value is held only for what is left of its time, and not if the clock has gone back.
    pub(crate) fn resume(&mut self, Suspended { held, waiting }: Suspended, now: Now) {
        let entries = self
            .entries
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, &it.as_ref()?.settings)));
        let entries =
            foldhash::HashMap::from_iter(entries.map(|(at, it)| (it.id.clone(), (at, it.hold))));
        for HeldValue { entry, sensor, quantity, value, measured } in &held {
            if let Some(&(index, Some(hold))) = entries.get(entry)
                && (*measured..*measured + hold.duration).contains(&now.time)
            {
                let sample = Sample { sensor, quantity, time: None, value: *value };
                let held = Held::new(*value, hold, now.time - *measured, now.instant);
                self.holds.keep(index, sample, held.due_at(now.instant)).ok();
            }
        }
        for Waiting { entry, feed, topic, payload, retained, arrived } in waiting {
            let decoding = entries.get(&entry).and_then(|&(index, _)| self.decoding((index, feed)));
            let message = Message { retained, ..Message::new(topic, payload.0) };
            self.undecoded += decoding.map_or(1, |it| it.push(message, arrived.min(now.time)));
        }
    }
}
