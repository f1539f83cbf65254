//! The engine's thread: the [`Engine`], and the I/O around it.
//!
//! `inputs, links -> engine -> results, links, store`
//!
//! Nothing here compiles a bundle or reads the disk. Other threads reach it through a
//! [`RuntimeHandle`].

mod event_loop;
mod handle;
mod learned;
mod neighbours;
mod pace;
mod problems;
mod warming;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use isotherm_bundles::PublicKey;
use isotherm_core::engine::{Config, Engine, MessageKind, Now, Role, Successor};
use isotherm_core::feedback::Load;
use isotherm_core::join::Retired;
use isotherm_core::query::{Query, suggest};
use isotherm_core::service::{Fault, Service};
use isotherm_core::text::quoted;
use isotherm_core::{Build, Directory, Time};
use isotherm_hardware::{Buses, Sampler};

pub(crate) use self::handle::RuntimeHandle;
use self::handle::{WeakHandle, failed};
use self::learned::{Learned, Snapshots};
use self::problems::Problems;
use self::warming::Warming;
use crate::api::{Incident, Problem, ProblemKind};
use crate::exports::Exports;
use crate::inputs::Inputs;
use crate::links::{Links, Side};
use crate::manifest::Manifest;
use crate::mqtt::Event;
use crate::results::outputs::{Outputs, over_the_web};
use crate::results::{Announcer, Results};
use crate::store::backup::{Backup, Label};
use crate::store::{Changes, Commits, Progress, Receipt, Store};

/// Tells the time of day, which on a Pi may jump either way.
pub(crate) type Wall = Arc<dyn Fn() -> Time + Send + Sync>;

/// What only a new instance of a bundle can mend.
pub(crate) enum Need {
    /// A bundle has failed in this role.
    Recover(Role, Incident),
    /// This role needs new instances, through no fault of its bundles.
    Restart(Role),
}

/// What a runtime is made from.
pub(crate) struct Parts {
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) queries: BTreeMap<String, Query>,
    pub(crate) store: Store,
    pub(crate) buses: Buses,
    pub(crate) wall: Wall,
    pub(crate) ask_control: Box<dyn Fn(Need) + Send>,
}

/// All that a runtime is to run from now on.
pub(crate) struct Handover {
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) trust: Arc<[PublicKey]>,
    pub(crate) queries: BTreeMap<String, Query>,
    pub(crate) shadowed: BTreeSet<String>,
    /// All that have bundles.
    pub(crate) roles: Vec<Role>,
    pub(crate) drivers: Vec<isotherm_hardware::Sensor>,
    /// For the roles whose bundles change.
    pub(crate) successors: Vec<(Role, Successor)>,
    /// To go with the next commit.
    pub(crate) changes: Changes,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    /// Until the first setup is in force, nothing is taken in.
    Starting,
    Running,
    Stopping,
}

pub(crate) struct Runtime {
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) engine: Engine,
    pub(crate) inputs: Inputs,
    pub(crate) links: Links,
    pub(crate) results: Results,
    pub(crate) commits: Commits,
    pub(crate) exports: Exports,
    pub(crate) problems: Problems,
    pub(crate) handle: WeakHandle,
    pub(crate) phase: Phase,
    pub(crate) started: Instant,
    /// When this turn began.
    pub(crate) instant: Instant,
    learned: Learned,
    warming: Warming,
    wall: Wall,
    ask_control: Box<dyn Fn(Need) + Send>,
}

/// The instances that have a role's state, each with its bundle's name.
fn services<'a>(
    role: &Role,
    engine: &'a mut Engine,
    inputs: &'a mut Inputs,
) -> Vec<(&'a str, &'a mut dyn Service)> {
    match role {
        Role::Decoder(entry, feed) => Vec::from_iter(
            engine.sensors.entries.find(entry).and_then(|it| inputs.decoder(it, *feed)),
        ),
        _ => engine.services(role),
    }
}

