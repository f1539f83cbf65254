//! Decides what one webhook has to tell, from what it has told before. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use isotherm_core::engine::{Report, State};
use isotherm_core::summary::AlarmEvent;
use isotherm_core::{Span, Time};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::notice::{Event, Notice};
use super::{RESTART_TAKES, Scene};
use crate::manifest::Pace;
use crate::results::alarms::{Cause, Change, Raised, Subject};

/// An event that took longer than this to come from its gateway keeps its own time.
const FRESH_FOR: Span = Span::from_secs(120);

/// How far one row has been told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Told {
    /// Not yet. Its wait for an acknowledgement runs from this time.
    Waiting(Time),
    /// It was last posted at this time.
    Posted(Time),
    /// It was posted, and has been muted since.
    Muted,
    /// It was posted, and has cleared while it was muted.
    Cleared(Box<Change>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Teller {
    /// By [`Raised::id`].
    rows: BTreeMap<String, Told>,
    /// What it has said is silent, until it says that all is back.
    outage: Option<BTreeSet<Cause>>,
    /// Whether the query has been anything but `unknown` since the gateway started.
    #[serde(skip)]
    has_known: bool,
    #[serde(skip)]
    restarted: Option<Instant>,
}

impl Teller {
    /// Says that the gateway has just restarted.
    pub(super) fn resume(&mut self, now: Instant) {
        self.restarted = Some(now);
    }

    /// Takes `row` as told.
    pub(super) fn assume(&mut self, row: &Raised, now: Time) {
        self.rows.insert(Raised::id(&row.key), Told::Posted(now));
    }

    /// What is to be told of `changes`, and of how things stand.
    pub(super) fn tell(
        &mut self,
        changes: &[Change],
        scene: &Scene<'_>,
        pace: Pace,
    ) -> Vec<Notice> {
        self.has_known |= scene.report.state != State::Unknown;
        let mut notices = Vec::new();
        for change in changes {
            let time = if scene.now - change.time > FRESH_FOR { change.time } else { scene.now };
            let notice = match change.event {
                AlarmEvent::Raise => self.follow(&change.row, scene, pace),
                AlarmEvent::Clear => self.clear(change, scene),
            };
            notices.extend(notice.map(|notice| Notice { time, ..notice }));
        }
        notices.extend(scene.board.rows.values().filter_map(|row| self.follow(row, scene, pace)));
        let held = self.rows.values().filter_map(|told| match told {
            Told::Cleared(change) if !scene.muting.covers(&change.row.sensors) => {
                Some(change.clone())
            }
            _ => None,
        });
        let held = Vec::from_iter(held);
        notices.extend(held.iter().filter_map(|change| self.clear(change, scene)));
        let news = match scene.board.doubt {
            Some(_) => self.of_outage(scene, pace),
            None => self.of_recovery(scene, !notices.is_empty()),
        };
        notices.extend(news);
        notices
    }

    fn follow(&mut self, row: &Raised, scene: &Scene<'_>, pace: Pace) -> Option<Notice> {
        let (now, is_muted) = (scene.now, scene.muting.covers(&row.sensors));
        let told = self.rows.entry(Raised::id(&row.key)).or_insert(Told::Waiting(now));
        let has_passed = |since: &mut Time, wait: Span| {
            // The clock may have stepped back.
            *since = now.min(*since);
            now - *since >= wait
        };
        let event = match told {
            Told::Waiting(since) if is_muted => {
                *since = now;
                None
            }
            Told::Waiting(since) => {
                let is_due = pace.after.is_none_or(|it| !row.acknowledged && has_passed(since, it));
                is_due.then_some(Event::Raise)
            }
            _ if is_muted => {
                *told = Told::Muted;
                None
            }
            Told::Posted(at) => {
                let is_due = !row.acknowledged && pace.repeat.is_some_and(|it| has_passed(at, it));
                is_due.then_some(Event::Repeat)
            }
            Told::Muted | Told::Cleared(_) => {
                *told = Told::Posted(now);
                (!row.acknowledged).then_some(Event::Repeat)
            }
        }?;
        *told = Told::Posted(now);
        // It may have cleared again within this same turn.
        let state = if row.doubt.is_none() { State::Active } else { scene.report.state };
        Some(Notice::new(event, row, Report { state, ..scene.report }, now))
    }

    fn clear(&mut self, change: &Change, scene: &Scene<'_>) -> Option<Notice> {
        let (id, row) = (Raised::id(&change.row.key), &change.row);
        self.rows.remove(&id).filter(|told| !matches!(told, Told::Waiting(_)))?;
        if scene.muting.covers(&row.sensors) {
            self.rows.insert(id, Told::Cleared(change.clone().into()));
            return None;
        }
        Some(Notice { doubt: None, ..Notice::new(Event::Clear, row, scene.report, scene.now) })
    }

    fn of_outage(&mut self, scene: &Scene<'_>, pace: Pace) -> Option<Notice> {
        let Scene { board, muting, now, .. } = scene;
        let is_starting = !self.has_known && self.rows.is_empty() && pace.unknown_after.is_none();
        let is_restarting = self.restarted.is_some_and(|it| scene.instant < it + RESTART_TAKES);
        if is_starting || is_restarting || muting.is_whole {
            return None;
        }
        self.outage.iter_mut().for_each(|told| told.retain(|it| board.outage.contains_key(it)));
        let is_muted = |cause: &Cause| matches!(cause, Cause::Sensor(id) if muting.covers([id]));
        let (muted, heard): (Vec<_>, Vec<_>) = board.outage.iter().partition(|it| is_muted(it.0));
        if !muted.is_empty() && heard.iter().all(|(cause, _)| **cause == Cause::State) {
            return None;
        }
        let wait = pace.unknown_after.max(pace.after).unwrap_or_default();
        let is_news = |&(cause, &since): &(&Cause, &Time)| {
            let is_untold = match (cause, &self.outage) {
                (Cause::State, told) => told.is_none(),
                (_, told) => {
                    pace.unknown_after.is_some()
                        && told.as_ref().is_none_or(|it| !it.contains(cause))
                }
            };
            is_untold
                && *now - since >= wait
                && (pace.after.is_none() || !board.acknowledged.contains(cause))
        };
        heard.iter().copied().find(is_news)?;
        let silent = Vec::from_iter(heard.iter().map(|&(cause, _)| cause.clone()));
        self.outage = Some(silent.iter().cloned().collect());
        let row = Raised {
            since: heard.iter().map(|&(_, &since)| since).min().unwrap_or(*now),
            subject: subject_of(&silent, scene),
            doubt: board.doubt.clone(),
            ..Raised::default()
        };
        Some(Notice { silent, ..Notice::new(Event::Unknown, &row, scene.report, *now) })
    }

    /// An older form tells the state that it has come back to, unless it `has_just` done so.
    fn of_recovery(&mut self, scene: &Scene<'_>, has_just: bool) -> Option<Notice> {
        let silent = Vec::from_iter(self.outage.take_if(|_| !scene.muting.is_whole)?);
        let rowless =
            Raised { since: scene.now, subject: subject_of(&silent, scene), ..Raised::default() };
        let (event, row) = match scene.board.rows.values().next() {
            _ if scene.voice.vocabulary.is_alarm => (Event::Known, &rowless),
            _ if has_just => return None,
            Some(row) => {
                self.assume(row, scene.now);
                (Event::Raise, row)
            }
            None => (Event::Known, &rowless),
        };
        Some(Notice::new(event, row, scene.report, scene.now))
    }
}

/// The keys and tags that the silent sensors have in common, so that a URL can still choose a phone.
fn subject_of(silent: &[Cause], Scene { directory, voice, .. }: &Scene<'_>) -> Subject {
    let sensors = Vec::from_iter(silent.iter().filter_map(|cause| match cause {
        Cause::Sensor(id) => directory.find_sensor(id),
        _ => None,
    }));
    let mut subject = Subject::of_sensors(&sensors, directory);
    for key in &voice.vocabulary.keys {
        let value = match (&**key, &*sensors) {
            ("sensor", &[only]) => Some(directory.name(only)),
            _ => subject.tags.get(key).map(String::as_str),
        };
        subject.fields.extend(value.map(|value| (key.clone(), json!(value))));
    }
    subject
}
