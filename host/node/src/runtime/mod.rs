//! The data path of a running gateway, all on one thread.
//!
//! `messages, samples -> inputs -> overlay -> queries -> outlets -> spool -> broker`
//!
//! Nothing here compiles a bundle or waits for a disk. The control thread prepares changes and the
//! store's writer commits, and both reach the gateway through an [`RuntimeHandle`].

mod clock;
mod engine;
mod handover;
mod home_assistant;
mod inputs;
mod links;
mod outlet;
mod pace;
mod persist;
mod pipeline;
mod post;
mod problems;
mod query;
mod restore;
mod roster;
mod states;
mod steering;
mod views;
mod waiting;
mod watchers;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use isotherm_bundles::Sandbox;
use isotherm_core::feedback::Load;
use isotherm_core::row::Row;
use isotherm_core::service::Fault;
use isotherm_core::{Build, Positions, Reading, Time};
use isotherm_hardware::Sampler;

pub(crate) use self::clock::Wall;
pub(crate) use self::engine::{Parts, RuntimeHandle};
pub(crate) use self::handover::{Handover, Successor};
use self::inputs::Inputs;
use self::links::{Links, Side};
use self::persist::Persistence;
use self::problems::Problems;
use self::query::{Context, Dropped, Running};
use self::steering::Steering;
use self::watchers::Watchers;
use crate::api::Incident;
use crate::control::Job;
use crate::control::setup::{Role, Setup};
use crate::inputs::mqtt::{Now, Sample, Sources};
use crate::mqtt::Event;
use crate::results::broker::OwnBroker;
use crate::results::outputs::{HomeAssistant, Outputs};

/// How often silence is looked for, and counts are published.
const TIDY_EVERY: Duration = Duration::from_secs(1);
/// Surveys look at every sensor, so a stream of new ones sets them off no more often than this, and
/// for no more than a tenth of the time.
const SURVEY_EVERY: Duration = Duration::from_millis(100);
/// The most incidents remembered.
const MAX_INCIDENTS: usize = 50;

pub(crate) struct Gateway {
    setup: Arc<Setup>,
    sandbox: Sandbox,
    control: mpsc::Sender<Job>,

    sources: Sources,
    sampler: Sampler,
    inputs: Inputs,
    links: Links,
    queries: BTreeMap<String, Running>,
    steering: Steering,
    publisher: OwnBroker,
    outputs: Outputs,
    home_assistant: Option<HomeAssistant>,
    recorders: Watchers,
    persistence: Persistence,

    /// Until the first setup is in force, the clock stands still and nothing is taken in.
    begun: bool,
    stopping: bool,
    started: Instant,
    next_tidy: Instant,
    next_survey: Instant,
    /// Something has changed that may make a query `unknown`, or no longer so.
    sensors_unsurveyed: bool,
    /// The last survey found a doubt that any reading, or time alone, may end.
    survey_again: bool,
    /// The positions that the joins were given, and of how many sensors.
    placed: (Positions, usize),
    /// When the engine last had nothing to do.
    last_idle: Instant,
    readings: u64,
    /// What removed queries had dropped, which the gateway goes on showing.
    dropped_by_removed: Dropped,
    problems: Problems,
    incidents: VecDeque<Incident>,
}

impl Gateway {
    /// Reads both clocks. All that is taken in until the turn ends arrives at this instant.
    fn begin_turn(&mut self) {
        self.inputs.instant = Instant::now();
        if self.begun && !self.inputs.clock.advance(self.setup.manifest.skew) {
            self.step_back();
        }
    }

