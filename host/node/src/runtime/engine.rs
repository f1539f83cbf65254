//! The gateway's thread, and the way to reach it from others.

use std::collections::{BTreeMap, VecDeque};
use std::future::pending;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use isotherm_bundles::{Registry, Sandbox};
use isotherm_hardware::{Buses, Sampler};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Sleep, sleep_until};

use super::clock::Clock;
use super::inputs::Inputs;
use super::links::{Links, Side};
use super::pace::{Pace, Turn};
use super::persist::Persistence;
use super::{Gateway, Wall};
use crate::api::{Problem, ProblemKind};
use crate::control::Job;
use crate::control::setup::Setup;
use crate::mqtt::{Connection, Event};
use crate::results::broker::OwnBroker;
use crate::results::outputs::Outputs;
use crate::store::{Progress, Spool, Store, Writer};

/// The most tasks that wait for the engine. Past it, those who bring more wait too.
const MAX_TASKS: usize = 1024;

type Task = Box<dyn FnOnce(&mut Gateway) + Send>;

/// Runs closures on the gateway's thread, between two batches.
#[derive(Clone)]
pub(crate) struct RuntimeHandle(mpsc::Sender<Task>);

/// What a gateway is made from.
pub(crate) struct Parts {
    pub(crate) setup: Arc<Setup>,
    /// The registry as the store has it.
    pub(crate) stored: Registry,
    pub(crate) store: (Store, Writer),
    pub(crate) sandbox: Sandbox,
    pub(crate) buses: Buses,
    pub(crate) wall: Wall,
    pub(crate) control: std::sync::mpsc::Sender<Job>,
}

fn stopped() -> Problem {
    Problem::new(ProblemKind::Unavailable, "the gateway is stopping")
}

fn failed(error: std::io::Error) -> Problem {
    Problem::new(ProblemKind::Failed, format!("cannot start the gateway's threads: {error}"))
}

fn task<T: Send + 'static>(
    work: impl FnOnce(&mut Gateway) -> T + Send + 'static,
) -> (Task, oneshot::Receiver<T>) {
    let (answer, answered) = oneshot::channel();
    (Box::new(move |gateway| drop(answer.send(work(gateway)))), answered)
}

impl RuntimeHandle {
    /// Starts the thread, and returns once the gateway has its state back. It takes nothing in
    /// until it is told to [begin](Gateway::begin).
    pub(crate) fn start(parts: Parts) -> Result<(Self, JoinHandle<Result<(), Problem>>), Problem> {
        let (tasks, inbox) = mpsc::channel(MAX_TASKS);
        let weak = tasks.downgrade();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(failed)?;
        let run =
            move || runtime.block_on(async { Gateway::open(parts, weak)?.serve(inbox).await });
        let thread =
            std::thread::Builder::new().name("engine".into()).spawn(run).map_err(failed)?;
        let engine = Self(tasks);
        match engine.call(|_| ()) {
            Ok(()) => Ok((engine, thread)),
            Err(stopped) => Err(thread.join().ok().and_then(Result::err).unwrap_or(stopped)),
        }
    }

    /// Runs `work` and waits for it. Not for use in async code.
    pub(crate) fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Gateway) -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let (task, answered) = task(work);
        self.0.blocking_send(task).map_err(|_| stopped())?;
        answered.blocking_recv().map_err(|_| stopped())
    }

    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Gateway) -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let (task, answered) = task(work);
        self.0.send(task).await.map_err(|_| stopped())?;
        answered.await.map_err(|_| stopped())
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.0.is_closed()
    }
}

enum Wake {
    Event(Side, Event),
    Task(Option<Task>),
    Committed(Progress),
    Timer,
}

async fn next_event(connection: &mut Option<Connection>) -> Event {
    match connection {
        Some(connection) => connection.next().await,
        None => pending().await,
    }
}

impl Gateway {
    fn open(parts: Parts, tasks: mpsc::WeakSender<Task>) -> Result<Self, Problem> {
        let Parts { setup, stored, store: (store, writer), sandbox, buses, wall, control } = parts;
        let tell = move |event| {
            let task: Task = Box::new(|gateway| gateway.on_hardware(event));
            tasks.upgrade().map(|tasks| tasks.blocking_send(task));
        };
        let sampler = Sampler::new(buses.clone(), sandbox.clone(), tell).map_err(failed)?;
        let spool = Spool::open(&store)?;
        let persistence = Persistence::open(store, writer, stored)?;
        let clock = Clock::new(wall.clone(), persistence.stopped_at().unwrap_or_else(&*wall));
        let mut inputs = Inputs::new(setup.manifest.clone(), clock);
        let overlay = persistence.overlay(&setup.manifest, &mut inputs.directory, wall())?;
        let now = Instant::now();
        let mut gateway = Self {
            sandbox,
            control,
            sources: Default::default(),
            sampler,
            inputs,
            links: Links::new(overlay, &setup.manifest.node),
            queries: BTreeMap::new(),
            steering: Default::default(),
            publisher: OwnBroker::new(&setup.manifest, spool, persistence.filters())?,
            outputs: Outputs::new(buses),
            home_assistant: None,
            recorders: Default::default(),
            persistence,
            begun: false,
            stopping: false,
            started: now,
            next_tidy: now,
            next_survey: now,
            sensors_unsurveyed: true,
            survey_again: false,
            placed: Default::default(),
            last_idle: now,
            readings: 0,
            dropped_by_removed: Default::default(),
            problems: Default::default(),
            incidents: VecDeque::new(),
            setup,
        };
        gateway.follow_manifest();
        gateway.restore()?;
        Ok(gateway)
    }

