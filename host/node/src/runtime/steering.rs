//! Lets adaptive queries set the pace of sensors, here and on other gateways, and shed their load.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use isotherm_core::feedback::{Governor, Lease, Load, Pace, Periods, Ranking, Reader, Shedder};
use isotherm_core::query::JoinQuery;
use isotherm_core::{Arrival, Time};

use super::Gateway;
use super::post::Kind;
use crate::manifest::Source;

/// How often leases are worked out, which takes a look at every sensor behind a link.
const LEASE_EVERY: Duration = Duration::from_millis(250);

/// The feedback of one adaptive query.
pub(super) struct Adaptive {
    pub(super) ranking: Ranking,
    pub(super) shedder: Shedder,
    governor: Governor,
    /// The time that the query had taken when the governor last heard.
    accounted: Duration,
    pub(super) kept: Vec<Arrival>,
}

impl Adaptive {
    /// None unless the query asks for `SAMPLING ADAPTIVE`.
    pub(super) fn new(query: &JoinQuery, start: Time) -> Option<Box<Self>> {
        query.detect.filter(|detect| detect.adaptive)?;
        Some(Box::new(Self {
            ranking: Ranking::new(query, start),
            shedder: Shedder::new(query),
            governor: Governor::default(),
            accounted: Duration::ZERO,
            kept: Vec::new(),
        }))
    }
}

/// Steering costs nothing on a gateway that no adaptive query touches.
#[derive(Default)]
pub(super) struct Steering {
    readers: BTreeSet<Reader>,
    /// Until when something may be asking for another pace.
    active_until: Option<Instant>,
    next_leases: Option<Instant>,
}

impl Steering {
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.next_leases
    }

    fn keep_active(&mut self, now: Instant) {
        self.active_until = Some(now + Duration::from(Lease::TERM) * 2);
    }
}

impl Gateway {
    /// Works out anew who reads which sensor.
    pub(super) fn survey_readers(&mut self) {
        let now = self.inputs.instant;
        if self.queries.values().any(|query| query.adaptive.is_some()) {
            self.steering.keep_active(now);
        }
        if self.steering.active_until.is_none_or(|until| until < now) {
            return;
        }
        let (overlay, directory) = (&self.links.overlay, &self.inputs.directory);
        let mut readers = Vec::new();
        for (name, query) in &mut self.queries {
            let sensors = overlay.sources(name, directory);
            if let Some(adaptive) = &mut query.adaptive {
                adaptive.ranking.cover(sensors.iter().copied());
            }
            readers.push((Reader::Query(name.clone()), sensors));
        }
        for link in overlay.links() {
            let sensors = overlay.asked_by(&link.neighbour, directory);
            let reader = Reader::Link(link.neighbour);
            if !link.up {
                // Its lease ends, but it still reads: its backlog is filled at the ordinary pace.
                self.inputs.demands.remove(&reader);
            }
            readers.push((reader, sensors));
        }
        if self.recorders.is_watched() {
            // No query can have this name.
            readers.push((Reader::Query(String::new()), directory.sensors().collect()));
        }
        let present = readers.iter().map(|(reader, _)| reader.clone()).collect();
        let before = std::mem::replace(&mut self.steering.readers, present);
        before.difference(&self.steering.readers).for_each(|gone| self.inputs.demands.remove(gone));
        readers
            .into_iter()
            .for_each(|(reader, sensors)| self.inputs.demands.read(&reader, sensors));
    }

    pub(super) fn accept_lease(&mut self, from: &str, payload: &[u8]) {
        // A sender's name proves nothing, and only neighbours are few enough to remember.
        if !self.links.overlay.links().iter().any(|link| link.neighbour == from) {
            return;
        }
        let Ok(lease) = postcard::from_bytes::<Lease>(payload) else { return };
        if self.steering.active_until.is_none_or(|until| until < self.inputs.instant) {
            self.steering.keep_active(self.inputs.instant);
            self.survey_readers();
        }
        self.steering.keep_active(self.inputs.instant);
        let inputs = &mut self.inputs;
        if let Err(error) =
            inputs.demands.accept(from, &lease, inputs.clock.now(), &inputs.directory)
        {
            tracing::debug!("gateway `{from}`: {error}");
        }
    }

