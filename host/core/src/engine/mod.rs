//! The whole data path of one gateway, with no I/O.
//!
//! ```text
//! inputs -> operators -> intake -> overlay -> queries -> numbered results, states
//! ```
//!
//! # Driving it
//!
//! 1. To start: [`Engine::open`], [`Engine::set_queries`], [`Engine::recall`] the stored arrivals,
//!    [`Engine::install`] each role's bundles, commit, and [`Engine::begin`].
//! 2. Each turn: [`Engine::advance`], tell it what has happened ([`Engine::take`],
//!    [`Engine::receive`]), and [`Engine::poll`]. Come back by [`Engine::deadline`].
//! 3. To commit: store [`Engine::save`] and [`Overlay::save`] together with the arrivals and results
//!    so far, and then call [`Overlay::committed`].
//!
//! A recording goes through [`Engine::play`] and [`Engine::seek`], on the data's own clock.

mod clock;
mod config;
mod explain;
mod input;
mod inputs;
mod memory;
mod messages;
mod output;
mod protocols;
mod queries;
mod recording;
mod sensors;
mod state;
mod steering;
mod stored;
mod survey;
#[cfg(test)]
mod tests;
mod ticks;

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use self::clock::Clock;
pub use self::clock::{Now, Stopwatch};
pub use self::config::{Config, Entry, Placed, Timing};
pub use self::explain::Explanation;
pub use self::input::{Declared, Faulty, Input, Sample, Trouble};
pub use self::inputs::InputLosses;
use self::inputs::Inputs;
pub(crate) use self::memory::Growing;
pub use self::messages::{Message, MessageKind};
pub use self::output::{Numbered, Output, Results, Role};
pub use self::protocols::PROTOCOL;
use self::protocols::Protocols;
use self::queries::Site;
pub use self::queries::{
    Adaptive, InUse, Numbering, Queries, QueryLosses, RunningQuery, Shadow, Successor,
};
use self::recording::Recording;
pub use self::sensors::{Diagnosis, Entries, EntryState, Health, SensorHealth, Sensors, Series};
pub use self::state::{Report, Silence, State, UnknownReason};
use self::steering::Steering;
pub use self::stored::{Page, QueryRecord, RunRecord, Stored, Unsaved};
use self::survey::Surveyor;
use self::ticks::{Hosted, Note, Ticks};
pub use self::ticks::{Spread, TickSettings, Ticker, WarmUp, Work};
use crate::feedback::Reader;
use crate::intake::Origin;
use crate::join::{Joiner, Retired};
use crate::overlay::{Overlay, SendError};
use crate::query::Query;
use crate::service::{Fault, Service};
use crate::summary::Key;
use crate::{Arrival, Directory, Execution, Reading, SensorId, Span, Time};

const SECOND: Span = Span::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The clock stands where the last run stopped, while windows and bundles are brought back.
    Starting,
    Running,
    /// States are no longer judged, so that the last true ones are stored.
    Stopping,
}

/// One gateway's data path. See [the module](self) for how to drive it.
pub struct Engine {
    /// Every sensor, with its health.
    pub sensors: Sensors,
    /// Every query.
    pub queries: Queries,
    /// This gateway's end of the site.
    pub overlay: Overlay,
    /// How many readings have reached the queries.
    pub readings: u64,
    clock: Clock,
    phase: Phase,
    run: RunRecord,
    inputs: Inputs,
    surveyor: Surveyor,
    steering: Steering,
    ticks: Ticks,
    protocols: Protocols,
    recording: Option<Recording>,
    /// The uptime at which the chores of each second are next due.
    next_second: Span,
    /// The most bytes that all queries may hold together.
    memory: usize,
    /// For the next poll.
    output: Output,
}

/// The stages of each query, and of each share that runs here for another gateway.
fn stages<'a>(
    queries: &'a mut Queries,
    ticks: &'a mut Ticks,
) -> impl Iterator<Item = (Option<&'a mut Ticker>, &'a mut Execution)> {
    let own = queries.running.values_mut().map(|it| (it.ticker.as_deref_mut(), &mut it.execution));
    own.chain(ticks.hosted.shares.values_mut().map(|it| (Some(&mut it.ticker), &mut it.execution)))
}

