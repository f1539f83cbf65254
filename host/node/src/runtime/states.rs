//! Works out whether each query is active, clear or unknown, and tells those who follow it.

use isotherm_core::SensorId;
use isotherm_core::overlay::Outage;
use isotherm_core::query::Term;

use super::Gateway;
use super::query::Running;
use super::roster::Series;
use crate::manifest::Source;
use crate::results::outputs::{Report, State};

/// The most reasons kept for one query.
const MAX_DOUBTS: usize = 8;

impl Gateway {
    /// Why nothing can come from an entry just now, if that is so.
    pub(super) fn obstacle(&self, entry: usize) -> Option<&'static str> {
        let is_mqtt = matches!(self.setup.manifest.sensors[entry].source, Source::Mqtt { .. });
        if self.inputs.pipelines[entry].is_down() {
            Some("one of its operators is down")
        } else {
            (is_mqtt && !self.publisher.connection.is_online())
                .then_some("the broker is out of reach")
        }
    }

    /// This gateway's series that `term` reads, each with its sensor and entry.
    fn series_of<'a>(
        &'a self,
        term: &'a Term,
    ) -> impl Iterator<Item = (SensorId, usize, &'a Series)> {
        let directory = &self.inputs.directory;
        let quantity = directory.find_quantity(&term.quantity);
        self.inputs.roster.own().filter_map(move |(sensor, entry, member)| {
            let series = member.series.iter().find(|series| Some(series.quantity) == quantity)?;
            term.covers(directory.sensor(sensor)).then_some((sensor, entry, series))
        })
    }

    /// A sensor whose latest reading is live and would pass, but is older than `query`. So an edit
    /// during a frost is no all-clear.
    fn overlooked(&self, query: &Running) -> Option<SensorId> {
        let (directory, now) = (&self.inputs.directory, self.inputs.clock.now());
        let window = query.statement.query.window().filter(|&window| now < query.start + window)?;
        query.statement.query.terms().iter().find_map(|term| {
            let quantity = directory.find_quantity(&term.quantity)?;
            let (values, times) = (term.values(), term.times());
            self.inputs.roster.all().find_map(|(sensor, member)| {
                let (time, value) =
                    member.series.iter().find(|it| it.quantity == quantity)?.latest?;
                let passes = values.contains(&value) && times.contains(&time);
                let is_missed = time < query.start && now < time + window;
                (passes && is_missed && term.covers(directory.sensor(sensor))).then_some(sensor)
            })
        })
    }

    fn doubts(&self, name: &str, query: &Running) -> Vec<String> {
        let (directory, overlay) = (&self.inputs.directory, &self.links.overlay);
        let mut doubts = Vec::new();
        let (setup, window) = (overlay.placement(name, directory), query.statement.query.window());
        for (number, term) in query.statement.query.terms().iter().enumerate() {
            let nodes = setup.iter().flat_map(|setup| &setup.terms[number].nodes);
            let mut heard = nodes.into_iter().any(|node| *node != self.setup.manifest.node);
            for (sensor, entry, series) in self.series_of(term) {
                heard |= series.heard;
                // Lateness counts as silence and no sooner, so one late reading switches nothing.
                let patience = self.setup.manifest.sensors[entry].silent_after.into();
                let is_too_late = |lateness| window.is_some_and(|window| lateness >= window);
                let has_lasted = |since| self.inputs.instant - since > patience;
                let is_late = series.least_lateness.is_some_and(is_too_late)
                    || is_too_late(series.lateness) && series.late_since.is_some_and(has_lasted);
                let why = (self.obstacle(entry))
                    .or(series.silent.then_some("it has gone silent"))
                    .or(is_late
                        .then_some("its readings expire before they arrive; check its clock"));
                if let Some(why) = why.filter(|_| doubts.len() < MAX_DOUBTS) {
                    doubts.push(format!(
                        "nothing comes from sensor `{}`: {why}",
                        directory.name(sensor)
                    ));
                }
            }
            if !heard {
                doubts.push(format!("no sensor that suits `{}` has reported yet", term.name()));
            }
        }
        let far = overlay.outages(name, directory).into_iter().map(|outage| match outage {
            Outage::Node(node) => format!("gateway `{node}` is out of reach"),
            Outage::Sensor(sensor) => {
                format!("nothing comes from sensor `{sensor}`: it has gone silent")
            }
        });
        doubts.splice(0..0, far);
        doubts.dedup();
        doubts.truncate(MAX_DOUBTS);
        doubts
    }

    /// Looks anew at who can be heard, and tells the site.
    pub(super) fn survey_sensors(&mut self) {
        let roster = &self.inputs.roster;
        let silent = roster.own().filter(|&(_, entry, member)| {
            self.obstacle(entry).is_some() || member.series.iter().any(|it| it.silent)
        });
        let silent: foldhash::HashSet<_> = silent.map(|(sensor, ..)| sensor).collect();
        self.links.advertise(roster, self.inputs.clock.now(), |sensor| silent.contains(&sensor));

        let stateful = self.queries.iter().filter(|(_, it)| it.has_state());
        let findings =
            stateful.map(|(name, it)| (name.clone(), self.doubts(name, it), self.overlooked(it)));
        let findings: Vec<_> = findings.collect();
        self.survey_again = findings.iter().any(|(.., overlooked)| overlooked.is_some());
        for (name, mut doubts, overlooked) in findings {
            if let Some(sensor) = overlooked.filter(|_| doubts.len() < MAX_DOUBTS) {
                let sensor = self.inputs.directory.name(sensor);
                doubts.push(format!("sensor `{sensor}` has not reported since the query began"));
            }
            self.queries.entry(name).and_modify(|query| query.doubts = doubts);
        }
        self.survey_quantities();
    }

    /// Publishes each state that has changed and, if `with_counts`, each count.
    pub(super) fn publish_states(&mut self, with_counts: bool) {
        let (now, instant) = (self.inputs.clock.now(), self.inputs.instant);
        for (name, query) in self.queries.iter_mut().filter(|(_, it)| it.has_state()) {
            let (state, count) = match query.execution.live() as u64 {
                _ if query.is_down() || self.stopping => (State::Unknown, 0),
                0 if query.doubts.is_empty() && !self.sensors_unsurveyed => (State::Clear, 0),
                // Nothing is known against it, but only a survey can call it clear.
                0 if query.doubts.is_empty() => continue,
                0 => (State::Unknown, 0),
                count => (State::Active, count),
            };
            let report = match query.report.filter(|old| old.state == state) {
                Some(old) if old.count == count || !with_counts => continue,
                Some(old) => Report { count, ..old },
                None => Report { state, since: now, count },
            };
            self.publisher.notify([report.message(&self.setup.manifest.node, name)]);
            if !self.stopping {
                self.publisher.notify(self.outputs.follow(name, report, instant));
                query.report = Some(report);
            }
        }
    }

    /// Says again all that a broker should hold, since it may have lost it.
    pub(super) fn restate_retained(&mut self) {
        let node = &self.setup.manifest.node;
        let reports =
            self.queries.iter().filter_map(|(name, it)| Some(it.report?.message(node, name)));
        self.publisher.notify(reports.chain(self.outputs.restate()));
        let removed = self.persistence.records.keys().filter(|it| !self.queries.contains_key(*it));
        removed.cloned().collect::<Vec<_>>().iter().for_each(|name| self.withdraw_state(name));
        self.greet_home_assistant();
    }
}
