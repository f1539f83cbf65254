//! The archive's own thread, which seals, merges and evicts.

mod evict;
mod merge;
mod policy;
mod seal;

use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError, Weak};
use std::thread::JoinHandle;

use isotherm_core::Span;

use self::evict::Evictor;
use self::policy::Policy;
use crate::segment::{Kind, Segment};
use crate::state::Shared;
use crate::{Error, Limits};

/// After a failure it only evicts for this long, so as not to wear a full disk with tries.
const PAUSE: Span = Span::from_secs(5);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effort {
    /// What is due, unless it has just failed.
    #[default]
    Routine,
    /// What is due.
    Due,
    /// Also the merges that would otherwise wait for more segments.
    Utmost,
}

/// What the thread has been asked for, and how far it has come.
#[derive(Default)]
pub(crate) struct Orders {
    asked: u64,
    done: u64,
    effort: Effort,
    is_stopping: bool,
    pub(crate) error: Option<Error>,
}

pub(crate) fn start(shared: Arc<Shared>) -> io::Result<JoinHandle<()>> {
    let keeper = Keeper { evictor: Evictor::new(&shared), shared, paused_until: Span::ZERO };
    std::thread::Builder::new().name("archive".into()).spawn(move || keeper.run())
}

pub(crate) fn wake(shared: &Shared) {
    ask(shared, Effort::Routine);
}

/// Wakes the thread, and waits for it.
pub(crate) fn finish(shared: &Shared, effort: Effort) -> Result<(), Error> {
    let asked = ask(shared, effort);
    let waited = (shared.orders_changed)
        .wait_while(shared.state(), |it| it.orders.done < asked && !it.orders.is_stopping);
    waited.unwrap_or_else(PoisonError::into_inner).orders.error.clone().map_or(Ok(()), Err)
}

pub(crate) fn stop(shared: &Shared) {
    shared.state().orders.is_stopping = true;
    shared.orders_changed.notify_all();
}

fn ask(shared: &Shared, effort: Effort) -> u64 {
    let orders = &mut shared.state().orders;
    orders.asked += 1;
    orders.effort = orders.effort.max(effort);
    shared.orders_changed.notify_all();
    orders.asked
}

fn is_stopping(shared: &Shared) -> bool {
    shared.state().orders.is_stopping
}

struct Keeper {
    shared: Arc<Shared>,
    evictor: Evictor,
    paused_until: Span,
}

impl Keeper {
    fn run(mut self) {
        while let Some((asked, effort, ran)) = self.next_order() {
            let outcome = match effort == Effort::Routine && ran < self.paused_until {
                true => self.evictor.evict(&self.shared).err().map(Err),
                false => Some(self.work(effort)),
            };
            let mut state = self.shared.state();
            if let Some(outcome) = outcome {
                self.paused_until = if outcome.is_ok() { Span::ZERO } else { state.ran + PAUSE };
                state.orders.error = outcome.err();
            }
            state.orders.done = asked;
            self.shared.orders_changed.notify_all();
        }
    }

    fn next_order(&self) -> Option<(u64, Effort, Span)> {
        let waited = self.shared.orders_changed.wait_while(self.shared.state(), |it| {
            it.orders.done == it.orders.asked && !it.orders.is_stopping
        });
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        let effort = std::mem::take(&mut state.orders.effort);
        (!state.orders.is_stopping).then_some((state.orders.asked, effort, state.ran))
    }

    /// Evicts between any two steps, so that each has room.
    fn work(&mut self, effort: Effort) -> Result<(), Error> {
        let shared = &self.shared;
        shared.writer().close_if_full(shared);
        while !is_stopping(shared) {
            self.evictor.evict(shared)?;
            let closed = shared.state().unsealed.first().filter(|it| !it.is_open).cloned();
            if let Some(journal) = closed {
                seal::seal(shared, &journal)?;
            } else if let Some(run) = Kind::ALL.into_iter().find_map(|it| self.due(it, effort)) {
                let Some(merged) = merge::merge(shared, &run)? else { continue };
                let mut state = shared.state();
                state.segments.retain(|it| !run.iter().any(|old| Arc::ptr_eq(it, old)));
                state.add_segment(merged);
                self.evictor.retire(run);
            } else {
                break;
            }
        }
        Ok(())
    }

    /// The next segments of this kind to merge.
    fn due(&self, kind: Kind, effort: Effort) -> Option<Vec<Arc<Segment>>> {
        let state = self.shared.state();
        // A segment must not cover the number of a journal that is still to be sealed.
        let unsealed = state.unsealed.first().map_or(u64::MAX, |journal| journal.number);
        let segments = state.segments(kind).take_while(|it| it.label.last < unsealed);
        let segments = Vec::from_iter(segments.cloned());
        let bookmarks = state.bookmarks.iter().filter_map(Weak::upgrade);
        let bookmarks = bookmarks.filter(|_| kind == Kind::Readings);
        let policy = Policy {
            max_bytes: Limits::segment_bytes(evict::share(kind, self.evictor.room(&state))),
            max_span: state.limits.file_span(),
            bookmarks: bookmarks.map(|it| it.number.load(Ordering::Relaxed)).collect(),
            is_eager: effort == Effort::Utmost,
        };
        drop(state);
        policy.next_merge(&segments).map(<[_]>::to_vec)
    }
}