impl Runtime {
    /// Brings back the queries and their windows, as of the last commit.
    fn open(parts: Parts, sampler: Sampler, handle: WeakHandle) -> Result<Self, Problem> {
        let Parts { manifest, queries, store, buses, wall, ask_control } = parts;
        let (announcer, waker) = (Announcer::open(&store)?, handle.clone());
        let wake = move || _ = waker.upgrade().map(|runtime| runtime.call(|_| ()));
        let outputs = Outputs::open(&store, buses, over_the_web(wake))?;
        let (learned, inputs) = (Learned::open(&store)?, Inputs::open(&store, sampler)?);
        let links = Links::open(&manifest.node, &store)?;
        let (commits, stored, spool) = Commits::open(store, &manifest)?;
        let started = Instant::now();
        let now = Now { time: wall(), uptime: Default::default() };
        let stopwatch = Arc::new(move || started.elapsed().into());
        let mut runtime = Self {
            engine: Engine::open(
                &Config::from(&*manifest),
                Directory::default(),
                stored,
                now,
                stopwatch,
            ),
            inputs,
            learned,
            links,
            results: Results::new(&manifest, spool, &commits, announcer, outputs)?,
            commits,
            exports: Exports::default(),
            problems: Problems::new(started),
            warming: Warming::start(handle.clone()).map_err(failed)?,
            handle,
            phase: Phase::Starting,
            started,
            instant: started,
            manifest,
            wall,
            ask_control,
        };
        runtime.follow_manifest();
        runtime.set_queries(queries);
        runtime.commits.recall(&mut runtime.engine)?;
        Ok(runtime)
    }

    /// Takes readings in, once it is on disk that the gateway is running.
    pub(crate) fn begin(&mut self) -> Result<(), Problem> {
        self.commits.add(self.inputs.forget_suspended());
        self.commit().wait()?;
        self.phase = Phase::Running;
        self.engine.begin();
        self.begin_turn();
        self.inputs.resume(self.instant, &self.engine);
        self.inputs.start_drivers();
        Ok(())
    }

    pub(crate) fn stop(&mut self) {
        if std::mem::replace(&mut self.phase, Phase::Stopping) == Phase::Running {
            self.engine.stop();
            self.results.stop(&self.engine);
        }
    }

    /// Reads both clocks. All that is taken in until the turn ends arrives at this instant.
    fn begin_turn(&mut self) {
        self.instant = Instant::now();
        let now = Now { time: (self.wall)(), uptime: (self.instant - self.started).into() };
        if !self.engine.advance(now) {
            if let Err(error) = self.commits.recall(&mut self.engine) {
                tracing::error!("the windows are lost with the step back of the clock: {error}");
            }
            // Were the new epoch lost in a crash, the next could have the same number.
            self.commit().wait().ok();
        }
    }

    fn on_event(&mut self, side: Side, event: Event) {
        self.links.observe(side, &event, &mut self.engine);
        if side == Side::Own {
            self.inputs.observe(&event, self.instant, &mut self.engine);
            self.results.observe(&event, &self.engine);
        }
    }

    fn on_driver_event(&mut self, event: isotherm_hardware::Event) {
        if let Some((role, incident)) = self.inputs.take(event, &mut self.engine) {
            self.report(role, incident);
        }
    }

    fn on_progress(&mut self, progress: Progress) {
        self.commits.on_progress(progress, &mut self.engine, &mut self.results.broker.spool);
    }

