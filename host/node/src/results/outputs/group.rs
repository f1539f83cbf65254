//! One query's board, and the outputs that follow it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use isotherm_core::Time;
use isotherm_core::engine::{Engine, Report, State};
use isotherm_hardware::Buses;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::gpio::Switch;
use super::mqtt::Sender;
use super::notice::Voice;
use super::webhook::{Memory, Poster, Transport};
use super::{OutputStatus, Scene};
use crate::manifest::{Output, Webhook};
use crate::mqtt::Message;
use crate::results::alarms::{Board, Raised, Silences};
use crate::web;

/// What outlives a restart.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Stored {
    board: Board,
    /// By [`Group::webhook_ids`].
    webhooks: BTreeMap<String, Memory>,
    /// By topic as it is written: the topics whose devices are on.
    left_on: BTreeMap<String, BTreeSet<String>>,
}

enum Device {
    Switch(Switch),
    Poster(Box<Poster>),
    Sender(Sender),
}

impl Device {
    /// Whether this can carry on under `output`.
    fn can_become(&self, output: &Output) -> bool {
        match (self, output) {
            (Self::Switch(Switch { settings: old, .. }), Output::Gpio(new)) => {
                (old.pin, old.active_low) == (new.pin, new.active_low)
            }
            (Self::Poster(poster), Output::Webhook(new)) => poster.settings.url == new.url,
            (Self::Sender(sender), Output::Mqtt(new)) => sender.settings.topic == new.topic,
            _ => false,
        }
    }

    /// Whether it is just what `output` asks for.
    fn is(&self, output: &Output) -> bool {
        match (self, output) {
            (Self::Poster(poster), Output::Webhook(new)) => poster.settings == *new,
            (Self::Sender(sender), Output::Mqtt(new)) => sender.settings == *new,
            _ => false,
        }
    }
}

pub(super) struct Group {
    pub(super) voice: Voice,
    pub(super) board: Board,
    devices: Vec<Device>,
    /// The state that it last followed.
    report: Option<Report>,
    /// How many rows the query had by then.
    rows: usize,
    pub(super) is_unsaved: bool,
}

impl Group {
    pub(super) fn new(voice: Voice) -> Self {
        Self {
            voice,
            board: Board::default(),
            devices: Vec::new(),
            report: None,
            rows: 0,
            is_unsaved: false,
        }
    }

    pub(super) fn posters(&self) -> impl Iterator<Item = &Poster> {
        self.devices
            .iter()
            .filter_map(|it| if let Device::Poster(it) = it { Some(&**it) } else { None })
    }

    pub(super) fn posters_mut(&mut self) -> impl Iterator<Item = &mut Poster> {
        self.devices
            .iter_mut()
            .filter_map(|it| if let Device::Poster(it) = it { Some(&mut **it) } else { None })
    }

    fn senders(&self) -> impl Iterator<Item = &Sender> {
        self.devices
            .iter()
            .filter_map(|it| if let Device::Sender(it) = it { Some(it) } else { None })
    }

    /// Ends the devices that cannot carry on under any of `outputs`. `is_used` says whether some
    /// query still publishes to a topic.
    pub(super) fn dismiss(
        &mut self,
        outputs: &[Output],
        is_used: impl Fn(&str) -> bool,
    ) -> Vec<Message> {
        let gone =
            self.devices.extract_if(.., |old| !outputs.iter().any(|new| old.can_become(new)));
        let last_words = gone.filter_map(|device| match device {
            Device::Sender(it) if !is_used(&it.settings.topic) => Some(it.on_removal(&self.voice)),
            Device::Poster(it) if it.waiting() > 0 => {
                let (count, query) = (it.waiting(), &self.voice.query);
                tracing::warn!(
                    "a webhook of query `{query}` has gone, with {count} notices unsent"
                );
                None
            }
            _ => None,
        });
        last_words.flatten().collect()
    }