impl Engine {
    /// An engine as it was when `stored` was committed, with no queries yet.
    pub fn open(
        config: &Config,
        mut directory: Directory,
        stored: Stored,
        now: Now,
        stopwatch: Stopwatch,
    ) -> Self {
        let Stored { mut run, queries, overlay, latest_arrival } = stored;
        let overlay = Overlay::restore(config.overlay.clone(), overlay, &mut directory, now.time);
        let mut queries = Queries::new(queries, run.epochs);
        let latest = run.stopped_at.max(latest_arrival).unwrap_or(now.time);
        let has_stepped_back = latest > now.time + config.overlay.max_skew;
        let time = run.stopped_at.take().filter(|_| !has_stepped_back).unwrap_or_else(|| {
            queries.begin_epoch(now.time, &directory);
            if has_stepped_back { now.time } else { latest.max(now.time) }
        });
        let mut engine = Self {
            sensors: Sensors::new(directory),
            queries,
            overlay,
            readings: 0,
            clock: Clock { time, told: now, stopwatch },
            phase: Phase::Starting,
            run,
            inputs: Inputs::default(),
            surveyor: Surveyor::default(),
            steering: Steering::default(),
            ticks: Ticks::new(config.ticks.clone(), Hosted::new(latest..now.time)),
            protocols: Protocols::default(),
            recording: None,
            next_second: now.uptime,
            memory: config.memory,
            output: Output::default(),
        };
        engine.configure(config);
        for id in &engine.run.forgotten {
            engine
                .sensors
                .directory
                .add_sensor(id)
                .into_iter()
                .for_each(|it| engine.sensors.forget(it));
        }
        engine
    }

    /// A running engine for readings that are [played](Self::play) from `start` on. With an `entry`,
    /// all of `directory`'s sensors are that entry's, and their health is followed.
    pub fn for_recording(
        directory: Directory,
        entry: Option<Entry>,
        (start, zone): (Time, TimeZone),
        stopwatch: Stopwatch,
    ) -> Self {
        let config =
            Config { ticks: TickSettings::recorded(zone), ..Config::alone(Vec::from_iter(entry)) };
        let mut engine = Self::open(&config, directory, Stored::default(), start.into(), stopwatch);
        for sensor in engine.sensors.directory.sensors().filter(|_| !config.entries.is_empty()) {
            engine.sensors.assign(sensor, 0);
        }
        engine.phase = Phase::Running;
        engine
    }

    /// Takes new settings. An entry that keeps its id keeps its sensors and its operators.
    pub fn configure(&mut self, config: &Config) {
        let moves = self.sensors.configure(config);
        self.inputs.configure(config, &moves);
        self.overlay.configure(config.overlay.clone());
        self.overlay.set_uplink(config.uplink.as_deref());
        self.ticks.settings = config.ticks.clone();
        self.memory = config.memory;
        self.queries.history = config.overlay.history;
        self.run.set_history(config.overlay.history, self.clock.time);
        self.inputs.remember_for(self.retention());
    }

    /// Makes these the queries, and gives the names of those that end. One whose
    /// [shape](Query::shape) stays goes on, and has its strategies until others are installed.
    pub fn set_queries(&mut self, wanted: BTreeMap<String, Query>) -> Vec<String> {
        let now =
            if self.phase == Phase::Starting { self.clock.told.time } else { self.clock.time };
        let edited = self.queries.iter().filter(|(name, it)| {
            wanted.get(*name).is_none_or(|new| new.shape() != it.query.shape())
        });
        edited.for_each(|(name, _)| self.steering.demands.remove(&Reader::Query(name.clone())));
        let (queries, mut site, _) = self.parts();
        let removed = queries.set(wanted, now, &mut site);
        self.sensors.changed = true;
        self.inputs.remember_for(self.retention());
        removed
    }