    pub(crate) fn stop(&mut self) {
        self.stopping = true;
    }

    async fn serve(mut self, mut inbox: mpsc::Receiver<Task>) -> Result<(), Problem> {
        let mut timer = pin!(sleep_until(self.next_tidy.into()));
        let mut pace = Pace::default();
        while !self.stopping {
            // Setting a timer costs more than waking too early now and then.
            let deadline = self.deadline().into();
            if timer.is_elapsed() || deadline < timer.deadline() {
                timer.as_mut().reset(deadline);
            }
            let asleep = Instant::now();
            let ready = pace.nap().and_then(|nap| self.nap(nap));
            let awake = Instant::now();
            let wake = match ready {
                Some(event) => Wake::Event(Side::Own, event),
                None => self.wait(&mut inbox, timer.as_mut()).await,
            };
            self.begin_turn();
            let (began, is_event) = (self.inputs.instant, matches!(wake, Wake::Event(..)));
            if pace.was_idle(began - asleep) {
                self.last_idle = began;
            }
            let mut was_full = false;
            match wake {
                Wake::Event(side, event) => was_full = self.on_events(side, event, pace.events()),
                Wake::Task(Some(task)) => task(&mut self),
                Wake::Task(None) => self.stop(),
                Wake::Committed(progress) => self.on_committed(progress),
                Wake::Timer => {}
            }
            self.end_turn(began - asleep);
            pace.note(Turn {
                gap: is_event.then(|| began - awake),
                length: began.elapsed(),
                was_full,
            });
        }
        drop(inbox);
        self.close().await
    }

    /// Sends what waits for the broker, and then lets messages gather, unless one is here already.
    /// The runtime's timers are too coarse for this.
    fn nap(&mut self, nap: Duration) -> Option<Event> {
        let ready = self.publisher.connection.next().now_or_never();
        if ready.is_none() {
            std::thread::sleep(nap);
        }
        ready
    }

    async fn wait(&mut self, inbox: &mut mpsc::Receiver<Task>, timer: Pin<&mut Sleep>) -> Wake {
        let (own, uplink) = (&mut self.publisher.connection, &mut self.links.connection);
        tokio::select! {
            event = own.next(), if self.begun => Wake::Event(Side::Own, event),
            event = next_event(uplink), if self.begun => Wake::Event(Side::Uplink, event),
            task = inbox.recv() => Wake::Task(task),
            progress = self.persistence.writer.progressed() => Wake::Committed(progress),
            () = timer, if self.begun => Wake::Timer,
        }
    }

    /// Takes `first`, and whatever else the same read has brought. Says whether that came to `most`.
    fn on_events(&mut self, side: Side, first: Event, most: usize) -> bool {
        self.on_event(side, first);
        for _ in 1..most {
            let next = match side {
                Side::Own => self.publisher.connection.buffered(),
                Side::Uplink => self.links.connection.as_mut().and_then(Connection::buffered),
            };
            let Some(event) = next else { return false };
            self.on_event(side, event);
        }
        true
    }

    async fn close(mut self) -> Result<(), Problem> {
        if !self.begun {
            return Ok(());
        }
        self.sampler.set(Vec::new()).ok();
        if let Some(uplink) = self.links.connection.take() {
            uplink.close().await;
        }
        self.publisher.begin_stop(self.outputs.on_stop()).await;
        self.publisher.flush(&self.persistence.store);
        while let Some(event) = self.publisher.next_before_stop().await {
            self.begin_turn();
            self.on_events(Side::Own, event, usize::MAX);
            self.end_turn(Duration::ZERO);
        }
        // The broker has been told that the last messages are taken, so they must be.
        let last_events = self.publisher.close().await;
        self.begin_turn();
        last_events.into_iter().for_each(|event| self.on_event(Side::Own, event));
        self.end_turn(Duration::ZERO);
        let stored = self.commit_last();
        self.outputs.close();
        Ok(stored?)
    }
}