    /// Drives `outputs` from now on. Those that stay are not disturbed.
    pub(super) fn configure(
        &mut self,
        outputs: &[Output],
        is_embedded: bool,
        buses: &Buses,
        now: Instant,
    ) {
        let mut old = std::mem::take(&mut self.devices);
        let mut take =
            |suits: &dyn Fn(&Device) -> bool| old.iter().position(suits).map(|at| old.remove(at));
        let unchanged = Vec::from_iter(outputs.iter().map(|output| take(&|it| it.is(output))));
        for (output, device) in outputs.iter().zip(unchanged) {
            let mut device = device.or_else(|| take(&|it| it.can_become(output))).unwrap_or_else(
                || match output {
                    Output::Gpio(gpio) => Device::Switch(Switch::new(*gpio, buses, now)),
                    Output::Webhook(it) => {
                        Device::Poster(Poster::new(it.clone(), Memory::default()).into())
                    }
                    Output::Mqtt(it) => {
                        Device::Sender(Sender::new(it.clone(), BTreeSet::new(), &self.voice, now))
                    }
                },
            );
            match (&mut device, output) {
                (Device::Switch(switch), Output::Gpio(gpio)) => switch.settings = *gpio,
                (Device::Poster(poster), Output::Webhook(hook)) => poster.settings = hook.clone(),
                (Device::Sender(sender), Output::Mqtt(mqtt)) => {
                    sender.retune(mqtt);
                    sender.is_embedded = is_embedded;
                }
                _ => {}
            }
            self.devices.push(device);
        }
    }

    /// What each webhook is stored under: a digest, since its URL may be a secret, and its place among
    /// those with the same URL.
    fn webhook_ids(&self) -> Vec<String> {
        let mut seen = BTreeMap::<_, usize>::new();
        let id = |Poster { settings: Webhook { url, .. }, .. }: &Poster| {
            let digest = hex::encode(Sha256::digest(url.expose()));
            format!(
                "{digest}/{}",
                seen.entry(digest.clone()).and_modify(|it| *it += 1).or_default()
            )
        };
        self.posters().map(id).collect()
    }

    /// Takes up where the last run left off. Release 0.1.0 stored only whether the query `was_active`.
    pub(super) fn resume(
        &mut self,
        stored: Option<Stored>,
        was_active: bool,
        (now, instant): (Time, Instant),
    ) {
        let assumed = (stored.is_none() && was_active && !self.voice.vocabulary.is_alarm)
            .then(|| Raised { since: now, ..Raised::default() });
        let has_run = stored.is_some() || was_active;
        let Stored { board, mut webhooks, mut left_on } = stored.unwrap_or_default();
        self.board = board;
        self.board.rows.extend(assumed.iter().map(|row| (Raised::id(&row.key), row.clone())));
        for (id, poster) in self.webhook_ids().iter().zip(self.posters_mut()).filter(|_| has_run) {
            let mut memory = webhooks.remove(id).unwrap_or_default();
            memory.teller.resume(instant);
            assumed.iter().for_each(|row| memory.teller.assume(row, now));
            *poster = Poster::new(poster.settings.clone(), memory);
        }
        for device in &mut self.devices {
            if let Device::Sender(sender) = device
                && let Some(left_on) = left_on.remove(&sender.settings.topic)
            {
                let (settings, is_embedded) = (sender.settings.clone(), sender.is_embedded);
                *sender = Sender::new(settings, left_on, &self.voice, instant);
                sender.is_embedded = is_embedded;
            }
        }
    }

    pub(super) fn stored(&self) -> Stored {
        let memories = self.posters().map(|poster| poster.memory.clone());
        Stored {
            board: self.board.clone(),
            webhooks: self.webhook_ids().into_iter().zip(memories).collect(),
            left_on: self.senders().map(|it| (it.settings.topic.clone(), it.left_on())).collect(),
        }
    }