    /// Refills the windows, at a start and after a step back. What is dated after the present is
    /// dropped and counted.
    pub fn recall(&mut self, Page { mut arrivals, entries, unnamed }: Page) {
        let (now, told) = (self.clock.time, self.clock.told);
        self.inputs.losses.unnamed += unnamed;
        self.inputs.losses.future +=
            arrivals.extract_if(.., |it| it.reading.time > now).count() as u64;
        arrivals.retain(|arrival| !self.sensors.is_forgotten(arrival.reading.sensor));
        arrivals.iter_mut().for_each(|arrival| arrival.at = arrival.at.min(now));
        if self.phase == Phase::Starting {
            entries.iter().for_each(|(&sensor, entry)| self.sensors.recall(sensor, entry));
            arrivals
                .iter()
                .for_each(|it| self.sensors.record(it, told.uptime - (told.time - it.at)));
        }
        arrivals
            .iter()
            .for_each(|it| self.inputs.remember(it, self.sensors.entry_of(it.reading.sensor)));
        let (queries, site, _) = self.parts();
        queries.recall(&arrivals, &site);
    }

    /// The queries, the rest of the engine as they see it, and the next poll's output.
    fn parts(&mut self) -> (&mut Queries, Site<'_>, &mut Output) {
        let Self { queries, sensors, overlay, ticks, clock, output, .. } = self;
        (queries, Site { sensors, overlay, ticks, clock }, output)
    }

    /// Gives the next archived readings for the [`WarmUp`] with this `id`, in order of time and
    /// numbered in `archived`; none once there are no more. Says whether they are still wanted.
    pub fn warm(&mut self, id: u64, readings: Option<&[Reading]>, archived: &Directory) -> bool {
        let readings = readings.map(|readings| self.sensors.adopt(readings, archived));
        self.queries.wake_all();
        self.ticks.hosted.due = Time::MIN;
        self.ticks.warm(id, readings.as_deref(), &mut self.queries.running, &self.sensors.directory)
    }

    /// Takes `sensor` out of every summary and alarm, and out of every reason for `unknown`, until it
    /// reports again.
    pub fn forget(&mut self, sensor: SensorId) {
        self.sensors.forget(sensor);
        self.take_out_of_summaries(sensor);
    }

    fn take_out_of_summaries(&mut self, sensor: SensorId) {
        for (ticker, execution) in stages(&mut self.queries, &mut self.ticks) {
            let site = (&self.sensors.directory, &mut self.overlay);
            if let Some(ticker) = ticker {
                ticker.forget(sensor, execution, site);
            }
        }
    }

    /// Frees what is kept of sensors that are gone, and shares out the queries' memory.
    fn tidy(&mut self) {
        let (now, retention) = (self.clock.now(), self.retention());
        let released = self.sensors.release_silent(now.uptime);
        released.into_iter().for_each(|sensor| self.take_out_of_summaries(sensor));
        if self.sensors.release_strangers(&self.overlay, now.uptime, retention) {
            self.inputs.release(&self.sensors, now.time);
        }
        let all = stages(&mut self.queries, &mut self.ticks);
        let parts = all.flat_map(|(ticker, execution)| memory::parts(ticker, execution));
        memory::share(self.memory, parts.collect());
    }

    /// Acknowledges a raised row of the alarm called `name`.
    pub fn acknowledge(&mut self, name: &str, key: &Key) {
        if let Some(RunningQuery { ticker: Some(ticker), execution, .. }) =
            self.queries.running.get_mut(name)
        {
            ticker.acknowledge(key, execution, &mut self.overlay);
            self.queries.wake_all();
        }
    }

    /// Lets the clock run. Commit first, so that the store no longer says that the gateway is stopped.
    pub fn begin(&mut self) {
        self.phase = Phase::Running;
        self.clock.time = self.clock.time.max(self.clock.told.time);
        self.run
            .waiting
            .iter()
            .for_each(|it| self.inputs.resume(it, &mut self.sensors, &self.clock));
        survey::advertise(&self.sensors, &mut self.overlay, self.clock.now());
    }

    /// Begins a turn: all that is taken in until the next arrives at this instant. If the clock has
    /// stepped back this gives `false`, and the stored arrivals are to be [recalled](Self::recall).
    #[must_use]
    pub fn advance(&mut self, now: Now) -> bool {
        self.clock.told = now;
        if self.phase == Phase::Starting || self.clock.advance(self.overlay.config().max_skew) {
            return true;
        }
        self.output.restarts.extend(self.queries.roles());
        let (queries, mut site, _) = self.parts();
        queries.start_afresh(now.time, &mut site);
        // Their askers open them again.
        self.ticks.hosted.retain(&mut self.overlay, |_, _, _| false);
        self.run.step_back(now.time);
        self.sensors.step_back(now.time);
        self.inputs.step_back();
        false
    }

