//! Queries' states, and the pins, webhooks and messages that follow them.
//!
//! [`Outputs::configure`] takes the manifest and [`Outputs::follow`] each state; both hand back the
//! messages to publish. [`Outputs::tick`] switches pins that had to wait, when
//! [`Outputs::deadline`] comes. None of these blocks. Outputs see states and never results, so a
//! late result switches nothing.

mod follower;
mod gpio;
mod home_assistant;
mod mqtt;
mod state;
#[cfg(test)]
mod tests;
mod webhook;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use isotherm_core::Time;
use isotherm_core::engine::{Report, State};
use isotherm_hardware::Buses;
use serde::{Deserialize, Serialize};

pub(crate) use home_assistant::HomeAssistant;
pub(crate) use state::state_message;

use crate::manifest::{BrokerChoice, Manifest, Output};
use crate::mqtt::Message;
use follower::Follower;
use mqtt::Sender;
use state::Change;

/// How long a stopping node waits for its webhooks.
const CLOSE_WITHIN: Duration = Duration::from_secs(2);

/// What an output has done since it was configured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counts {
    /// Switchings, posts that were accepted, or messages.
    pub(crate) done: u64,
    /// Attempts that failed.
    pub(crate) failures: u64,
    /// Changes that were given up, or pushed out of a full queue.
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OutputStatus {
    /// The query that it follows.
    pub(crate) query: String,
    /// Its place among that query's outputs, from 0.
    pub(crate) index: usize,
    /// `gpio`, `webhook` or `mqtt`.
    pub(crate) kind: String,
    /// The pin, the URL's host, or the topic.
    pub(crate) target: String,
    /// Whether a pin is on; none for other kinds, and for a pin that cannot be opened.
    pub(crate) on: Option<bool>,
    /// What it has done.
    pub(crate) counts: Counts,
}

#[derive(Default)]
struct Group {
    followers: Vec<Follower>,
    report: Option<Report>,
}

/// Every output of a node. Dropping it turns every pin off.
pub(crate) struct Outputs {
    buses: Buses,
    node: String,
    /// By query.
    groups: BTreeMap<String, Group>,
}

impl Outputs {
    /// No outputs yet.
    pub(crate) fn new(buses: Buses) -> Self {
        Self { buses, node: String::new(), groups: BTreeMap::new() }
    }

    /// Drives the outputs of `manifest` from now on. Those that stay are not disturbed, and new
    /// ones take up their query's last state.
    pub(crate) fn configure(&mut self, manifest: &Manifest, now: Instant) -> Vec<Message> {
        self.node.clone_from(&manifest.node);
        let is_embedded = matches!(manifest.broker, BrokerChoice::Embedded(_));
        let is_used = |topic: &str| {
            let mut outputs = manifest.queries.iter().flat_map(|query| &query.outputs);
            outputs.any(|output| matches!(output, Output::Mqtt(mqtt) if mqtt.topic == topic))
        };
        let removed = self.senders().filter(|(sender, ..)| !is_used(&sender.settings.topic));
        let mut messages = Vec::from_iter(removed.filter_map(|(it, last, _)| it.on_removal(last)));
        // All that goes, goes first, so that a pin can move from one query to another.
        self.groups.retain(|name, group| {
            let Some(query) = manifest.queries.iter().find(|query| query.name == *name) else {
                return false;
            };
            group.followers.retain(|old| query.outputs.iter().any(|new| old.can_become(new)));
            true
        });
        for query in &manifest.queries {
            let group = self.groups.entry(query.name.clone()).or_default();
            let mut old = std::mem::take(&mut group.followers);
            for output in &query.outputs {
                let follower = match old.iter().position(|old| old.can_become(output)) {
                    Some(index) => old.swap_remove(index),
                    None => Follower::new(output, &self.buses, now),
                };
                group.followers.push(follower.retuned(output, is_embedded));
            }
            if let Some(report) = group.report {
                messages.extend(self.follow(&query.name, report, now));
            }
        }
        messages
    }

    /// Says that `query` was active when the node last stopped, so that its webhooks tell of the
    /// first state now, even a quiet one.
    pub(crate) fn was_active(&mut self, query: &str) {
        let followers = self.groups.get_mut(query).into_iter().flat_map(|g| &mut g.followers);
        followers.for_each(Follower::owe_news);
    }

    /// Takes a query's state. It may be given as often as is handy: only a change has any effect.
    pub(crate) fn follow(&mut self, query: &str, report: Report, now: Instant) -> Vec<Message> {
        let Some(group) = self.groups.get_mut(query) else { return Vec::new() };
        group.report = Some(report);
        let change = Change { node: &self.node, query, report };
        group.followers.iter_mut().filter_map(|f| f.follow(change, &self.buses, now)).collect()
    }

    /// The messages for the present states, to publish whenever the broker is back.
    pub(crate) fn restate(&self) -> Vec<Message> {
        let reported = self.senders().filter(|&(.., is_reported)| is_reported);
        reported.filter_map(|(sender, last, _)| sender.message(last)).collect()
    }

    /// The messages to publish last of all.
    pub(crate) fn on_stop(&self) -> Vec<Message> {
        self.senders().filter_map(|(sender, last, _)| sender.on_stop(last)).collect()
    }

    /// Each MQTT output, its query's state, and whether that has been reported yet.
    fn senders(&self) -> impl Iterator<Item = (&Sender, Change<'_>, bool)> {
        self.groups.iter().flat_map(|(query, group)| {
            let unknown = Report::unknown(Time::default());
            let last = Change { node: &self.node, query, report: group.report.unwrap_or(unknown) };
            let senders = group.followers.iter().filter_map(Follower::sender);
            senders.map(move |sender| (sender, last, group.report.is_some()))
        })
    }

    fn followers(&self) -> impl Iterator<Item = &Follower> {
        self.groups.values().flat_map(|group| &group.followers)
    }

    /// When [`Self::tick`] next has something to do.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.followers().filter_map(Follower::deadline).min()
    }

    /// Switches the pins whose minimum times are over, and tries again those that did not open.
    pub(crate) fn tick(&mut self, now: Instant) {
        for follower in self.groups.values_mut().flat_map(|group| &mut group.followers) {
            follower.tick(&self.buses, now);
        }
    }

    /// How each output is doing.
    pub(crate) fn status(&self) -> Vec<OutputStatus> {
        let of_group = |(query, group): (&String, &Group)| {
            Vec::from_iter(group.followers.iter().zip(0..).map(|(f, index)| f.status(query, index)))
        };
        self.groups.iter().flat_map(of_group).collect()
    }

    /// Turns every pin off, and blocks for up to two seconds while webhooks make a last attempt.
    pub(crate) fn close(self) {
        let followers = self.groups.into_values().flat_map(|group| group.followers);
        let posters = Vec::from_iter(followers.filter_map(Follower::into_poster));
        let deadline = Instant::now() + CLOSE_WITHIN;
        posters.iter().for_each(|poster| poster.stop_retrying());
        posters.iter().for_each(|poster| poster.wait_until_idle(deadline));
    }
}
