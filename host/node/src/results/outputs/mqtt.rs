//! An MQTT output: a message for each change of state on each of its topics, within minimum times.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use isotherm_core::Time;
use isotherm_core::engine::{Report, State};

use super::fill::{Filler, Shape};
use super::notice::{Event, Notice, Voice};
use super::{Counts, RESTART_TAKES, Scene};
use crate::manifest::MqttOutput;
use crate::manifest::template::words;
use crate::mqtt::{Message, topic};
use crate::results::alarms::{Raised, Subject};

/// One topic, and the device behind it.
struct Channel {
    /// What its row, or the query, is now.
    wanted: Notice,
    /// The state that it last passed on.
    shown: Option<State>,
    on: bool,
    /// When it last went on or off.
    since: Instant,
    /// It was on before a restart, and until this instant `on_unknown` leaves it so.
    held_until: Option<Instant>,
    /// No row has this topic any more, so it goes once it is off.
    is_left: bool,
}

pub(super) struct Sender {
    pub(super) settings: MqttOutput,
    /// The embedded broker starts with the gateway, so the first message is sent before any device
    /// is back. It has to be retained there.
    pub(super) is_embedded: bool,
    pub(super) counts: Counts,
    /// By topic.
    channels: BTreeMap<String, Channel>,
    /// A device may have run until a moment before this, so minimum times run from here.
    started: Instant,
    is_stopped: bool,
}

fn notice(subject: Subject, since: Time, report: Report, now: Time) -> Notice {
    let event = if report.state == State::Active { Event::Raise } else { Event::Clear };
    Notice::new(event, &Raised { since, subject, ..Raised::default() }, report, now)
}

impl Sender {
    /// `left_on` has the topics whose devices were on when the gateway stopped.
    pub(super) fn new(
        settings: MqttOutput,
        left_on: BTreeSet<String>,
        voice: &Voice,
        started: Instant,
    ) -> Self {
        let unknown = notice(
            Subject::default(),
            Time::default(),
            Report::unknown(Time::default()),
            Time::default(),
        );
        let is_fixed = !words(&settings.topic).any(|word| voice.vocabulary.needs_row(word));
        let fixed = is_fixed.then(|| (Filler::new(voice, &unknown).topic(&settings.topic), false));
        let channels = fixed.into_iter().chain(left_on.into_iter().map(|topic| (topic, true)));
        let channel = |on: bool| Channel {
            wanted: unknown.clone(),
            shown: None,
            on,
            since: started,
            held_until: on.then(|| started + RESTART_TAKES),
            is_left: false,
        };
        let channels = channels.map(|(topic, on)| (topic, channel(on))).collect();
        Self {
            settings,
            is_embedded: false,
            counts: Counts::default(),
            channels,
            started,
            is_stopped: false,
        }
    }

    /// Takes new payloads or times for the same topic.
    pub(super) fn retune(&mut self, settings: &MqttOutput) {
        if self.settings != *settings {
            self.settings = settings.clone();
            self.channels.values_mut().for_each(|channel| channel.shown = None);
        }
    }

    pub(super) fn left_on(&self) -> BTreeSet<String> {
        self.channels.iter().filter(|(_, it)| it.on).map(|(topic, _)| topic.clone()).collect()
    }

    /// How each topic's row stands, or the query if the topic names no key.
    fn wanted(&self, scene: &Scene<'_>) -> Vec<Notice> {
        let Scene { board, query, voice, report, directory, now, .. } = *scene;
        if !voice.vocabulary.names_key(&self.settings.topic) {
            let is_fixed =
                !words(&self.settings.topic).any(|word| voice.vocabulary.needs_row(word));
            let has_topic =
                is_fixed || report.state == State::Active && !board.latest.fields.is_empty();
            return Vec::from_iter(
                has_topic.then(|| notice(board.latest.clone(), report.since, report, now)),
            );
        }
        let is_ready = query.ticker.as_ref().is_some_and(|ticker| ticker.is_ready());
        let rows = query.rows(directory).map(|(row, cells)| {
            let state = Some(State::from(&row)).filter(|&it| is_ready || it != State::Clear);
            let subject = match board.rows.get(&Raised::id(&row.key)) {
                Some(raised) => raised.subject.clone(),
                None => Subject::of_row(query, (&row.key, cells), directory, now),
            };
            let report = Report { state: state.unwrap_or(State::Unknown), ..report };
            notice(subject, row.raised.unwrap_or(now), report, now)
        });
        rows.collect()
    }

