//! Switches the gateway over to a new setup, once the control thread has started what it needs.

use std::sync::Arc;

use isotherm_bundles::Binding;
use isotherm_core::Time;
use isotherm_core::feedback::Reader;
use isotherm_core::join::{Candidate, Retired};
use isotherm_core::service::{Fault, Operator, Strategies};

use super::Gateway;
use super::outlet::{Counters, Outlet};
use super::query::{Context, Running};
use crate::api::Problem;
use crate::control::Job;
use crate::control::setup::{Role, Setup, Statement};
use crate::manifest::Source;
use crate::mqtt::Message;
use crate::results::outputs::{HomeAssistant, Report, State};

/// What is to take over from a role's present bundles.
pub(crate) enum Successor {
    /// Just started. Only for a query whose window is still empty, or to be [drafted](Gateway::draft).
    Cold(Strategies),
    Warm(Box<Candidate>),
    /// The query's shadow.
    Shadow,
    Operator(Box<dyn Operator>),
    /// Nothing could be started, so the role is down until it is restarted.
    None,
}

pub(crate) struct Handover {
    pub(crate) setup: Arc<Setup>,
    pub(crate) successors: Vec<(Role, Successor)>,
}

impl Gateway {
    /// Makes a candidate of cold strategies, if their query is running already, and briefs one that
    /// is warm. Gives how many readings it has yet to judge.
    pub(crate) fn draft(
        &mut self,
        setup: &Setup,
        role: &Role,
        successor: Successor,
    ) -> (Successor, usize) {
        let (Role::Query(name) | Role::Shadow(name)) = role else { return (successor, 0) };
        let (Some(statement), Some(Ok(bindings))) =
            (setup.statement(role), setup.bindings.get(role))
        else {
            return (successor, 0);
        };
        let Some(query) = self.queries.get_mut(name).filter(|it| it.has_shape_of(statement)) else {
            return (successor, 0);
        };
        let directory = &self.inputs.directory;
        // A shadow keeps its own keys, since the similarity in charge may change under it.
        let bindings = if matches!(role, Role::Shadow(_)) { &[][..] } else { bindings };
        let mut candidate = match successor {
            Successor::Warm(it) if query.joiner().is_some_and(|joiner| joiner.drafted(&it)) => it,
            // The clock has stepped back meanwhile, and the rebuilt query is about to be restarted.
            Successor::Warm(_) => return (Successor::None, 0),
            Successor::Cold(strategies) => {
                match query.draft(statement, bindings, strategies, directory) {
                    Some(candidate) => Box::new(candidate),
                    None => return (Successor::None, 0),
                }
            }
            other => return (other, 0),
        };
        let behind = query.joiner().map_or(0, |joiner| joiner.brief(&mut candidate, directory));
        (Successor::Warm(candidate), behind)
    }

    /// Puts a setup in force, and gives the instant from which it holds and what it has retired.
    /// The only error is that a new embedded broker cannot start, and then nothing has changed.
    pub(crate) fn hand_over(
        &mut self,
        handover: Handover,
    ) -> Result<(Time, Vec<Retired>), Problem> {
        let Handover { setup, successors } = handover;
        if setup.manifest.broker != self.setup.manifest.broker {
            let moved = self.publisher.move_to(&self.setup.manifest, &setup.manifest);
            self.subscribe();
            moved?;
        }
        let before = std::mem::replace(&mut self.setup, setup.clone());
        self.persistence.plan_unsaved |= !Arc::ptr_eq(&before, &setup);
        if !Arc::ptr_eq(&before.manifest, &setup.manifest) {
            self.follow_manifest();
        }
        self.follow_queries();
        let mut retired = Vec::new();
        for (role, successor) in successors {
            match self.install(&role, successor) {
                Ok(old) => retired.extend(old),
                Err(fault) => self.on_fault(role, fault),
            }
        }
        for (name, query) in &mut self.queries {
            query.shadow.take_if(|_| !setup.decisions.shadows.contains_key(name));
        }
        if self.begun
            && (before.bindings != setup.bindings
                || !Arc::ptr_eq(&before.manifest, &setup.manifest))
        {
            self.follow_drivers();
        }
        self.sensors_unsurveyed = true;
        Ok((self.inputs.clock.now(), retired))
    }

    fn install(&mut self, role: &Role, successor: Successor) -> Result<Option<Retired>, Fault> {
        let setup = self.setup.clone();
        let bindings = setup.bindings.get(role).and_then(|it| it.clone().ok()).unwrap_or_default();
        match (role, self.draft(&setup, role, successor).0) {
            (Role::Operator(id, index), successor) => {
                self.install_operator(id, *index, successor, bindings).map(|()| None)
            }
            (Role::Shadow(name), Successor::Warm(candidate)) => {
                if let Some(query) = self.queries.get_mut(name) {
                    query.begin_shadow(candidate, bindings);
                }
                Ok(None)
            }
            (Role::Query(name), Successor::Warm(candidate)) => {
                self.cut_over(name, *candidate, bindings)
            }
            (Role::Query(name), Successor::Shadow) => {
                match self.queries.get_mut(name).and_then(|query| query.shadow.take()) {
                    Some(shadow) => self.cut_over(name, *shadow.candidate, bindings),
                    None => {
                        self.control.send(Job::Restart(role.clone())).ok();
                        Ok(None)
                    }
                }
            }
            _ => Ok(None),
        }
    }

