//! One gateway's end of the overlay: sensors and subscriptions in, frames and readings out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;

use super::fragment::Port;
use super::link::{Link, Session};
use super::message::{Claim, Holding, Name, Node, Pass, Update};
use super::own::OwnSensors;
use super::pause::Paused;
use super::router::Router;
use super::{Config, Counters, Flow, Past, Problem};
use crate::query::Query;
use crate::{Directory, QuantityId, Reading, SensorId, Span, Time};

/// How often old readings are let go, as a share of the history.
const SWEEP: f64 = 1.0 / 16.0;
/// When the clock steps back by more than this, the links' timers start afresh.
const TIMERS_STEP: Span = Span::from_secs(5);

/// What the caller of [`Overlay::poll`] is to pass on.
#[derive(Debug, Default)]
pub struct Output {
    /// To send, preferably in this order. Any may be lost.
    pub frames: Vec<Transmit>,
    /// From other gateways, for local queries. After a restart here or elsewhere some are repeats,
    /// none of them older than [`Overlay::retention`].
    pub readings: Vec<Reading>,
    /// No other is asked for until [`Overlay::end_past`].
    pub past: Option<Past>,
    /// Addressed to this gateway.
    pub messages: Vec<DirectMessage>,
    /// Gateways or sensors have come, gone or changed, so [`Overlay::outages`] may differ.
    pub site_changed: bool,
}

/// A frame for a neighbour.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transmit {
    /// The neighbour's name.
    pub to: String,
    /// At most [`super::MAX_FRAME`].
    pub bytes: Vec<u8>,
}

/// Bytes from another gateway's [`Overlay::send`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirectMessage {
    /// Who it says it is from. The overlay does not authenticate that.
    pub from: String,
    /// The overlay does not look inside.
    pub payload: Vec<u8>,
}

impl DirectMessage {
    /// The most bytes in a payload.
    pub const MAX_PAYLOAD: usize = 4 << 20;
}

/// What a direct message may overtake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Nothing. It arrives behind all that was sent before it, and so can vouch for that.
    InOrder,
    /// All but other urgent messages, even a backlog.
    Urgent,
}

#[derive(Debug)]
pub(super) struct Neighbour {
    pub(super) port: Port,
    pub(super) link: Link,
    pub(super) greeting: Greeting,
    /// What it has told differs from what is stored.
    pub(super) unsaved: bool,
}

/// How far the two ends of a link have come with the first words of a session.
#[derive(Debug, Default)]
pub(super) struct Greeting {
    /// The neighbour has been told what this gateway still holds of its updates.
    pub(super) has_shown: bool,
    /// What it holds in turn.
    pub(super) holding: Option<Holding>,
    /// It has told all that lies behind it.
    pub(super) heard_all: bool,
    /// It has been told all.
    pub(super) told_all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Running,
    /// Readings wait for no others.
    Stopping,
    /// The next save is the last.
    Stopped,
}

/// The overlay protocol at one gateway. See [the module](super) for how to drive it.
#[derive(Debug)]
pub struct Overlay {
    pub(super) config: Config,
    pub(super) name: Name,
    pub(super) node: Node,
    pub(super) own: OwnSensors,
    pub(super) own_unsaved: bool,
    pub(super) router: Router,
    pub(super) neighbours: BTreeMap<Name, Neighbour>,
    /// The neighbour that is the uplink, which is none while the uplink is refused.
    pub(super) parent: Option<Name>,
    pub(super) last_session: Session,
    pub(super) now: Time,
    pub(super) phase: Phase,
    /// What the last clean stop stored, until it is taken up.
    pub(super) paused: Option<Paused>,
    next_sweep: Time,
    last_retention: Span,
    repeats_from: Time,
    /// The site as it was at the last poll, and when it was last searched for a cycle.
    site_revision: u64,
    pub(super) mended_revision: u64,
    pub(super) messages: Vec<DirectMessage>,
    /// The keys of stored records that are no longer wanted.
    pub(super) obsolete: Vec<String>,
    /// Problems that are events, with when each last happened, the oldest first.
    pub(super) incidents: VecDeque<(Problem, Time)>,
    pub(super) counters: Counters,
}

