//! What the gateway tells of sensors.

use std::collections::BTreeMap;

use isotherm_core::{Arrival, SensorId};
use serde::Serialize;

use crate::api::{Health, Latest, Problem, ProblemKind, Sample, SensorView};
use crate::manifest::Source;
use crate::runtime::Gateway;
use crate::runtime::roster::Member;
use crate::store::History;

/// A sensor's recent readings: at most so many, from among the gateway's latest so many.
const MAX_RECENT: usize = 600;
const MAX_SEARCHED: usize = 100_000;

const CLOCK_HINT: &str = "check its clock, and its `timezone`";

/// How the source of an entry is doing.
#[derive(Clone, Default)]
struct Condition {
    source: String,
    /// The reason and the hint, while it gives faults in place of readings.
    trouble: Option<(String, Option<String>)>,
    faults: BTreeMap<String, u64>,
}

fn by_name<C: Serialize>(faults: &BTreeMap<C, u64>) -> BTreeMap<String, u64> {
    serde_json::to_value(faults).and_then(serde_json::from_value).unwrap_or_default()
}

impl Gateway {
    /// By entry.
    fn conditions(&self) -> Vec<Condition> {
        let entries = self.setup.manifest.sensors.iter().enumerate();
        let conditions = entries.map(|(index, entry)| match &entry.source {
            Source::Driver(driven) => {
                let health = self.sampler.health(&entry.id).unwrap_or_default();
                Condition {
                    source: health.driver.unwrap_or_else(|| driven.driver.name.clone()),
                    trouble: health.fault.map(|fault| (fault.reason, fault.hint)),
                    faults: by_name(&health.faults),
                }
            }
            Source::Mqtt { .. } => {
                let health = self.sources.health(index).cloned().unwrap_or_default();
                let current =
                    health.problem.filter(|problem| health.last_reading <= Some(problem.time));
                Condition {
                    source: "mqtt".to_owned(),
                    trouble: current.map(|problem| (problem.message, Some(problem.hint))),
                    faults: by_name(&health.faults),
                }
            }
        });
        conditions.collect()
    }

    pub(super) fn sensor_faults(&self) -> u64 {
        self.conditions().iter().flat_map(|condition| condition.faults.values()).sum()
    }

    pub(super) fn health_counts(&self) -> BTreeMap<Health, usize> {
        let mut counts = BTreeMap::new();
        self.each_own(|_, _, (health, ..), _| *counts.entry(health).or_default() += 1);
        counts
    }

