//! Operators' commands on their way through the site, and the pings that prove a way works.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use isotherm_bundles::PublicKey;
use isotherm_core::engine::{Engine, Message, MessageKind};
use isotherm_core::overlay::SendError;
use tokio::sync::{mpsc, oneshot};

use crate::api::{Problem, ProblemKind};

/// The most bytes in an envelope. What is larger travels in pieces.
pub(crate) const MAX_ENVELOPE: usize = 256 << 10;
/// The most relayed commands that wait for their answers.
const MAX_AWAITED: usize = 64;
/// The most commands for this gateway that wait to be checked.
const MAX_DELIVERIES: usize = 32;
/// For how long a refusal is listed among the problems.
const REFUSAL_LIFE: Duration = Duration::from_secs(300);

/// Where a command came from, by its own account, and the number that its answer has to bear.
#[derive(Clone)]
pub(crate) struct Sender {
    pub(crate) gateway: String,
    id: [u8; 8],
}

/// An envelope that has come for this gateway.
pub(crate) struct Delivery {
    pub(crate) sender: Sender,
    pub(crate) envelope: Vec<u8>,
    /// The keys that were trusted when it came.
    pub(crate) trust: Arc<[PublicKey]>,
}

#[derive(Default)]
pub(crate) struct Commands {
    pub(crate) trust: Arc<[PublicKey]>,
    awaited: HashMap<[u8; 8], oneshot::Sender<Vec<u8>>>,
    deliveries: Option<mpsc::Sender<Delivery>>,
    last_echo: Option<(String, Instant)>,
    last_refusal: Option<(String, Instant)>,
    /// Commands that proved no right to be carried out.
    pub(crate) refused: u64,
    /// Commands that were too large, or came faster than they are checked.
    pub(crate) unheard: u64,
}

pub(crate) fn undeliverable(error: SendError) -> Problem {
    let is_unknown = matches!(error, SendError::Unknown(_));
    let kind = if is_unknown { ProblemKind::NotFound } else { ProblemKind::Unavailable };
    Problem::new(kind, error).with_help("`isotherm node list` shows the site")
}

impl Sender {
    pub(crate) fn answer(&self, answer: &[u8], engine: &mut Engine) -> Result<(), SendError> {
        engine.send(&self.gateway, MessageKind::Answer, &[&self.id, answer].concat())
    }
}

impl Commands {
    pub(crate) fn take(&mut self, Message { from, kind, payload }: Message, now: Instant) {
        match (kind, payload.split_first_chunk()) {
            (MessageKind::Command, Some((&id, envelope))) => {
                self.deliver(Sender { gateway: from, id }, envelope);
            }
            (MessageKind::Answer, Some((id, answer))) => {
                self.awaited.remove(id).map(|waiter| waiter.send(answer.to_vec()));
            }
            (MessageKind::Echo, _) => self.last_echo = Some((from, now)),
            _ => {}
        }
    }

    /// Sends an operator's envelope to its target, and gives the answer to come.
    pub(crate) fn relay(
        &mut self,
        to: &str,
        envelope: &[u8],
        engine: &mut Engine,
    ) -> Result<oneshot::Receiver<Vec<u8>>, Problem> {
        self.awaited.retain(|_, waiter| !waiter.is_closed());
        if self.awaited.len() >= MAX_AWAITED {
            let message = format!("{MAX_AWAITED} commands are already being relayed");
            return Err(Problem::new(ProblemKind::Unavailable, message));
        }
        let id = getrandom::u64().map_err(|error| Problem::new(ProblemKind::Failed, error))?;
        let id = id.to_le_bytes();
        engine.send(to, MessageKind::Command, &[&id, envelope].concat()).map_err(undeliverable)?;
        let (waiter, answer) = oneshot::channel();
        self.awaited.insert(id, waiter);
        Ok(answer)
    }

    /// The commands that come for this gateway from now on.
    pub(crate) fn deliveries(&mut self) -> mpsc::Receiver<Delivery> {
        let (sender, deliveries) = mpsc::channel(MAX_DELIVERIES);
        self.deliveries = Some(sender);
        deliveries
    }

    fn deliver(&mut self, sender: Sender, envelope: &[u8]) {
        let deliveries = self.deliveries.as_ref().filter(|_| envelope.len() <= MAX_ENVELOPE);
        match deliveries.and_then(|deliveries| deliveries.try_reserve().ok()) {
            Some(room) => room.send(Delivery {
                sender,
                envelope: envelope.to_vec(),
                trust: self.trust.clone(),
            }),
            None => self.unheard += 1,
        }
    }

    pub(crate) fn note_refusal(&mut self, reason: String) {
        self.refused += 1;
        self.last_refusal = Some((reason, Instant::now()));
    }

    pub(super) fn problem(&self, now: Instant) -> Option<String> {
        let (reason, _) = self.last_refusal.as_ref().filter(|(_, at)| now < *at + REFUSAL_LIFE)?;
        Some(format!("a command from afar was refused: {reason}"))
    }

    /// Whether `node` has sent an echo since that instant. If not, it is asked for one.
    pub(crate) fn ping(&self, node: &str, since: Instant, engine: &mut Engine) -> bool {
        let is_heard =
            self.last_echo.as_ref().is_some_and(|(from, at)| from == node && since <= *at);
        if !is_heard {
            engine.send(node, MessageKind::Ping, &[]).ok();
        }
        is_heard
    }
}