    /// Takes news from the entry at this index.
    pub fn take(&mut self, entry: usize, input: Input<'_>) {
        let (sensors, uptime) = (&mut self.sensors, self.clock.told.uptime);
        match input {
            Input::Sample(sample) => {
                self.inputs.take((entry, sample), sensors, &self.steering.demands, &mut self.clock);
            }
            Input::Fault(faulty, trouble) => sensors.fail(entry, &faulty, trouble),
            Input::Expected(sensor, quantity) => {
                _ = sensors.expect(entry, (sensor, quantity), uptime)
            }
            Input::Lapsed(sensor, quantity) => sensors.lapse(entry, (sensor, quantity), uptime),
            Input::Declared(declared) => sensors.declare(entry, &declared, uptime),
        }
    }

    /// Takes any bytes that came over the link from the gateway called `from`.
    pub fn receive(&mut self, from: &str, frame: &[u8]) {
        self.overlay.receive(from, frame, &mut self.sensors.directory, self.clock.time);
    }

    /// Sends a message to any other gateway, with the next poll's frames.
    pub fn send(&mut self, to: &str, kind: MessageKind, payload: &[u8]) -> Result<(), SendError> {
        kind.send(&mut self.overlay, to, payload)
    }

    /// The newest protocol that this gateway and `node` both speak, once that is known. Neighbours
    /// are asked as soon as they are there, and others by [`Self::ask_protocol`].
    pub fn protocol(&self, node: &str) -> Option<u8> {
        self.protocols.with(node, &self.overlay)
    }

    /// Has [`Self::protocol`] find out about `node`. Call it for as long as that gives none.
    pub fn ask_protocol(&mut self, node: &str) {
        self.protocols.ask(node, &mut self.overlay, self.clock.told.uptime);
    }

    /// Says whether anyone follows every reading. While so, those of the whole site are pulled, and
    /// adaptive sampling slows no sensor.
    pub fn set_recording(&mut self, is_recording: bool) {
        self.steering.is_recording = is_recording;
        if is_recording {
            self.recording.get_or_insert(Recording::new(self.clock.time));
        } else if let Some(recording) = self.recording.take() {
            recording.end(&mut self.overlay);
        }
    }

    /// Takes recorded readings, valid and in order, through the queries. The last instant stays
    /// open until the next poll.
    pub fn play(&mut self, arrivals: &[Arrival], results: Results<'_>) -> Result<(), Fault> {
        arrivals.last().inspect(|last| self.seek(last.at));
        let mut batch = arrivals;
        if self.sensors.entries.iter().len() > 0 {
            self.inputs.batch.clear();
            self.inputs.play(arrivals, &mut self.sensors, &self.steering.demands);
            batch = &self.inputs.batch;
        }
        let Self { queries, sensors, overlay, ticks, clock, output, .. } = self;
        let site = &mut Site { sensors, overlay, ticks, clock };
        queries.feed(batch, site, results, output);
        queries.play_until((clock.time - Span::TICK, false), site, results)?;
        self.readings += batch.len() as u64;
        self.inputs.batch.clear();
        self.output.faults.pop().map_or(Ok(()), |(_, fault)| Err(fault))
    }

    /// Ends a recording at the present instant. Summaries give what they have of their last periods.
    pub fn finish(&mut self, results: Results<'_>) -> Result<(), Fault> {
        let (queries, mut site, _) = self.parts();
        queries.play_until((site.clock.time, true), &mut site, results)
    }

    /// Moves a recording's clock on to exactly `time`.
    pub fn seek(&mut self, time: Time) {
        (self.clock.time, self.clock.told) = (time, time.into());
        self.queries.wake_all();
    }

