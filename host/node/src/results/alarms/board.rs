//! One query's raised rows, and who is silent. A query of an older form has one row, without a key,
//! from when it is `active` until it is `clear`.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use isotherm_core::engine::{Report, RunningQuery, State, UnknownReason};
use isotherm_core::row::{Row, Sign};
use isotherm_core::summary::{AlarmEvent, Key, Line};
use isotherm_core::{Directory, SensorId, Time};
use serde::{Deserialize, Serialize};

use super::Subject;

/// A row that is raised.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Raised {
    pub(crate) key: Key,
    pub(crate) since: Time,
    /// With its present values.
    pub(crate) subject: Subject,
    /// The ids of those that it is about.
    pub(crate) sensors: BTreeSet<String>,
    pub(crate) acknowledged: bool,
    pub(crate) doubt: Option<String>,
}

/// A row has been raised, or has cleared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) event: AlarmEvent,
    pub(crate) time: Time,
    pub(crate) row: Raised,
}

/// Why something is not known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cause {
    /// The query's state is `unknown`, for whatever reason.
    State,
    Gateway(String),
    Sensor(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Board {
    /// By [`Raised::id`].
    pub(crate) rows: BTreeMap<String, Raised>,
    /// The event or result that last changed something.
    pub(crate) latest: Subject,
    /// Each with when it was first seen.
    #[serde(skip)]
    pub(crate) outage: BTreeMap<Cause, Time>,
    /// Those of them that someone has acknowledged.
    pub(crate) acknowledged: BTreeSet<Cause>,
    /// Why the query cannot be sure, if it cannot.
    #[serde(skip)]
    pub(crate) doubt: Option<String>,
    #[serde(skip)]
    heard: Heard,
}

/// What the query has said since the board last looked.
#[derive(Clone, Default)]
struct Heard {
    events: Vec<Line>,
    /// The first and the last result that found something.
    found: Option<(Row, Row)>,
    /// The last that says that something is over.
    ended: Option<Row>,
    /// All that results have named since the query was last clear.
    sensors: HashSet<SensorId>,
    has_new_sensor: bool,
}

impl Raised {
    /// What tells the row with `key` from others, as text.
    pub(crate) fn id(key: &Key) -> String {
        serde_json::json!(key).to_string()
    }
}

fn sensors_in(result: &Row) -> impl Iterator<Item = SensorId> {
    let (pair, members) = match result {
        Row::Reading { reading, .. } => ([Some(reading.sensor), None], &[][..]),
        Row::Pair(pair) => ([Some(pair.i.sensor), Some(pair.j.sensor)], &[][..]),
        Row::Phenomenon(change) => ([None; 2], &*change.members),
        Row::Summary(_) => ([None; 2], &[][..]),
    };
    pair.into_iter().flatten().chain(members.iter().copied())
}

fn names(sensors: impl IntoIterator<Item = SensorId>, directory: &Directory) -> BTreeSet<String> {
    sensors.into_iter().map(|sensor| directory.name(sensor).to_owned()).collect()
}

impl Board {
    /// Takes one of the query's results, and says whether the board should be updated at once.
    pub(crate) fn hear(&mut self, result: &Row) -> bool {
        let heard = &mut self.heard;
        match result {
            Row::Summary(line) => heard.events.push(line.clone()),
            Row::Reading { late: true, .. } => {}
            Row::Pair(pair) if pair.sign == Sign::Minus => heard.ended = Some(result.clone()),
            Row::Phenomenon(it) if it.members.is_empty() => heard.ended = Some(result.clone()),
            _ => {
                let first = heard.found.take().map_or_else(|| result.clone(), |(first, _)| first);
                heard.found = Some((first, result.clone()));
                sensors_in(result).for_each(|it| heard.has_new_sensor |= heard.sensors.insert(it));
            }
        }
        heard.has_new_sensor || !heard.events.is_empty()
    }

    /// Catches up with `query`, and gives what has been raised or has cleared, in order.
    pub(crate) fn update(
        &mut self,
        (query, report): (&RunningQuery, Report),
        directory: &Directory,
        now: Time,
    ) -> Vec<Change> {
        let is_alarm = query.query.summary().is_some();
        self.follow_outage((query, report.state, is_alarm), now);
        let (mut changes, over) = match is_alarm {
            true => (self.follow_events(query, directory), self.follow_rows(query, directory, now)),
            false => (self.follow_results(report, directory), self.rows.keys().cloned().collect()),
        };
        if report.state == State::Clear {
            let over = over.iter().filter_map(|id| self.rows.remove(id));
            changes.extend(over.map(|row| Change { event: AlarmEvent::Clear, time: now, row }));
        }
        changes.last().inspect(|change| self.latest = change.row.subject.clone());
        changes
    }

    fn follow_events(&mut self, alarm: &RunningQuery, directory: &Directory) -> Vec<Change> {
        let events = std::mem::take(&mut self.heard.events).into_iter();
        let change = |line: Line| {
            let (event, time, key) = (line.event?, line.tick, line.key.clone());
            let sensors = alarm.sensors_of(&key, directory);
            let mut row = Raised {
                subject: Subject::new(&Row::Summary(line), &sensors, directory),
                sensors: names(sensors, directory),
                since: time,
                key,
                ..Raised::default()
            };
            match (event, self.rows.remove(&Raised::id(&row.key))) {
                (AlarmEvent::Raise, _) => _ = self.rows.insert(Raised::id(&row.key), row.clone()),
                // It has cleared because its last sensor has gone.
                (_, Some(old)) if row.sensors.is_empty() => {
                    (row.since, row.sensors, row.subject.tags) =
                        (old.since, old.sensors, old.subject.tags);
                }
                (_, old) => row.since = old.map_or(time, |old| old.since),
            }
            Some(Change { event, time, row })
        };
        events.filter_map(change).collect()
    }

    /// Takes the present values of the raised rows. Gives those that the alarm no longer has, as after
    /// an edit of its keys: nothing says that they are over until the whole alarm is clear.
    fn follow_rows(
        &mut self,
        alarm: &RunningQuery,
        directory: &Directory,
        now: Time,
    ) -> Vec<String> {
        let mut gone = std::mem::take(&mut self.rows);
        let rows = (alarm.count() > 0).then(|| alarm.rows(directory)).into_iter().flatten();
        for (status, cells) in rows {
            let (Some(since), key) = (status.raised, status.key) else { continue };
            let id = Raised::id(&key);
            let mut row = gone.remove(&id).unwrap_or_default();
            // Just after a restart it has no columns yet, and the last ones are the best there are.
            if !cells.is_empty() || row.subject.fields.is_empty() {
                row.subject = Subject::of_row(alarm, (&key, cells), directory, now);
                row.sensors = names(alarm.sensors_of(&key, directory), directory);
            }
            let acknowledged = status.acknowledged || row.acknowledged && row.since == since;
            self.rows.insert(id, Raised { key, since, acknowledged, doubt: status.doubt, ..row });
        }
        let ids = gone.keys().cloned().collect();
        let doubt = || Some("the alarm no longer has this row".to_owned());
        let gone = gone.into_iter();
        self.rows
            .extend(gone.map(|(id, it)| (id, Raised { acknowledged: true, doubt: doubt(), ..it })));
        ids
    }

    fn follow_results(&mut self, report: Report, directory: &Directory) -> Vec<Change> {
        let subject = |it: Row| Subject::new(&it, &Vec::from_iter(sensors_in(&it)), directory);
        let (first, last) = self.heard.found.take().unzip();
        let (id, ended) = (Raised::id(&Key::default()), self.heard.ended.take());
        let is_new = report.state == State::Active && !self.rows.contains_key(&id);
        if is_new {
            self.rows.insert(id.clone(), Raised { since: report.since, ..Raised::default() });
        }
        let has_new_sensor = std::mem::take(&mut self.heard.has_new_sensor);
        let Some(row) = self.rows.get_mut(&id) else {
            self.heard.sensors.clear();
            return Vec::new();
        };
        if has_new_sensor {
            row.sensors.extend(names(self.heard.sensors.iter().copied(), directory));
        }
        row.doubt.clone_from(&self.doubt);
        let ended = ended.filter(|_| report.state == State::Clear);
        ended.or(last).into_iter().for_each(|result| row.subject = subject(result));
        if report.state == State::Clear {
            self.heard.sensors.clear();
        }
        let raise = is_new.then(|| Change {
            event: AlarmEvent::Raise,
            time: report.since,
            row: Raised { subject: first.map(subject).unwrap_or_default(), ..row.clone() },
        });
        Vec::from_iter(raise)
    }

    /// An alarm that is active for one row may yet be blind to another.
    fn follow_outage(&mut self, (query, state, is_alarm): (&RunningQuery, State, bool), now: Time) {
        let is_unknown = state == State::Unknown;
        let is_blind = is_unknown || is_alarm && query.tally().is_some_and(|it| it.in_doubt > 0);
        let reasons = if is_blind { query.unknown_reasons() } else { Vec::new() };
        self.doubt = is_blind.then(|| match reasons.first() {
            Some(reason) if !query.is_down() => reason.to_string(),
            _ => "its bundles are down".to_owned(),
        });
        let named = reasons.into_iter().filter_map(|reason| match reason {
            UnknownReason::Gateway(node) => Some(Cause::Gateway(node)),
            UnknownReason::Sensor(id, _) | UnknownReason::NeverReported(id, _) => {
                Some(Cause::Sensor(id))
            }
            _ => None,
        });
        let with_time = |cause| {
            let since = self.outage.get(&cause).map_or(now, |&since| since.min(now));
            (cause, since)
        };
        self.outage = named.chain(is_unknown.then_some(Cause::State)).map(with_time).collect();
        if !is_blind {
            self.acknowledged.clear();
        }
    }
}
