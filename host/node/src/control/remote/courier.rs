//! Takes the changes that wait here towards their gateways, and learns how they end.
//!
//! A change goes to the next gateway on the way, which does the same, so it gets there even if the
//! links are never all up at once. If that one will not hold it, it waits here until its own
//! gateway can be reached. Every holder keeps its copy, so none is lost with one gateway.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::client::Chunks;
use super::left::{Change, Offer, Standing};
use super::pending::{PendingChanges, Record};
use super::relay::exchange;
use super::wire::{Answer, Body, Envelope, Nonce, unreadable};
use crate::api::{PendingState, Problem, ProblemKind};
use crate::runtime::{Runtime, RuntimeHandle};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// While nothing changes, the pause between two questions about a change doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// The first protocol in which a gateway holds changes for others.
const HOLDS_SINCE: u8 = 2;

/// Whom a change can be offered to just now.
#[derive(Clone, Default, PartialEq)]
struct Way {
    /// The next gateway, if that is not its own.
    holder: Option<String>,
    is_open: bool,
}

impl Way {
    fn to(node: &str, Runtime { engine, .. }: &Runtime) -> Self {
        let nodes = engine.overlay.nodes();
        let Some(target) = nodes.into_iter().find(|it| it.name == node) else {
            return Self::default();
        };
        let holds = |next: &String| next != node && engine.protocol(next) >= Some(HOLDS_SINCE);
        Self { holder: target.next_hop.filter(holds), is_open: target.responsive }
    }
}

/// How things stood when a change was last asked about, and when that was.
struct Attempt {
    way: Way,
    state: PendingState,
    at: Instant,
    pause: Duration,
}

pub(super) struct Courier {
    pending: Arc<PendingChanges>,
    runtime: RuntimeHandle,
    attempts: HashMap<Nonce, Attempt>,
}

impl Courier {
    pub(super) fn new(pending: Arc<PendingChanges>, runtime: RuntimeHandle) -> Self {
        Self { pending, runtime, attempts: HashMap::new() }
    }

    pub(super) async fn run(mut self) -> Result<(), Problem> {
        loop {
            let changes = self.pending.unended();
            self.attempts.retain(|ticket, _| changes.iter().any(|(it, _)| it.ticket == *ticket));
            // No change may overtake an earlier one for the same gateway.
            let mut held_up = BTreeSet::new();
            for (change, record) in &changes {
                if record.is_offered || !held_up.contains(&change.node) {
                    self.attend(change, record).await?;
                }
                let is_here = |it: Record| it.state == PendingState::Waiting && !it.is_passed_on;
                held_up.extend(
                    self.pending.record(change).is_some_and(is_here).then_some(&change.node),
                );
            }
            let pause = if changes.is_empty() { Duration::MAX } else { LOOK_EVERY };
            timeout(pause, self.pending.news.notified()).await.ok();
        }
    }

    /// Fails only if the gateway is stopping.
    async fn attend(&mut self, change: &Change, record: &Record) -> Result<(), Problem> {
        let node = change.node.clone();
        let way = self.runtime.ask(move |it| Way::to(&node, it)).await?;
        let last = self
            .attempts
            .get(&change.ticket)
            .filter(|it| (&it.way, it.state) == (&way, record.state));
        if way == Way::default() || last.is_some_and(|it| it.at.elapsed() < it.pause) {
            return Ok(());
        }
        let pause = last.map_or(LOOK_EVERY, |it| (2 * it.pause).min(LONGEST_PAUSE));
        if let Err(problem) = self.take_along(change, &way).await {
            tracing::debug!("a change for `{}` has to wait: {problem}", change.node);
        }
        let attempt = Attempt { way, state: record.state, at: Instant::now(), pause };
        self.attempts.insert(change.ticket, attempt);
        Ok(())
    }

    async fn take_along(&self, change: &Change, way: &Way) -> Result<(), Problem> {
        let is_lost = |problem: &Problem| problem.kind == ProblemKind::Unavailable;
        let mut outcome = None;
        if let Some(holder) = &way.holder {
            outcome = match self.offer(change, holder).await {
                Err(problem) if is_lost(&problem) => return Err(problem),
                answer => answer.ok(),
            };
        }
        if outcome.is_none() && way.is_open {
            outcome = match self.offer(change, &change.node).await {
                Err(problem) if is_lost(&problem) => return Err(problem),
                answer => Some(answer.unwrap_or_else(|it| (PendingState::Refused, it.to_string()))),
            };
        }
        let Some((state, detail)) = outcome else { return Ok(()) };
        let learn = |record: &mut Record| {
            let is_called_back =
                (record.state, state) == (PendingState::Cancelling, PendingState::Waiting);
            record.state = if is_called_back { record.state } else { state };
            (record.detail, record.is_passed_on) = (detail, true);
        };
        self.pending.edit(change, learn).map(drop)
    }

    /// Gives `to` all of a change that it lacks, or calls it back, and says how it stands there.
    async fn offer(&self, change: &Change, to: &str) -> Result<(PendingState, String), Problem> {
        let unavailable = |why: &dyn std::fmt::Display| Problem::new(ProblemKind::Unavailable, why);
        let (mut chunks, mut contents) = (Chunks::default(), None);
        let mut offer = Offer::Chunk { offset: 0, bytes: Vec::new() };
        loop {
            let record = self.pending.edit(change, |record| record.is_offered = true);
            let record = record.map_err(|it| unavailable(&it))?.filter(|it| !it.state.has_ended());
            let Record { signed, state, .. } =
                record.ok_or_else(|| unavailable(&"it has ended"))?;
            if state == PendingState::Cancelling {
                offer = Offer::Cancel;
            }
            let (envelope, began) =
                (Envelope::Left { change: signed, offer }.encode(), Instant::now());
            let answer =
                exchange(&self.runtime, to, envelope).await.map_err(|it| unavailable(&it))?;
            let Body::Reply(reply) = Answer::decode(&answer)?.body else {
                return Err(unreadable("answer"));
            };
            let offset = match serde_json::from_value(reply?).map_err(|_| unreadable("answer"))? {
                Standing::Has(state, detail) => return Ok((state, detail)),
                Standing::Wants(offset) => offset,
            };
            chunks.note(began.elapsed());
            let contents: &Vec<u8> = match &mut contents {
                Some(contents) => contents,
                none => none.insert(self.pending.contents(change)?),
            };
            let rest = usize::try_from(offset).ok().and_then(|it| contents.get(it..));
            let rest = rest.filter(|rest| !rest.is_empty()).ok_or_else(|| unreadable("answer"))?;
            offer = Offer::Chunk { offset, bytes: rest[..rest.len().min(chunks.size)].to_vec() };
        }
    }
}
