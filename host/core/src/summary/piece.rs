//! What one gateway works out for another: a finished row, or its own share of a row's states.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::line::{AlarmEvent, Cell, Key, Line};
use super::state::State;
use crate::query::summary::Summary;
use crate::{Directory, Time};

/// One row at one tick, as far as one gateway's sensors go. Everything in it is by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub(super) tick: Time,
    pub(super) key: Key,
    /// A limit left no room for some of its readings.
    pub(super) partial: bool,
    pub(super) content: Content<Arc<str>>,
}

/// `S` is what stands for a sensor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Content<S> {
    Finished(Option<AlarmEvent>, Vec<Cell>),
    /// One for each of the plan's aggregates.
    States(Vec<Option<State<S>>>),
}

impl From<Line> for Piece {
    fn from(Line { tick, key, partial, event, cells, .. }: Line) -> Self {
        Self { tick, key, partial, content: Content::Finished(event, cells) }
    }
}

impl Piece {
    /// Whether `plan` could have given it. It has come from outside.
    pub(super) fn suits(&self, plan: &Summary) -> bool {
        let fits = |(at, state): (usize, &Option<State<_>>)| {
            state.as_ref().is_none_or(|state| state.fold() == Some(plan.slots.fold(at)))
        };
        self.key.len() == plan.rows.keys().len()
            && match &self.content {
                Content::Finished(event, cells) => {
                    event.is_some() == plan.alarm.is_some() && cells.len() == plan.columns.len()
                }
                Content::States(states) => {
                    plan.alarm.is_none()
                        && states.len() == plan.slots.aggregates.len()
                        && states.iter().enumerate().all(fits)
                }
            }
    }
}

/// What other gateways have given for one row at one tick.
pub(super) struct Foreign {
    pub(super) partial: bool,
    pub(super) content: Content<crate::SensorId>,
}

/// Other gateways' pieces that wait for their tick.
#[derive(Default)]
pub(super) struct Pieces {
    waiting: BTreeMap<(Time, Key), Foreign>,
}

impl Pieces {
    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn earliest(&self) -> Time {
        self.waiting.first_key_value().map_or(Time::MAX, |((tick, _), _)| *tick)
    }

    /// Takes a piece that [suits](Piece::suits) the plan, and merges it with others of its row.
    pub(super) fn add(
        &mut self,
        Piece { tick, key, partial, content }: Piece,
        directory: &mut Directory,
    ) {
        let mut numbered = |state: Option<State<Arc<str>>>| {
            state?.with_sensor(|it| directory.add_sensor(&it).ok())
        };
        let content = match content {
            Content::Finished(event, cells) => Content::Finished(event, cells),
            Content::States(states) => {
                Content::States(states.into_iter().map(&mut numbered).collect())
            }
        };
        match (self.waiting.get_mut(&(tick, key.clone())), content) {
            (
                Some(Foreign { partial: any, content: Content::States(all) }),
                Content::States(more),
            ) => {
                *any |= partial;
                for (all, more) in all.iter_mut().zip(more) {
                    *all = State::merged(all.take().into_iter().chain(more), directory);
                }
            }
            (_, content) => _ = self.waiting.insert((tick, key), Foreign { partial, content }),
        }
    }

    /// Takes out the next piece that is due at `tick`.
    pub(super) fn pop(&mut self, tick: Time) -> Option<(Key, Foreign)> {
        let ((_, key), foreign) =
            self.waiting.first_entry().filter(|it| it.key().0 <= tick)?.remove_entry();
        Some((key, foreign))
    }
}