    /// Acts on all that has happened, and on the time.
    pub fn poll(&mut self, results: Results<'_>) -> Output {
        let (mut out, now) = (std::mem::take(&mut self.output), self.clock.now());
        out.is_second = self.next_second <= now.uptime;
        self.inputs.run(&mut self.sensors, &self.clock, &mut out.faults);
        self.exchange(&mut out);
        if out.is_second {
            self.next_second = now.uptime + SECOND;
            self.inputs.remember_for(self.retention());
            if !self.ticks.settings.is_recording {
                self.tidy();
            }
            self.queries.wake_all();
            self.ticks.hosted.due = Time::MIN;
            let site = (&self.sensors, &mut self.overlay);
            self.ticks.open_shares(&mut self.queries.running, site, now);
            self.steering.survey(&mut self.queries, &self.overlay, &self.sensors.directory, now);
            // A join is told once where a sensor is, so after a move it is started anew.
            out.restarts.extend(
                self.sensors.has_moved().then(|| self.queries.roles()).into_iter().flatten(),
            );
        }
        let batch = std::mem::take(&mut self.inputs.batch);
        let is_stopping = self.phase == Phase::Stopping;
        let (queries, mut site, _) = self.parts();
        if is_stopping {
            queries.finish_swaps(&site, results);
        }
        queries.feed(&batch, &site, results, &mut out);
        queries.settle(&mut site, results, &mut out);
        self.ticks.hosted.feed(&batch, (&self.sensors, &self.overlay));
        self.ticks.run(&self.sensors.directory, &mut self.overlay, now);
        out.warm_ups = std::mem::take(&mut self.ticks.warm_ups);
        self.readings += batch.len() as u64;
        out.arrivals = batch;
        if self.phase == Phase::Running {
            let (sensors, queries, overlay) =
                (&mut self.sensors, &mut self.queries, &mut self.overlay);
            let is_surveyed = self.surveyor.run(
                (sensors, queries, overlay),
                &mut self.ticks,
                &self.clock,
                out.is_second,
            );
            queries.report(is_surveyed, now.time, &mut out);
            self.steering.steer((sensors, queries, overlay), now, &mut out);
        }
        out
    }

    /// Gives the overlay this gateway's new readings, and takes what the others have sent.
    fn exchange(&mut self, out: &mut Output) {
        let now = self.clock.now();
        self.overlay.publish(&self.inputs.own);
        self.inputs.own.clear();
        self.recording
            .iter_mut()
            .for_each(|it| it.follow(&self.sensors.directory, &mut self.overlay));
        if self.overlay.has_neighbours() {
            let known_since = self.queries.known_since(now.time);
            self.overlay.repeat_nothing_before(self.run.complete_since().max(known_since));
        }
        let news = self.overlay.poll(&mut self.sensors.directory, now.time);
        self.sensors.changed |= news.site_changed;
        if news.site_changed {
            self.ticks.peers.doubt_marks(now);
        }
        (out.frames, out.past) = (news.frames, news.past);
        if news.site_changed || out.is_second {
            self.overlay.links().iter().for_each(|link| self.ask_protocol(&link.neighbour));
        }
        for reading in news.readings {
            self.inputs.offer(reading, Origin::Neighbour, &mut self.sensors, &self.clock);
        }
        for message in news.messages.into_iter().filter_map(Message::read) {
            self.protocols.hear(&message, &mut self.overlay);
            match message.kind {
                MessageKind::Lease => {
                    let site = (&mut self.queries, &self.overlay, &self.sensors.directory);
                    self.steering.accept_lease(&message, site, now);
                }
                MessageKind::Ticks => {
                    let Some(note) = Note::read(&message.payload) else { continue };
                    let site = (&mut self.sensors, &mut self.overlay);
                    self.ticks.hear((&message.from, note), &mut self.queries.running, site, now);
                    self.queries.wake_all();
                }
                MessageKind::Echo if message.payload.is_empty() => {
                    self.sensors.changed |= self.ticks.peers.hear(&message.from, None, now);
                    self.queries.wake_all();
                    out.messages.push(message);
                }
                _ => out.messages.push(message),
            }
        }
    }

    /// The uptime at which to poll, if nothing happens before. It may have passed already.
    pub fn deadline(&self) -> Span {
        let Now { time, uptime } = self.clock.now();
        let by_clock = (self.inputs.deadline().into_iter().chain(self.sensors.next_review))
            .fold(self.overlay.deadline().min(self.queries.deadline()), Time::min);
        let by_uptime = (self.surveyor.deadline(&self.sensors).into_iter())
            .chain(self.steering.deadline)
            .chain([self.ticks.deadline(self.clock.now())]);
        by_uptime.fold(self.next_second.min(uptime + (by_clock - time)), Span::min)
    }

