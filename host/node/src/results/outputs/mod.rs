//! The pins, webhooks and messages that follow queries.
//!
//! ```text
//! results, states -> board -> teller -> notices -> queue -> post     a webhook
//!                          -> channels -> messages                   an MQTT output
//!                          -> switch                                 a pin
//! ```
//!
//! [`Outputs::hear`] takes each result, and [`Outputs::follow`] ends each turn. Neither blocks.

mod fill;
mod gpio;
mod group;
mod home_assistant;
mod mqtt;
mod notice;
mod post;
mod state;
mod teller;
#[cfg(test)]
mod tests;
mod trial;
mod webhook;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use isotherm_core::engine::{self, Engine, Numbered, Report, RunningQuery};
use isotherm_core::{Directory, Time};
use isotherm_hardware::Buses;

use self::group::{Group, Stored};
pub(crate) use self::home_assistant::HomeAssistant;
use self::notice::Voice;
pub(crate) use self::state::state_message;
pub(crate) use self::trial::Trial;
use self::webhook::Poster;
pub(crate) use self::webhook::{Transport, over_the_web};
use super::alarms::{Board, Muting, Silences};
use crate::api::Silence;
use crate::manifest::template::Vocabulary;
use crate::manifest::{BrokerChoice, Manifest, Output};
use crate::mqtt::Message;
use crate::store::{Changes, Store, StoreError};

/// What the documents are called: one for each query, and one with the silences.
const OF_QUERY: &str = "outputs/";
const SILENCES: &str = "silences";
/// For this long after a restart `unknown` is no news, since links and sensors are still coming back.
const RESTART_TAKES: Duration = Duration::from_secs(15);
/// How long a stopping gateway waits for its webhooks.
const FINISH_WITHIN: Duration = Duration::from_secs(2);

/// What an output has done since it was configured.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    /// Switchings, posts that were accepted, or messages.
    pub(crate) done: u64,
    /// Attempts that failed.
    pub(crate) failures: u64,
    /// Notices that were refused, or pushed out of a full queue.
    pub(crate) dropped: u64,
    /// Why the latest attempt failed; none if it worked.
    pub(crate) problem: Option<String>,
}

impl Counts {
    fn fail(&mut self, problem: String) {
        if self.problem.as_ref() != Some(&problem) {
            tracing::warn!("an output failed: {problem}");
        }
        self.failures += 1;
        self.problem = Some(problem);
    }
}

/// How one output is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OutputStatus {
    /// The query that it follows.
    pub(crate) query: String,
    /// Its kind, and its pin, its URL's host or its topic.
    pub(crate) name: String,
    /// Whether a pin is on; none for other kinds, and for a pin that cannot be opened.
    pub(crate) on: Option<bool>,
    /// How many notices a webhook has yet to post.
    pub(crate) waiting: usize,
    pub(crate) counts: Counts,
}

/// How one query stands in this turn.
#[derive(Clone, Copy)]
struct Scene<'a> {
    voice: &'a Voice,
    board: &'a Board,
    query: &'a RunningQuery,
    report: Report,
    muting: &'a Muting<'a>,
    directory: &'a Directory,
    now: Time,
    instant: Instant,
}

/// Every output of a node. Dropping it turns every pin off.
pub(crate) struct Outputs {
    buses: Buses,
    transport: Transport,
    /// Of each query that has a state.
    groups: BTreeMap<String, Group>,
    silences: Silences,
    /// What the last run left, until the first queries are known.
    stored: Option<BTreeMap<String, Stored>>,
    /// The queries to catch up with at the end of this turn.
    touched: BTreeSet<String>,
    /// The queries with outputs that wait for a time or an answer.
    busy: BTreeSet<String>,
    /// What is to be stored, beside the groups.
    unsaved: Changes,
    are_silences_unsaved: bool,
    /// What has been logged of the templates.
    warnings: Vec<String>,
}

