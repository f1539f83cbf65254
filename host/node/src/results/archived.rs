//! Gives the archive what queries say.

use std::collections::BTreeMap;
use std::sync::Arc;

use isotherm_archive::{Archive, Line, LineKind};
use isotherm_core::Time;
use isotherm_core::engine::{Numbered, Report, State};
use serde_json::json;

use crate::api::{Action, StateChange};
use crate::history::ACTIONS;

pub(super) struct Archived {
    archive: Arc<Archive>,
    /// The last state that was archived of each query.
    states: BTreeMap<String, State>,
}

impl Archived {
    pub(super) fn new(archive: Arc<Archive>) -> Self {
        Self { archive, states: BTreeMap::new() }
    }

    pub(super) fn add_result(&self, result: &Numbered<'_>, json: &[u8]) {
        let (time, text) = (result.row.time(), String::from_utf8_lossy(json).into_owned());
        self.archive.add_line(result.query, Line { time, kind: LineKind::Result, text });
    }

    /// Keeps a change of state, but not one of the count alone.
    pub(super) fn add_state(&mut self, query: &str, report: Report, time: Time) {
        if self.states.insert(query.to_owned(), report.state) != Some(report.state) {
            let text = json!(StateChange { time, report }).to_string();
            self.archive.add_line(query, Line { time, kind: LineKind::State, text });
        }
    }

    pub(super) fn add_action(&self, action: &Action) {
        let (time, text) = (action.time, json!(action).to_string());
        self.archive.add_line(ACTIONS, Line { time, kind: LineKind::Action, text });
    }

    /// Nothing is known of a query once it has been removed, or the gateway has stopped.
    pub(super) fn end(&mut self, query: &str, time: Time) {
        if self.states.contains_key(query) {
            self.add_state(query, Report::unknown(time), time);
            self.states.remove(query);
        }
    }
}
