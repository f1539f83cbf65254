//! Waits for whatever comes next, and gives the runtime a turn with it.

use std::future::pending;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio::time::{Sleep, sleep_until};

use super::pace::{Pace, Turn};
use super::{Phase, Runtime};
use crate::api::Problem;
use crate::links::Side;
use crate::mqtt::{Connection, Event};
use crate::store::Progress;

pub(super) type Task = Box<dyn FnOnce(&mut Runtime) + Send>;

enum Wake {
    Event(Side, Event),
    Task(Option<Task>),
    Store(Progress),
    Timer,
}

pub(super) async fn serve(
    mut runtime: Runtime,
    mut inbox: mpsc::Receiver<Task>,
) -> Result<(), Problem> {
    while runtime.phase == Phase::Starting {
        let Some(task) = inbox.recv().await else { return Ok(()) };
        runtime.begin_turn();
        task(&mut runtime);
    }
    if runtime.phase == Phase::Stopping {
        return Ok(());
    }
    // The first states come before any question about them.
    runtime.end_turn(Duration::ZERO);
    let (mut timer, mut pace) = (pin!(sleep_until(runtime.instant.into())), Pace::default());
    while runtime.phase == Phase::Running {
        // Setting a timer costs more than waking too early now and then.
        let deadline = runtime.deadline().into();
        if timer.is_elapsed() || deadline < timer.deadline() {
            timer.as_mut().reset(deadline);
        }
        let asleep = Instant::now();
        let ready =
            pace.nap().and_then(|length| nap(&mut runtime.results.broker.connection, length));
        let awake = Instant::now();
        let wake = match ready {
            Some(event) => Wake::Event(Side::Own, event),
            None => wait(&mut runtime, &mut inbox, timer.as_mut()).await,
        };
        runtime.begin_turn();
        let (began, is_event) = (runtime.instant, matches!(wake, Wake::Event(..)));
        if pace.was_idle(began - asleep) {
            runtime.problems.last_idle = began;
        }
        let mut was_full = false;
        match wake {
            Wake::Event(side, first) => {
                was_full = take_events(&mut runtime, side, first, pace.events())
            }
            Wake::Task(Some(task)) => task(&mut runtime),
            Wake::Task(None) => runtime.stop(),
            Wake::Store(progress) => runtime.on_progress(progress),
            Wake::Timer => {}
        }
        runtime.end_turn(began - asleep);
        pace.note(Turn { gap: is_event.then(|| began - awake), length: began.elapsed(), was_full });
    }
    drop(inbox);
    close(runtime).await
}

/// Sends what waits for the broker, and then lets messages gather, unless one is here already.
/// Tokio's timers are too coarse for this.
fn nap(connection: &mut Connection, length: Duration) -> Option<Event> {
    let ready = connection.next().now_or_never();
    if ready.is_none() {
        std::thread::sleep(length);
    }
    ready
}

async fn wait(
    runtime: &mut Runtime,
    inbox: &mut mpsc::Receiver<Task>,
    timer: Pin<&mut Sleep>,
) -> Wake {
    let of_uplink = async {
        match &mut runtime.links.connection {
            Some(connection) => connection.next().await,
            None => pending().await,
        }
    };
    tokio::select! {
        event = runtime.results.broker.connection.next() => Wake::Event(Side::Own, event),
        event = of_uplink => Wake::Event(Side::Uplink, event),
        task = inbox.recv() => Wake::Task(task),
        progress = runtime.commits.progressed() => Wake::Store(progress),
        () = timer => Wake::Timer,
    }
}

/// Takes `first`, and whatever else the same read has brought. Says whether that came to `most`.
fn take_events(runtime: &mut Runtime, side: Side, first: Event, most: usize) -> bool {
    runtime.on_event(side, first);
    for _ in 1..most {
        let next = match side {
            Side::Own => runtime.results.broker.connection.buffered(),
            Side::Uplink => runtime.links.connection.as_mut().and_then(Connection::buffered),
        };
        let Some(event) = next else { return false };
        runtime.on_event(side, event);
    }
    true
}

async fn close(mut runtime: Runtime) -> Result<(), Problem> {
    runtime.inputs.set_drivers(Vec::new());
    if let Some(uplink) = runtime.links.connection.take() {
        uplink.close().await;
    }
    runtime.results.broker.begin_stop(runtime.results.outputs.stop()).await;
    runtime.results.flush(runtime.commits.reader());
    loop {
        tokio::select! {
            event = runtime.results.broker.next_before_stop() => {
                let Some(event) = event else { break };
                runtime.begin_turn();
                take_events(&mut runtime, Side::Own, event, usize::MAX);
            }
            // It may have read more results to send.
            progress = runtime.commits.progressed() => runtime.on_progress(progress),
        }
        runtime.end_turn(Duration::ZERO);
    }
    // The broker has been told that the last messages are taken, so they must be.
    let last_events = runtime.results.broker.close().await;
    runtime.begin_turn();
    last_events.into_iter().for_each(|event| runtime.on_event(Side::Own, event));
    runtime.end_turn(Duration::ZERO);
    runtime.take_snapshots(|_| true);
    runtime.commits.add(runtime.links.usage.count(&runtime.engine, runtime.instant, true));
    runtime.commits.add(runtime.inputs.suspend(runtime.instant, &runtime.engine));
    let Runtime { mut engine, mut commits, mut results, exports, .. } = runtime;
    results.outputs.finish(engine.now()).await;
    commits.add(results.outputs.save());
    let stored = commits.commit(&mut engine, &mut results.broker.spool, true).wait();
    exports.close();
    Ok(stored?)
}