impl Outputs {
    /// No outputs yet, but what the last run stored of them.
    pub(crate) fn open(
        store: &Store,
        buses: Buses,
        transport: Transport,
    ) -> Result<Self, StoreError> {
        let mut silences = Silences::default();
        for silence in store.document::<Vec<Silence>>(SILENCES)?.unwrap_or_default() {
            silences.add(silence).map_err(|problem| store.damaged(problem.message))?;
        }
        let stored = Some(store.documents(OF_QUERY)?.into_iter().collect());
        let (groups, touched, busy, unsaved, are_silences_unsaved, warnings) = Default::default();
        Ok(Self {
            buses,
            transport,
            groups,
            silences,
            stored,
            touched,
            busy,
            unsaved,
            are_silences_unsaved,
            warnings,
        })
    }

    /// Follows the engine's queries with the outputs of `manifest` from now on, and gives the last
    /// messages of those that go.
    pub(crate) fn configure(
        &mut self,
        manifest: &Manifest,
        engine: &Engine,
        now: Instant,
    ) -> Vec<Message> {
        let has_state = |name: &str| engine.queries.get(name).is_some_and(RunningQuery::has_state);
        let entries = manifest.queries.iter().filter(|entry| has_state(&entry.name));
        let entries = BTreeMap::from_iter(entries.map(|entry| (&*entry.name, entry)));
        let outputs = |name: &str| entries.get(name).map_or(&[][..], |entry| &entry.outputs);
        let is_used = |topic: &str| {
            let mut outputs = entries.values().flat_map(|entry| &entry.outputs);
            outputs.any(|output| matches!(output, Output::Mqtt(mqtt) if mqtt.topic == topic))
        };
        // All that goes, goes first, so that a pin can move from one query to another.
        let groups = self.groups.iter_mut();
        let messages =
            groups.flat_map(|(name, group)| group.dismiss(outputs(name), is_used)).collect();
        let mut gone =
            Vec::from_iter(self.groups.extract_if(.., |name, _| !has_state(name)).map(|it| it.0));

        let is_embedded = matches!(manifest.broker, BrokerChoice::Embedded(_));
        let (mut stored, mut warnings) = (self.stored.take(), Vec::new());
        let active = engine.queries.records().filter(|(_, record)| record.was_active);
        let active = BTreeSet::from_iter(active.map(|(name, _)| name));
        for (name, RunningQuery { query, .. }) in
            engine.queries.iter().filter(|it| it.1.has_state())
        {
            let voice = Voice {
                node: manifest.node.clone(),
                query: name.clone(),
                vocabulary: Vocabulary::of(query),
                zone: query
                    .summary()
                    .and_then(|it| it.zone.as_ref())
                    .unwrap_or(engine.zone())
                    .clone(),
            };
            let group =
                self.groups.entry(name.clone()).or_insert_with(|| Group::new(voice.clone()));
            group.voice = voice;
            group.configure(outputs(name), is_embedded, &self.buses, now);
            if let Some(stored) = &mut stored {
                group.resume(stored.remove(name), active.contains(name), (engine.now(), now));
            }
            warnings
                .extend(entries.get(&**name).into_iter().flat_map(|entry| entry.warnings(query)));
            self.touched.insert(name.clone());
        }
        gone.extend(stored.into_iter().flat_map(BTreeMap::into_keys));
        gone.iter().for_each(|name| self.unsaved.remove(format!("{OF_QUERY}{name}")));
        warnings
            .iter()
            .filter(|it| !self.warnings.contains(it))
            .for_each(|it| tracing::warn!("{it}"));
        self.warnings = warnings;
        messages
    }

    pub(crate) fn hear(&mut self, result: &Numbered<'_>) {
        let is_news =
            self.groups.get_mut(result.query).is_some_and(|it| it.board.hear(&result.row));
        if is_news && !self.touched.contains(result.query) {
            self.touched.insert(result.query.to_owned());
        }
    }