    pub(super) fn follow(&mut self, scene: &Scene<'_>) {
        let gravity = |it: &Notice| {
            [State::Clear, State::Unknown, State::Active]
                .iter()
                .position(|&state| state == it.report.state)
        };
        let mut wanted = BTreeMap::<String, Notice>::new();
        for notice in self.wanted(scene) {
            let topic = Filler::new(scene.voice, &notice).topic(&self.settings.topic);
            // Where rows share a topic, the gravest counts.
            if wanted.get(&topic).is_none_or(|other| gravity(other) < gravity(&notice)) {
                wanted.insert(topic, notice);
            }
        }
        // A row may be missing only because its gateway has yet to report it.
        let state = if scene.board.doubt.is_some() { State::Unknown } else { State::Clear };
        for (topic, channel) in &mut self.channels {
            channel.is_left = !wanted.contains_key(topic);
            channel.wanted.report = Report { state, ..scene.report };
        }
        for (topic, wanted) in wanted {
            match (topic::check(&topic), self.channels.get_mut(&topic)) {
                (Err(error), _) => self.counts.fail(error.to_string()),
                (_, Some(channel)) => channel.wanted = wanted,
                (_, None) => {
                    let channel = Channel {
                        wanted,
                        shown: None,
                        on: false,
                        since: self.started,
                        held_until: None,
                        is_left: false,
                    };
                    self.channels.insert(topic, channel);
                }
            }
        }
    }

    /// The state that a channel has yet to pass on, whether its device is on after that, and from when.
    fn next(settings: &MqttOutput, channel: &Channel) -> Option<(State, bool, Instant)> {
        let state = match (channel.wanted.report.state, settings.on_unknown) {
            (State::Unknown, Some(rule)) if rule.is_on(channel.on) => State::Active,
            (State::Unknown, Some(_)) => State::Clear,
            (state, _) => state,
        };
        let is_said = payload(settings, state).is_some() || state != State::Unknown;
        let on = if is_said { state == State::Active } else { channel.on };
        let wait = match (channel.on, on) {
            (true, false) => settings.min_on.into(),
            (false, true) => settings.min_off.into(),
            _ => Duration::ZERO,
        };
        let due = channel.since.checked_add(wait).filter(|_| channel.shown != Some(state))?;
        let held = channel.held_until.filter(|_| !on && state != channel.wanted.report.state);
        Some((state, on, held.map_or(due, |held| held.max(due))))
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let channels = self.channels.values().filter(|_| !self.is_stopped);
        channels.filter_map(|it| Some(Self::next(&self.settings, it)?.2)).min()
    }

    /// The messages that are due.
    pub(super) fn tick(&mut self, voice: &Voice, now: Instant) -> Vec<Message> {
        let mut due = Vec::new();
        for (topic, channel) in self.channels.iter_mut().filter(|_| !self.is_stopped) {
            if let Some((state, on, _)) =
                Self::next(&self.settings, channel).filter(|it| it.2 <= now)
            {
                channel.since = if on == channel.on { channel.since } else { now };
                (channel.shown, channel.on) = (Some(state), on);
                due.push(topic.clone());
            }
        }
        let messages = Vec::from_iter(due.iter().filter_map(|topic| self.shown(topic, voice)));
        self.counts.done += messages.len() as u64;
        let rests = |it: &Channel| now - it.since < self.settings.min_off.into();
        self.channels.retain(|_, it| !it.is_left || it.shown != Some(State::Clear) || rests(it));
        messages
    }

    fn shown(&self, topic: &str, voice: &Voice) -> Option<Message> {
        let channel = self.channels.get(topic)?;
        let mut notice = channel.wanted.clone();
        notice.report.state = channel.shown?;
        Some(self.message(topic, payload(&self.settings, notice.report.state)?, (voice, &notice)))
    }

    /// The messages for the present states.
    pub(super) fn restate(&self, voice: &Voice) -> Vec<Message> {
        let topics = self.channels.keys().filter(|_| !self.is_stopped);
        topics.filter_map(|topic| self.shown(topic, voice)).collect()
    }

    fn on_each(&self, template: Option<&str>, voice: &Voice) -> Vec<Message> {
        let message = |(topic, it): (&String, &Channel)| {
            Some(self.message(topic, template?, (voice, &it.wanted)))
        };
        self.channels.iter().filter_map(message).collect()
    }

    /// The messages to publish last of all.
    pub(super) fn stop(&mut self, voice: &Voice) -> Vec<Message> {
        let messages = self.on_each(self.settings.on_stop.as_deref(), voice);
        self.channels.values_mut().for_each(|channel| channel.on &= messages.is_empty());
        self.is_stopped = true;
        messages
    }

    /// What was retained unasked must not go on switching a device once the output has gone.
    pub(super) fn on_removal(&self, voice: &Voice) -> Vec<Message> {
        let is_unasked = self.is_embedded && self.settings.retain.is_none();
        self.on_each(self.settings.on_stop.as_deref().or(is_unasked.then_some("")), voice)
    }

    fn message(&self, topic: &str, template: &str, (voice, notice): (&Voice, &Notice)) -> Message {
        let shape = if Shape::of(template) == Shape::Json { Shape::Json } else { Shape::Text };
        let retained = self.settings.retain.unwrap_or(self.is_embedded);
        Message {
            retained,
            ..Message::new(topic, Filler::new(voice, notice).body(template, shape))
        }
    }
}

fn payload(MqttOutput { active, clear, unknown, .. }: &MqttOutput, state: State) -> Option<&str> {
    match state {
        _ if active.is_none() && clear.is_none() && unknown.is_none() => Some("{state}"),
        State::Active => active.as_deref(),
        State::Clear => clear.as_deref(),
        State::Unknown => unknown.as_deref(),
    }
}
