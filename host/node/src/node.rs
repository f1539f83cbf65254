//! A running gateway, from the outside.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use isotherm_bundles::{Registry, Sandbox};
use isotherm_hardware::Buses;
use tokio::sync::{oneshot, watch};
use tokio::task::spawn_blocking;

use crate::api::{Backend, Done, Lines, Problem, ProblemKind, Request, Stream, Written, write};
use crate::control::remote::{self, PendingChanges};
use crate::control::setup::{Decisions, Setup};
use crate::control::{
    APPLIED_IS_DROPPED, Control, ControlHandle, InForce, Job, ManifestFile, Prepared, prepare,
    prepare_quickly,
};
use crate::history::{History, Replayer};
use crate::manifest::Manifest;
use crate::runtime::{Need, Parts, Runtime, RuntimeHandle, Wall};
use crate::store::Store;
use crate::store::backup::Backup;
use crate::views;

/// A gateway's surroundings.
#[derive(Debug)]
pub struct Options {
    /// The manifest's folder, from which the paths of an applied manifest start.
    pub base: PathBuf,
    /// The buses that its drivers and output pins are on.
    pub buses: Buses,
    /// What answers the routes that run a query over the past.
    pub replayer: Option<Arc<dyn Replayer>>,
}

impl Options {
    /// For a gateway on this machine's own buses.
    pub fn new(base: impl AsRef<Path>) -> Self {
        Self { base: base.as_ref().to_owned(), buses: Buses::real(), replayer: None }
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
struct Handle {
    runtime: RuntimeHandle,
    control: ControlHandle,
    sandbox: Sandbox,
    replayer: Option<Arc<dyn Replayer>>,
    pending: Arc<PendingChanges>,
    /// The manifest's folder.
    base: PathBuf,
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

impl Node {
    /// Locks the state folder, takes up where the last run left off, and begins.
    pub fn start(manifest: Manifest, options: Options) -> Result<Self, Problem> {
        crate::allocator::keep_little();
        Self::start_by(Arc::new(|| jiff::Timestamp::now().into()), manifest, options)
    }

    pub(crate) fn start_by(wall: Wall, file: Manifest, options: Options) -> Result<Self, Problem> {
        let Options { base, buses, replayer } = options;
        let store = Store::open(&file.data)?;
        let sandbox = Sandbox::new(Some(&file.data.join("compiled")));
        let (mut decisions, stored) = Decisions::load(&store)?;
        let source = ManifestFile { folder: base.clone(), text: file.text().clone() };
        let is_dropped = decisions.applied.as_ref().is_some_and(|it| it.over != source.text);
        let pending = Arc::new(PendingChanges::open(file.data.join("pending")));
        let manifest = source.choose(file, &mut decisions)?;
        let mut setup = Setup::new(manifest, stored.clone(), decisions)?;
        setup.stamp(wall());
        let setup = setup.start_probations();
        let (prepared, slow) = prepare_quickly(&sandbox, &setup);
        refuse_mistakes(&setup, &prepared)?;
        if is_dropped {
            tracing::warn!("{APPLIED_IS_DROPPED}");
        }
        setup.drift(false).iter().for_each(|drift| tracing::info!("{drift}"));

        let (manifest, queries) = (setup.manifest.clone(), setup.queries());
        let (shown, setup) = watch::channel(setup);
        let (control, inbox) = ControlHandle::new(setup);
        if !slow.is_empty() {
            tracing::info!(
                "the JavaScript engine is being compiled, once; messages for scripts wait"
            );
        }
        slow.into_iter().for_each(|role| drop(control.send(Job::Need(Need::Restart(role)))));
        let of_engine = control.clone();
        let ask_control = Box::new(move |need| drop(of_engine.send(Job::Need(need))));
        let parts = Parts { manifest, queries, store, buses, wall, ask_control };
        let (runtime, engine_thread) = RuntimeHandle::start(parts, sandbox.clone())?;
        let in_force = InForce::new(runtime.clone(), sandbox.clone(), shown, stored);
        let handle = Handle { runtime, control, sandbox, replayer, pending, base };
        match handle.begin(in_force, source, inbox, prepared) {
            Ok((control, remote)) => {
                let threads = Some(Threads { control, remote, engine: engine_thread });
                Ok(Self { handle, threads })
            }
            Err(problem) => {
                handle.runtime.call(Runtime::stop).ok();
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
        self.handle.control.send(Job::Reload(Box::new(manifest), answer))?;
        answered.blocking_recv().map_err(Problem::stopping)?
    }

    /// Lists among its problems why the latest reload failed, or ceases to.
    pub fn note_reload(&self, failure: Option<String>) {
        self.handle.runtime.call(|runtime| runtime.problems.reload = failure).ok();
    }

    /// Has its status say whether the manifest file is still as it was read.
    pub fn note_edit(&self, is_edited: bool) {
        self.handle.runtime.call(move |runtime| runtime.problems.is_file_edited = is_edited).ok();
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
        self.handle.control.send(Job::Stop).ok();
        let controlled = control.join();
        self.handle.runtime.call(Runtime::stop).ok();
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
        prepared: Prepared,
    ) -> Result<(JoinHandle<()>, JoinHandle<()>), Problem> {
        let failed = |error| Problem::new(ProblemKind::Failed, error);
        in_force.impose(self.control.setup(), prepared)?;
        let deliveries = self.runtime.call(|runtime| runtime.links.commands.deliveries())?;
        self.runtime.call(Runtime::begin)??;
        let Self { runtime, control, pending, .. } = self.clone();
        let remote =
            remote::serve(Arc::new(self.clone()), runtime, control, pending.clone(), deliveries);
        let remote = remote.map_err(failed)?;
        let serve = move || Control::new(in_force, file, pending).serve(&inbox);
        Ok((
            std::thread::Builder::new().name("control".into()).spawn(serve).map_err(failed)?,
            remote,
        ))
    }
}

impl Backend for Handle {
    fn call(&self, request: Request) -> BoxFuture<'static, Written> {
        let Self { runtime, control, sandbox, pending, base, .. } = self.clone();
        match request {
            Request::Pending => off_this_thread(move || write(pending.list())),
            Request::Compare { manifest, exact } => off_this_thread(move || {
                let setup = control.setup();
                write(ManifestFile::under(&setup, base).compare(&setup, (manifest, exact))?)
            }),
            Request::Relay { node, envelope } => remote::relay(runtime, node, envelope).boxed(),
            _ if request.is_read_only() => {
                let look =
                    move |it: &mut Runtime| views::look(request, it, &control.setup(), &sandbox);
                async move { runtime.ask(look).await??.await }.boxed()
            }
            _ => async { write(control.change(request, None).await?) }.boxed(),
        }
    }

    fn open(&self, stream: Stream) -> BoxFuture<'static, Result<Lines, Problem>> {
        let Self { runtime, control, .. } = self.clone();
        async move { runtime.ask(move |it| views::watch(stream, it, &control.setup())).await? }
            .boxed()
    }

    fn history(&self) -> BoxFuture<'static, Result<History, Problem>> {
        let Self { runtime, control, sandbox, replayer, .. } = self.clone();
        let bundles = (control.setup().registry.clone(), sandbox);
        async move { runtime.ask(move |it| History::of(it, bundles, replayer)).await }.boxed()
    }

    fn backup(&self, with_archive: bool) -> BoxFuture<'static, Result<Backup, Problem>> {
        let Self { runtime, control, base, .. } = self.clone();
        let begin = move |it: &mut Runtime| {
            it.back_up(ManifestFile::under(&control.setup(), base).text.to_string(), with_archive)
        };
        async move { runtime.ask(begin).await }.boxed()
    }
}

/// For work that may wait for the disk.
fn off_this_thread(work: impl FnOnce() -> Written + Send + 'static) -> BoxFuture<'static, Written> {
    async { spawn_blocking(work).await.map_err(Problem::stopping)? }.boxed()
}
