//! Reads the archive for the queries that need its past, off the engine's thread.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};
use std::{io, thread};

use isotherm_archive::{Reader, Scan, Selection};
use isotherm_core::engine::WarmUp;
use isotherm_core::{Directory, Reading, Span};

use super::{Runtime, WeakHandle};

/// So many scans take turns, so that a season's does not hold up a new alarm's.
const SCANS_AT_ONCE: usize = 4;

/// Its thread ends when this is dropped.
pub(super) struct Warming(mpsc::Sender<(WarmUp, Reader)>);

impl Warming {
    pub(super) fn start(runtime: WeakHandle) -> io::Result<Self> {
        let (requests, inbox) = mpsc::channel();
        thread::Builder::new().name("warming".into()).spawn(move || serve(&inbox, &runtime))?;
        Ok(Self(requests))
    }

    pub(super) fn ask(&self, request: WarmUp, archive: Reader) {
        // The thread outlives this.
        self.0.send((request, archive)).ok();
    }
}

fn serve(inbox: &mpsc::Receiver<(WarmUp, Reader)>, runtime: &WeakHandle) {
    // Waits until the engine has taken a batch, and says whether it wants more.
    let give = |id, batch: Option<Vec<Reading>>, directory: Arc<Directory>| {
        let warm = move |it: &mut Runtime| it.engine.warm(id, batch.as_deref(), &directory);
        runtime.upgrade().is_some_and(|it| it.call(warm).unwrap_or(false))
    };
    let mut scans = VecDeque::<(u64, Scan, Arc<Directory>)>::new();
    // What cannot be read is among the archive's problems too.
    let give_up = |id, error| {
        tracing::error!("a query goes without some of its past: {error}");
        give(id, None, Arc::default());
    };
    loop {
        let request = match scans.len() {
            0 => inbox.recv().ok(),
            1..SCANS_AT_ONCE => inbox.try_recv().ok(),
            _ => None,
        };
        if let Some((WarmUp { id, times, terms }, archive)) = request {
            let times = *times.start()..*times.end() + Span::TICK;
            match archive.scan(&Selection { times, terms, ..Selection::default() }) {
                Ok(scan) => {
                    let directory = Arc::new(scan.directory().clone());
                    scans.push_back((id, scan, directory));
                }
                Err(error) => give_up(id, error),
            }
            continue;
        }
        let Some((id, mut scan, directory)) = scans.pop_front() else { return };
        match scan.next_batch().map(|batch| batch.map(<[_]>::to_vec)) {
            Ok(batch) => {
                let has_more = batch.is_some();
                if give(id, batch, directory.clone()) && has_more {
                    scans.push_back((id, scan, directory));
                }
            }
            Err(error) => give_up(id, error),
        }
    }
}