    fn on_event(&mut self, side: Side, event: Event) {
        let now = Now { time: self.inputs.clock.now(), instant: self.inputs.instant };
        self.links.observe(side, &event, &mut self.inputs.directory, now.time);
        if side == Side::Uplink {
            return;
        }
        self.publisher.observe(&event);
        match event {
            Event::Message(message) => {
                self.sources.receive(&message, now, |sample| self.inputs.take(sample));
                if self.home_assistant.as_ref().is_some_and(|home| home.has_started(&message)) {
                    self.greet_home_assistant();
                }
            }
            Event::Online => {
                self.sensors_unsurveyed = true;
                self.restate_retained();
            }
            Event::Offline(_) => self.sensors_unsurveyed = true,
            Event::Confirmed(_) | Event::Oversize { .. } | Event::Refused(_) | Event::Drained => {}
        }
    }

    fn on_hardware(&mut self, event: isotherm_hardware::Event) {
        use isotherm_hardware::Event::{Declared, Samples, UpdateUndone};
        match event {
            Declared { entry, sensors } => {
                self.inputs.entry(&entry).inspect(|&entry| self.inputs.declare(entry, &sensors));
            }
            Samples(samples) => {
                for isotherm_hardware::Sample { entry, sensor, quantity, value } in &samples {
                    let Some(entry) = self.inputs.entry(entry) else { continue };
                    self.inputs.take(Sample { entry, sensor, quantity, time: None, value: *value });
                }
            }
            UpdateUndone { entry, driver, fault } => {
                let log = self.sampler.health(&entry).map(|health| health.log).unwrap_or_default();
                let role = Role::Driver(entry.to_string());
                self.note_incident(role, Some(driver.bundle().build()), fault.reason, log);
            }
        }
    }

    /// Takes what has come in this turn through the queries, and sends out what they give.
    fn end_turn(&mut self, waited: Duration) {
        if !self.begun {
            return;
        }
        let (instant, mut faults) = (self.inputs.instant, Vec::new());
        self.sources.tick(instant, |sample| self.inputs.take(sample));
        self.inputs.run(|role, fault| faults.push((role, fault)));
        let is_tidy = self.next_tidy <= instant;
        if is_tidy {
            self.next_tidy = instant + TIDY_EVERY;
            self.tidy();
        }
        self.exchange();
        self.run_queries(&mut faults);
        faults.into_iter().for_each(|(role, fault)| self.on_fault(role, fault));

        self.sensors_unsurveyed |= std::mem::take(&mut self.inputs.roster.changed);
        if self.sensors_unsurveyed && (self.next_survey <= instant || self.stopping) {
            let began = Instant::now();
            self.survey_sensors();
            self.sensors_unsurveyed = false;
            self.next_survey = instant + SURVEY_EVERY.max(began.elapsed() * 10);
        }
        self.publish_states(is_tidy);
        self.outputs.tick(instant);
        self.commit_if_due();
        self.publisher.flush(&self.persistence.store);
        self.queries.values_mut().for_each(|query| query.outlet.watchers.flush());
        self.recorders.flush();

        let (busy, behind) = (instant.elapsed(), (instant - self.last_idle).min(2 * TIDY_EVERY));
        let (elapsed, busy, behind) = ((waited + busy).into(), busy.into(), behind.into());
        self.steer(Load { elapsed, busy, behind, ..Load::default() });
    }

    /// Gives the overlay this turn's own readings, and takes what other gateways have sent.
    fn exchange(&mut self) {
        let own: Vec<Reading> = self.inputs.batch.iter().map(|arrival| arrival.reading).collect();
        self.links.overlay.publish(&own);
        let output = self.links.overlay.poll(&mut self.inputs.directory, self.inputs.clock.now());
        self.links.transmit(output.frames, &mut self.publisher.connection);
        output.readings.into_iter().for_each(|reading| self.inputs.offer(reading));
        output.messages.into_iter().for_each(|message| self.open_message(message));
        self.sensors_unsurveyed |= output.site_changed;
    }

