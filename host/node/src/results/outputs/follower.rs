//! One output of any kind, and which changes of state it acts on.

use std::time::Instant;

use isotherm_hardware::Buses;

use super::gpio::Switch;
use super::mqtt::Sender;
use super::state::Change;
use super::webhook::{self, Poster};
use super::{Counts, OutputStatus, State};
use crate::manifest::Output;
use crate::mqtt::Message;

pub(super) struct Follower {
    settings: Output,
    device: Device,
    last: Option<State>,
}

enum Device {
    Switch(Switch),
    /// It is `quiet` while the node starts up, since a phone need not ring for that.
    Poster {
        poster: Poster,
        quiet: bool,
    },
    Sender(Sender),
}

impl Follower {
    pub(super) fn new(settings: &Output, buses: &Buses, now: Instant) -> Self {
        let device = match settings {
            Output::Gpio(gpio) => Device::Switch(Switch::new(*gpio, buses, now)),
            Output::Webhook(hook) => Device::Poster {
                poster: Poster::new(hook.clone(), webhook::FIRST_PAUSE),
                quiet: true,
            },
            Output::Mqtt(mqtt) => {
                let (settings, counts) = (mqtt.clone(), Counts::default());
                Device::Sender(Sender { settings, is_embedded: false, counts })
            }
        };
        Self { settings: settings.clone(), device, last: None }
    }

    /// Whether this can carry on under `settings`.
    pub(super) fn can_become(&self, settings: &Output) -> bool {
        match (&self.settings, settings) {
            (Output::Gpio(old), Output::Gpio(new)) => {
                (old.pin, old.active_low) == (new.pin, new.active_low)
            }
            (old, new) => old == new,
        }
    }

    pub(super) fn retuned(mut self, settings: &Output, is_embedded: bool) -> Self {
        match (&mut self.device, settings) {
            (Device::Switch(switch), Output::Gpio(gpio)) => switch.retune(*gpio),
            (Device::Sender(sender), _) => sender.is_embedded = is_embedded,
            _ => {}
        }
        Self { settings: settings.clone(), ..self }
    }

    pub(super) fn owe_news(&mut self) {
        if let Device::Poster { quiet, .. } = &mut self.device {
            *quiet = false;
        }
    }

    pub(super) fn follow(
        &mut self,
        change: Change,
        buses: &Buses,
        now: Instant,
    ) -> Option<Message> {
        let state = change.report.state;
        let changed = self.last.replace(state) != Some(state);
        let message = self.sender().filter(|_| changed).and_then(|it| it.message(change));
        match &mut self.device {
            Device::Switch(switch) => switch.follow(state, buses, now),
            Device::Poster { poster, quiet } => {
                if changed && (state == State::Active || !*quiet) {
                    poster.send(change);
                }
                *quiet &= state == State::Unknown;
            }
            Device::Sender(sender) => sender.counts.done += u64::from(message.is_some()),
        }
        message
    }

    pub(super) fn sender(&self) -> Option<&Sender> {
        if let Device::Sender(sender) = &self.device { Some(sender) } else { None }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        if let Device::Switch(switch) = &self.device { switch.deadline() } else { None }
    }

    pub(super) fn tick(&mut self, buses: &Buses, now: Instant) {
        if let Device::Switch(switch) = &mut self.device {
            switch.tick(buses, now);
        }
    }

    pub(super) fn status(&self, query: &str, index: usize) -> OutputStatus {
        let (kind, target) = match &self.settings {
            Output::Gpio(gpio) => ("gpio", gpio.pin.to_string()),
            Output::Webhook(hook) => ("webhook", crate::web::host(&hook.url)),
            Output::Mqtt(mqtt) => ("mqtt", mqtt.topic.clone()),
        };
        let (on, counts) = match &self.device {
            Device::Switch(switch) => (switch.is_on(), switch.counts()),
            Device::Poster { poster, .. } => (None, poster.counts()),
            Device::Sender(sender) => (None, sender.counts.clone()),
        };
        OutputStatus { query: query.to_owned(), index, kind: kind.to_owned(), target, on, counts }
    }

    pub(super) fn into_poster(self) -> Option<Poster> {
        if let Device::Poster { poster, .. } = self.device { Some(poster) } else { None }
    }
}
