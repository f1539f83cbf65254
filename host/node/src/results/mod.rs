//! Where results and states go: the broker, those who watch, outputs, and Home Assistant.

mod acl;
pub(crate) mod alarms;
mod archived;
pub(crate) mod broker;
mod home_assistant;
mod log;
pub(crate) mod outputs;
mod summary_entities;
mod watchers;

use std::collections::BTreeMap;
use std::time::Instant;

use isotherm_core::engine::{Engine, Numbered, Output, Report};
use isotherm_core::row::Row;
use isotherm_core::summary::Line;

use self::archived::Archived;
use self::broker::OwnBroker;
pub(crate) use self::home_assistant::Announcer;
pub use self::log::ResultLog;
use self::outputs::{Outputs, state_message};
use self::watchers::Watchers;
use crate::api::{Lines, Problem};
use crate::manifest::Manifest;
use crate::mqtt::{Event, Message};
use crate::store::{Commits, Reader, ResultQueue};

/// Everything that follows a gateway's queries.
pub(crate) struct Results {
    pub(crate) broker: OwnBroker,
    pub(crate) outputs: Outputs,
    /// By query.
    pub(crate) logs: BTreeMap<String, ResultLog>,
    archived: Archived,
    node: String,
    /// Those who follow every reading.
    recorders: Watchers,
    pub(crate) announcer: Announcer,
}

impl Results {
    pub(crate) fn new(
        manifest: &Manifest,
        spool: ResultQueue,
        commits: &Commits,
        announcer: Announcer,
        outputs: Outputs,
    ) -> Result<Self, Problem> {
        Ok(Self {
            broker: OwnBroker::new(manifest, spool, commits.filters.clone())?,
            archived: Archived::new(commits.archive.clone()),
            outputs,
            logs: BTreeMap::new(),
            node: manifest.node.clone(),
            recorders: Watchers::default(),
            announcer,
        })
    }

    pub(crate) fn configure(&mut self, manifest: &Manifest, engine: &Engine) {
        self.announcer.configure(manifest);
        self.greet_home_assistant(engine);
    }

    /// What to subscribe to.
    pub(crate) fn filter(&self) -> Option<String> {
        self.announcer.messages.as_ref().map(|it| it.filter())
    }

    /// Ends all that followed the `removed` queries, and takes up those that are new.
    pub(crate) fn follow_queries(
        &mut self,
        removed: &[String],
        manifest: &Manifest,
        engine: &Engine,
        now: Instant,
    ) {
        self.broker.notify(self.outputs.configure(manifest, engine, now));
        for name in removed {
            self.logs.remove(name);
            self.archived.end(name, engine.now());
            self.withdraw(name);
        }
        for (name, query) in engine.queries.iter() {
            if !self.logs.contains_key(name) {
                self.logs.insert(name.clone(), ResultLog::default());
                let home = self.announcer.messages.as_ref().filter(|_| query.has_state());
                self.broker.notify(home.map(|home| home.announce_query(name)));
            }
        }
    }

    fn withdraw(&mut self, query: &str) {
        let announcement = self.announcer.messages.as_ref().map(|it| it.announce_query(query));
        self.broker.notify(announcement.map(|it| Message::retained(it.topic, "")));
        self.broker.notify(self.announcer.summaries.withdraw(query));
        self.broker.notify([state_message(&self.node, query, None)]);
    }

    /// Takes what has happened on the broker.
    pub(crate) fn observe(&mut self, event: &Event, engine: &Engine) {
        self.broker.observe(event);
        match event {
            Event::Online => self.restate(engine),
            Event::Message(message)
                if self.announcer.messages.as_ref().is_some_and(|it| it.has_started(message)) =>
            {
                self.greet_home_assistant(engine);
            }
            _ => {}
        }
    }

    /// Says again all that a broker should hold, since it may have lost it.
    fn restate(&mut self, engine: &Engine) {
        let reports = engine.queries.iter().filter_map(|(name, it)| Some((name, it.report()?)));
        self.broker.notify(reports.map(|(name, it)| state_message(&self.node, name, Some(it))));
        self.broker.notify(self.outputs.restate());
        let removed =
            engine.queries.records().filter(|(name, _)| engine.queries.get(name).is_none());
        removed.for_each(|(name, _)| self.withdraw(name));
        self.greet_home_assistant(engine);
    }

    fn greet_home_assistant(&mut self, engine: &Engine) {
        self.broker.notify(self.announcer.greet(engine));
    }

    pub(crate) fn add(&mut self, result: &Numbered<'_>) {
        self.outputs.hear(result);
        if let Some(log) = self.logs.get_mut(result.query) {
            let topic = ["isotherm/", &self.node, "/results/", result.query].concat();
            let line = log.add(result);
            self.archived.add_result(result, &line);
            self.broker.spool.push(Message::new(topic, line));
        }
        if let (Some(home), Row::Summary(line @ Line { event: None, .. })) =
            (&self.announcer.messages, &result.row)
        {
            self.broker.notify(self.announcer.summaries.follow(result.query, line, home));
        }
    }

    /// Passes on a turn's states and readings.
    pub(crate) fn follow(&mut self, output: &Output, engine: &Engine, now: Instant) {
        for (name, report) in &output.states {
            self.archived.add_state(name, *report, engine.now());
            self.broker.notify([state_message(&self.node, name, Some(*report))]);
        }
        self.broker.notify(self.outputs.follow(output, engine, now));
        for arrival in &output.arrivals {
            let row = Row::Reading { reading: arrival.reading, late: false };
            let row = row.named(&engine.sensors.directory);
            self.recorders.push(|line| drop(serde_json::to_writer(line, &row)));
        }
        if output.is_second && self.broker.connection.is_online() {
            self.broker.notify(self.announcer.news(&engine.sensors));
        }
    }

    /// A stream of every reading from now on.
    pub(crate) fn record(&mut self) -> Result<Lines, Problem> {
        self.recorders.add(Vec::new())
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.recorders.is_watched()
    }

    /// Hands the broker and the watchers as much as they have room for.
    pub(crate) fn flush(&mut self, store: &Reader) {
        self.broker.flush(store);
        self.logs.values_mut().for_each(ResultLog::flush);
        self.recorders.flush();
    }

    /// Says that nothing is known from now on. Outputs are not told, or every stop would ring.
    pub(crate) fn stop(&mut self, engine: &Engine) {
        for (name, query) in engine.queries.iter().filter(|(_, it)| it.has_state()) {
            self.archived.end(name, engine.now());
            let unknown = Report::unknown(engine.now());
            let report = query.report().filter(|it| it.state == unknown.state).unwrap_or(unknown);
            self.broker.notify([state_message(&self.node, name, Some(report))]);
        }
    }
}
