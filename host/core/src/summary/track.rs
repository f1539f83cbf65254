//! One sensor's live values for one measure: as panes of states, or as the values themselves.

use std::collections::VecDeque;

use super::state::{Sample, State};
use crate::query::summary::Fold;
use crate::{Directory, Time};

/// The most changes that are made one by one to sorted values, rather than by sorting anew.
const MAX_PATCHES: usize = 64;

/// The live values of one sensor. Each *leaves* at the first time at which it is not live.
pub(super) enum Track {
    Panes(Panes),
    Values(Values),
}

impl Track {
    pub(super) fn new(fold: Fold) -> Self {
        match fold {
            Fold::Values => Self::Values(Values::default()),
            _ => Self::Panes(Panes::default()),
        }
    }

    /// Takes in a value, unless that needs more bytes than there is `room` for.
    #[inline]
    pub(super) fn add(
        &mut self,
        (fold, sample): (Fold, Sample),
        leaves: Time,
        room: &mut usize,
        directory: &Directory,
    ) -> bool {
        let needed = match self {
            Self::Panes(Panes { newest: Some(pane), .. }) if pane.leaves == leaves => {
                pane.state.merge(&State::of(fold, sample), directory);
                return true;
            }
            Self::Panes(_) => Pane::BYTES,
            Self::Values(_) => Values::BYTES,
        };
        if *room < needed {
            return false;
        }
        *room += self.bytes();
        match self {
            Self::Panes(panes) => {
                panes.add(Pane { leaves, state: State::of(fold, sample) }, directory)
            }
            Self::Values(values) => values.add(leaves, sample.value),
        }
        *room -= self.bytes();
        true
    }

    /// Lets go of what has left by `time`, and gives back its `room`.
    pub(super) fn expire(&mut self, time: Time, room: &mut usize, directory: &Directory) {
        *room += self.bytes();
        match self {
            Self::Panes(panes) => panes.expire(time, directory),
            Self::Values(values) => values.expire(time),
        }
        *room -= self.bytes();
    }

    /// When the next value leaves.
    pub(super) fn next_expiry(&self) -> Time {
        let first = match self {
            Self::Panes(it) => it.older.front().or(it.newest.as_ref()).map(|pane| pane.leaves),
            Self::Values(it) => it.queue.front().map(|&(leaves, _)| leaves),
        };
        first.unwrap_or(Time::MAX)
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Panes(it) => (it.older.len() + usize::from(it.newest.is_some())) * Pane::BYTES,
            Self::Values(it) => it.queue.len() * Values::BYTES,
        }
    }

    /// All its panes as one state.
    pub(super) fn state(&self, directory: &Directory) -> Option<State> {
        let Self::Panes(panes) = self else { return None };
        let front = panes.older.front().filter(|_| panes.front > 0).map(|pane| pane.state);
        let parts = [front, panes.back, panes.newest.map(|pane| pane.state)];
        State::merged(parts.into_iter().flatten(), directory)
    }

    /// Brings [`Self::sorted`] up to date.
    pub(super) fn sort(&mut self) {
        if let Self::Values(values) = self {
            values.sort();
        }
    }

    /// Its values, ascending.
    pub(super) fn sorted(&self) -> &[f64] {
        if let Self::Values(values) = self { &values.sorted } else { &[] }
    }
}

/// The values that leave at one tick.
#[derive(Clone, Copy)]
struct Pane {
    leaves: Time,
    state: State,
}

impl Pane {
    const BYTES: usize = size_of::<Self>();
}

/// A queue of panes whose merged state costs the same however long it is: the two-stacks method.
#[derive(Default)]
pub(super) struct Panes {
    /// In the order in which they leave.
    older: VecDeque<Pane>,
    /// So many of `older` are the front stack, where each also holds those after it in the stack.
    front: usize,
    /// The rest of `older`, merged.
    back: Option<State>,
    /// The pane that is being filled.
    newest: Option<Pane>,
}

impl Panes {
    fn add(&mut self, pane: Pane, directory: &Directory) {
        let pane = match &mut self.newest {
            Some(newest) if newest.leaves < pane.leaves => std::mem::replace(newest, pane),
            Some(_) => pane,
            None => return self.newest = Some(pane),
        };
        let at = match self.older.back() {
            Some(last) if last.leaves >= pane.leaves => {
                self.older.partition_point(|older| older.leaves < pane.leaves)
            }
            _ => self.older.len(),
        };
        let exists = self.older.get(at).is_some_and(|older| older.leaves == pane.leaves);
        if at < self.front {
            if !exists {
                self.older.insert(at, Pane { leaves: pane.leaves, state: self.older[at].state });
                self.front += 1;
            }
            self.older.range_mut(..=at).for_each(|it| it.state.merge(&pane.state, directory));
            return;
        }
        match exists {
            true => self.older[at].state.merge(&pane.state, directory),
            false => self.older.insert(at, pane),
        }
        self.back = State::merged(self.back.into_iter().chain([pane.state]), directory);
    }

    fn expire(&mut self, time: Time, directory: &Directory) {
        self.newest.take_if(|newest| newest.leaves <= time);
        let mut gone = 0;
        while self.older.pop_front_if(|pane| pane.leaves <= time).is_some() {
            gone += 1;
        }
        if gone <= self.front {
            self.front -= gone;
            return;
        }
        let mut later = None;
        for pane in self.older.iter_mut().rev() {
            later.inspect(|later| pane.state.merge(later, directory));
            later = Some(pane.state);
        }
        (self.front, self.back) = (self.older.len(), None);
    }
}

/// Values in the order in which they leave, and a sorted copy that is mended when it is needed.
#[derive(Default)]
pub(super) struct Values {
    queue: VecDeque<(Time, f64)>,
    sorted: Vec<f64>,
    /// The values that have come (true) and gone since it was sorted, up to one too many.
    patches: Vec<(f64, bool)>,
}

impl Values {
    const BYTES: usize = size_of::<(Time, f64)>() + size_of::<f64>();

    fn add(&mut self, leaves: Time, value: f64) {
        match self.queue.back() {
            Some(&(last, _)) if last > leaves => {
                self.queue.insert(self.queue.partition_point(|it| it.0 <= leaves), (leaves, value));
            }
            _ => self.queue.push_back((leaves, value)),
        }
        self.patch(value, true);
    }

    fn expire(&mut self, time: Time) {
        while let Some((_, value)) = self.queue.pop_front_if(|(leaves, _)| *leaves <= time) {
            self.patch(value, false);
        }
    }

    fn patch(&mut self, value: f64, came: bool) {
        if self.patches.len() <= MAX_PATCHES {
            self.patches.push((value, came));
        }
    }

    fn sort(&mut self) {
        if self.patches.len() > MAX_PATCHES {
            self.patches.clear();
            self.sorted.clear();
            self.sorted.extend(self.queue.iter().map(|&(_, value)| value));
            self.sorted.sort_unstable_by(f64::total_cmp);
        }
        for (value, came) in self.patches.drain(..) {
            let at = self.sorted.partition_point(|other| other.total_cmp(&value).is_lt());
            if came {
                self.sorted.insert(at, value);
            } else {
                self.sorted.remove(at);
            }
        }
    }
}
