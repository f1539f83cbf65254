//! The way back: runs the installed fragments over readings, and sends each once to a port.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;

use super::Config;
use super::fragment::{Fragment, Port};
use super::index::Index;
use super::message::Pass;
use super::outbox::Outbox;
use super::retained::{Retained, Source};
use crate::subscription::{MultiwayJoin, TermSet};
use crate::{QuantityId, Reading, SensorId, Span, Time};

/// Names a local subscription or a neighbour's fragment within this gateway.
pub(super) type DemandId = u64;

/// Readings of this gateway's own sensors that neighbours may have missed. Read them from the
/// store, committed or not, for [`Overlay::take_past`](super::Overlay::take_past).
#[derive(Debug)]
pub struct Past {
    /// Their sensors and quantities.
    pub sources: BTreeSet<(SensorId, QuantityId)>,
    /// They are timed from this on.
    pub from: Time,
}

/// A fragment at work.
#[derive(Debug)]
struct Operator {
    port: Port,
    fragment: Arc<Fragment>,
    multiway: Option<MultiwayJoin>,
}

/// Each reading passes by itself if there is one term, or if a local query will do the join.
fn joins(fragment: &Fragment, port: Port) -> bool {
    fragment.terms.len() > 1 && port != Port::LOCAL
}

/// One term of an operator, with all that is needed of it unless there is a join to visit.
#[derive(Clone, Copy, Debug)]
struct Hit {
    operator: DemandId,
    term: TermSet,
    port: Port,
    joins: bool,
    first: Time,
    last: Time,
    patience: Span,
}

impl Hit {
    fn join(&self) -> Option<DemandId> {
        self.joins.then_some(self.operator)
    }
}

#[derive(Debug)]
pub(super) struct Forwarder {
    history: Span,
    capacity: usize,
    now: Time,
    /// No reading from before this is retained.
    horizon: Time,
    /// Other gateways' readings. This one's own are in its store.
    pub(super) retained: Retained<f64>,
    operators: HashMap<DemandId, Operator>,
    /// For each source, the operators' terms that name it.
    terms: HashMap<Source, Index<Hit>>,
    outboxes: BTreeMap<Port, Outbox>,
    /// The operators that have yet to run over this gateway's stored readings, each from what time.
    lacking: BTreeMap<DemandId, Time>,
    /// The same, of those for which the store is being read.
    catching_up: Option<BTreeMap<DemandId, Time>>,
    found: Vec<Hit>,
    pub(super) term_tests: u64,
    pub(super) shed: u64,
    pub(super) unjoined: u64,
}

impl Forwarder {
    pub(super) fn new(config: &Config, now: Time) -> Self {
        Self {
            history: config.history,
            capacity: config.max_retained,
            now,
            horizon: Time::MIN,
            retained: Retained::default(),
            operators: HashMap::default(),
            terms: HashMap::default(),
            outboxes: BTreeMap::new(),
            lacking: BTreeMap::new(),
            catching_up: None,
            found: Vec::new(),
            term_tests: 0,
            shed: 0,
            unjoined: 0,
        }
    }

    pub(super) fn configure(&mut self, config: &Config) {
        (self.history, self.capacity) = (config.history, config.max_retained);
    }

    pub(super) fn set_time(&mut self, now: Time) {
        self.now = now;
    }

    pub(super) fn retained_of(
        &self,
        quantities: &BTreeSet<QuantityId>,
        times: RangeInclusive<Time>,
    ) -> Vec<Reading> {
        let sources = self.retained.sources().filter(|(_, quantity)| quantities.contains(quantity));
        sources.flat_map(|source| self.retained.readings(source, times.clone())).collect()
    }

    pub(super) fn outbox(&mut self, port: Port) -> &mut Outbox {
        self.outboxes.entry(port).or_default()
    }

    /// None if nothing has ever been for `port`.
    pub(super) fn waiting(&self, port: Port) -> Option<&Outbox> {
        self.outboxes.get(&port)
    }

    pub(super) fn remove_port(&mut self, port: Port) {
        self.outboxes.remove(&port);
    }

