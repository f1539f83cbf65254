//! Signals, as something that a plain thread can wait for.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::signal::unix::{self, SignalKind};

use crate::failure::{Failure, Outcome};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    /// SIGINT or SIGTERM.
    Stop,
    /// SIGHUP.
    Reload,
}

/// From its making on, the signals that it names no longer end the process, and none is missed.
pub(crate) struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
    hangup: Option<unix::Signal>,
    runtime: Runtime,
}

impl Signals {
    /// Gives only [`Signal::Stop`].
    pub(crate) fn for_command() -> Outcome<Self> {
        let runtime = runtime()?;
        let interrupt = listen(&runtime, SignalKind::interrupt())?;
        let terminate = listen(&runtime, SignalKind::terminate())?;
        Ok(Self { interrupt, terminate, hangup: None, runtime })
    }

    pub(crate) fn for_daemon() -> Outcome<Self> {
        let signals = Self::for_command()?;
        // A limit on the size of files then fails a write, as a full disk does, and kills nothing.
        let too_large = SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw());
        drop(listen(&signals.runtime, too_large)?);
        Ok(Self { hangup: Some(listen(&signals.runtime, SignalKind::hangup())?), ..signals })
    }

    /// The next signal, unless none comes within `patience`.
    pub(crate) fn next(&mut self, patience: Duration) -> Option<Signal> {
        let Self { interrupt, terminate, hangup, runtime } = self;
        runtime.block_on(async {
            tokio::select! {
                biased;
                _ = interrupt.recv() => Some(Signal::Stop),
                _ = terminate.recv() => Some(Signal::Stop),
                Some(()) = async { hangup.as_mut()?.recv().await } => Some(Signal::Reload),
                () = tokio::time::sleep(patience) => None,
            }
        })
    }
}

pub(super) fn runtime() -> Outcome<Runtime> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| Failure::other(format!("cannot start an event loop: {error}")))
}

fn listen(runtime: &Runtime, kind: SignalKind) -> Outcome<unix::Signal> {
    let _inside = runtime.enter();
    unix::signal(kind).map_err(|error| Failure::other(format!("cannot handle signals: {error}")))
}
