//! The changes that wait here for other gateways, in `pending/` in the state folder. Each has a
//! file for how it stands and, until it has been made, one for its contents.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use isotherm_core::Time;
use isotherm_core::overlay::NodeStatus;
use isotherm_files::durable;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::left::{Change, SignedChange};
use super::uploads;
use super::wire::{read_versioned, unreadable, versioned};
use crate::api::{Done, PendingChange, PendingState, Problem, ProblemKind};

const MAX_WAITING: usize = 256;
const MAX_BYTES: u64 = 256 << 20;
/// The most changes that are remembered after their end.
const MAX_ENDED: usize = 100;
/// The digits of a ticket that users see.
const ID_LENGTH: usize = 8;
const RECORD: &str = "change";

/// What is stored of a change.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) signed: SignedChange,
    pub(super) state: PendingState,
    pub(super) detail: String,
    /// Another gateway may have it.
    pub(super) is_offered: bool,
    /// Another gateway has it.
    pub(super) is_passed_on: bool,
}

/// By when they were signed, and their tickets.
type Changes = BTreeMap<(Time, String), (Change, Record)>;

pub(crate) struct PendingChanges {
    folder: PathBuf,
    changes: Mutex<Changes>,
    /// Tells the courier that it has something new to do.
    pub(super) news: Notify,
}

fn key(change: &Change) -> (Time, String) {
    (change.time, change.ticket.hex())
}

impl PendingChanges {
    /// A file that cannot be read is named in the log, and left as it is.
    pub(crate) fn open(folder: PathBuf) -> Self {
        let mut changes = Changes::new();
        let paths = fs::read_dir(&folder).into_iter().flatten().flatten().map(|it| it.path());
        for path in paths.filter(|path| path.extension().is_some_and(|it| it == RECORD)) {
            let bytes = fs::read(&path).map_err(|it| Problem::new(ProblemKind::Failed, it));
            let record = bytes.and_then(|bytes| read_versioned::<Record>(&bytes));
            match record.and_then(|record| Ok((record.signed.open()?, record))) {
                Ok(both) => drop(changes.insert(key(&both.0), both)),
                Err(problem) => {
                    tracing::error!("the change in {} is lost: {problem}", path.display())
                }
            }
        }
        Self { folder, changes: changes.into(), news: Notify::new() }
    }

