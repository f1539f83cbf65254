//! A running gateway, from the outside.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use isotherm_bundles::{Registry, Sandbox};
use isotherm_hardware::Buses;
use serde_json::json;
use tokio::sync::{Semaphore, oneshot};

use crate::api::{Backend, Done, Lines, Problem, ProblemKind, Reply, Request, Stream};
use crate::control::remote;
use crate::control::setup::{Decisions, Setup};
use crate::control::{Control, InForce, Job, ManifestFile, Prepared, prepare};
use crate::manifest::Manifest;
use crate::runtime::{Gateway, Parts, RuntimeHandle, Wall};
use crate::store::Store;

/// The most changes that wait their turn.
const MAX_WAITING: usize = 16;

/// A gateway's surroundings.
#[derive(Debug)]
pub struct Options {
    /// The manifest's folder, from which the paths of an applied manifest start.
    pub base: PathBuf,
    /// The buses that its drivers and output pins are on.
    pub buses: Buses,
}

impl Options {
    /// For a gateway on this machine's own buses.
    pub fn new(base: impl AsRef<Path>) -> Self {
        Self { base: base.as_ref().to_owned(), buses: Buses::real() }
    }
}

/// A gateway that runs on threads of its own. Dropping it stops it cleanly.
pub struct Node {
    handle: Handle,
    threads: Option<Threads>,
}

struct Threads {
    control: JoinHandle<()>,
    remote: JoinHandle<()>,
    engine: JoinHandle<Result<(), Problem>>,
}

#[derive(Clone)]
pub(crate) struct Handle {
    pub(crate) engine: RuntimeHandle,
    jobs: mpsc::Sender<Job>,
    waiting: Arc<Semaphore>,
}

/// Checks all that can be checked of a manifest without running it: its keys can be read, and its
/// bundles open and start.
pub fn check(manifest: &Manifest) -> Result<(), Problem> {
    let setup = Setup::new(manifest.clone(), Registry::standard(), Decisions::default())?;
    let sandbox = Sandbox::new(Sandbox::user_cache().as_deref());
    prepare(&sandbox, &setup, None)
        .into_iter()
        .try_for_each(|(_, started)| started.map(drop).map_err(|it| it.problem))
}

/// Refuses what is wrong with the manifest. What else cannot start is retried while the rest runs.
fn refuse_mistakes(setup: &Setup, prepared: &Prepared) -> Result<(), Problem> {
    let declared = prepared.iter().filter(|(role, _)| setup.is_declared(role));
    let mut problems = declared.filter_map(|(_, started)| Some(&started.as_ref().err()?.problem));
    problems.find(|problem| problem.is_input()).map_or(Ok(()), |problem| Err(problem.clone()))
}

fn stopped() -> Problem {
    Problem::new(ProblemKind::Unavailable, "the gateway is stopping")
}

impl Node {
    /// Locks the state folder, takes up where the last run left off, and begins.
    pub fn start(manifest: Manifest, options: Options) -> Result<Self, Problem> {
        crate::allocator::keep_little();
        Self::start_by(Arc::new(|| jiff::Timestamp::now().into()), manifest, options)
    }

    pub(crate) fn start_by(wall: Wall, file: Manifest, options: Options) -> Result<Self, Problem> {
        let Options { base, buses } = options;
        let store = Store::open(&file.data)?;
        let sandbox = Sandbox::new(Some(&file.data.join("compiled")));
        let (mut decisions, stored) = Decisions::load(&store.0)?;
        let source = ManifestFile { folder: base, text: file.text().to_owned() };
        let manifest = source.choose(file, &mut decisions)?;
        let setup = Setup::new(manifest, stored.clone(), decisions)?.start_probations();
        let prepared = prepare(&sandbox, &setup, None);
        refuse_mistakes(&setup, &prepared)?;

        let (jobs, inbox) = mpsc::channel();
        let control = jobs.clone();
        let parts = Parts {
            setup: setup.clone(),
            stored,
            store,
            sandbox: sandbox.clone(),
            buses,
            wall,
            control,
        };
        let (engine, engine_thread) = RuntimeHandle::start(parts)?;
        let in_force = InForce::new(engine.clone(), sandbox, setup.clone());
        let waiting = Arc::new(Semaphore::new(MAX_WAITING));
        let handle = Handle { engine: engine.clone(), jobs, waiting };
        match handle.begin(in_force, source, inbox, setup, prepared) {
            Ok((control, remote)) => {
                let threads = Some(Threads { control, remote, engine: engine_thread });
                Ok(Self { handle, threads })
            }
            Err(problem) => {
                engine.call(Gateway::stop).ok();
                engine_thread.join().ok();
                Err(problem)
            }
        }
    }

