//! Answers the requests that only look.

mod queries;
mod sensors;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::Gateway;
use crate::api::{
    BundleView, Depth, Lines, LinkView, NodeView, Problem, ProblemKind, Reply, Request, Site,
    Status, Stream,
};
use crate::control::setup::Role;

/// A view that is yet to be turned into JSON, which is better done off the data path.
pub(crate) type Answer = Box<dyn FnOnce() -> Reply + Send>;

fn answer(view: impl Serialize + Send + 'static) -> Answer {
    Box::new(move || {
        serde_json::to_value(view).map_err(|error| Problem::new(ProblemKind::Failed, error))
    })
}

impl Gateway {
    pub(crate) fn look(&mut self, request: Request) -> Result<Answer, Problem> {
        Ok(match request {
            Request::Status => answer(self.status()),
            Request::Sensors => answer(self.sensor_views()),
            Request::Recent { sensor } => answer(self.recent(&sensor)?),
            Request::Site => answer(self.site()),
            Request::Queries => answer(self.query_views()),
            Request::Explain { name } => answer(self.explain(&name)?),
            Request::Results { name, after } => answer(self.results(&name, after.unwrap_or(0))?),
            Request::Bundles => answer(self.bundle_views()),
            _ => return Err(Problem::new(ProblemKind::Failed, "this request does more than look")),
        })
    }

    pub(crate) fn watch(&mut self, stream: Stream) -> Result<Lines, Problem> {
        let Stream::Results { name, restate } = stream else {
            return self.recorders.add(Vec::new());
        };
        let query = self.queries.get_mut(&name).ok_or_else(|| self.setup.no_such_query(&name))?;
        let first = if restate { query.restated(&self.inputs.directory) } else { Vec::new() };
        query.outlet.watchers.add(first)
    }

    fn status(&self) -> Status {
        let manifest = &self.setup.manifest;
        Status {
            node: manifest.node.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ready: self.publisher.subscribed && !self.stopping,
            now: self.inputs.clock.now(),
            uptime_s: self.started.elapsed().as_secs(),
            broker: self.publisher.view(),
            sensors: self.health_counts(),
            queries: self.queries.len(),
            readings: self.readings,
            dropped: self.dropped(),
            spool: self.publisher.spool.depth(),
            history_bytes: self.persistence.history.bytes(),
            sensor_gauges: manifest.metrics.sensor_values,
            probations: self
                .setup
                .decisions
                .probations
                .iter()
                .map(|it| it.undo.to_string())
                .collect(),
            problems: self.problems(),
            incidents: self.incidents.iter().cloned().collect(),
        }
    }

    fn dropped(&self) -> BTreeMap<String, u64> {
        let (inputs, history) = (&self.inputs, &self.persistence.history);
        let (early, refused) = (inputs.before_operators.refusals(), inputs.intake.refusals());
        let overlay = self.links.overlay.counters();
        let mut by_queries = self.dropped_by_removed;
        self.queries.values().for_each(|query| query.count_dropped(&mut by_queries));
        let uplink = self.links.connection.as_ref().map_or(0, |it| it.oversize());
        let counts = [
            ("not_finite", early.not_finite + refused.not_finite),
            ("repeated", early.repeated + refused.repeated),
            ("future", early.future + refused.future + overlay.future),
            ("sensor_faults", self.sensor_faults()),
            ("unnamed", inputs.unnamed),
            ("operator_down", inputs.unprocessed),
            ("thinned", inputs.gate.thinned()),
            ("shed", by_queries.shed),
            ("late", by_queries.late),
            ("window_full", by_queries.overflow),
            ("oversize_messages", self.publisher.oversize() + uplink),
            ("spool_full", self.publisher.spool.dropped),
            ("output_changes", self.outputs.status().iter().map(|it| it.counts.dropped).sum()),
            ("history_unwritten", history.unwritten),
            ("history_chunks_cut", history.cut_short),
            ("link_spool_full", overlay.unspooled),
            ("link_retained_full", overlay.shed),
            ("link_unjoined", overlay.unjoined),
            ("link_malformed", overlay.malformed),
            ("link_undelivered", overlay.undelivered),
            ("remote_refused", self.links.post.refused),
            ("remote_unheard", self.links.post.unheard),
        ];
        counts.map(|(cause, count)| (cause.to_owned(), count)).into()
    }

    fn site(&self) -> Site {
        let overlay = &self.links.overlay;
        let nodes = overlay.nodes().into_iter().map(|node| NodeView {
            name: node.name,
            uplink: node.uplink,
            reachable: node.reachable,
            sensors: node.sensors,
        });
        let links = overlay.links().into_iter().map(|link| LinkView {
            neighbour: link.neighbour,
            online: link.up,
            readings_sent: link.sent.readings,
            readings_received: link.received.readings,
            bytes_sent: link.sent.bytes,
            bytes_received: link.received.bytes,
            spool: Depth { messages: link.spooled_readings, bytes: link.spooled_bytes },
        });
        Site {
            node: self.setup.manifest.node.clone(),
            nodes: nodes.collect(),
            links: links.collect(),
        }
    }

    fn bundle_views(&self) -> Vec<BundleView> {
        let view = |listing: isotherm_bundles::Listing| {
            let uses = self.setup.uses().filter(|(_, binding)| binding.digest() == listing.digest);
            let (mut users, busy): (Vec<_>, Vec<_>) = uses
                .map(|(role, _)| (role.to_string(), self.busy(role).unwrap_or_default()))
                .unzip();
            users.dedup();
            let busy_s = busy.iter().sum::<Duration>().as_secs_f64();
            BundleView { log: self.sandbox.log(listing.digest), listing, users, busy_s }
        };
        self.setup.registry.list().into_iter().map(view).collect()
    }

    fn busy(&self, role: &Role) -> Option<Duration> {
        match role {
            Role::Query(name) => Some(self.queries.get(name)?.employed.as_ref()?.busy),
            Role::Shadow(name) => Some(self.queries.get(name)?.shadow.as_ref()?.employed.busy),
            Role::Operator(id, index) => {
                Some(self.inputs.pipelines[self.inputs.entry(id)?].stages.get(*index)?.busy)
            }
            Role::Driver(_) => None,
        }
    }
}