    fn install_operator(
        &mut self,
        id: &str,
        index: usize,
        successor: Successor,
        mut bindings: Vec<Binding>,
    ) -> Result<(), Fault> {
        let Some(entry) = self.inputs.entry(id) else { return Ok(()) };
        self.inputs.wake(entry);
        let Some(stage) = self.inputs.pipelines[entry].stages.get_mut(index) else { return Ok(()) };
        match (successor, bindings.pop()) {
            (Successor::Operator(operator), Some(binding)) => stage.replace(binding, operator),
            _ => {
                stage.shut_down();
                Ok(())
            }
        }
    }

    fn cut_over(
        &mut self,
        name: &str,
        candidate: Candidate,
        bindings: Vec<Binding>,
    ) -> Result<Option<Retired>, Fault> {
        let Some(query) = self.queries.get_mut(name) else { return Ok(None) };
        let mut context =
            Context { directory: &self.inputs.directory, spool: &mut self.publisher.spool };
        let new_epoch = || self.persistence.new_epoch(self.inputs.clock.wall());
        query.cut_over(self.inputs.clock.now(), (candidate, bindings), new_epoch, &mut context)
    }

    /// Lets a query that is down move on without its strategies.
    pub(crate) fn release(&mut self, name: &str) {
        if let Some(joiner) = self.queries.get_mut(name).and_then(Running::joiner_mut) {
            joiner.release();
        }
    }

    pub(super) fn follow_manifest(&mut self) {
        let manifest = self.setup.manifest.clone();
        self.inputs.configure(manifest.clone());
        self.sources.configure(&manifest);
        for (entry, sensor, quantity) in self.sources.known() {
            self.inputs.expect(entry, sensor, quantity);
        }
        self.links.configure(&manifest);
        self.publisher.notify(self.outputs.configure(&manifest, self.inputs.instant));
        self.home_assistant = HomeAssistant::new(&manifest);
        self.greet_home_assistant();
        self.subscribe();
    }

    fn subscribe(&mut self) {
        let mut filters: Vec<String> = self.sources.filters().map(str::to_owned).collect();
        filters.extend(self.links.filters());
        filters.extend(self.home_assistant.as_ref().map(HomeAssistant::filter));
        self.publisher.connection.subscribe(&filters);
        self.persistence.set_filters(filters);
    }

    pub(super) fn follow_drivers(&mut self) {
        let driven = self.setup.manifest.sensors.iter().filter_map(|entry| {
            let Source::Driver(driven) = &entry.source else { return None };
            let bound = self.setup.bindings.get(&Role::Driver(entry.id.clone()))?;
            Some(isotherm_hardware::Sensor {
                id: entry.id.clone(),
                position: entry.at,
                driver: bound.as_ref().ok()?.first()?.clone(),
                wiring: driven.wiring.clone(),
                period: driven.every,
            })
        });
        if let Err(error) = self.sampler.set(driven.collect()) {
            tracing::error!("cannot start a thread for a bus: {error}");
        }
    }

    /// Removes the queries that the setup lacks, and registers those that are new.
    pub(super) fn follow_queries(&mut self) {
        let setup = self.setup.clone();
        let wanted = &setup.decisions.queries;
        let goes = |name: &String, it: &mut Running| {
            !wanted.get(name).is_some_and(|new| it.has_shape_of(new))
        };
        for (name, query) in self.queries.extract_if(.., goes).collect::<Vec<_>>() {
            self.unregister(&name, query);
        }
        for (name, statement) in wanted {
            match self.queries.get_mut(name) {
                Some(query) => query.statement.clone_from(statement),
                None => self.register(name, statement),
            }
        }
    }

    fn register(&mut self, name: &str, statement: &Statement) {
        let start = if self.begun { self.inputs.clock.now() } else { self.inputs.clock.wall() };
        // What consumers folded of an earlier query of this name no longer holds.
        let (epoch, next) = match self.persistence.records.get(name).map(|record| record.next) {
            Some(next) => (self.persistence.new_epoch(start), next),
            None => (self.persistence.epoch(), Counters::FIRST),
        };
        let outlet = Outlet::new(&self.setup.manifest.node, name, epoch, next);
        self.enlist(name, Running::new(statement, start, self.setup.manifest.history.age, outlet));
    }

    pub(super) fn enlist(&mut self, name: &str, query: Running) {
        self.links.overlay.subscribe(name, &query.statement.query, query.start);
        let home = self.home_assistant.as_ref().filter(|_| query.has_state());
        self.publisher.notify(home.map(|home| home.announce_query(name)));
        self.queries.insert(name.to_owned(), query);
    }

    fn unregister(&mut self, name: &str, mut query: Running) {
        self.persistence.bury(name, query.record(&self.inputs.directory, true));
        query.count_dropped(&mut self.dropped_by_removed);
        self.links.overlay.unsubscribe(name);
        self.inputs.demands.remove(&Reader::Query(name.to_owned()));
        let unknown = Report { state: State::Unknown, since: self.inputs.clock.now(), count: 0 };
        self.publisher.notify(self.outputs.follow(name, unknown, self.inputs.instant));
        self.withdraw_state(name);
    }

    pub(super) fn withdraw_state(&mut self, name: &str) {
        let announcement = self.home_assistant.as_ref().map(|home| home.announce_query(name));
        self.publisher.notify(announcement.map(|it| Message::retained(it.topic, "")));
        self.publisher.notify([Report::withdrawal(&self.setup.manifest.node, name)]);
    }
}