    /// Visits each sensor of this gateway, and in place of its sensors each entry that has none.
    fn each_own(&self, mut visit: impl FnMut(Option<SensorId>, usize, Verdict<'_>, &Condition)) {
        let conditions = self.conditions();
        let mut has_sensors = vec![false; conditions.len()];
        for (sensor, entry, member) in self.inputs.roster.own() {
            has_sensors[entry] = true;
            visit(
                Some(sensor),
                entry,
                self.verdict(entry, member, &conditions[entry]),
                &conditions[entry],
            );
        }
        for (entry, condition) in
            conditions.iter().enumerate().filter(|(entry, _)| !has_sensors[*entry])
        {
            visit(None, entry, self.verdict(entry, &Member::default(), condition), condition);
        }
    }

    fn verdict<'a>(&self, entry: usize, member: &Member, condition: &'a Condition) -> Verdict<'a> {
        let is_silent = member.series.iter().any(|series| series.silent);
        match (&condition.trouble, self.obstacle(entry)) {
            (_, Some(why)) if self.inputs.pipelines[entry].is_down() => {
                (Health::Unhealthy, Some(why), Some("`isotherm status` shows the fault"))
            }
            (_, Some(why)) => (Health::Silent, Some(why), Some("`isotherm status` shows why")),
            (Some((reason, hint)), None) => (Health::Unhealthy, Some(reason), hint.as_deref()),
            _ if member.is_ahead => {
                (Health::Unhealthy, Some("its readings are dated in the future"), Some(CLOCK_HINT))
            }
            _ if is_silent => {
                let hint = "check its power and its topic, or raise `silent_after`";
                (Health::Silent, Some("no reading has come for too long"), Some(hint))
            }
            _ if member.series.iter().any(|series| series.late_since.is_some()) => {
                (Health::Ok, Some("its latest reading had expired on arrival"), Some(CLOCK_HINT))
            }
            _ if member.series.iter().any(|series| series.heard) => (Health::Ok, None, None),
            _ => (Health::Waiting, None, None),
        }
    }

    pub(super) fn sensor_views(&self) -> Vec<SensorView> {
        let (manifest, mut views) = (&self.setup.manifest, Vec::new());
        self.each_own(|sensor, entry, (health, reason, hint), condition| {
            let listed = &manifest.sensors[entry];
            let unknown = || SensorView {
                id: listed.id.clone(),
                at: listed.at.map(Into::into),
                tags: listed.tags.clone(),
                ..SensorView::default()
            };
            views.push(SensorView {
                node: manifest.node.clone(),
                source: condition.source.clone(),
                health,
                reason: reason.map(str::to_owned),
                hint: hint.map(str::to_owned),
                faults: condition.faults.clone(),
                ..sensor.map_or_else(unknown, |sensor| self.as_heard(sensor))
            });
        });
        for remote in self.links.overlay.remote_sensors(&self.inputs.directory) {
            let reason = match (remote.reachable, remote.silent) {
                (false, _) => Some("its gateway is out of reach".to_owned()),
                (true, true) => Some("its gateway hears nothing from it".to_owned()),
                (true, false) => None,
            };
            views.push(SensorView {
                node: remote.node,
                source: "remote".to_owned(),
                health: if reason.is_some() { Health::Silent } else { Health::Ok },
                reason,
                ..self.as_heard(remote.sensor)
            });
        }
        views
    }

    fn as_heard(&self, sensor: SensorId) -> SensorView {
        let (directory, now) = (&self.inputs.directory, self.inputs.clock.now());
        let series = self.inputs.roster.get(sensor).map_or(&[][..], |member| &member.series);
        let values = series.iter().filter_map(|series| {
            let (time, value) = series.latest?;
            let latest = Latest { value, time, age_s: (now - time).secs_f64() };
            Some((directory.quantity(series.quantity).to_owned(), latest))
        });
        let known = directory.sensor(sensor);
        SensorView {
            id: known.name.to_owned(),
            at: known.position.map(Into::into),
            tags: known.tags.clone(),
            values: values.collect(),
            period_s: series.iter().filter_map(|series| series.period).reduce(f64::min),
            ..SensorView::default()
        }
    }

    pub(super) fn recent(&mut self, name: &str) -> Result<Vec<Sample>, Problem> {
        let (directory, persistence) = (&mut self.inputs.directory, &self.persistence);
        let sensor = directory.find_sensor(name).ok_or_else(|| {
            let problem =
                Problem::new(ProblemKind::NotFound, format!("there is no sensor {name:?}"));
            problem.with_help("`isotherm sensor list` shows those that there are")
        })?;
        // A page that is still on its way to the disk leaves a short gap.
        let pages = persistence.history.pages().into_iter().rev();
        let stored = pages.filter_map(|id| History::page(&persistence.store, id, directory).ok());
        let unsealed = persistence.history.unsealed().iter().rev().copied();
        let latest_first = unsealed.chain(stored.flat_map(|page| page.arrivals.into_iter().rev()));
        let its =
            latest_first.take(MAX_SEARCHED).filter(|arrival| arrival.reading.sensor == sensor);
        let mut arrivals: Vec<Arrival> = its.take(MAX_RECENT).collect();
        arrivals.sort_by_key(|arrival| arrival.reading.time);
        let sample = |Arrival { reading, .. }| {
            let quantity = directory.quantity(reading.quantity).to_owned();
            Sample { time: reading.time, quantity, value: reading.value }
        };
        Ok(arrivals.into_iter().map(sample).collect())
    }
}

/// A sensor's health, with the reason and the hint.
type Verdict<'a> = (Health, Option<&'a str>, Option<&'a str>);