    /// Runs `fragment` for `port` from now on, and first over what is retained.
    pub(super) fn install(&mut self, id: DemandId, port: Port, fragment: Arc<Fragment>) {
        if self.operators.get(&id).is_some_and(|operator| operator.fragment == fragment) {
            return;
        }
        self.remove(id);
        let joins = joins(&fragment, port);
        for (index, term) in fragment.terms.iter().enumerate() {
            let (first, last) = term.times.clone().into_inner();
            let term_bit = if joins { 1 << index } else { 0 };
            let patience = fragment.patience;
            let hit = Hit { operator: id, term: term_bit, port, joins, first, last, patience };
            for &sensor in &term.sensors {
                self.terms.entry((sensor, term.quantity)).or_default().insert(&term.values, hit);
            }
        }
        self.operators.insert(id, Operator { port, fragment, multiway: None });
        self.rerun(id);
    }

    pub(super) fn remove(&mut self, id: DemandId) {
        let Some(operator) = self.operators.remove(&id) else { return };
        self.lacking.remove(&id);
        self.catching_up.iter_mut().for_each(|operators| _ = operators.remove(&id));
        for term in &operator.fragment.terms {
            for source in term.sensors.iter().map(|&sensor| (sensor, term.quantity)) {
                let index = self.terms.entry(source).or_default();
                index.retain(|hit| hit.operator != id);
                if index.is_empty() {
                    self.terms.remove(&source);
                }
            }
        }
    }

    /// Gives `port` again all that it wants of what is retained, as it may have lost it.
    pub(super) fn resend(&mut self, port: Port) {
        let outbox = self.outbox(port);
        outbox.given = Retained::default();
        outbox.rerun.clear();
        self.rerun_where(|operator| operator.port == port);
    }

    fn rerun_where(&mut self, chosen: impl Fn(&Operator) -> bool) {
        let operators = self.operators.iter().filter(|(_, operator)| chosen(operator));
        let mut ids: Vec<_> = operators.map(|(&id, _)| id).collect();
        ids.sort_unstable();
        ids.into_iter().for_each(|id| self.rerun(id));
    }

    fn rerun(&mut self, id: DemandId) {
        let Some(Operator { port, fragment, multiway }) = self.operators.get_mut(&id) else {
            return;
        };
        let joins = joins(fragment, *port);
        *multiway =
            joins.then(|| MultiwayJoin::new(fragment.terms.len(), fragment.window, self.capacity));
        let outbox = self.outboxes.entry(*port).or_default();
        let mut matched = |reading| outbox.push(reading, Pass::Rerun, self.horizon);
        let oldest = self.now - self.history - fragment.window;
        if *port != Port::LOCAL {
            self.lacking.insert(id, oldest);
            self.catching_up.iter_mut().for_each(|operators| _ = operators.remove(&id));
        }
        for (index, term) in fragment.terms.iter().enumerate() {
            let times = oldest.max(*term.times.start())..=*term.times.end();
            let readings = (term.sensors.iter())
                .flat_map(|&sensor| self.retained.readings((sensor, term.quantity), times.clone()));
            for reading in readings.filter(|reading| term.values.contains(&reading.value)) {
                match multiway {
                    Some(multiway) => multiway.add(reading, 1 << index, &mut matched),
                    None => matched(reading),
                }
            }
        }
        outbox.hurry(fragment.patience, None);
    }

    /// The sources for which `is_own` holds that operators lack the past of, and from what time.
    /// None while an earlier answer is still awaited.
    pub(super) fn want_past(&mut self, is_own: impl Fn(Source) -> bool) -> Option<Past> {
        if self.catching_up.is_some() {
            return None;
        }
        let mut past = Past { sources: BTreeSet::new(), from: Time::MAX };
        let mut operators = std::mem::take(&mut self.lacking);
        operators.retain(|id, oldest| {
            let mut lacks_any = false;
            for term in &self.operators[id].fragment.terms {
                let sources = term.sensors.iter().map(|&sensor| (sensor, term.quantity));
                for source in sources.filter(|&source| is_own(source)) {
                    past.sources.insert(source);
                    (past.from, lacks_any) =
                        (past.from.min((*oldest).max(*term.times.start())), true);
                }
            }
            lacks_any
        });
        self.catching_up = Some(operators).filter(|operators| !operators.is_empty());
        self.catching_up.as_ref().map(|_| past)
    }