impl Overlay {
    /// A gateway with no stored state, no uplink and no neighbours.
    pub fn new(config: Config, now: Time) -> Self {
        let mut overlay = Self {
            name: config.node.as_str().into(),
            node: Node { uplink: None, started: now, moves: 0, reachable: true, responsive: true },
            own: OwnSensors::default(),
            own_unsaved: false,
            router: Router::new(&config, now),
            neighbours: BTreeMap::new(),
            parent: None,
            last_session: 0,
            now,
            phase: Phase::Running,
            paused: None,
            next_sweep: Time::MIN,
            last_retention: Span::ZERO,
            repeats_from: Time::MIN,
            site_revision: 0,
            mended_revision: 0,
            messages: Vec::new(),
            obsolete: Vec::new(),
            incidents: VecDeque::new(),
            counters: Counters::default(),
            config,
        };
        overlay.announce();
        overlay
    }

    /// Takes new settings, all but the name, which a running gateway keeps.
    pub fn configure(&mut self, config: Config) {
        self.router.configure(&config);
        self.next_sweep = self.now;
        self.config = Config { node: self.name.to_string(), ..config };
    }

    /// Enters this gateway's own record in the site.
    pub(super) fn announce(&mut self) {
        let nodes = vec![(self.name.clone(), Some(self.node.clone()))];
        self.router.site.hear(Port::LOCAL, Update { nodes, ..Update::default() });
    }

    /// Advertises that a local sensor measures `quantity`, and whether that is coming. Its position
    /// and tags are taken from the directory, also when they change.
    pub fn advertise(&mut self, sensor: SensorId, quantity: QuantityId, flow: Flow) {
        self.own.set_flow(sensor, quantity, flow);
    }

    /// Withdraws a local sensor. It still counts as a source while its readings are retained.
    pub fn withdraw(&mut self, sensor: SensorId, now: Time) {
        self.own.withdraw(sensor, now);
    }

    /// Says that the caller could not tell whether it has had a reading from before `time`.
    pub fn repeat_nothing_before(&mut self, time: Time) {
        self.repeats_from = time;
    }

    /// Its settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The local sensors that are advertised and not withdrawn, in no order.
    pub fn advertised(&self) -> impl Iterator<Item = SensorId> {
        self.own.present()
    }

    /// Pulls what `query` needs of other gateways' readings timed from `start` on, in place of any
    /// query that had this `name`. A pair or phenomenon query pulls its one term, and a query with
    /// ticks each of its sources by itself.
    pub fn subscribe(&mut self, name: &str, query: &Query, start: Time) {
        self.router.subscribe(name, query, start);
    }

    /// Has the query called `name` pull only from these gateways; with none given, from all.
    pub fn pull_only(&mut self, name: &str, nodes: Option<BTreeSet<String>>) {
        self.router.pull_only(name, nodes);
    }

    /// Other gateways' retained readings of these quantities and times, in no order.
    pub fn retained(
        &self,
        quantities: &BTreeSet<QuantityId>,
        times: RangeInclusive<Time>,
    ) -> Vec<Reading> {
        self.router.forwarder.retained_of(quantities, times)
    }

    /// Whether it is part of a site.
    pub fn has_neighbours(&self) -> bool {
        !self.neighbours.is_empty()
    }

    /// The names that are subscribed.
    pub fn subscribers(&self) -> impl Iterator<Item = &str> {
        self.router.subscribers()
    }

    /// Stops pulling for the query called `name`.
    pub fn unsubscribe(&mut self, name: &str) {
        self.router.unsubscribe(name);
    }

    /// Takes valid readings of local sensors, and advertises any sensor or quantity that is new.
    pub fn publish(&mut self, readings: &[Reading]) {
        self.own.note_all(readings);
        self.router.forwarder.offer(readings, Port::LOCAL, Pass::First);
    }

    /// Takes some of the [`Past`] that it asked for, in any order. Other readings do no harm.
    pub fn take_past(&mut self, readings: &[Reading]) {
        self.router.forwarder.take_past(readings);
    }

    /// Says that there is no more of the [`Past`] that it asked for. Poll afterwards.
    pub fn end_past(&mut self) {
        self.router.forwarder.end_past();
    }