    /// Whether time alone, or new values, can give it something to do.
    pub(super) fn is_restless(&self, engine: &Engine) -> bool {
        let rows = || engine.queries.get(&self.voice.query)?.tally().map(|tally| tally.rows);
        self.report.is_none_or(|report| report.state != State::Clear)
            || self.posters().next().is_some()
            || self.senders().next().is_some() && rows().unwrap_or_default() != self.rows
    }

    /// Catches up with the query.
    pub(super) fn follow(
        &mut self,
        engine: &Engine,
        silences: &Silences,
        buses: &Buses,
        instant: Instant,
    ) {
        let Some(query) = engine.queries.get(&self.voice.query) else { return };
        let Some(mut report) = query.report() else { return };
        let (directory, now) = (&engine.sensors.directory, engine.now());
        let changes = self.board.update((query, report), directory, now);
        if let Some(tally) = query.tally() {
            (self.rows, report.count) = (tally.rows, tally.raised as u64);
        }
        self.report = Some(report);
        self.is_unsaved |= !changes.is_empty();
        let (board, voice, muting) =
            (&self.board, &self.voice, &silences.of(&self.voice.query, directory, now));
        let scene = Scene { voice, board, query, report, muting, directory, now, instant };
        for device in &mut self.devices {
            match device {
                Device::Switch(switch) => switch.follow(report.state, buses, instant),
                Device::Poster(poster) => self.is_unsaved |= poster.follow(&changes, &scene),
                Device::Sender(sender) => sender.follow(&scene),
            }
        }
    }

    pub(super) fn has_devices(&self) -> bool {
        !self.devices.is_empty()
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let deadlines = self.devices.iter().filter_map(|device| match device {
            Device::Switch(switch) => switch.deadline(),
            Device::Poster(poster) => poster.deadline(),
            Device::Sender(sender) => self.report.and(sender.deadline()),
        });
        deadlines.min()
    }

    /// Does what is due, and gives the messages to publish.
    pub(super) fn tick(
        &mut self,
        buses: &Buses,
        transport: &Transport,
        now: (Time, Instant),
    ) -> Vec<Message> {
        let mut messages = Vec::new();
        for device in &mut self.devices {
            match device {
                Device::Switch(switch) => switch.tick(buses, now.1),
                Device::Poster(poster) => {
                    self.is_unsaved |= poster.tick(&self.voice, transport, now)
                }
                Device::Sender(sender) if self.report.is_some() => {
                    messages.extend(sender.tick(&self.voice, now.1))
                }
                Device::Sender(_) => {}
            }
        }
        self.is_unsaved |= !messages.is_empty();
        messages
    }

    pub(super) fn restate(&self) -> impl Iterator<Item = Message> {
        self.senders().flat_map(|sender| sender.restate(&self.voice))
    }

    /// Turns its pins off, and gives the messages to publish last of all.
    pub(super) fn stop(&mut self) -> Vec<Message> {
        self.devices.retain(|device| !matches!(device, Device::Switch(_)));
        self.is_unsaved |= self.has_devices() || !self.board.rows.is_empty();
        let messages = self.devices.iter_mut().filter_map(|device| match device {
            Device::Sender(sender) => Some(sender.stop(&self.voice)),
            _ => None,
        });
        messages.flatten().collect()
    }

    pub(super) fn status(&self) -> impl Iterator<Item = OutputStatus> {
        self.devices.iter().map(|device| {
            let (name, on, waiting, counts) = match device {
                Device::Switch(it) => {
                    (format!("gpio {}", it.settings.pin), it.is_on(), 0, it.counts())
                }
                Device::Poster(it) => {
                    let name = format!("webhook {}", web::host(it.settings.url.expose()));
                    (name, None, it.waiting(), it.counts.clone())
                }
                Device::Sender(it) => {
                    (format!("mqtt {}", it.settings.topic), None, 0, it.counts.clone())
                }
            };
            OutputStatus { query: self.voice.query.clone(), name, on, waiting, counts }
        })
    }
}