    /// Ends a turn, and gives the messages to publish.
    pub(crate) fn follow(
        &mut self,
        output: &engine::Output,
        engine: &Engine,
        now: Instant,
    ) -> Vec<Message> {
        self.touched.extend(output.states.iter().map(|(name, _)| name.clone()));
        if output.is_second {
            self.are_silences_unsaved |= self.silences.end(|it| it.until <= engine.now()) > 0;
            let restless = self.groups.iter().filter(|(_, group)| group.is_restless(engine));
            self.touched.extend(restless.map(|(name, _)| name.clone()));
        }
        for name in std::mem::take(&mut self.touched) {
            let Some(group) = self.groups.get_mut(&name) else { continue };
            group.follow(engine, &self.silences, &self.buses, now);
            self.busy.extend(group.has_devices().then_some(name));
        }
        self.tick((engine.now(), now))
    }

    /// Does what is due, and gives the messages to publish.
    fn tick(&mut self, now: (Time, Instant)) -> Vec<Message> {
        let mut messages = Vec::new();
        self.busy.retain(|name| {
            self.groups.get_mut(name).is_some_and(|group| {
                messages.extend(group.tick(&self.buses, &self.transport, now));
                group.deadline().is_some() || group.posters().any(|poster| poster.is_posting())
            })
        });
        messages
    }

    fn busy(&self) -> impl Iterator<Item = &Group> {
        self.busy.iter().filter_map(|name| self.groups.get(name))
    }

    /// When [`Self::follow`] next has something to do, unless a webhook is answered before.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.busy().filter_map(Group::deadline).min()
    }

    fn is_posting(&self) -> bool {
        self.busy().flat_map(Group::posters).any(|poster| poster.is_posting())
    }

    /// The messages for the present states, to publish whenever the broker is back.
    pub(crate) fn restate(&self) -> Vec<Message> {
        self.groups.values().flat_map(Group::restate).collect()
    }

    /// Turns every pin off, and gives the messages to publish last of all. Webhooks go on.
    pub(crate) fn stop(&mut self) -> Vec<Message> {
        self.groups.values_mut().flat_map(Group::stop).collect()
    }

    /// Gives webhooks a moment to post what they have. The rest waits for the next start.
    pub(crate) async fn finish(&mut self, now: Time) {
        self.groups.values_mut().flat_map(Group::posters_mut).for_each(Poster::hurry);
        let deadline = Instant::now() + FINISH_WITHIN;
        loop {
            self.tick((now, Instant::now()));
            if !self.is_posting() || Instant::now() >= deadline {
                return;
            }
            tokio::time::sleep(FINISH_WITHIN / 200).await;
        }
    }

    /// Whether a crash now would lose a post, or make one twice.
    pub(crate) fn is_pressing(&self) -> bool {
        self.groups.values().any(|group| group.is_unsaved && group.posters().next().is_some())
    }

    /// What has changed. Store it with the engine, so that the two agree after a crash.
    pub(crate) fn save(&mut self) -> Changes {
        let mut changes = std::mem::take(&mut self.unsaved);
        for (name, group) in self.groups.iter_mut().filter(|(_, group)| group.is_unsaved) {
            changes.put(format!("{OF_QUERY}{name}"), &group.stored());
            group.is_unsaved = false;
        }
        if std::mem::take(&mut self.are_silences_unsaved) {
            changes.put(SILENCES, &self.silences.list());
        }
        changes
    }

    pub(crate) fn boards(&self) -> impl Iterator<Item = (&String, &Board)> {
        self.groups.iter().map(|(name, group)| (name, &group.board))
    }

    pub(crate) fn board_mut(&mut self, query: &str) -> Option<&mut Board> {
        let group = self.groups.get_mut(query)?;
        group.is_unsaved = true;
        Some(&mut group.board)
    }

    pub(crate) fn silences(&self) -> &Silences {
        &self.silences
    }

    pub(crate) fn silences_mut(&mut self) -> &mut Silences {
        self.are_silences_unsaved = true;
        &mut self.silences
    }

    /// A sample for each webhook of a query.
    pub(crate) fn trial(&self, query: &str, engine: &Engine) -> Trial {
        self.groups.get(query).map(|group| Trial::of(group, engine)).unwrap_or_default()
    }

    /// How each output is doing.
    pub(crate) fn status(&self) -> Vec<OutputStatus> {
        self.groups.values().flat_map(Group::status).collect()
    }
}