    /// The way to ask things of it.
    pub fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(self.handle.clone())
    }

    /// Follows the manifest file as it is now. If that is wrong, everything stays as it was.
    pub fn reload(&self, manifest: Manifest) -> Result<Done, Problem> {
        let (answer, answered) = oneshot::channel();
        self.handle.jobs.send(Job::Reload(Box::new(manifest), answer)).map_err(|_| stopped())?;
        answered.blocking_recv().map_err(|_| stopped())?
    }

    /// Lists among its problems why the latest reload failed, or ceases to.
    pub fn note_reload(&self, failure: Option<String>) {
        self.handle.engine.call(move |gateway| gateway.note_reload(failure)).ok();
    }

    /// Whether its threads are running.
    pub fn is_alive(&self) -> bool {
        self.threads.as_ref().is_some_and(|Threads { control, remote, engine }| {
            !(control.is_finished() || remote.is_finished() || engine.is_finished())
        })
    }

    /// Finishes the change in hand, says goodbye to the broker, and commits everything.
    pub fn stop(mut self) -> Result<(), Problem> {
        self.wind_down()
    }

    fn wind_down(&mut self) -> Result<(), Problem> {
        let Some(Threads { control, remote, engine }) = self.threads.take() else { return Ok(()) };
        self.handle.jobs.send(Job::Stop).ok();
        let controlled = control.join();
        self.handle.engine.call(Gateway::stop).ok();
        let crashed =
            |_| Problem::new(ProblemKind::Failed, "the gateway crashed; see the messages above");
        let outcome = engine.join();
        controlled.and(remote.join()).and(outcome).map_err(crashed)?
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Err(problem) = self.wind_down() {
            tracing::error!("{problem}");
        }
    }
}

impl Handle {
    /// Puts the first setup in force, and starts the control thread and the remote one.
    fn begin(
        &self,
        mut in_force: InForce,
        file: ManifestFile,
        inbox: mpsc::Receiver<Job>,
        setup: Arc<Setup>,
        prepared: Prepared,
    ) -> Result<(JoinHandle<()>, JoinHandle<()>), Problem> {
        let failed = |error| Problem::new(ProblemKind::Failed, error);
        in_force.impose(setup.clone(), prepared)?;
        let deliveries = self.engine.call(Gateway::deliveries)?;
        self.engine.call(Gateway::begin)??;
        let remote = remote::serve(self.clone(), &setup.manifest, deliveries).map_err(failed)?;
        let thread = std::thread::Builder::new().name("control".into());
        Ok((
            thread.spawn(move || Control::new(in_force, file).serve(&inbox)).map_err(failed)?,
            remote,
        ))
    }

    /// `relay` is the gateway that the request came through, if it came from afar.
    pub(crate) async fn change(self, request: Request, relay: Option<String>) -> Reply {
        let permit = self.waiting.try_acquire_owned().map_err(|_| {
            let message = format!("{MAX_WAITING} changes are already waiting");
            Problem::new(ProblemKind::Unavailable, message).with_help("try again in a moment")
        })?;
        let (answer, answered) = oneshot::channel();
        let job = Job::Request { request, relay, answer, _permit: permit };
        self.jobs.send(job).map_err(|_| stopped())?;
        let done = answered.await.map_err(|_| stopped())??;
        serde_json::to_value(done).map_err(|error| Problem::new(ProblemKind::Failed, error))
    }

    async fn look(self, request: Request) -> Reply {
        let to_json = self.engine.ask(|gateway| gateway.look(request)).await??;
        to_json()
    }
}

impl Backend for Handle {
    fn call(&self, request: Request) -> BoxFuture<'static, Reply> {
        let engine = self.engine.clone();
        match request {
            Request::Relay { node, envelope } => remote::relay(engine, node, envelope).boxed(),
            Request::Probations => {
                async move { Ok(json!(engine.ask(|gateway| gateway.probations()).await?)) }.boxed()
            }
            _ if request.is_read_only() => self.clone().look(request).boxed(),
            _ => self.clone().change(request, None).boxed(),
        }
    }

    fn open(&self, stream: Stream) -> BoxFuture<'static, Result<Lines, Problem>> {
        let engine = self.engine.clone();
        async move { engine.ask(|gateway| gateway.watch(stream)).await? }.boxed()
    }
}
