//! Starts the engine's thread, and reaches it from others.

use std::thread::JoinHandle;

use isotherm_bundles::Sandbox;
use isotherm_hardware::Sampler;
use tokio::sync::{mpsc, oneshot};

use super::event_loop::{Task, serve};
use super::{Parts, Runtime};
use crate::api::{Problem, ProblemKind};

/// The most tasks that wait for the engine. Past it, those who bring more wait too.
const MAX_TASKS: usize = 1024;

/// Runs closures on the engine's thread, between two batches.
#[derive(Clone)]
pub(crate) struct RuntimeHandle(mpsc::Sender<Task>);

/// A handle that does not keep the thread alive, for the runtime itself.
#[derive(Clone)]
pub(crate) struct WeakHandle(mpsc::WeakSender<Task>);

impl WeakHandle {
    /// None once the gateway is stopping.
    pub(crate) fn upgrade(&self) -> Option<RuntimeHandle> {
        self.0.upgrade().map(RuntimeHandle)
    }
}

pub(super) fn failed(error: std::io::Error) -> Problem {
    Problem::new(ProblemKind::Failed, format!("cannot start the gateway's threads: {error}"))
}

fn task<T: Send + 'static>(
    work: impl FnOnce(&mut Runtime) -> T + Send + 'static,
) -> (Task, oneshot::Receiver<T>) {
    let (answer, answered) = oneshot::channel();
    (Box::new(move |runtime| drop(answer.send(work(runtime)))), answered)
}

impl RuntimeHandle {
    /// Starts the thread, and returns once the gateway has its state back. It takes nothing in
    /// until it is told to [begin](Runtime::begin).
    pub(crate) fn start(
        parts: Parts,
        sandbox: Sandbox,
    ) -> Result<(Self, JoinHandle<Result<(), Problem>>), Problem> {
        let (tasks, inbox) = mpsc::channel(MAX_TASKS);
        let (weak, own) = (tasks.downgrade(), WeakHandle(tasks.downgrade()));
        let tell = move |event| {
            let task: Task = Box::new(|runtime| runtime.on_driver_event(event));
            weak.upgrade().map(|tasks| tasks.blocking_send(task));
        };
        let sampler = Sampler::new(parts.buses.clone(), sandbox, tell).map_err(failed)?;
        let tokio =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let run = move || {
            tokio.block_on(async { serve(Runtime::open(parts, sampler, own)?, inbox).await })
        };
        let thread =
            std::thread::Builder::new().name("engine".into()).spawn(run).map_err(failed)?;
        let handle = Self(tasks);
        match handle.call(|_| ()) {
            Ok(()) => Ok((handle, thread)),
            Err(stopped) => Err(thread.join().ok().and_then(Result::err).unwrap_or(stopped)),
        }
    }

    /// Runs `work` and waits for it. Not for use in async code.
    pub(crate) fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Runtime) -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let (task, answered) = task(work);
        self.0.blocking_send(task).map_err(Problem::stopping)?;
        answered.blocking_recv().map_err(Problem::stopping)
    }

    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Runtime) -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let (task, answered) = task(work);
        self.0.send(task).await.map_err(Problem::stopping)?;
        answered.await.map_err(Problem::stopping)
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.0.is_closed()
    }
}
