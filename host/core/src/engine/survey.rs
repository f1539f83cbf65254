//! Looks at who can be heard, tells the site, and finds why each query cannot be called clear.

use super::clock::{Clock, Now};
use super::queries::{Queries, RunningQuery};
use super::sensors::{Sensors, Series};
use super::state::{Silence, UnknownReason};
use super::ticks::Ticks;
use crate::overlay::{Flow, Outage, Overlay};
use crate::query::Term;
use crate::{Sensor, SensorId, Span};

/// A survey looks at every sensor, so a stream of new ones sets it off no more often than this, and
/// for no more than a tenth of the time.
const SURVEY_EVERY: Span = Span::from_millis(100);
/// The most reasons kept for one query.
const MAX_REASONS: usize = 1000;

/// Decides when to survey.
#[derive(Default)]
pub(super) struct Surveyor {
    /// The earliest uptime of the next survey.
    next: Option<Span>,
    /// The last found a reason that any reading, or time alone, may end.
    is_passing: bool,
}

impl Surveyor {
    /// The uptime at which a survey is due, if one is.
    pub(super) fn deadline(&self, sensors: &Sensors) -> Option<Span> {
        self.next.filter(|_| sensors.changed)
    }

    /// Surveys if that is needed and allowed, and says whether all is now as last surveyed.
    pub(super) fn run(
        &mut self,
        (sensors, queries, overlay): (&mut Sensors, &mut Queries, &mut Overlay),
        ticks: &mut Ticks,
        clock: &Clock,
        is_second: bool,
    ) -> bool {
        let now = clock.now();
        let may_survey = self.next.is_none_or(|next| next <= now.uptime);
        let is_review_due = sensors.next_review.is_some_and(|due| due <= now.time);
        sensors.changed |= is_second && self.is_passing;
        if is_second || is_review_due || (sensors.changed && may_survey) {
            sensors.review(now, queries.windows().chain(overlay.shortest_asked_window()).min());
        }
        if sensors.changed && may_survey {
            let mut took = Span::ZERO;
            self.is_passing = clock.timed(&mut took, || {
                advertise(sensors, overlay, now);
                ticks.survey(&mut queries.running, (sensors, overlay), now);
                queries.wake_all();
                survey(sensors, queries, overlay, now)
            });
            self.next = Some(now.uptime + SURVEY_EVERY.max(took.scaled(10.0)));
            sensors.changed = false;
        }
        !sensors.changed
    }
}

/// Says whether some reason may pass unannounced.
fn survey(sensors: &Sensors, queries: &mut Queries, overlay: &Overlay, now: Now) -> bool {
    let (site, mut is_passing) = (Site { sensors, overlay, now }, false);
    for (name, query) in queries.running.iter_mut().filter(|(_, it)| it.has_state()) {
        let overlooked = site.overlooked(query);
        is_passing |= overlooked.is_some();
        let far = overlay.outages(name, &sensors.directory).into_iter().filter_map(|it| match it {
            Outage::Node(node) => Some(UnknownReason::Gateway(node)),
            Outage::Sensor(id) => {
                (!site.is_forgotten(&id)).then_some(UnknownReason::Sensor(id, Silence::Quiet))
            }
        });
        let terms = query.query.sources();
        let near = terms.iter().flat_map(|term| site.reasons(term, query.query.window()));
        let mut reasons = Vec::from_iter(far.chain(near).chain(overlooked));
        reasons.dedup();
        reasons.truncate(MAX_REASONS);
        query.reported.reasons = reasons;
    }
    is_passing
}

/// Tells the site which sensors are here, and which of their quantities are coming.
pub(super) fn advertise(sensors: &Sensors, overlay: &mut Overlay, now: Now) {
    let gone = overlay.advertised().filter(|&sensor| sensors.entry_of(sensor).is_none());
    Vec::from_iter(gone).into_iter().for_each(|sensor| overlay.withdraw(sensor, now.time));
    let window = overlay.shortest_asked_window();
    for (sensor, entry, health) in sensors.own() {
        for series in &health.series {
            let flow = match sensors.silence((entry, series), window, now) {
                Some(_) => Flow::Silent,
                None if series.is_heard() => Flow::Reporting,
                None => Flow::Unheard,
            };
            overlay.advertise(sensor, series.quantity, flow);
        }
    }
}

struct Site<'a> {
    sensors: &'a Sensors,
    overlay: &'a Overlay,
    now: Now,
}

impl Site<'_> {
    fn name(&self, sensor: SensorId) -> String {
        self.sensors.directory.name(sensor).to_owned()
    }

    fn is_forgotten(&self, id: &str) -> bool {
        self.sensors
            .directory
            .find_sensor(id)
            .is_some_and(|sensor| self.sensors.is_forgotten(sensor))
    }

    /// What has been heard of each sensor, near or far, that `term` reads.
    fn series_of(&self, term: &Term) -> impl Iterator<Item = (SensorId, Option<usize>, &Series)> {
        let directory = &self.sensors.directory;
        let quantity = directory.find_quantity(&term.quantity);
        self.sensors.all().filter_map(move |(sensor, health)| {
            let series = health.of(quantity?)?;
            term.covers(directory.sensor(sensor)).then_some((sensor, health.entry, series))
        })
    }

    /// All but the outages of other gateways.
    fn reasons(&self, term: &Term, window: Option<Span>) -> Vec<UnknownReason> {
        let directory = &self.sensors.directory;
        let (mut reasons, mut heard) = (Vec::new(), self.overlay.heard_elsewhere(term, directory));
        for (sensor, entry, series) in self.series_of(term) {
            let Some(entry) = entry else { continue };
            heard.extend(series.is_heard().then_some(sensor));
            let silence = self.sensors.silence((entry, series), window, self.now);
            let silence = silence.filter(|_| reasons.len() < MAX_REASONS);
            reasons.extend(silence.map(|why| UnknownReason::Sensor(self.name(sensor), why)));
        }
        if heard.is_empty() {
            reasons.push(UnknownReason::NoSource(term.name().to_owned()));
            return reasons;
        }
        heard.sort_unstable();
        // Only of a sensor that is known can it be said that the other conditions leave it out.
        let is_needed = |known: Option<Sensor<'_>>| known.is_none_or(|sensor| term.covers(sensor));
        let unheard = term.named_sensors().filter(|name| !self.is_forgotten(name)).filter(|name| {
            let sensor = directory.find_sensor(name);
            is_needed(sensor.map(|sensor| directory.sensor(sensor)))
                && sensor.is_none_or(|sensor| heard.binary_search(&sensor).is_err())
        });
        let never =
            |name: &str| UnknownReason::NeverReported(name.to_owned(), term.quantity.clone());
        reasons.extend(unheard.take(MAX_REASONS).map(never));
        reasons
    }

    /// An edit during a frost is no all-clear, though the new query has seen no reading yet.
    fn overlooked(
        &self,
        RunningQuery { query, start, .. }: &RunningQuery,
    ) -> Option<UnknownReason> {
        let window = query
            .window()
            .filter(|&window| !query.has_ticks() && self.now.time < *start + window)?;
        let sensor = query.terms().iter().find_map(|term| {
            let (values, times) = (term.values(), term.times());
            self.series_of(term).find_map(|(sensor, _, series)| {
                let (time, value) = series.latest?;
                let is_missed = time < *start && self.now.time < time + window;
                (is_missed && values.contains(&value) && times.contains(&time)).then_some(sensor)
            })
        })?;
        Some(UnknownReason::NotSinceStart(self.name(sensor)))
    }
}
