//! Rebuilds the queries from the store, after a restart or a step back of the clock.

use isotherm_core::Reading;

use super::Gateway;
use super::outlet::Outlet;
use super::query::Running;
use crate::api::Problem;
use crate::control::Job;
use crate::control::setup::Role;
use crate::manifest::Source;
use crate::store::{History, StoreError};

impl Gateway {
    /// Brings back the queries and their windows, as of the last commit.
    pub(super) fn restore(&mut self) -> Result<(), Problem> {
        let (wall, skew) = (self.inputs.clock.wall(), self.setup.manifest.skew);
        let stopped_at = self.persistence.take_stopped_at();
        let latest = stopped_at.max(self.persistence.history.latest());
        if latest.is_some_and(|latest| latest > wall + skew) {
            self.inputs.clock.set(wall);
            self.drop_future()?;
        } else if stopped_at.is_none() {
            self.inputs.clock.set(latest.map_or(wall, |latest| latest.max(wall)));
            self.persistence.start_afresh(wall);
        }
        self.rebuild_queries();
        for (name, record) in self.persistence.records.clone() {
            if record.shape.is_some() && !self.queries.contains_key(&name) {
                self.persistence.bury(&name, record);
            } else if record.was_active {
                self.outputs.was_active(&name);
            }
        }
        self.follow_queries();
        Ok(self.recall_history()?)
    }

    /// Starts the clock and takes readings in, once it is on disk that the gateway is running.
    pub(crate) fn begin(&mut self) -> Result<(), Problem> {
        let waiting = self.persistence.take_waiting();
        self.commit().wait()?;
        self.begun = true;
        self.begin_turn();
        waiting.into_iter().for_each(|reading| self.inputs.resume(reading));
        self.follow_drivers();
        Ok(())
    }

    /// Makes each query of the setup anew from its record, with an empty window.
    fn rebuild_queries(&mut self) {
        let setup = self.setup.clone();
        for (name, statement) in &setup.decisions.queries {
            let record = self.persistence.records.get(name);
            let Some(record) = record.filter(|it| it.shape == Some(statement.shape())) else {
                continue;
            };
            let mut outlet = Outlet::new(&setup.manifest.node, name, record.epoch, record.next);
            if let Some(before) = self.queries.remove(name) {
                outlet.take_over(before.outlet);
            }
            let mut query =
                Running::new(statement, record.start, setup.manifest.history.age, outlet);
            query.resume(record, &mut self.inputs.directory);
            self.enlist(name, query);
        }
    }

    fn recall_history(&mut self) -> Result<(), StoreError> {
        let (wall, inputs) = (self.inputs.clock.wall(), &mut self.inputs);
        for id in self.persistence.history.pages() {
            let page = History::page(&self.persistence.store, id, &mut inputs.directory)?;
            inputs.unnamed += page.unnamed;
            for (&sensor, entry) in page.entries.iter().filter(|_| !self.begun) {
                let Some(entry) = inputs.entry(entry) else { continue };
                let by_driver = matches!(inputs.manifest.sensors[entry].source, Source::Driver(_));
                let placed = by_driver.then(|| inputs.directory.positions().of(sensor));
                if inputs.roster.entry_of(sensor).is_none() {
                    inputs.enrol(sensor, entry, placed);
                }
            }
            let mut own: Vec<Reading> = Vec::new();
            for arrival in &page.arrivals {
                inputs.recall(arrival, wall, !self.begun);
                own.extend(
                    page.entries.contains_key(&arrival.reading.sensor).then_some(arrival.reading),
                );
            }
            if !self.begun {
                self.links.overlay.publish(&own);
            }
            self.queries
                .values_mut()
                .for_each(|query| query.recall(&page.arrivals, &inputs.directory));
        }
        Ok(())
    }

    fn drop_future(&mut self) -> Result<(), StoreError> {
        let now = self.inputs.clock.now();
        let dropped = self.persistence.rewind(now)?;
        tracing::warn!(
            "the clock has stepped back to {now}; {dropped} readings dated after that are dropped"
        );
        self.inputs.step_back(dropped);
        Ok(())
    }

    /// Starts every query over, from what the history holds up to the clock's new time.
    pub(super) fn step_back(&mut self) {
        let stored = self.commit().wait().and_then(|()| self.drop_future());
        if stored.is_err() {
            self.persistence.start_afresh(self.inputs.clock.now());
            let dropped = self.persistence.history.rewind_unsealed(self.inputs.clock.now());
            self.inputs.step_back(dropped);
        }
        self.rebuild_queries();
        if let Err(error) = stored.and_then(|()| self.recall_history()) {
            tracing::error!("the windows are lost with the step back of the clock: {error}");
        }
        let joins =
            self.setup.bindings.keys().filter(|it| matches!(it, Role::Query(_) | Role::Shadow(_)));
        joins.for_each(|role| drop(self.control.send(Job::Restart(role.clone()))));
        self.sensors_unsurveyed = true;
    }
}