    /// Takes what has come in this turn through the queries, and sends out what they give.
    fn end_turn(&mut self, waited: Duration) {
        self.inputs.tick(self.instant, &mut self.engine);
        self.engine.set_recording(self.results.is_recording());
        let output = self.engine.poll(&mut |result| self.results.add(&result));
        self.results.follow(&output, &self.engine, self.instant);
        self.commits.add_arrivals(&output.arrivals, &self.engine);
        for request in output.warm_ups {
            self.warming.ask(request, self.commits.archive.reader());
        }
        self.inputs.set_periods(&output.periods, &self.engine);
        self.links.transmit(output.frames, &mut self.results.broker.connection);
        for message in output.messages {
            match message.kind {
                MessageKind::Scan => self.on_scan(&message.from, &message.payload),
                _ => self.links.commands.take(message, self.instant),
            }
        }
        output.past.into_iter().for_each(|past| self.fetch_past(past));
        let faults = output.faults.into_iter().chain(self.inputs.faults());
        faults.for_each(|(role, fault)| self.on_fault(role, fault));
        output.restarts.into_iter().for_each(|role| (self.ask_control)(Need::Restart(role)));
        if output.is_second {
            self.problems.log_new(&self.engine, &self.links, self.instant);
            self.commits.add(self.links.usage.count(&self.engine, self.instant, false));
            self.results.announcer.save().into_iter().for_each(|it| self.commits.add(it));
            if self.results.outputs.is_pressing() {
                self.commits.hurry(self.instant);
            }
        }
        if self.commits.is_due(&self.engine, &self.results.broker.spool, self.instant) {
            if self.instant >= self.commits.deadline() && self.learned.is_due() {
                self.take_snapshots(|role| !matches!(role, Role::Query(_)));
            }
            self.commits.add(self.results.outputs.save());
            self.commits.commit_routinely(
                &mut self.engine,
                &mut self.results.broker.spool,
                self.instant,
            );
        }
        self.results.flush(self.commits.reader());

        let busy = self.instant.elapsed();
        let behind = self.problems.behind_for(self.instant).min(Duration::from_secs(2)).into();
        let (elapsed, busy) = ((waited + busy).into(), busy.into());
        self.engine.queries.govern(Load { elapsed, busy, behind, ..Load::default() });
    }

    /// When the next turn is due, if nothing comes in before.
    fn deadline(&self) -> Instant {
        let others = [
            self.inputs.deadline(),
            self.results.outputs.deadline(),
            Some(self.commits.deadline()),
        ];
        others
            .into_iter()
            .flatten()
            .fold(self.started + Duration::from(self.engine.deadline()), Instant::min)
    }

    /// Puts a setup in force, and gives the instant from which it holds and what it has retired.
    /// The only error is that a new embedded broker cannot start, and then nothing has changed.
    pub(crate) fn hand_over(&mut self, mut new: Handover) -> Result<(Time, Vec<Retired>), Problem> {
        if new.manifest.broker != self.manifest.broker {
            let moved = self.results.broker.move_to(&self.manifest, &new.manifest);
            self.engine.sensors.set_broker_down(!self.results.broker.connection.is_online());
            self.subscribe();
            moved?;
        }
        // If an update is undone, the version before goes on from where it was.
        let replaced = BTreeSet::from_iter(new.successors.iter().map(|(role, _)| role));
        self.take_snapshots(|role| !matches!(role, Role::Query(_)) && replaced.contains(role));
        self.learned.set_roles(new.roles, &mut new.changes);
        self.commits.add(new.changes);
        self.links.commands.trust = new.trust;
        if !Arc::ptr_eq(&self.manifest, &new.manifest) {
            Inputs::dismiss_changed(&self.manifest, &new.manifest, &mut self.engine);
            self.engine.configure(&Config::from(&*new.manifest));
            self.manifest = new.manifest;
            self.follow_manifest();
        }
        self.set_queries(new.queries);
        let mut retired = Vec::new();
        for (role, successor) in new.successors {
            let installed = match &role {
                Role::Decoder(entry, feed) => {
                    let trial_ends = self.instant + Duration::from(self.manifest.probation);
                    let entry = self.engine.sensors.entries.find(entry);
                    self.inputs
                        .install(entry.map(|it| (it, *feed)), successor, trial_ends)
                        .map(|()| None)
                }
                _ => self.engine.install(&role, successor, &mut |result| self.results.add(&result)),
            };
            match installed {
                Ok(old) => retired.extend(old),
                Err(fault) => self.on_fault(role, fault),
            }
        }
        self.engine.queries.retain_shadows(|name| new.shadowed.contains(name));
        self.inputs.set_drivers(new.drivers);
        Ok((self.engine.now(), retired))
    }