    fn run_queries(&mut self, faults: &mut Vec<(Role, Fault)>) {
        let Inputs { batch, directory, clock, .. } = &mut self.inputs;
        let mut context = Context { directory, spool: &mut self.publisher.spool };
        for (name, query) in &mut self.queries {
            if let Err(fault) = query.run(batch, clock.now(), &mut context) {
                faults.push((Role::Query(name.clone()), fault));
            }
            if let Err(fault) = query.run_shadow(directory) {
                faults.push((Role::Shadow(name.clone()), fault));
            }
        }
        for arrival in &*batch {
            let row = Row::Reading { reading: arrival.reading, late: false };
            self.recorders.push(|line| drop(serde_json::to_writer(line, &row.named(directory))));
        }
        self.readings += batch.len() as u64;
        self.persistence.history.append(batch);
        batch.clear();
    }

    fn tidy(&mut self) {
        let sensors = &self.setup.manifest.sensors;
        self.inputs.roster.review(self.inputs.instant, |entry| sensors[entry].silent_after.into());
        let windows = self.queries.values().filter_map(|query| query.statement.query.window());
        self.inputs.roster.review_lateness(self.inputs.instant, windows.min());
        self.inputs.intake.configure(self.links.overlay.retention(), self.setup.manifest.skew);
        self.survey_readers();
        self.update_home_assistant();
        self.sensors_unsurveyed |= self.survey_again;
        self.log_new_problems();
        self.notice_moves();
    }

    /// A join is told once where a sensor is, so after a move it is started anew.
    fn notice_moves(&mut self) {
        let directory = &self.inputs.directory;
        let (before, count) = &self.placed;
        let moved = |sensor| before.of(sensor) != directory.positions().of(sensor);
        if directory.sensors().take(*count).any(moved) {
            for (name, _) in self.queries.iter().filter(|(_, query)| query.joiner().is_some()) {
                self.control.send(Job::Restart(Role::Query(name.clone()))).ok();
            }
        }
        self.placed = (directory.positions().clone(), directory.sensors().len());
    }

    pub(crate) fn on_fault(&mut self, role: Role, Fault { bundle, cause, log }: Fault) {
        self.note_incident(role, Some(bundle), cause.to_string(), log);
    }

    /// Reports that `bundle` has failed `role`, and leaves it to the control thread to act.
    pub(crate) fn note_incident(
        &mut self,
        role: Role,
        bundle: Option<Build>,
        reason: String,
        log: Vec<String>,
    ) {
        let incident =
            Incident { log, ..Incident::new(self.inputs.clock.now(), &role, bundle, reason) };
        tracing::error!("{role}: bundle `{}` {}", incident.bundle, incident.reason);
        if let Role::Query(name) = &role
            && let Some(query) = self.queries.get_mut(name).filter(|query| query.is_down())
        {
            query.fault = Some(incident.clone());
        }
        if self.incidents.len() == MAX_INCIDENTS {
            self.incidents.pop_front();
        }
        self.incidents.push_back(incident.clone());
        self.sensors_unsurveyed = true;
        self.control.send(Job::Recover(role, incident)).ok();
    }

    /// Notes that a change was undone because of `incident`.
    pub(crate) fn note_rollback(&mut self, incident: &Incident) {
        self.incidents.iter_mut().filter(|it| *it == incident).for_each(|it| it.rolled_back = true);
    }

    /// When the next turn is due, if nothing comes in before.
    fn deadline(&self) -> Instant {
        let (instant, now) = (self.inputs.instant, self.inputs.clock.now());
        let by_clock = (self.queries.values().filter_map(|query| query.execution.deadline()))
            .chain(self.inputs.deadline())
            .fold(self.links.overlay.deadline(), Time::min);
        let survey = self.sensors_unsurveyed.then_some(self.next_survey);
        [self.sources.deadline(), self.outputs.deadline(), self.steering.deadline(), survey]
            .into_iter()
            .flatten()
            .chain([
                self.persistence.next_commit,
                instant + TIDY_EVERY.min((by_clock - now).into()),
            ])
            .fold(self.next_tidy, Instant::min)
    }
}
