//! Lets adaptive queries set the pace of sensors, here and on other gateways.

use std::collections::{BTreeMap, BTreeSet};

use super::clock::Now;
use super::config::Timing;
use super::messages::{Message, MessageKind};
use super::output::Output;
use super::queries::Queries;
use super::sensors::Sensors;
use crate::feedback::{Demands, Lease, Pace, Reader};
use crate::overlay::Overlay;
use crate::{Directory, Span};

/// How often leases are worked out, which takes a look at every sensor behind a link.
const LEASE_EVERY: Span = Span::from_millis(250);

/// Steering costs nothing on a gateway that no adaptive query touches.
#[derive(Default)]
pub(super) struct Steering {
    pub(super) demands: Demands,
    /// Someone follows every reading, so no sensor may be slowed.
    pub(super) is_recording: bool,
    readers: BTreeSet<Reader>,
    /// The uptime until which something may be asking for another pace.
    active_until: Option<Span>,
    /// The uptime at which leases are next worked out.
    pub(super) deadline: Option<Span>,
}

impl Steering {
    fn is_active(&self, now: Now) -> bool {
        self.active_until.is_some_and(|until| now.uptime <= until)
    }

    fn keep_active(&mut self, now: Now) {
        self.active_until = Some(now.uptime + Lease::TERM + Lease::TERM);
    }

    /// Works out anew who reads which sensor.
    pub(super) fn survey(
        &mut self,
        queries: &mut Queries,
        overlay: &Overlay,
        directory: &Directory,
        now: Now,
    ) {
        if queries.iter().any(|(_, query)| query.adaptive.is_some()) {
            self.keep_active(now);
        }
        if !self.is_active(now) {
            return;
        }
        let mut readers = Vec::new();
        for (name, query) in &mut queries.running {
            let sensors = overlay.sources(name, directory);
            query.adaptive.iter_mut().for_each(|it| it.ranking.cover(sensors.iter().copied()));
            readers.push((Reader::Query(name.clone()), sensors));
        }
        for name in overlay.subscribers().filter(|&name| queries.get(name).is_none()) {
            // It is the share of another gateway's query.
            readers.push((Reader::Query(name.to_owned()), overlay.sources(name, directory)));
        }
        for link in overlay.links() {
            let sensors = overlay.asked_by(&link.neighbour, directory);
            let reader = Reader::Link(link.neighbour);
            if !link.up {
                // Its lease ends, but it still reads: its backlog is filled at the ordinary pace.
                self.demands.remove(&reader);
            }
            readers.push((reader, sensors));
        }
        if self.is_recording {
            // No query can have this name.
            readers.push((Reader::Query(String::new()), directory.sensors().collect()));
        }
        let present = readers.iter().map(|(reader, _)| reader.clone()).collect();
        let before = std::mem::replace(&mut self.readers, present);
        before.difference(&self.readers).for_each(|gone| self.demands.remove(gone));
        readers.into_iter().for_each(|(reader, sensors)| self.demands.read(&reader, sensors));
    }

    pub(super) fn accept_lease(
        &mut self,
        Message { from, payload, .. }: &Message,
        (queries, overlay, directory): (&mut Queries, &Overlay, &Directory),
        now: Now,
    ) {
        // A sender's name proves nothing, and only neighbours are few enough to remember.
        let is_neighbour = overlay.links().iter().any(|link| link.neighbour == *from);
        let (true, Ok(lease)) = (is_neighbour, postcard::from_bytes(payload)) else { return };
        let was_active = self.is_active(now);
        self.keep_active(now);
        if !was_active {
            self.survey(queries, overlay, directory, now);
        }
        // One that is refused leaves the last in force, until that lapses.
        self.demands.accept(from, &lease, now.time, directory).ok();
    }

    /// Passes on what the queries have learned since the last call.
    pub(super) fn steer(
        &mut self,
        (sensors, queries, overlay): (&mut Sensors, &mut Queries, &mut Overlay),
        now: Now,
        out: &mut Output,
    ) {
        if !self.is_active(now) {
            self.deadline = None;
            return;
        }
        for (name, query) in &mut queries.running {
            let notes =
                query.adaptive.as_mut().map(|it| it.ranking.notes(now.time, &sensors.directory));
            if let Some(notes) = notes.filter(|notes| !notes.is_empty()) {
                self.demands.note(&Reader::Query(name.clone()), &notes);
            }
        }
        self.set_periods(sensors, now, out);
        if self.deadline.is_none_or(|due| due <= now.uptime) {
            self.deadline = Some(now.uptime + LEASE_EVERY);
            self.send_leases(overlay, &sensors.directory, now);
        }
    }

    fn set_periods(&mut self, sensors: &mut Sensors, now: Now, out: &mut Output) {
        let polled = |(sensor, _)| {
            let entry = sensors.entry_of(sensor)?;
            let Timing::Polled(periods) = sensors.entries[entry].config.timing else { return None };
            Some((entry, (periods, Pace::Slowest)))
        };
        let mut paces =
            BTreeMap::from_iter(self.demands.changes(now.time).into_iter().filter_map(polled));
        if paces.is_empty() {
            return;
        }
        // A chip with several sensors goes at the pace of the most wanted.
        for (sensor, entry, _) in sensors.own() {
            paces.entry(entry).and_modify(|(_, pace)| *pace = self.demands.pace(sensor).max(*pace));
        }
        out.periods
            .extend(paces.iter().map(|(&entry, (periods, pace))| (entry, periods.at(*pace))));
        let allowance = |entry| match paces.get(&entry)? {
            (periods, Pace::Slowest) => Some(periods.slowest),
            _ => Some(Span::ZERO),
        };
        sensors.allow(allowance, now.uptime);
    }

    fn send_leases(&mut self, overlay: &mut Overlay, directory: &Directory, now: Now) {
        for link in overlay.links().into_iter().filter(|link| link.up) {
            let behind = overlay.behind(&link.neighbour, directory);
            let lease = self.demands.lease(&link.neighbour, behind, now.time, directory);
            if let Some(payload) = lease.and_then(|lease| postcard::to_stdvec(&lease).ok()) {
                // A lease that is lost is soon renewed.
                MessageKind::Lease.send(overlay, &link.neighbour, &payload).ok();
            }
        }
    }
}
