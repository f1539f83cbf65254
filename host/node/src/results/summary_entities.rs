//! Gives Home Assistant a sensor for each column of each row of a summary.

use std::collections::BTreeMap;
use std::sync::Arc;

use isotherm_core::summary::{Heading, Key, Line};

use super::outputs::HomeAssistant;
use crate::mqtt::Message;

/// The most sensors that one summary is given. Home Assistant grows slow with many more.
const MAX_ENTITIES: usize = 2000;

/// What has been announced, by query.
#[derive(Default)]
pub(super) struct SummaryEntities(BTreeMap<String, Announced>);

struct Announced {
    heading: Arc<Heading>,
    /// For each row and column: its announcement, and the topic of its value.
    entities: BTreeMap<(Key, usize), (Message, String)>,
}

impl SummaryEntities {
    /// The values of a summary's row, each after its announcement if it is new.
    pub(super) fn follow(
        &mut self,
        query: &str,
        line: &Line,
        home: &HomeAssistant,
    ) -> Vec<Message> {
        let is_edited = self.0.get(query).is_some_and(|it| it.heading != line.heading);
        let mut messages = if is_edited { self.withdraw(query) } else { Vec::new() };
        let fresh = || Announced { heading: line.heading.clone(), entities: BTreeMap::new() };
        let entities = &mut self.0.entry(query.to_owned()).or_insert_with(fresh).entities;
        for (column, cell) in line.cells.iter().enumerate() {
            let entity = (line.key.clone(), column);
            if !entities.contains_key(&entity) && entities.len() < MAX_ENTITIES {
                let announced = home.announce_column(query, line, column);
                messages.push(announced.0.clone());
                entities.insert(entity.clone(), announced);
            }
            messages
                .extend(entities.get(&entity).map(|(_, topic)| HomeAssistant::cell(topic, cell)));
        }
        messages
    }

    /// Every announcement again.
    pub(super) fn announcements(&self) -> impl Iterator<Item = Message> {
        self.0
            .values()
            .flat_map(|it| it.entities.values())
            .map(|(announcement, _)| announcement.clone())
    }

    /// Deletes the sensors of `query`, and their values.
    pub(super) fn withdraw(&mut self, query: &str) -> Vec<Message> {
        let entities = self.0.remove(query).into_iter().flat_map(|it| it.entities.into_values());
        let topics = entities.flat_map(|(announcement, value)| [announcement.topic, value]);
        topics.map(|topic| Message::retained(topic, "")).collect()
    }
}