    /// Passes on what the queries have learned in this turn. `load` is the whole engine's.
    pub(super) fn steer(&mut self, load: Load) {
        let (instant, now) = (self.inputs.instant, self.inputs.clock.now());
        if self.steering.active_until.is_none_or(|until| until < instant) {
            self.steering.next_leases = None;
            return;
        }
        // What came in as this turn began has waited for all of it.
        let load = Load { behind: load.behind.max(load.busy), ..load };
        for (name, query) in &mut self.queries {
            let Some(adaptive) = &mut query.adaptive else { continue };
            let busy = query.employed.as_ref().map_or(Duration::ZERO, |it| it.busy);
            let spent =
                busy.saturating_sub(std::mem::replace(&mut adaptive.accounted, busy)).into();
            adaptive.shedder.allow(adaptive.governor.observe(Load { spent, ..load }));
            let notes = adaptive.ranking.notes(now, &self.inputs.directory);
            if !notes.is_empty() {
                self.inputs.demands.note(&Reader::Query(name.clone()), &notes);
            }
        }
        self.set_paces();
        if self.steering.next_leases.is_none_or(|due| due <= instant) {
            self.steering.next_leases = Some(instant + LEASE_EVERY);
            self.send_leases();
        }
    }

    fn set_paces(&mut self) {
        let inputs = &mut self.inputs;
        let changes = inputs.demands.changes(inputs.clock.now());
        let entries = changes.iter().filter_map(|&(sensor, _)| inputs.roster.entry_of(sensor));
        let mut paces: BTreeMap<_, _> = entries.map(|it| (it, Pace::Slowest)).collect();
        if paces.is_empty() {
            return;
        }
        // A chip with several sensors goes at the pace of the most wanted.
        for (sensor, entry, _) in inputs.roster.own() {
            paces.entry(entry).and_modify(|pace| *pace = inputs.demands.pace(sensor).max(*pace));
        }
        for (&entry, &pace) in &paces {
            let listed = &inputs.manifest.sensors[entry];
            if let Source::Driver(driven) = &listed.source {
                let periods = Periods {
                    fastest: driven.fastest,
                    every: driven.every,
                    slowest: listed.slowest,
                };
                self.sampler.set_period(&listed.id, periods.at(pace));
            }
        }
        for (_, entry, member) in inputs.roster.own_mut() {
            let listed = &inputs.manifest.sensors[entry];
            match (paces.get(&entry), &listed.source) {
                (Some(Pace::Slowest), Source::Driver(_)) => {
                    member.allowance = listed.slowest.into()
                }
                // Its wait so far was as it should be, and does not count as silence.
                (Some(_), _) if !std::mem::take(&mut member.allowance).is_zero() => {
                    let waiting = member.series.iter_mut().filter(|series| !series.silent);
                    waiting.for_each(|series| series.since = inputs.instant);
                }
                _ => {}
            }
        }
    }

    fn send_leases(&mut self) {
        for link in self.links.overlay.links().into_iter().filter(|link| link.up) {
            let (neighbour, inputs) = (&link.neighbour, &mut self.inputs);
            let behind = self.links.overlay.behind(neighbour, &inputs.directory);
            let lease =
                inputs.demands.lease(neighbour, behind, inputs.clock.now(), &inputs.directory);
            if let Some(payload) = lease.and_then(|lease| postcard::to_stdvec(&lease).ok()) {
                // A lease that is lost is soon renewed.
                self.post(neighbour, Kind::Lease, &payload).ok();
            }
        }
    }
}
