//! One sensor's live values for one measure: as panes of states, or as the values themselves.

use std::collections::VecDeque;

use super::calendar::Life;
use super::state::{Sample, State};
use crate::query::summary::Fold;
use crate::{Directory, Time};

/// The most changes that are made one by one to sorted values, rather than by sorting anew.
const MAX_PATCHES: usize = 64;

/// The live values of one sensor. Each *leaves* at the first time at which it is not live.
pub(super) enum Track {
    Panes(Panes),
    Values(Box<Values>),
}

impl Track {
    pub(super) fn new(fold: Fold) -> Self {
        match fold {
            Fold::Values => Self::Values(Box::default()),
            _ => Self::Panes(Panes::default()),
        }
    }

    /// Takes in a value, unless that needs more bytes than there is `room` for.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        (fold, sample): (Fold, &Sample),
        life: &Life,
        room: &mut usize,
        directory: &Directory,
    ) -> bool {
        match self {
            Self::Panes(Panes { newest: Some(pane), .. }) if pane.leaves == life.leaves => {
                pane.state.add(fold, sample, directory);
                true
            }
            _ => self.grow((fold, sample), life, room, directory),
        }
    }

    #[inline(never)]
    fn grow(
        &mut self,
        (fold, sample): (Fold, &Sample),
        &Life { first_tick, leaves, .. }: &Life,
        room: &mut usize,
        directory: &Directory,
    ) -> bool {
        // No tick may come for long, while the past is read or when there is only one.
        if self.next_expiry() <= first_tick {
            self.expire(first_tick, room, directory);
        }
        let needed = match self {
            Self::Panes(_) => Pane::BYTES,
            Self::Values(_) => Values::BYTES,
        };
        if *room < needed {
            return false;
        }
        *room += self.bytes();
        match self {
            Self::Panes(panes) => {
                panes.add(Pane { leaves, state: State::of(fold, *sample) }, directory)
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
            Self::Panes(it) => {
                let older = it.older.as_ref().and_then(|older| older.panes.front());
                older.or(it.newest.as_ref()).map(|pane| pane.leaves)
            }
            Self::Values(it) => it.queue.front().map(|&(leaves, _)| leaves),
        };
        first.unwrap_or(Time::MAX)
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Panes(it) => {
                let older = it.older.as_ref().map_or(0, |older| older.panes.len());
                (older + usize::from(it.newest.is_some())) * Pane::BYTES
            }
            Self::Values(it) => it.queue.len() * Values::BYTES,
        }
    }

    /// All its panes as one state.
    #[inline]
    pub(super) fn state(&self, directory: &Directory) -> Option<State> {
        let Self::Panes(Panes { newest, older }) = self else { return None };
        let newest = newest.as_ref().map(|pane| pane.state);
        let Some(older) = older else { return newest };
        let front = older.panes.front().filter(|_| older.front > 0).map(|pane| pane.state);
        State::merged([front, older.back, newest].into_iter().flatten(), directory)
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

#[derive(Default)]
pub(super) struct Panes {
    /// The pane that is being filled.
    newest: Option<Pane>,
    /// A summary of periods never has any, and most readings do not touch them.
    older: Option<Box<Stacks>>,
}

impl Panes {
    fn add(&mut self, pane: Pane, directory: &Directory) {
        let older = match &mut self.newest {
            Some(newest) if newest.leaves < pane.leaves => std::mem::replace(newest, pane),
            Some(_) => pane,
            None => return self.newest = Some(pane),
        };
        self.older.get_or_insert_default().add(older, directory);
    }

    fn expire(&mut self, time: Time, directory: &Directory) {
        self.newest.take_if(|newest| newest.leaves <= time);
        if let Some(older) = &mut self.older {
            older.expire(time, directory);
        }
    }
}

/// A queue of panes whose merged state costs the same however long it is: the two-stacks method.
#[derive(Default)]
struct Stacks {
    /// In the order in which they leave.
    panes: VecDeque<Pane>,
    /// So many are the front stack, where each also holds those after it in the stack.
    front: usize,
    /// The rest, merged.
    back: Option<State>,
}

impl Stacks {
    fn add(&mut self, pane: Pane, directory: &Directory) {
        let at = match self.panes.back() {
            Some(last) if last.leaves >= pane.leaves => {
                self.panes.partition_point(|older| older.leaves < pane.leaves)
            }
            _ => self.panes.len(),
        };
        let exists = self.panes.get(at).is_some_and(|older| older.leaves == pane.leaves);
        if at < self.front {
            if !exists {
                self.panes.insert(at, Pane { leaves: pane.leaves, state: self.panes[at].state });
                self.front += 1;
            }
            self.panes.range_mut(..=at).for_each(|it| it.state.merge(&pane.state, directory));
            return;
        }
        match exists {
            true => self.panes[at].state.merge(&pane.state, directory),
            false => self.panes.insert(at, pane),
        }
        self.back = State::merged(self.back.into_iter().chain([pane.state]), directory);
    }

    fn expire(&mut self, time: Time, directory: &Directory) {
        let mut gone = 0;
        while self.panes.pop_front_if(|pane| pane.leaves <= time).is_some() {
            gone += 1;
        }
        if gone <= self.front {
            self.front -= gone;
            return;
        }
        let mut later = None;
        for pane in self.panes.iter_mut().rev() {
            later.inspect(|later| pane.state.merge(later, directory));
            later = Some(pane.state);
        }
        (self.front, self.back) = (self.panes.len(), None);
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