    /// How long readings matter to the overlay: the history, and the longest window asked of it.
    pub fn retention(&self) -> Span {
        self.config.history + self.router.longest_window()
    }

    /// Acts on all that has happened, and on the time.
    pub fn poll(&mut self, directory: &mut Directory, now: Time) -> Output {
        self.set_time(now);
        self.resume(directory);
        if self.next_sweep <= now {
            self.sweep();
        }
        if self.is_alone_and_settled(directory) {
            return Output::default();
        }
        self.watch_links();
        self.settle(directory);
        if self.mend_tree() {
            self.settle(directory);
        }
        let revision = self.router.site.revision;
        Output {
            past: self.router.forwarder.want_past(|source| self.own.has(source)),
            frames: self.transmit(directory),
            readings: self.deliver(),
            messages: std::mem::take(&mut self.messages),
            site_changed: std::mem::replace(&mut self.site_revision, revision) != revision,
        }
    }

    /// Most gateways have no neighbours, and are polled for every few readings.
    fn is_alone_and_settled(&self, directory: &Directory) -> bool {
        let site = &self.router.site;
        !self.has_neighbours()
            && self.node.uplink.is_none()
            && self.own.is_current(directory)
            && site.is_settled()
            && self.site_revision == site.revision
            && self.router.forwarder.waiting(Port::LOCAL).is_none_or(|it| it.len() == 0)
            && self.messages.is_empty()
    }

    /// When to [`Self::poll`] if nothing else happens. It may have passed already.
    pub fn deadline(&self) -> Time {
        let own = if self.own.has_changed() { self.now } else { self.next_sweep };
        let of_link = |it: &Neighbour| it.link.deadline().min(self.batch_due(it));
        self.neighbours.values().map(of_link).fold(own, Time::min)
    }

    /// Has readings wait for no others from now on, since the gateway is about to stop.
    pub fn stop(&mut self) {
        self.phase = Phase::Stopping;
    }

    pub(super) fn set_time(&mut self, now: Time) {
        let step_back = std::mem::replace(&mut self.now, now) - now;
        self.router.forwarder.set_time(now);
        if step_back > TIMERS_STEP {
            self.neighbours.values_mut().for_each(|neighbour| neighbour.link.wake(now));
            self.next_sweep = now;
        }
        if step_back > self.config.max_skew {
            self.counters.future +=
                self.router.forwarder.drop_future(now + self.config.max_skew) as u64;
        }
    }

    fn sweep(&mut self) {
        self.next_sweep = self.now + self.config.history.scaled(SWEEP).max(Span::from_secs(1));
        self.router.measure_windows();
        let horizon = self.now - self.retention();
        self.router.forwarder.forget(horizon);
        self.own.forget(horizon);
    }

    pub(super) fn settle_site(&mut self, directory: &mut Directory) {
        let claim =
            |sensor| Claim { sensor: directory.name(sensor).into(), node: self.name.clone() };
        let changed = self.own.take_changed(directory).into_iter();
        let adverts: Vec<_> = changed.map(|(sensor, advert)| (claim(sensor), advert)).collect();
        if !adverts.is_empty() {
            self.own_unsaved = true;
            if let Some(limit) =
                self.router.site.hear(Port::LOCAL, Update { adverts, ..Update::default() })
            {
                self.report_full(&self.name.clone(), limit);
            }
        }
        self.router.site.settle(directory);
    }

    pub(super) fn settle(&mut self, directory: &mut Directory) {
        self.settle_site(directory);
        let retention = self.retention();
        if std::mem::replace(&mut self.last_retention, retention) < retention {
            self.router.forwarder.reach_back(self.now - retention);
        }
        self.router.settle(directory);
    }

    fn deliver(&mut self) -> Vec<Reading> {
        self.neighbours.values_mut().for_each(|neighbour| neighbour.link.progress.poll());
        // The caller could no longer tell whether an older one is a repeat.
        let oldest = self.repeats_from.max(self.now - self.retention());
        let outbox = self.router.forwarder.outbox(Port::LOCAL);
        let mut readings = std::mem::take(&mut outbox.first);
        readings.extend(
            std::mem::take(&mut outbox.rerun).into_iter().filter(|reading| reading.time >= oldest),
        );
        readings.sort_by_key(|reading| reading.time);
        readings
    }
}