    fn take_snapshots(&mut self, is_wanted: impl Fn(&Role) -> bool) {
        let (mut changes, roles) = (Changes::default(), std::mem::take(&mut self.learned.roles));
        for role in roles.iter().filter(|role| is_wanted(role)) {
            self.learned.take(
                role,
                services(role, &mut self.engine, &mut self.inputs),
                &mut changes,
            );
        }
        self.learned.roles = roles;
        self.commits.add(changes);
    }

    /// What a role had learned, if it has no instance that still knows.
    pub(crate) fn lend_snapshots(&mut self, role: &Role) -> Snapshots {
        let is_down = services(role, &mut self.engine, &mut self.inputs).is_empty();
        if is_down { self.learned.lend(role) } else { Snapshots::default() }
    }

    fn follow_manifest(&mut self) {
        self.engine.sensors.set_broker_down(!self.results.broker.connection.is_online());
        self.inputs.configure(&self.manifest, &mut self.engine);
        self.links.configure(&self.manifest, &mut self.engine);
        self.results.broker.configure(&self.manifest);
        self.results.configure(&self.manifest, &self.engine);
        self.commits.configure(&self.manifest);
        self.exports.configure(&self.manifest, &self.commits.archive);
        self.subscribe();
    }

    fn subscribe(&mut self) {
        let of_others = self.links.filters().into_iter().chain(self.results.filter());
        let filters = Vec::from_iter(self.inputs.filters().chain(of_others));
        self.results.broker.connection.subscribe(&filters);
        self.commits.filters = Some(filters);
    }

    fn set_queries(&mut self, queries: BTreeMap<String, Query>) {
        let removed = self.engine.set_queries(queries);
        self.results.follow_queries(&removed, &self.manifest, &self.engine, self.instant);
    }

    fn on_fault(&mut self, role: Role, Fault { bundle, cause, log }: Fault) {
        self.note_incident(role, Some(bundle), cause.to_string(), log);
    }

    /// Reports that `bundle` has failed in `role`, and leaves it to the control thread to act.
    pub(crate) fn note_incident(
        &mut self,
        role: Role,
        bundle: Option<Build>,
        reason: String,
        log: Vec<String>,
    ) {
        let incident = Incident { log, ..Incident::new(self.engine.now(), &role, bundle, reason) };
        self.report(role, incident);
    }

    fn report(&mut self, role: Role, incident: Incident) {
        tracing::error!("{role}: bundle `{}` {}", incident.bundle, incident.reason);
        self.problems.add_incident(incident.clone());
        (self.ask_control)(Need::Recover(role, incident));
    }

    /// Takes a retired sensor out of every query.
    pub(crate) fn forget_sensor(&mut self, id: &str) -> Result<(), Problem> {
        let directory = &self.engine.sensors.directory;
        let Some(sensor) = directory.find_sensor(id) else {
            let nearest = suggest(id, directory.sensors().map(|sensor| directory.name(sensor)));
            let help = nearest.map_or("`sensor list` shows them".to_owned(), |it| {
                format!("did you mean {}?", quoted(it))
            });
            return Err(Problem::new(
                ProblemKind::NotFound,
                format!("there is no sensor {}", quoted(id)),
            )
            .with_help(help));
        };
        self.engine.forget(sensor);
        Ok(())
    }

    /// Begins a backup of all that the gateway has now. `file` is the text of its manifest file.
    pub(crate) fn back_up(&mut self, file: String, with_archive: bool) -> Backup {
        self.take_snapshots(|_| true);
        let label = Label::new(&self.manifest.node, self.engine.now(), with_archive);
        Backup::begin(self.commit(), &self.commits, label, file)
    }

    /// Commits now, without waiting.
    pub(crate) fn commit(&mut self) -> Receipt {
        self.commits.add(self.results.outputs.save());
        self.commits.commit(&mut self.engine, &mut self.results.broker.spool, false)
    }
}