    /// Runs the operators that wanted them over some stored readings.
    pub(super) fn take_past(&mut self, readings: &[Reading]) {
        let Some(operators) = self.catching_up.take() else { return };
        for reading in readings {
            let wants =
                |hit: &Hit| operators.get(&hit.operator).is_some_and(|it| reading.time >= *it);
            self.forward((*reading, Port::LOCAL), Pass::Rerun, wants);
        }
        self.catching_up = Some(operators);
    }

    pub(super) fn end_past(&mut self) {
        self.catching_up = None;
    }

    /// Whether `port` has yet to be given some of the past.
    pub(super) fn owes_past(&self, port: Port) -> bool {
        let mut operators =
            self.lacking.keys().chain(self.catching_up.iter().flat_map(BTreeMap::keys));
        operators.any(|id| self.operators[id].port == port)
    }

    /// Passes on readings that came through `origin` to whoever wants them, and retains those of
    /// other gateways.
    pub(super) fn offer(&mut self, readings: &[Reading], origin: Port, pass: Pass) {
        for reading in readings {
            let is_kept = origin != Port::LOCAL && reading.time >= self.horizon;
            let repeat = is_kept && !self.retained.insert(reading, reading.value);
            if !repeat && !self.terms.is_empty() {
                self.forward((*reading, origin), pass, |hit| hit.port != origin);
            }
        }
        while self.retained.len() > self.capacity {
            let before = self.retained.len();
            self.forget(self.retained.oldest_eighth());
            self.shed += (before - self.retained.len()) as u64;
            if self.retained.len() == before {
                break;
            }
        }
    }

    fn forward(
        &mut self,
        (reading, origin): (Reading, Port),
        pass: Pass,
        wants: impl Fn(&Hit) -> bool,
    ) {
        let Some(index) = self.terms.get_mut(&(reading.sensor, reading.quantity)) else { return };
        self.found.clear();
        self.term_tests += index.find(reading.value, &mut self.found);
        self.found.retain(|hit| wants(hit) && (hit.first..=hit.last).contains(&reading.time));
        self.found.sort_unstable_by_key(|hit| (hit.port, hit.join()));
        for hits in self.found.chunk_by(|a, b| (a.port, a.join()) == (b.port, b.join())) {
            let outbox = self.outboxes.entry(hits[0].port).or_default();
            let mut is_wanted = false;
            let mut matched = |reading| {
                is_wanted = true;
                outbox.push(reading, pass, self.horizon);
            };
            let operator = hits[0].join().and_then(|id| self.operators.get_mut(&id));
            if let Some(multiway) = operator.and_then(|operator| operator.multiway.as_mut()) {
                let before = multiway.losses();
                multiway.forget(self.now - self.history);
                multiway.add(reading, hits.iter().map(|hit| hit.term).sum(), matched);
                let after = multiway.losses();
                self.unjoined += (after.late - before.late) + (after.overflow - before.overflow);
            } else {
                matched(reading);
            }
            for hit in hits.iter().filter(|hit| is_wanted && hit.port != Port::LOCAL) {
                outbox.hurry(hit.patience, (origin != Port::LOCAL).then_some(reading.time));
            }
        }
    }

    /// Retains readings only from `horizon` on.
    pub(super) fn forget(&mut self, horizon: Time) {
        self.horizon = horizon;
        self.retained.keep(horizon..=Time::MAX);
        for outbox in self.outboxes.values_mut() {
            outbox.given.keep(horizon..=Time::MAX);
        }
        for multiway in self.operators.values_mut().flat_map(|operator| &mut operator.multiway) {
            multiway.forget(self.now - self.history);
        }
    }

    /// Lets older readings be retained from now on, as a longer window calls for.
    pub(super) fn reach_back(&mut self, horizon: Time) {
        self.horizon = self.horizon.min(horizon);
    }

    /// Drops what is timed after `latest`, as when the clock has stepped back, and says how much.
    pub(super) fn drop_future(&mut self, latest: Time) -> usize {
        let dropped = self.retained.keep(Time::MIN..=latest);
        for outbox in self.outboxes.values_mut() {
            outbox.given.keep(Time::MIN..=latest);
        }
        self.rerun_where(|operator| operator.multiway.is_some());
        dropped
    }
}