    /// Gives a successor what it lacks of its query's window, and says how many readings it has
    /// yet to judge. Repeat this, and [warm](crate::join::Candidate::warm) it elsewhere, until few are left.
    pub fn brief(&mut self, role: &Role, successor: Successor) -> (Successor, usize) {
        self.queries.brief(role, successor, &self.sensors.directory)
    }

    /// Puts a successor in charge from the present instant on. Drop what it retires off the data path.
    pub fn install(
        &mut self,
        role: &Role,
        successor: Successor,
        results: Results<'_>,
    ) -> Result<Option<Retired>, Fault> {
        let Role::Operator(id, index) = role else {
            let (queries, mut site, output) = self.parts();
            return queries.install((role, successor), &mut site, results, output);
        };
        let Some(entry) = self.sensors.entries.find(id) else { return Ok(None) };
        let operator =
            if let Successor::Operator(it, bundle) = successor { Some((bundle, it)) } else { None };
        self.inputs.install((entry, *index), operator).map(|()| None)
    }

    /// The instances that have a role's state, each with its bundle's name.
    pub fn services(&mut self, role: &Role) -> Vec<(&str, &mut dyn Service)> {
        match role {
            Role::Query(name) => {
                let joiner =
                    self.queries.running.get_mut(name).and_then(|it| it.execution.joiner_mut());
                joiner.map(Joiner::services).unwrap_or_default()
            }
            Role::Operator(id, index) => {
                let found =
                    self.sensors.entries.find(id).and_then(|it| self.inputs.operator(it, *index));
                Vec::from_iter(
                    found.map(|(bundle, it)| (&*bundle.name, &mut **it as &mut dyn Service)),
                )
            }
            Role::Shadow(_) | Role::Driver(_) | Role::Decoder(..) => Vec::new(),
        }
    }

    /// Gives a query's live pairs or phenomena as if they had just formed, with no `seq`.
    pub fn restate(&mut self, name: &str, results: Results<'_>) {
        self.queries.restate(name, &self.sensors.directory, results);
    }

    /// Judges no more states. Poll once more, and then save.
    pub fn stop(&mut self) {
        self.phase = Phase::Stopping;
        self.overlay.stop();
    }

    /// What to store. With `is_last` it says that the gateway stopped cleanly, and the engine is
    /// of no more use.
    pub fn save(&mut self, is_last: bool) -> Unsaved {
        if is_last {
            self.run.stopped_at = Some(self.clock.time);
            self.run.waiting = self.inputs.suspend(&self.sensors);
            self.overlay.end();
        } else if self.phase != Phase::Starting {
            self.run.waiting.retain(|waiting| waiting.time > self.clock.time);
        }
        let queries = self.queries.save(&self.sensors.directory, is_last);
        self.run.epochs = self.queries.epochs;
        self.run.forgotten = self.sensors.forgotten().map(str::to_owned).collect();
        Unsaved { run: self.run.clone(), queries }
    }

    /// The zone of a query that names none.
    pub fn zone(&self) -> &TimeZone {
        &self.ticks.settings.zone
    }

    /// The present instant.
    pub fn now(&self) -> Time {
        self.clock.time
    }

    /// For how long arrivals are needed: the history, and what windows reach back beyond it.
    pub fn retention(&self) -> Span {
        self.overlay.retention().max(self.queries.history + self.queries.memory())
    }

    /// What never reached the queries.
    pub fn input_losses(&self) -> InputLosses {
        self.inputs.losses()
    }

    /// The time that a role's bundles have taken.
    pub fn busy(&self, role: &Role) -> Option<Span> {
        match role {
            Role::Query(name) => Some(self.queries.get(name)?.busy()),
            Role::Shadow(name) => Some(self.queries.get(name)?.shadow.as_ref()?.in_use.busy),
            Role::Operator(id, index) => self.inputs.busy(self.sensors.entries.find(id)?, *index),
            Role::Driver(_) | Role::Decoder(..) => None,
        }
    }
}