    fn changes(&self) -> MutexGuard<'_, Changes> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn path(&self, change: &Change, ending: &str) -> PathBuf {
        self.folder.join(change.ticket.hex()).with_extension(ending)
    }

    fn failed(&self, error: io::Error) -> Problem {
        Problem::new(ProblemKind::Failed, format!("cannot use {}: {error}", self.folder.display()))
    }

    /// Oldest first.
    pub(crate) fn list(&self) -> Vec<PendingChange> {
        let view = |(change, record): &(Change, Record)| PendingChange {
            id: change.ticket.hex()[..ID_LENGTH].to_owned(),
            node: change.node.clone(),
            change: change.summary.clone(),
            left: change.time,
            state: record.state,
            detail: record.detail.clone(),
        };
        self.changes().values().map(view).collect()
    }

    /// Those that have not ended, oldest first.
    pub(super) fn unended(&self) -> Vec<(Change, Record)> {
        self.changes().values().filter(|(_, record)| !record.state.has_ended()).cloned().collect()
    }

    pub(super) fn record(&self, change: &Change) -> Option<Record> {
        self.changes().get(&key(change)).map(|(_, record)| record.clone())
    }

    pub(super) fn contents(&self, change: &Change) -> Result<Vec<u8>, Problem> {
        fs::read(self.path(change, "contents")).map_err(|error| self.failed(error))
    }

    /// Takes a change from an operator's command. `site` has the gateways that are known.
    pub(crate) fn leave(&self, bytes: &[u8], site: &[NodeStatus]) -> Result<Done, Problem> {
        let (signed, contents): (SignedChange, Vec<u8>) = read_versioned(bytes)?;
        let change = signed.open()?;
        let Change { node, summary, .. } = &change;
        if !site.iter().any(|it| it.name == *node && it.next_hop.is_some()) {
            let message = format!("no other gateway of this site is called {node:?}");
            return Err(Problem::new(ProblemKind::NotFound, message));
        }
        self.keep(&change, signed, &contents)?;
        let id = &change.ticket.hex()[..ID_LENGTH];
        Ok(Done::new(format!("stored as {id}, until `{node}` is back: {summary}")))
    }

    pub(super) fn keep(
        &self,
        change: &Change,
        signed: SignedChange,
        contents: &[u8],
    ) -> Result<(), Problem> {
        if uploads::id_of(contents) != change.upload || contents.len() as u64 != change.length {
            return Err(unreadable("change"));
        }
        let mut changes = self.changes();
        if changes.contains_key(&key(change)) {
            return Ok(());
        }
        let waiting = || changes.values().filter(|(_, record)| !record.state.has_ended());
        let bytes = waiting().map(|(change, _)| change.length).sum::<u64>() + change.length;
        if waiting().count() >= MAX_WAITING || bytes > MAX_BYTES {
            let message =
                format!("no more than {MAX_WAITING} changes or {} MiB can wait", MAX_BYTES >> 20);
            let help = "cancel some with `isotherm node pending --cancel ID`";
            return Err(Problem::new(ProblemKind::Conflict, message).with_help(help));
        }
        let (state, detail) = (PendingState::Waiting, String::new());
        let record = Record { signed, state, detail, is_offered: false, is_passed_on: false };
        fs::create_dir_all(&self.folder)
            .and_then(|()| durable::replace(&self.path(change, "contents"), contents, 0o600))
            .map_err(|error| self.failed(error))?;
        self.store(&mut changes, change, record)?;
        self.news.notify_one();
        Ok(())
    }

    /// Edits the record of a change that has not ended, and gives it as it is then.
    pub(super) fn edit(
        &self,
        change: &Change,
        edit: impl FnOnce(&mut Record),
    ) -> Result<Option<Record>, Problem> {
        let mut changes = self.changes();
        let Some((_, old)) = changes.get(&key(change)) else { return Ok(None) };
        let mut record = old.clone();
        if !record.state.has_ended() {
            edit(&mut record);
        }
        if versioned(&record) != versioned(old) {
            self.store(&mut changes, change, record.clone())?;
        }
        Ok(Some(record))
    }

    fn store(&self, changes: &mut Changes, change: &Change, record: Record) -> Result<(), Problem> {
        durable::replace(&self.path(change, RECORD), &versioned(&record), 0o600)
            .map_err(|error| self.failed(error))?;
        if record.state.has_ended() {
            fs::remove_file(self.path(change, "contents")).ok();
        }
        changes.insert(key(change), (change.clone(), record));
        let ended = changes.values().filter(|(_, record)| record.state.has_ended());
        for forgotten in Vec::from_iter(ended.rev().skip(MAX_ENDED).map(|it| it.0.clone())) {
            fs::remove_file(self.path(&forgotten, RECORD)).ok();
            changes.remove(&key(&forgotten));
        }
        Ok(())
    }

    /// Cancels a change or, if another gateway may have it, has the courier call it back.
    pub(super) fn call_back(&self, change: &Change) -> Result<Option<Record>, Problem> {
        self.news.notify_one();
        self.edit(change, |record| match record.state {
            PendingState::Waiting if record.is_offered => record.state = PendingState::Cancelling,
            PendingState::Waiting => record.state = PendingState::Cancelled,
            _ => {}
        })
    }

    pub(crate) fn cancel(&self, id: &str) -> Result<Done, Problem> {
        let is_it = |change: &&Change| change.ticket.hex()[..ID_LENGTH] == *id;
        let found = self.changes().values().map(|(change, _)| change).rfind(is_it).cloned();
        let help = "`isotherm node pending` lists them";
        let unknown = || Problem::new(ProblemKind::NotFound, format!("there is no change {id:?}"));
        let change = found.ok_or_else(|| unknown().with_help(help))?;
        let what = format!("{id} for `{}`", change.node);
        match self.call_back(&change)?.ok_or_else(unknown)?.state {
            PendingState::Cancelled => Ok(Done::new(format!("cancelled {what}"))),
            PendingState::Cancelling => Ok(Done {
                warnings: vec![
                    "it may yet be made; `isotherm node pending` shows how it ends".into(),
                ],
                ..Done::new(format!("calling {what} back from the gateways on the way"))
            }),
            _ => Err(Problem::new(ProblemKind::Conflict, format!("{what} has reached it already"))
                .with_help("`isotherm node pending` shows how it ended")),
        }
    }
}
